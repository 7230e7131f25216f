package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// ThrottlePolicy says what a client does once a request limit has rejected a call.
type ThrottlePolicy int

const (
	// ThrottleReport sends every call, and returns each rejection.
	ThrottleReport ThrottlePolicy = iota
	// ThrottleRefuse returns the rejection. Until its retry delay has passed, calls under that same
	// limit fail with ErrRequestThrottled and are not sent.
	ThrottleRefuse
	// ThrottleWait delays the call, and others under that same limit, until the retry delay has passed,
	// and then sends it again. Only its context bounds that.
	ThrottleWait
)

// minThrottleWait keeps a limit that names no delay from being retried in a tight loop.
const minThrottleWait = 20 * time.Millisecond

// doWithBackoff is dispatch under ThrottleRefuse or ThrottleWait.
func (c *Client) doWithBackoff(ctx context.Context, r *request) (*pb.Reply, error) {
	for {
		reply, err := c.dispatchUnlessThrottled(ctx, r)
		if c.cfg.OnThrottle != ThrottleWait || !errors.Is(err, ErrThrottled) || errors.Is(err, ErrOutcomeUnknown) {
			return reply, err
		}
		rejection, _ := errors.AsType[*Error](err)
		sleepInterruptibly(ctx, c.closing, rejection.RetryAfter+addJitter(2*minThrottleWait))
		if reason := checkInterrupted(ctx, c.closing); reason != nil {
			return nil, fmt.Errorf("%w, while throttled by %w", reason, rejection)
		}
	}
}

func (c *Client) dispatchUnlessThrottled(ctx context.Context, r *request) (*pb.Reply, error) {
	if !c.throttles.IsEmpty() {
		if rejection := c.throttles.CheckCall(r.call, r.partition, time.Now()); rejection != nil {
			return nil, newError(rejection)
		}
	}
	reply, err := c.dispatchCall(ctx, r)
	if e, ok := errors.AsType[*Error](err); ok && e.wire.Throttled() {
		c.throttles.RecordRejection(r.call, r.partition, e.wire, time.Now())
	}
	return reply, err
}
