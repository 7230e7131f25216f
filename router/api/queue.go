package api

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/dispatch"
)

// maxReadIDChars is far above the 32 of a real read id. An unknown id is no error, but it enters the log.
const maxReadIDChars = 128

func (c *Call) addQueueItem(r *pb.AddRequest) (err *pb.Error) {
	if err := c.authorizeMethod(r); err != nil {
		return err
	}
	op := &c.op
	if op.TtlMs, err = normalizeTTL(r.TtlMs, c.universe.Limits); err != nil {
		return err
	}
	if op.Priority, err = normalizeNumber("priority", r.Priority); err != nil {
		return err
	}
	if op.Value, err = normalizeValue(r.Value, c.universe.Limits); err != nil {
		return err
	}
	setStructureLimits(&c.op, c.universe.Limits)
	return c.sendWrite(peerv1.Verb_ADD, r.WriteId, buildAddReply)
}

func buildAddReply(c *Call, result *peerv1.Result) *pb.Reply {
	r := &c.replies
	r.addResponse.Units, r.addResponse.Id, r.addResponse.ExpiresAtMs = result.Units, result.Key, result.ExpiresAtMs
	r.reply.Response, r.add.Add = &r.add, &r.addResponse
	return &r.reply
}

func (c *Call) readQueue(r *pb.ReadRequest) (err *pb.Error) {
	if err := c.authorizeMethod(r); err != nil {
		return err
	}
	maximum := c.universe.Limits.GetReadItems()
	if c.session.openCloud {
		maximum = max(maximum, c.universe.Limits.GetPageItems())
	}
	if err := checkCount("count", int64(r.Count), maximum); err != nil {
		return err
	}
	if r.WaitMs < waitForever {
		return pb.Invalidf("the wait timeout must be 0 or more, or -1 to wait without end, not %d ms", r.WaitMs)
	}
	op := &c.op
	if op.TtlMs, err = normalizeInvisibility(r.InvisibilityMs); err != nil {
		return err
	}
	if err := c.setWriteID(r.WriteId); err != nil {
		return err
	}
	op.Count, op.AllOrNothing, op.WaitMs = r.Count, r.AllOrNothing, r.WaitMs
	c.prepareOp(peerv1.Verb_TAKE)
	c.dispatchOp(func(result *peerv1.Result) {
		if op.WaitMs != 0 && isEmptyRead(result) {
			c.service.cfg.Tasks.Go(func() { c.finishRead(c.waitForItems(result)) })
		} else {
			c.finishRead(result)
		}
	})
	return nil
}

func isEmptyRead(result *peerv1.Result) bool {
	return result.Code == peerv1.Code_OK && len(result.Items) == 0
}

// finishRead finishes a queue read. If items may be hidden for a caller that will never receive them, the owner of
// the write id abandons the read: a caller with its own id may still retry at another node.
func (c *Call) finishRead(result *peerv1.Result) {
	if isEmptyRead(result) {
		c.outcome.Status = pb.Status_NoItemFound
	}
	undelivered := result.Error.GetOutcomeUnknown() || len(result.Items) > 0 && c.ctx.Err() != nil
	if !undelivered || c.writeID.Client == 0 {
		c.finishWithResult(result, buildReadReply)
		return
	}
	writeID, undo := c.writeID, c.op.CloneVT()
	c.writeID.Client = 0 // The id stays open until the read is undone.
	undo.Verb, undo.Billing = peerv1.Verb_ABANDON, peerv1.Op_FREE
	c.service.cfg.Dispatcher.DateWrite(undo)
	c.service.cfg.Dispatcher.NewSender(dispatch.RetryTimeout).Send(c.service.cfg.Tasks.Context(), undo, func(*peerv1.Result) { c.service.writeIDs.End(writeID) })
	if result.Code == peerv1.Code_OK {
		result.Code, result.Error = peerv1.Code_REJECTED, pb.Unavailablef("the caller cancelled the read")
	}
	c.finishWithResult(result, buildReadReply)
}

func buildReadReply(_ *Call, result *peerv1.Result) *pb.Reply {
	return &pb.Reply{Response: &pb.Reply_Read{Read: &pb.ReadResponse{Units: result.Units, Items: result.Items, ReadId: result.Key}}}
}

func (c *Call) discardRead(r *pb.DiscardRequest) *pb.Error {
	if err := c.authorizeMethod(r); err != nil {
		return err
	}
	if err := c.setQueueID("the read id", r.ReadId); err != nil {
		return err
	}
	return c.sendWrite(peerv1.Verb_DISCARD, r.WriteId, buildDoneReply)
}

// setQueueID takes the id of a read or of an item.
func (c *Call) setQueueID(field, id string) *pb.Error {
	if id == "" {
		return pb.Invalidf("%s is required", field)
	}
	c.op.Key = id
	return checkText(field, id, maxReadIDChars)
}

func (c *Call) abandonRead(r *pb.AbandonRequest) *pb.Error {
	if err := c.authorizeMethod(r); err != nil {
		return err
	}
	if r.WriteId == nil {
		return pb.Invalidf("write_id is required: it names the read")
	}
	c.op.Billing = peerv1.Op_PREPAID
	return c.sendWrite(peerv1.Verb_ABANDON, r.WriteId, buildDoneReply)
}
