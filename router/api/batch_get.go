package api

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/dispatch"
)

func (c *Call) batchGet(r *pb.BatchGetRequest) *pb.Error {
	if err := c.authorizeMethod(r); err != nil {
		return err
	}
	if err := checkCount("the number of keys", int64(len(r.Keys)), c.universe.Limits.GetPageItems()); err != nil {
		return err
	}
	if r.Part != nil {
		return pb.Invalidf("part is for a multi-get; a batch get succeeds or fails as a whole")
	}
	b, seen := c.newKeyCalls(finishBatchGet), make(map[string]bool, len(r.Keys))
	for _, key := range r.Keys {
		if err := checkKey(key, c.universe.Limits); err != nil {
			return err
		}
		if !seen[key] {
			k := b.addKey(key)
			seen[key], k.op.Billing = true, peerv1.Op_BATCH_READ
			k.prepareOp(peerv1.Verb_GET)
		}
	}
	b.sendGets()
	return nil
}

// finishBatchGet replies with all the items, or with the first failure. A key can only fail by being throttled or
// not served, which costs nothing, so the other keys' charges are then refunded.
func finishBatchGet(b *keyCalls) {
	c, merged := b.call, &peerv1.Result{}
	var billed []*peerv1.Op
	for _, k := range b.keys {
		if result := k.result; result.Code == peerv1.Code_OK {
			billed = append(billed, &k.op)
			merged.Units += result.Units
			merged.Items = append(merged.Items, result.Items...)
		} else if merged.Code == peerv1.Code_OK {
			merged.Code, merged.Error = result.Code, result.Error
		}
	}
	if merged.Code == peerv1.Code_OK || len(billed) == 0 {
		c.finishWithResult(merged, buildItemsReply)
		return
	}
	merged.Units = 0
	for _, op := range billed {
		op.Billing = peerv1.Op_REFUND
	}
	// One attempt: another leader has not counted the unit, and a copy would refund it twice.
	dispatch.GatherResults(billed, c.service.cfg.Dispatcher.SendOnce, func([]*peerv1.Result) { c.finishWithResult(merged, buildItemsReply) })
}

func buildItemsReply(_ *Call, result *peerv1.Result) *pb.Reply {
	return &pb.Reply{Response: &pb.Reply_Page{Page: &pb.Page{Units: result.Units, Items: result.Items}}}
}
