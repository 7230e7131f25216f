package api

import (
	"cmp"

	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// The low bits of a key's sequence number are its index in the batch.
	indexBits = 8
	// batchClient gives a client's batches a session apart from its single writes, whose sequence
	// numbers they would otherwise collide with. It is part of the stored format.
	batchClient = 0x9e3779b97f4a7c16
)

func (c *Call) authorizeMulti(r method.StructureRequest, keyCount int, part *pb.BatchPart) *pb.Error {
	if err := c.authorizeMethod(r); err != nil {
		return err
	}
	if part != nil {
		if int64(part.BatchKeys) < int64(keyCount) || keyCount == 0 {
			return pb.Invalidf("a part must have from 1 to part.batch_keys keys, which is %d, but has %d", part.BatchKeys, keyCount)
		}
		keyCount, c.outcome.Partial = int(part.BatchKeys), part.Continuation
	}
	return checkCount("the number of keys", int64(keyCount), min(c.universe.Limits.GetPageItems(), pb.MaxBatchKeys))
}

func (c *Call) multiGet(r *pb.BatchGetRequest) *pb.Error {
	if err := c.authorizeMulti(r, len(r.Keys), r.Part); err != nil {
		return err
	}
	b := c.newKeyCalls(finishMulti)
	for _, key := range r.Keys {
		k := b.addKey(key)
		if k.response.Error = checkKey(key, c.universe.Limits); k.response.Error == nil {
			k.prepareOp(peerv1.Verb_GET)
		}
	}
	b.sendGets()
	return nil
}

func (c *Call) multiSet(r *pb.MultiSetRequest) *pb.Error {
	if err := c.authorizeMulti(r, len(r.Entries), r.Part); err != nil {
		return err
	}
	if err := cmp.Or(r.CheckDistinct(), c.setWriteID(r.WriteId)); err != nil {
		return err
	}
	if c.op.Sequence>>(64-indexBits) != 0 {
		return pb.Invalidf("write_id.sequence of a batch must be below 2^%d", 64-indexBits)
	}
	c.prepareOp(peerv1.Verb_SET)
	b := c.newKeyCalls(finishMulti)
	for index, entry := range r.Entries {
		if k := b.addKey(entry.GetKey()); !entry.GetSkip() {
			k.response.Error = c.prepareKeyWrite(k, index, entry)
		}
	}
	b.sendOps(nil)
	return nil
}

// prepareKeyWrite derives the key's write id from the call's. Each key has its own result for retries, because
// the keys of one request may be in different groups, or move to them.
func (c *Call) prepareKeyWrite(k *keyCall, index int, entry *pb.MultiSetRequest_Entry) *pb.Error {
	op, limits := &k.op, c.universe.Limits
	if err := setItemFields(op, &pb.SetRequest{Value: entry.GetValue(), TtlMs: entry.TtlMs, SortKey: entry.SortKey}, limits); err != nil {
		return err
	}
	if err := checkKey(op.Key, limits); err != nil {
		return err
	}
	if entry.IfVersion != nil {
		op.Condition = &peerv1.Condition{Version: entry.IfVersion}
	}
	if k.prepareOp(peerv1.Verb_SET); c.op.Client == 0 { // See Config.OmitWriteIDs.
		return nil
	}
	op.Client, op.Sequence = cmp.Or(c.op.Client^batchClient, batchClient), c.op.Sequence<<indexBits|uint64(index)
	op.FirstAttemptMs, op.RouterDated = c.op.FirstAttemptMs, c.op.RouterDated
	if c.op.Floor != 0 { // Zero marks a client that acknowledges nothing, which gets less of the retry budget.
		op.Floor = c.op.Floor<<indexBits | (1<<indexBits - 1)
	}
	return nil
}

// finishMulti charts the call under the first failure that a leader returned, so that throttled keys are visible.
func finishMulti(b *keyCalls) {
	c := b.call
	for _, k := range b.keys {
		out, result := &k.response, k.result
		if b.response.Results = append(b.response.Results, out); result == nil {
			continue
		}
		b.response.Units += result.Units
		c.replies.reply.Leader = cmp.Or(c.replies.reply.Leader, result.Leader)
		switch out.Error = convertResultToError(&k.op, result); {
		case out.Error != nil:
			if c.outcome.Status == pb.Status_Success {
				c.outcome.Status, c.outcome.Cause, c.outcome.Partial = out.Error.Status, out.Error.Cause, false
			}
		case k.op.Writes():
			out.Found, out.Item = result.Found, &k.buffer.Item
			out.Item.Key, out.Item.Version, out.Item.ExpiresAtMs = k.op.Key, result.Version, result.ExpiresAtMs
		default:
			out.Found, out.Item = len(result.Items) > 0, getFirstItem(result)
		}
	}
	c.replies.reply.Response, b.wrapper.Multi = &b.wrapper, &b.response
	c.finishCall(&c.replies.reply)
}
