package api

import (
	"context"
	"slices"

	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// BrowseItem returns an item of a hash map or a sorted map, free of charge. It returns nil if the key is absent.
func (s *Session) BrowseItem(ctx context.Context, kind pb.Kind, r *pb.GetRequest) (*pb.Item, *pb.Error) {
	reply := s.startAndWait(ctx, func(c *Call) *pb.Error {
		if err := c.authorizeStructure(r, kind, pb.PermitBrowse); err != nil {
			return err
		}
		if kind != pb.Kind_HASH_MAP && kind != pb.Kind_SORTED_MAP {
			return pb.Invalidf("kind must be HASH_MAP or SORTED_MAP, not %s", kind)
		}
		if err := checkKey(r.Key, c.universe.Limits); err != nil {
			return err
		}
		c.op.Key, c.op.Billing = r.Key, peerv1.Op_FREE
		c.sendOp(peerv1.Verb_GET, buildGetReply)
		return nil
	})
	return reply.GetGet().GetItem(), reply.GetError()
}

// BrowseScopes pages through the scopes of a store, as entries that have no other field. It is free of charge,
// and needs what listing the store's entries needs.
func (s *Session) BrowseScopes(ctx context.Context, kind pb.Kind, r *pb.ListEntriesRequest) (*pb.EntryPage, *pb.Error) {
	descriptor := *method.DataListKeys
	if kind == pb.Kind_ORDERED_DATA_STORE {
		descriptor.Kind, descriptor.Permission = kind, pb.PermitOrderedRead
	}
	handler := dataHandlers[method.DataListKeys]
	handler.action, handler.start = peerv1.DataOp_LIST_SCOPES, (*dataCall).listScopes
	reply := s.startAndWait(ctx, func(c *Call) *pb.Error {
		return c.startData(&descriptor, handler, &pb.DataCall{Request: &pb.DataCall_ListKeys{ListKeys: r}}, r, Browsing)
	})
	return reply.GetData().GetEntries(), reply.GetError()
}

func (d *dataCall) listScopes() *pb.Error {
	scopes := listing[*pb.Entry]{
		getItems:    (*peerv1.DataResult).GetEntries,
		getPosition: func(e *pb.Entry) string { return e.Scope + "/" },
		filterItems: func(entries []*pb.Entry) []*pb.Entry {
			return slices.CompactFunc(entries, func(a, b *pb.Entry) bool { return a.Scope == b.Scope })
		},
	}
	return d.parseDataPageRequest(d.request.GetListKeys(), func(q pageQuery) {
		if d.op.Kind == pb.Kind_ORDERED_DATA_STORE { // It lies on one partition.
			d.submitOp(func(data *peerv1.DataResult) *pb.DataReply {
				return buildEntryPage(data.GetEntries(), q.buildNextToken(string(data.GetLast())))
			})
			return
		}
		d.runSteps(func() (*pb.DataReply, *pb.Error) {
			entries, last, err := scopes.fetchPage(d)
			return buildEntryPage(entries, q.buildNextToken(last)), err
		})
	})
}

// ListPermissions returns the permissions that the caller's key names. An admin key needs none.
func (s *Session) ListPermissions() []string {
	if key := s.service.cfg.Routes.Table().Keys[s.digest]; key != nil {
		return key.Permissions
	}
	return nil
}
