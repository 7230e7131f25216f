// Package ratelimit decides when one game server may send a data-store request. It keeps the server's
// budgets, the four queues, the backoff that follows a rejection, and the order of each key's writes.
// The Go client and the game servers of a load test share it.
package ratelimit

import (
	"container/list"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// QueueSize is how many requests each queue holds.
const QueueSize = 30

// pollInterval is how often the clock is read while requests are queued. To sleep until the next one is
// due would miss a jump of an injected clock.
const pollInterval = 10 * time.Millisecond

// The reasons for which WaitForAdmission rejects a request.
var (
	ErrQueueFull     = errors.New("the queue is full")
	ErrOverCeiling   = errors.New("the request costs more than its budget can hold")
	ErrSlowTransform = errors.New("the key is held by a transform that does not return")
	ErrClosed        = errors.New("closed")
)

// Request is what the limiter needs to know about a call.
type Request struct {
	pb.DataTarget
	// Keys are those of a batch, which has no Key.
	Keys []string
	// Bucket is the index of the server budget that pays Cost, and Pool the experience's.
	Bucket, Cost int
	Pool         pb.DataBudget
	Access       Access
}

// Access says how a request is ordered with the writes of its key.
type Access int

const (
	// Read does not wait for writes.
	Read Access = iota
	// Claim waits for the key's earlier writes, and blocks later ones until ReleaseClaim.
	Claim
	// Claimed is a further request of the caller who has claimed the key.
	Claimed
)

// sharesQueue reports whether r and other use the same one of the four queues: reads and writes, of standard and ordered stores.
func (r *Request) sharesQueue(other *Request) bool {
	return r.Kind == other.Kind && (r.Access == Read) == (other.Access == Read)
}

// Config says what a Limiter depends on.
type Config struct {
	Rates []Rate
	Now   func() time.Time
	// LimitsOff reports whether limits are off. Then only the order of each key's writes is kept.
	LimitsOff func() bool
	Closing   <-chan struct{}
	// AfterFunc, if set, runs f when Now has advanced by d. The limiter then starts no timer and does not poll.
	AfterFunc func(d time.Duration, f func())
}

// Limiter is safe for concurrent use.
type Limiter struct {
	cfg Config

	mu            sync.Mutex
	players       int
	buckets       []bucket
	deadlines     backoffDeadlines
	queued        []*waiter // All four queues, in order of arrival.
	pollScheduled bool      // A timer will call pollQueues.
	wakeAt        time.Time // The earliest pending call of Config.AfterFunc.
	// claims has the keys that are being written. While limits are off, the next writers of each
	// wait here, where there may be any number of them.
	claims map[pb.DataTarget]*list.List
	// transforms says since when, in real time, the claimant of each key has run its caller's code.
	transforms map[pb.DataTarget]time.Time
}

type waiter struct {
	Request
	decision     chan error
	notify       func(error)   // Set while a request of Submit is queued.
	claimElement *list.Element // Set while it waits in Limiter.claims.
}

// New returns a limiter whose budgets have their opening balances.
func New(cfg Config) *Limiter {
	l := &Limiter{cfg: cfg, deadlines: backoffDeadlines{}, claims: map[pb.DataTarget]*list.List{}, transforms: map[pb.DataTarget]time.Time{}}
	for _, r := range cfg.Rates {
		l.buckets = append(l.buckets, newBucket(r, cfg.Now()))
	}
	return l
}

// WaitForAdmission returns nil once a request has been paid for and may be sent. After a Claim, the caller
// must then call ReleaseClaim.
func (l *Limiter) WaitForAdmission(ctx context.Context, r Request) error {
	if w := l.enqueueRequest(r, nil); w != nil {
		return l.waitForDecision(ctx, w)
	}
	return nil
}

// Submit is WaitForAdmission without the wait. If the request is queued, a later call of the limiter passes the
// result to notify, which must not call the limiter.
func (l *Limiter) Submit(r Request, notify func(error)) (queued bool, err error) {
	w := l.enqueueRequest(r, notify)
	if w == nil {
		return false, nil
	}
	select {
	case err := <-w.decision:
		return false, err
	default:
		return true, nil
	}
}

// enqueueRequest returns nil if the request needs no decision.
func (l *Limiter) enqueueRequest(r Request, notify func(error)) *waiter {
	limitsOff := l.cfg.LimitsOff()
	if limitsOff && r.Access != Claim {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if limitsOff && len(l.queued) == 0 && !l.isClaimed(r.DataTarget) {
		l.claims[r.DataTarget] = nil
		return nil
	}
	w := &waiter{Request: r, decision: make(chan error, 1)}
	l.queued = append(l.queued, w)
	l.admitQueued()
	if l.isQueueFull(w) {
		l.cancelWaiter(w, ErrQueueFull)
	}
	w.notify = notify
	return w
}

func (w *waiter) sendDecision(err error) {
	if w.notify != nil {
		w.notify(err)
	} else {
		w.decision <- err
	}
}

func (l *Limiter) isQueueFull(w *waiter) bool {
	if len(l.queued) <= QueueSize || l.queued[len(l.queued)-1] != w {
		return false
	}
	length := 0
	for _, other := range l.queued {
		if other.sharesQueue(&w.Request) {
			length++
		}
	}
	return length > QueueSize
}

func (l *Limiter) waitForDecision(ctx context.Context, w *waiter) error {
	var reason error
	select {
	case err := <-w.decision:
		return err
	case <-ctx.Done():
		reason = ctx.Err()
	case <-l.cfg.Closing:
		reason = ErrClosed
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(w.decision) == 0 {
		l.cancelWaiter(w, reason)
	}
	return <-w.decision
}

func (l *Limiter) cancelWaiter(w *waiter, reason error) {
	if w.claimElement != nil {
		l.claims[w.DataTarget].Remove(w.claimElement)
	} else {
		l.queued = slices.DeleteFunc(l.queued, func(other *waiter) bool { return other == w })
	}
	w.sendDecision(reason)
}

// ReleaseClaim ends a Claim.
func (l *Limiter) ReleaseClaim(key pb.DataTarget) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.transforms, key) // The transform may have ended its goroutine.
	if writers := l.claims[key]; writers != nil && writers.Len() > 0 {
		writers.Remove(writers.Front()).(*waiter).sendDecision(nil)
		return
	}
	delete(l.claims, key)
	l.admitQueued()
}

func (l *Limiter) isClaimed(key pb.DataTarget) bool {
	_, ok := l.claims[key]
	return ok
}

// QueuedCount returns how many requests wait in the four queues.
func (l *Limiter) QueuedCount() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.admitQueued()
	return len(l.queued)
}
