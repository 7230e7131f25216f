package client

import (
	"context"
	"errors"
	"sync"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

// maxCallBytes reserves space in a frame for the call's id and write id. A node would reject a larger frame by
// ending the stream, which other calls share.
const maxCallBytes = wire.MaxRequestBytes - 128

// Do makes any call of the API, with the routing, retries and throttling that the handles have. It
// uses the call's own universe and scope, and returns a rejection as an error. A data-store call is
// sent at once, bypassing the game server's budgets, queues and cache.
//
// Do overwrites the call's id and write id. If ctx ends first, the call may still be in flight
// out, and must not be changed or used again.
func (c *Client) Do(ctx context.Context, call *pb.Call) (*pb.Reply, error) {
	var r request
	if !r.setCall(call) {
		return c.doData(ctx, call)
	}
	if size := call.SizeVT(); size > maxCallBytes {
		return nil, newCallSizeError(call, size)
	}
	r.setRoute(c.nodes.routes.Load())
	if c.cfg.OnThrottle != ThrottleReport {
		return c.doWithBackoff(ctx, &r)
	}
	return c.dispatchCall(ctx, &r)
}

func newCallSizeError(call *pb.Call, size int) error {
	value := len(call.GetHashMapSet().GetValue()) + len(call.GetSortedMapSet().GetValue()) + len(call.GetQueueAdd().GetValue())
	if value > size/2 {
		return newErrorf(pb.Status_ItemValueSizeTooLarge, "value is %d bytes, and a whole call may have %d", value, maxCallBytes)
	}
	return newErrorf(pb.Status_InvalidRequest, "the call is %d bytes, and may have %d", size, maxCallBytes)
}

// dispatchCall sends a call until it has a response, under one write id if it needs one.
func (c *Client) dispatchCall(ctx context.Context, r *request) (*pb.Reply, error) {
	if r.read != nil {
		return c.readQueue(ctx, r)
	}
	if r.batch {
		return c.sendBatch(ctx, r)
	}
	d := retryingCall{client: c, request: *r, closing: c.closing}
	if r.writeID == nil {
		return d.sendWithRetries(ctx)
	}
	d.beginWrite()
	reply, err := d.sendWithRetries(ctx)
	c.ids.End(d.currentID)
	return reply, err
}

// attemptResult is the result of one attempt of a call.
type attemptResult struct {
	reply *pb.Reply
	err   error
}

// replyChannel receives the result of one attempt. It is pooled with its callback, so that waiting allocates
// nothing.
//
// Ownership: roundTrip takes it from replyChannelPool, and returns it only after it has received the result. If
// the wait is interrupted, the pipe still holds the callback, so the channel is left to the garbage collector.
type replyChannel struct {
	results  chan attemptResult
	callback func(*pb.Reply, error)
}

var replyChannelPool = sync.Pool{New: func() any {
	results := make(chan attemptResult, 1)
	return &replyChannel{results, func(reply *pb.Reply, err error) { results <- attemptResult{reply, err} }}
}}

// errInterrupted says that the caller stopped waiting while the pipe still had the call.
var errInterrupted = errors.New("interrupted")

// roundTrip sends one attempt of call, and waits for its reply or until ctx ends or closing is closed.
func (e *endpoint) roundTrip(ctx context.Context, call *pb.Call, closing <-chan struct{}) (*pb.Reply, error) {
	channel := replyChannelPool.Get().(*replyChannel)
	pipe := e.pipe
	if call.GetData() != nil {
		pipe = e.dataPipe
	}
	if closing == nil {
		pipe.SendAndReceive(ctx, call, channel.callback)
	} else {
		pipe.Send(call, channel.callback)
	}
	var a attemptResult
	if done := ctx.Done(); done == nil && closing == nil || len(channel.results) > 0 {
		a = <-channel.results // Much cheaper than a select.
	} else {
		select {
		case a = <-channel.results:
		case <-done:
			return nil, errInterrupted
		case <-closing:
			return nil, errInterrupted
		}
	}
	replyChannelPool.Put(channel)
	return a.reply, a.err
}
