package ratelimit

import (
	"container/list"
	"slices"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// admitQueued admits every queued request that can be sent now. The caller holds l.mu.
func (l *Limiter) admitQueued() {
	if len(l.queued) == 0 {
		return
	}
	if l.cfg.LimitsOff() {
		l.queued = slices.DeleteFunc(l.queued, l.dequeueWithoutLimits)
		return
	}
	r := admissionPass{Limiter: l, now: l.cfg.Now(), delay: maxWakeDelay}
	l.queued = slices.DeleteFunc(l.queued, r.tryDequeue)
	switch {
	case len(l.queued) == 0:
	case l.cfg.AfterFunc != nil:
		l.scheduleWake(r.now, r.delay)
	default:
		l.schedulePoll()
	}
}

// maxWakeDelay bounds the sleep of a queue whose budget has a rate of zero, which may change.
const maxWakeDelay = time.Second

func (l *Limiter) scheduleWake(now time.Time, delay time.Duration) {
	if at := now.Add(delay); !l.wakeAt.After(now) || at.Before(l.wakeAt) {
		l.wakeAt = at
		l.cfg.AfterFunc(delay, l.pollQueues)
	}
}

func (l *Limiter) schedulePoll() {
	if !l.pollScheduled {
		l.pollScheduled = true
		time.AfterFunc(pollInterval, l.pollQueues)
	}
}

func (l *Limiter) pollQueues() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pollScheduled = false
	l.rejectSlowTransformWaiters()
	l.admitQueued()
}

// dequeueWithoutLimits takes a request out of its queue while limits are off.
func (l *Limiter) dequeueWithoutLimits(w *waiter) bool {
	writers, busy := l.claims[w.DataTarget]
	if w.Access != Claim || !busy {
		l.admitWaiter(w)
		return true
	}
	if writers == nil {
		writers = list.New()
		l.claims[w.DataTarget] = writers
	}
	w.claimElement = writers.PushBack(w)
	return true
}

func (l *Limiter) admitWaiter(w *waiter) {
	if w.Access == Claim {
		l.claims[w.DataTarget] = nil
	}
	w.sendDecision(nil)
}

// admissionPass is one pass over the queues, in order of arrival.
type admissionPass struct {
	*Limiter
	now time.Time
	// exhaustedBuckets has a bit for each bucket that a request waits for. Later ones may not take from it first.
	exhaustedBuckets uint
	// queuedKeys has the keys of the writes that stay queued.
	queuedKeys []pb.DataTarget
	// delay is the time until a token or the end of a backoff may release a request.
	delay time.Duration
}

// tryDequeue reports whether a request has left its queue.
func (r *admissionPass) tryDequeue(w *waiter) bool {
	b := &r.buckets[w.Bucket]
	switch {
	case w.Cost > b.getCapacity():
		w.sendDecision(ErrOverCeiling)
		return true
	case r.isBlocked(w):
	case r.exhaustedBuckets&(1<<w.Bucket) != 0:
	case b.takeTokens(w.Cost, r.now):
		r.admitWaiter(w)
		return true
	default:
		r.exhaustedBuckets |= 1 << w.Bucket
		r.delay = min(r.delay, b.getRefillDelay(w.Cost, r.now))
	}
	if w.Access == Claim {
		r.queuedKeys = append(r.queuedKeys, w.DataTarget)
	}
	return false
}

// isBlocked reports whether w must stay queued for a backoff or an earlier write of its key.
func (r *admissionPass) isBlocked(w *waiter) bool {
	if w.Access == Claim && (r.isClaimed(w.DataTarget) || slices.Contains(r.queuedKeys, w.DataTarget)) {
		return true
	}
	backoff := r.deadlines.getDelay(&w.Request, r.now)
	if backoff > 0 {
		r.delay = min(r.delay, backoff)
	}
	return backoff > 0
}
