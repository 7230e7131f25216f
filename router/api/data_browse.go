package api

import (
	"context"

	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// BrowseStores pages through a universe's stores of one kind with their sizes, deleted ones too. It is
// free of charge, and needs what listing standard stores or reading ordered ones needs.
func (s *Session) BrowseStores(ctx context.Context, kind pb.Kind, r *pb.ListStoresRequest) (states []*peerv1.StoreState, token string, err *pb.Error) {
	descriptor, handler := *method.DataListStores, dataHandlers[method.DataListStores]
	if kind == pb.Kind_ORDERED_DATA_STORE {
		descriptor.Permission = pb.PermitOrderedRead
	}
	var page struct {
		states []*peerv1.StoreState
		token  string
	}
	handler.start = func(d *dataCall) *pb.Error {
		d.op.Kind, d.data.Prefix = kind, r.Prefix
		return d.parseDataPageRequest(r, func(q pageQuery) {
			d.runSteps(func() (*pb.DataReply, *pb.Error) {
				states, last, err := d.fetchStorePage()
				page.states, page.token = states, q.buildNextToken(last)
				return nil, err
			})
		})
	}
	request := &pb.DataCall{Request: &pb.DataCall_ListStores{ListStores: r}}
	reply := s.startAndWait(ctx, func(c *Call) *pb.Error { return c.startData(&descriptor, handler, request, r, Browsing) })
	if err := reply.GetError(); err != nil {
		return nil, "", err
	}
	return page.states, page.token, nil
}
