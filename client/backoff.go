package client

import (
	"math/rand/v2"
	"time"
)

// The bounds of the backoff between two attempts of a call.
const (
	minRetryDelay = 5 * time.Millisecond
	maxRetryDelay = 250 * time.Millisecond
)

// backoff is a delay that doubles from minDelay to maxDelay.
type backoff struct {
	minDelay, maxDelay time.Duration
	lastDelay          time.Duration // Zero before the first call of nextDelay.
}

func (b *backoff) nextDelay() time.Duration {
	b.lastDelay = min(max(2*b.lastDelay, b.minDelay), b.maxDelay)
	return b.lastDelay
}

func (b *backoff) reset() { b.lastDelay = 0 }

// retryState is the backoff and the start time of one call's attempts.
type retryState struct {
	backoff   backoff
	startedAt time.Duration // A result of readUptime.
}

func newRetryState() retryState {
	return retryState{backoff: backoff{minDelay: minRetryDelay, maxDelay: maxRetryDelay}, startedAt: readUptime()}
}

func (r *retryState) hasFailed() bool { return r.backoff.lastDelay != 0 }

// tryImmediateRetry counts a failure and returns true if it is the first, which is retried with no delay.
func (r *retryState) tryImmediateRetry() bool {
	if r.hasFailed() {
		return false
	}
	r.backoff.nextDelay()
	return true
}

// nextDelay returns the delay before the next attempt, which is above minDelay. It returns false if that
// attempt would start after retryFor.
func (r *retryState) nextDelay(retryFor, minDelay time.Duration) (time.Duration, bool) {
	delay := minDelay + addJitter(r.backoff.nextDelay())
	return delay, readUptime()-r.startedAt+delay < retryFor
}

// addJitter returns a random duration in [d/2, d].
func addJitter(d time.Duration) time.Duration { return d/2 + rand.N(d/2+1) }
