package storegroup

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/grouptime"
)

const (
	// The leader reads the clock at least this often while any deadline is pending, because a clock may jump.
	maxTickDelay = 250 * time.Millisecond
	// Deadlines that are closer together than this share a tick.
	minTickDelay = 5 * time.Millisecond
)

func (g *Group) readStamp() grouptime.Stamp {
	nowMs, monotonicMs := g.clock.Read()
	return grouptime.Stamp{NowMs: nowMs, Source: g.source, MonotonicMs: monotonicMs}
}

// expiryTimer wakes runExpiryLoop when a deadline comes before its timer.
type expiryTimer struct {
	dueMs atomic.Int64 // What runExpiryLoop is waiting for.
	// offsetMs is the cluster time minus the monotonic time in this leader's last entry, or else zero.
	offsetMs    atomic.Int64
	rescheduled concurrency.Signal
}

func newExpiryTimer() *expiryTimer { return &expiryTimer{rescheduled: concurrency.NewSignal()} }

// updateDeadline records dueMs, the store's next deadline after the entry with this stamp.
func (t *expiryTimer) updateDeadline(dueMs int64, stamp grouptime.Stamp) {
	t.offsetMs.Store(stamp.NowMs - stamp.MonotonicMs)
	if dueMs != 0 && (dueMs <= stamp.NowMs || dueMs < t.dueMs.Load()) {
		t.rescheduled.Notify()
	}
}

// hasStepped reports whether the log has yet to see a step of the cluster time, or this leader's clock at all.
// Until it has, the store's deadlines cannot be compared with the stamp.
func (t *expiryTimer) hasStepped(stamp grouptime.Stamp) bool {
	stepMs := stamp.NowMs - stamp.MonotonicMs - t.offsetMs.Load()
	return max(stepMs, -stepMs) > grouptime.MinStepMs/2
}

// runExpiryLoop makes the leader log the time whenever a deadline has passed, so that items expire and hidden
// ones become visible without any traffic.
func (g *Group) runExpiryLoop(ctx context.Context) {
	for {
		changed := g.Changed()
		var timer <-chan time.Time
		if _, leading := g.Leading(); leading {
			timer = g.tickIfDue()
		} else {
			g.expiryTimer.offsetMs.Store(0)
			g.waiters.failAllWaiters()
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-g.expiryTimer.rescheduled:
		case <-timer:
		}
	}
}

// tickIfDue returns when to call it again: never, if no deadline is pending.
func (g *Group) tickIfDue() <-chan time.Time {
	g.expiryTimer.dueMs.Store(math.MaxInt64) // An entry that is applied meanwhile is not missed.
	dueMs := g.store.getNextDueMs()
	if dueMs == 0 {
		return nil
	}
	g.expiryTimer.dueMs.Store(dueMs)
	if !g.clock.IsSet() {
		return time.After(maxTickDelay)
	}
	stamp := g.readStamp()
	remaining := time.UnixMilli(dueMs).Sub(time.UnixMilli(stamp.NowMs))
	if remaining <= 0 || g.expiryTimer.hasStepped(stamp) {
		g.batches.requestEmptyEntry()
	}
	return time.After(min(max(remaining, minTickDelay), maxTickDelay))
}
