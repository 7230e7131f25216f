package client

import (
	"context"
	"slices"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// retryingBatch is a retryingCall that retries each key of a multi-get or multi-set separately. Each round resends
// the keys that failed, and omits those that have a final result.
type retryingBatch struct {
	retryingCall
	response     *pb.MultiResponse // The latest result of each key.
	pending      []bool            // By key: it is in the next round.
	roundRetries retryState
}

func (c *Client) sendBatch(ctx context.Context, r *request) (*pb.Reply, error) {
	b := retryingBatch{client: c, request: *r, closing: c.closing, roundRetries: newRetryState()}
	if r.writeID != nil {
		b.beginWrite()
		defer func() { c.ids.End(b.currentID) }()
	}
	reply, err := b.sendWithRetries(ctx)
	if err != nil {
		return nil, err
	}
	b.response, b.pending = reply.GetMulti(), make([]bool, len(reply.GetMulti().GetResults()))
	for i, result := range b.response.GetResults() {
		b.recordResult(i, result, false)
	}
	for b.waitForNextRound(ctx) {
		if !b.sendRound(ctx) {
			break
		}
	}
	return reply, nil
}

// recordResult records a key's result, and whether to try it again.
func (b *retryingBatch) recordResult(i int, result *pb.MultiResponse_Result, wasOutcomeUnknown bool) {
	b.response.Results[i], b.pending[i] = result, false
	failure := result.Error
	if failure == nil {
		return
	}
	outcomeUnknown := failure.OutcomeUnknown || (wasOutcomeUnknown || b.outcomeUnknown) && !isRecordedOutcome(failure)
	failure.OutcomeUnknown = outcomeUnknown
	policy := b.client.cfg.OnThrottle
	if failure.Throttled() && policy != ThrottleReport {
		b.client.throttles.RecordRejection(b.call, b.partition, failure, time.Now())
	}
	b.pending[i] = failure.Retryable() || isStale(failure) && !outcomeUnknown ||
		failure.Throttled() && (outcomeUnknown || policy == ThrottleWait)
}

func (b *retryingBatch) listPendingFailures() (pending []*pb.Error) {
	for i, result := range b.response.GetResults() {
		if b.pending[i] {
			pending = append(pending, result.Error)
		}
	}
	return pending
}

// waitForNextRound reports whether another round is needed, and if so, sleeps until it is due.
func (b *retryingBatch) waitForNextRound(ctx context.Context) bool {
	failures := b.listPendingFailures()
	if len(failures) == 0 {
		return false
	}
	faults := slices.DeleteFunc(slices.Clone(failures), isThrottledAndUnapplied)
	switch {
	case len(faults) == 0: // Only the context bounds ThrottleWait.
		sleepInterruptibly(ctx, b.closing, findMaxRetryDelay(failures)+addJitter(2*minThrottleWait))
		b.roundRetries = newRetryState()
		return true
	case slices.ContainsFunc(faults, isStale) && b.roundRetries.tryImmediateRetry(): // As for a single write, this is no retry.
		return true
	case !slices.ContainsFunc(faults, func(e *pb.Error) bool { return e.Cause != pb.Cause_UNAVAILABLE }):
		b.client.nodes.failOver(b.client.nodes.selectEndpoint(b.group), b.group)
	}
	delay, ok := b.roundRetries.nextDelay(b.client.cfg.RetryFor, findMaxRetryDelay(faults))
	if ok {
		sleepInterruptibly(ctx, b.closing, delay)
	}
	return ok
}

func isThrottledAndUnapplied(e *pb.Error) bool { return e.Throttled() && !e.OutcomeUnknown }
func isStale(e *pb.Error) bool                 { return e.Cause == pb.Cause_STALE_WRITE }

func findMaxRetryDelay(failures []*pb.Error) (delay time.Duration) {
	for _, failure := range failures {
		delay = max(delay, time.Duration(failure.RetryAfterMs)*time.Millisecond)
	}
	return delay
}

// sendRound sends the pending keys. If that fails as a whole, they keep the failures that they had.
func (b *retryingBatch) sendRound(ctx context.Context) (responded bool) {
	b.setCall(b.buildPendingCall())
	failures := b.listPendingFailures()
	if b.writeID != nil && !slices.ContainsFunc(failures, (*pb.Error).GetOutcomeUnknown) {
		b.client.ids.End(b.currentID) // No outcome depends on the old id, which may have become stale.
		b.beginWrite()
	}
	b.outcomeUnknown = false
	reply, err := b.sendWithRetries(ctx)
	if err != nil {
		for _, failure := range failures {
			failure.OutcomeUnknown = failure.OutcomeUnknown || b.outcomeUnknown
		}
		return false
	}
	b.response.Units += reply.Units()
	for i, result := range reply.GetMulti().GetResults() {
		if b.pending[i] {
			b.recordResult(i, result, b.response.Results[i].Error.OutcomeUnknown)
		}
	}
	return true
}

// buildPendingCall returns the call with only the pending keys, each at its original index. An empty key is
// invalid, and so costs nothing.
func (b *retryingBatch) buildPendingCall() *pb.Call {
	call := b.call.CloneVT()
	for i, pending := range b.pending {
		if pending {
			continue
		}
		if get, ok := call.RequestMessage().(*pb.BatchGetRequest); ok {
			get.Keys[i] = ""
		} else {
			call.RequestMessage().(*pb.MultiSetRequest).Entries[i] = &pb.MultiSetRequest_Entry{Skip: true}
		}
	}
	return call
}
