package ratelimit

import (
	"slices"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// MaxTransformTime is how long a transform may keep the writes of its key waiting. One of them may be
// the transform's own, or that of another transform which it waits for, and nothing else can tell.
// It is real time, because an injected clock may be frozen.
const MaxTransformTime = 5 * time.Second

// BeginTransform says that the claimant of a key is about to run its caller's code.
func (l *Limiter) BeginTransform(key pb.DataTarget) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.transforms[key] = time.Now()
	l.schedulePoll()
}

// EndTransform says that this code has returned.
func (l *Limiter) EndTransform(key pb.DataTarget) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.transforms, key)
}

// rejectSlowTransformWaiters rejects the writes that wait for a slow transform. The caller holds l.mu.
func (l *Limiter) rejectSlowTransformWaiters() {
	for key, began := range l.transforms {
		l.schedulePoll()
		if time.Since(began) < MaxTransformTime {
			continue
		}
		for writers := l.claims[key]; writers != nil && writers.Len() > 0; {
			l.cancelWaiter(writers.Front().Value.(*waiter), ErrSlowTransform)
		}
		for _, w := range slices.Clone(l.queued) {
			if w.Access == Claim && w.DataTarget == key {
				l.cancelWaiter(w, ErrSlowTransform)
			}
		}
	}
}
