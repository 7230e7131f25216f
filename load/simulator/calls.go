package simulator

import (
	"context"
	"time"

	"github.com/playshard/playshard/load/game"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
)

// A call takes effect at the time when it is sent, but its sender learns nothing until the reply arrives. So calls
// are deferred, and executed in batches: in order, and each with the backend's clock at its time of sending. A batch
// keeps the request path in the instruction cache.
//
// Code that reads or changes the backend's state must call executeDeferred first. run.advanceTo does so before it
// returns.

const maxBatchCalls = 64

// pendingCall is a call whose reply has not been delivered.
type pendingCall struct {
	site    *game.CallSite
	request *pb.Call
	sentAt  time.Duration
	reply   *pb.Reply // Nil while the call is deferred.
	done    func(*pb.Reply)
	deliver func()
	api.Call
}

func (c *pendingCall) setReply(reply *pb.Reply) { c.reply = reply }

// Send implements game.Backend.
func (b *backend) Send(site *game.CallSite, request *pb.Call, done func(*pb.Reply)) {
	call := b.deferCall(site, request)
	call.done = done
	b.loop.AtInOrder(b.loop.Now()+b.cfg.Design.Latency, call.deliver)
}

// executeWrite makes a call outside the game, and returns its error.
func (b *backend) executeWrite(request *pb.Call) *pb.Error {
	call := b.executeNow(request)
	defer b.releaseCall(call)
	return call.reply.GetError()
}

// executeNow returns a call with its reply. The caller must release it.
func (b *backend) executeNow(request *pb.Call) *pendingCall {
	call := b.deferCall(nil, request)
	b.executeDeferred()
	return call
}

// deferCall returns a call that the caller must release.
func (b *backend) deferCall(site *game.CallSite, request *pb.Call) *pendingCall {
	var call *pendingCall
	if last := len(b.freeCalls) - 1; last >= 0 {
		call, b.freeCalls = b.freeCalls[last], b.freeCalls[:last]
	} else {
		call = b.newPendingCall()
	}
	call.site, call.request, call.sentAt, call.reply = site, request, b.loop.Now(), nil
	if b.deferred = append(b.deferred, call); len(b.deferred) == maxBatchCalls {
		b.executeDeferred()
	}
	return call
}

func (b *backend) newPendingCall() *pendingCall {
	call := &pendingCall{}
	call.Init(call.setReply)
	call.deliver = func() {
		if call.reply == nil {
			b.executeDeferred()
		}
		call.done(call.reply)
		b.releaseCall(call)
	}
	return call
}

func (b *backend) releaseCall(call *pendingCall) {
	if !call.Reset() { // No goroutine can refer to the call here, as one might in a node.
		call.Call = api.Call{}
		call.Init(call.setReply)
	}
	b.freeCalls = append(b.freeCalls, call)
}

// getTime is the backend's clock.
func (b *backend) getTime() time.Duration {
	if b.executing != nil {
		return b.executing.sentAt
	}
	return b.loop.Now()
}

func (b *backend) executeDeferred() {
	for _, b.executing = range b.deferred {
		b.executeCall(b.executing)
	}
	b.executing, b.deferred = nil, b.deferred[:0]
}

func (b *backend) executeCall(call *pendingCall) {
	b.work++
	b.memory.isResultInUse = false
	call.Begin(context.Background(), b.session, 0, &b.reads)
	if waitMs := call.request.GetQueueRead().GetWaitMs(); waitMs != 0 {
		call.Fail(pb.Invalidf("wait_ms is %d, and a simulated queue read cannot wait", waitMs))
	} else if err := call.Start(call.request); err != nil {
		call.Fail(err)
	}
	b.reads.Serve()
}
