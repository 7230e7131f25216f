package api

import (
	"sync"
	"sync/atomic"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/admission"
	"github.com/playshard/playshard/router/dispatch"
)

// keyCalls runs a call as one Op for each of many keys. Each Op is admitted and charged by itself, and those that this
// node leads share a lock acquisition or a log entry.
//
// Ownership: newKeyCalls takes it from keyCallsPool, and Call.Reset returns it once the reply has been sent.
type keyCalls struct {
	call         *Call
	keys         []*keyCall // The spare capacity has more, for reuse.
	pendingCount atomic.Int32
	finish       func(*keyCalls) // Called once every Op has its result.
	readBatch    admission.ReadBatch

	wrapper  pb.Reply_Multi
	response pb.MultiResponse
}

// keyCall is one key of a keyCalls.
type keyCall struct {
	owner    *keyCalls
	onResult func(*peerv1.Result) // The method handleResult, bound once.
	keyState
}

// keyState is the part of a keyCall that returnToPool zeroes.
type keyState struct {
	op       peerv1.Op // It has no verb if the key is not to be sent.
	result   *peerv1.Result
	buffer   peerv1.GetResultBuffer
	response pb.MultiResponse_Result
}

var keyCallsPool = sync.Pool{New: func() any { return new(keyCalls) }}

func (c *Call) newKeyCalls(finish func(*keyCalls)) *keyCalls {
	b := keyCallsPool.Get().(*keyCalls)
	b.call, b.finish = c, finish
	return b
}

func (b *keyCalls) returnToPool() {
	for _, k := range b.keys {
		k.keyState = keyState{}
	}
	b.call, b.keys, b.response.Results, b.response.Units = nil, b.keys[:0], b.response.Results[:0], 0
	keyCallsPool.Put(b)
}

// addKey returns a key whose Op has the call's structure.
func (b *keyCalls) addKey(key string) *keyCall {
	index := len(b.keys)
	if index < cap(b.keys) && b.keys[:index+1][index] != nil {
		b.keys = b.keys[:index+1]
	} else {
		k := &keyCall{owner: b}
		k.onResult, b.keys = k.handleResult, append(b.keys, k)
	}
	k, from := b.keys[index], &b.call.op
	k.op.Universe, k.op.Scope, k.op.Kind, k.op.Name, k.op.Key = from.Universe, from.Scope, from.Kind, from.Name, key
	return k
}

// prepareOp marks the key as one to send.
func (k *keyCall) prepareOp(verb peerv1.Verb) {
	k.op.Verb, k.op.Partition = verb, k.owner.call.table.FindPartition(&k.op, k.op.Key)
}

func (k *keyCall) isPrepared() bool { return k.op.Verb != peerv1.Verb_NO_VERB }

// sendGets first reserves memory for the items that other nodes will send.
func (b *keyCalls) sendGets() {
	c, remoteCount := b.call, 0
	for _, k := range b.keys {
		if k.isPrepared() && !c.service.cfg.Routes.IsPartitionLeader(k.op.Partition) {
			remoteCount++
		}
	}
	if remoteCount == 0 {
		b.sendOps(c.readBatch)
	} else {
		c.reserveReplyItems(remoteCount, func() { b.sendOps(nil) })
	}
}

// sendOps adds the local gets to frameBatch, or serves them itself if that is nil.
func (b *keyCalls) sendOps(frameBatch *admission.ReadBatch) {
	c, reads := b.call, frameBatch
	if reads == nil {
		reads = &b.readBatch
	}
	c.keys = b
	b.pendingCount.Store(1) // The call must not finish during the loop.
	for _, k := range b.keys {
		if !k.isPrepared() {
			continue
		}
		b.pendingCount.Add(1)
		if k.op.Verb == peerv1.Verb_GET && c.service.cfg.Routes.IsPartitionLeader(k.op.Partition) {
			reads.Add(c.service.cfg.Admission, &k.op, &k.buffer, k.onResult)
		} else {
			c.service.cfg.Dispatcher.SendOnce(&k.op, k.onResult)
		}
	}
	b.readBatch.Serve()
	b.countResult()
}

// handleResult takes the result of the key's first attempt.
func (k *keyCall) handleResult(result *peerv1.Result) {
	if k.result = result; !dispatch.NeedsRetry(&k.op, result) {
		k.owner.countResult()
		return
	}
	c := k.owner.call
	c.service.cfg.Tasks.Go(func() {
		k.result = c.session.sender.Retry(c.ctx, &k.op, k.result)
		k.owner.countResult()
	})
}

func (b *keyCalls) countResult() {
	if b.pendingCount.Add(-1) == 0 {
		b.finish(b)
	}
}
