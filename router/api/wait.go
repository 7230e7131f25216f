package api

import (
	"context"
	"math"
	"time"

	"github.com/playshard/playshard/node/fair"
	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// MaxWaitingReads bounds the queue reads of one universe that wait at one node.
	MaxWaitingReads = 10_000

	waitForever = -1
	// Roblox tries a waiting read again after each attemptInterval, for one more unit.
	attemptInterval = 2 * time.Second
)

// waitForItems continues a read whose first attempt was empty, and returns its last result with the cost
// of them all. It sleeps at the queue's leader, which wakes it as soon as there are items to take.
func (c *Call) waitForItems(result *peerv1.Result) *peerv1.Result {
	if !c.service.waitingReads.TryAcquire(c.op.Universe, 1) {
		return addUnits(result.Units, peerv1.NewRejectedResult(fair.NewRejection(c.op.Universe, MaxWaitingReads, "waiting queue reads at this node")))
	}
	defer c.service.waitingReads.Release(c.op.Universe, 1)
	ctx, stop := c.session.WithValidKey(c.ctx)
	defer stop()

	timeout := time.Duration(math.MaxInt64)
	if c.op.WaitMs != waitForever && c.op.WaitMs < timeout.Milliseconds() {
		timeout = time.Duration(c.op.WaitMs) * time.Millisecond
	}
	startTime, nextAttempt := time.Now(), attemptInterval
	c.waited = true
	for last := false; isEmptyRead(result) && !result.Found && !last; {
		spent := result.Units
		if err := c.waitAtLeader(ctx, min(timeout, nextAttempt)-time.Since(startTime)); err != nil {
			return addUnits(spent, peerv1.NewRejectedResult(err))
		}
		take, waited := c.op.CloneVT(), min(timeout, time.Since(startTime))
		take.Billing = peerv1.Op_FOLLOW_UP
		c.service.cfg.Dispatcher.DateWrite(take)
		if waited >= nextAttempt {
			c.observeOutcome(Outcome{Space: take.Space(), Method: method.QueueRead, Status: pb.Status_NoItemFound, Units: spent - c.observedUnits})
			c.observedUnits = spent
			take.Billing, nextAttempt = peerv1.Op_PLAIN, nextAttempt+attemptInterval
		}
		if last = waited == timeout; last {
			take.WaitMs = 0
		}
		// Not cancelled by ctx: finishRead must learn whether items were taken.
		result = addUnits(spent, c.service.cfg.Dispatcher.Run(c.service.cfg.Tasks.Context(), take))
	}
	return result
}

// waitAtLeader returns when a take may find items, or after d.
func (c *Call) waitAtLeader(ctx context.Context, d time.Duration) *pb.Error {
	if d > 0 {
		op := c.op.CloneVT()
		op.Verb, op.Billing, op.WaitMs = peerv1.Verb_WAIT_FOR_ITEMS, peerv1.Op_FREE, d.Milliseconds()+1
		if err := convertResultToError(op, c.session.sender.Run(ctx, op)); err != nil && ctx.Err() == nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return pb.ErrorFrom(context.Cause(ctx))
	}
	return nil
}

func addUnits(units uint32, result *peerv1.Result) *peerv1.Result {
	result.Units += units
	return result
}
