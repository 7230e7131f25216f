// Package concurrency has the small synchronization helpers that the server's packages share.
package concurrency

import (
	"context"
	"time"
)

// Sleep waits for d, and reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Backoff is a delay that doubles from Min to Max. Copy it to start again from Min.
type Backoff struct {
	Min, Max time.Duration
	delay    time.Duration
}

// NextDelay returns the next delay.
func (b *Backoff) NextDelay() time.Duration {
	b.delay = min(max(2*b.delay, b.Min), b.Max)
	return b.delay
}

// Signal wakes one receiver. Notifications that have not been received merge into one.
type Signal chan struct{}

// NewSignal returns a signal that has not been notified.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
