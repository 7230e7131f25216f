package api

import (
	"context"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// pageRequest is the part of a request that asks for one page.
type pageRequest interface {
	GetCount() int32
	GetPageToken() string
}

// parsePageRequest checks a request for a page of the query that c.op describes so far. It returns that
// query, and the position after which the page starts: nil for the first page.
func (c *Call) parsePageRequest(r pageRequest) (q pageQuery, after *peerv1.Op, err *pb.Error) {
	if err := checkCount("count", int64(r.GetCount()), c.universe.Limits.GetPageItems()); err != nil {
		return nil, nil, err
	}
	q = newPageQuery(&c.op)
	c.op.Count = r.GetCount()
	after, err = q.parseToken(r.GetPageToken())
	return q, after, err
}

// sendPage is sendOp for a read of a structure that lies on one partition.
func (c *Call) sendPage(verb peerv1.Verb, q pageQuery) {
	c.sendOp(verb, func(_ *Call, result *peerv1.Result) *pb.Reply {
		return q.buildPageReply(result.Units, result.Items, result.Found)
	})
}

func (c *Call) getRange(r *pb.RangeRequest) (err *pb.Error) {
	if err := c.authorizeMethod(r); err != nil {
		return err
	}
	keyRange := &peerv1.Range{Descending: r.Descending}
	if keyRange.Lower, err = normalizeBound("lower", r.Lower, c.universe.Limits); err != nil {
		return err
	}
	if keyRange.Upper, err = normalizeBound("upper", r.Upper, c.universe.Limits); err != nil {
		return err
	}
	return c.fetchSortedMapPage(keyRange, r)
}

func (c *Call) fetchSortedMapPage(keyRange *peerv1.Range, r pageRequest) *pb.Error {
	c.op.Range = keyRange
	q, after, err := c.parsePageRequest(r)
	if err != nil {
		return err
	}
	switch {
	case after == nil:
	case keyRange.Descending:
		keyRange.Upper = &pb.Bound{SortKey: after.SortKey, Key: &after.Key}
	default:
		keyRange.Lower = &pb.Bound{SortKey: after.SortKey, Key: &after.Key}
	}
	c.sendPage(peerv1.Verb_RANGE, q)
	return nil
}

func (c *Call) fetchQueuePage(r pageRequest) *pb.Error {
	q, after, err := c.parsePageRequest(r)
	if err != nil {
		return err
	}
	c.op.Key, c.op.Priority = after.GetKey(), after.GetPriority()
	c.sendPage(peerv1.Verb_PEEK, q)
	return nil
}

func (c *Call) listHashMap(r *pb.ListRequest) *pb.Error {
	if err := c.authorizeMethod(r); err != nil {
		return err
	}
	return c.fetchHashMapPage(r)
}

func (c *Call) fetchHashMapPage(r pageRequest) *pb.Error {
	q, after, err := c.parsePageRequest(r)
	if err != nil {
		return err
	}
	c.op.Verb = peerv1.Verb_SCAN
	last := uint32(c.table.PartitionCount - 1)
	if c.op.Partition = min(after.GetPartition(), last); after.GetKey() != "" {
		c.op.Key, c.op.Partition = after.Key, c.table.FindPartition(&c.op, after.Key)
	}
	if list, ok := r.(*pb.ListRequest); ok && list.EnginePage {
		limits := c.universe.Limits
		pagePartitions := max(1, limits.GetListPagePartitions()*int64(c.table.PartitionCount)/limits.GetListPartitions())
		last = min(last, c.op.Partition+uint32(pagePartitions)-1)
	}
	c.reserveReplyItems(int(c.op.Count), func() { c.scanPartitions(q, last, nil, 0) })
	return nil
}

// scanPartitions adds to a page from the run of partitions that starts at c.op.Partition, and continues with the
// next run until it is known whether anything lies beyond the page, or last is scanned. Only the first
// partition can reject it, and looking beyond a full page is free.
func (c *Call) scanPartitions(q pageQuery, last uint32, items []*pb.Item, units uint32) {
	op := &c.op
	op.LastPartition = min(c.service.cfg.Routes.Table().FindRunEnd(op.Partition), last)
	c.session.sender.Send(c.ctx, op, func(result *peerv1.Result) {
		result.Units += units
		if err := convertResultToError(op, result); err != nil {
			c.Fail(err)
			return
		}
		items = append(items, result.Items...)
		op.Count -= int32(len(result.Items))
		if result.Found || int(op.LastPartition) == c.table.PartitionCount-1 {
			c.finishCall(q.buildPageReply(result.Units, items, result.Found))
			return
		}
		if op.LastPartition == last {
			reply := q.buildPageReply(result.Units, items, false)
			reply.GetPage().NextPageToken = q.buildToken(&peerv1.Op{Partition: last + 1})
			c.finishCall(reply)
			return
		}
		op.Partition, op.Key = op.LastPartition+1, ""
		if op.Count == 0 {
			op.Billing = peerv1.Op_FREE
		} else if op.Billing == peerv1.Op_PLAIN {
			op.Billing = peerv1.Op_FOLLOW_UP
		}
		c.scanPartitions(q, last, items, result.Units)
	})
}

// ListItems pages through any structure, free of charge.
func (s *Session) ListItems(ctx context.Context, r *pb.ListItemsRequest) (*pb.Page, error) {
	reply := s.startAndWait(ctx, func(c *Call) *pb.Error {
		if err := c.authorizeStructure(r, r.GetKind(), pb.PermitBrowse); err != nil {
			return err
		}
		c.op.Billing = peerv1.Op_FREE
		switch r.Kind {
		case pb.Kind_HASH_MAP:
			return c.fetchHashMapPage(r)
		case pb.Kind_SORTED_MAP:
			return c.fetchSortedMapPage(&peerv1.Range{}, r)
		case pb.Kind_QUEUE:
			return c.fetchQueuePage(r)
		default:
			return pb.Invalidf("kind must be HASH_MAP, SORTED_MAP or QUEUE, not %d", r.Kind)
		}
	})
	if err := reply.GetError(); err != nil {
		return nil, err
	}
	return reply.GetPage(), nil
}
