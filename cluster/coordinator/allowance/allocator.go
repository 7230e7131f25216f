// Package allowance divides each space's quota of memory or storage among the groups that hold it,
// so that a group can reject growth by itself and the groups together never pass the quota.
//
// The ledger in the coordinator's log says the most that each group may hold. Three rules keep that
// true through any loss, delay or change of leader:
//
//   - A raise is logged before it is granted, and the grant carries the ledger's generation.
//   - A group's HeldBytes is lowered only after the group has responded to a recall, which invalidates
//     every grant up to that generation.
//   - A ledger replaces only the generation that it was derived from.
//
// A partition that moves takes its bytes out of the source's allowance, so the ledger remains a bound on the sum of
// the two groups. Neither gets a grant until the move has ended and a recall has measured it.
package allowance

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/playshard/playshard/cluster/coordinator/state"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// maxWaiting bounds the callers that wait for one space's next round.
	maxWaiting = 16_384
	// roundDelay follows a round that found the quota full or deferred a waiter, so the groups' usage is polled at
	// most once in this time, however many callers retry.
	roundDelay = 10 * time.Millisecond
)

// Log is the coordinator's replicated state.
type Log interface {
	// Account returns a space's account, or an error if this node does not lead or the universe is gone.
	Account(peerv1.Space) (state.Account, error)
	// SetLedger logs a ledger and returns it with its new generation.
	SetLedger(*peerv1.Ledger) (*peerv1.Ledger, error)
}

// Groups reaches a space's groups, by their indexes in its ledger.
type Groups interface {
	// SendToEach sends each of the groups its op, all at once, and waits a bounded time for them.
	SendToEach(ctx context.Context, space peerv1.Space, groups []int, op func(group int) *peerv1.Op) Usage
}

// Allocator processes each space in rounds. A round serves every request that arrived before it began.
type Allocator struct {
	log    Log
	groups Groups
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup
	// transitTimeout is how long a round waits for committed moves to end.
	transitTimeout time.Duration
	overdueMoveID  atomic.Uint64 // No round waits for this move again.

	mu     sync.Mutex
	queues map[peerv1.Space]*waitQueue // The spaces that have a round in progress.
}

// waitQueue holds the waiters for a space's next round.
type waitQueue struct{ waiting []*waiter }

// waiter is one blocked call. One without a request waits for the account to be reconciled.
type waiter struct {
	request  *peerv1.AllowanceRequest
	decision *peerv1.AllowanceResponse
	err      error
	done     chan struct{}
	queuedAt time.Time
}

func (t *waiter) complete(decision *peerv1.AllowanceResponse, err error) {
	t.decision, t.err = decision, err
	close(t.done)
}

// New returns an Allocator, which the caller must Close.
func New(log Log, groups Groups) *Allocator {
	ctx, cancel := context.WithCancel(context.Background())
	return &Allocator{log: log, groups: groups, ctx: ctx, cancel: cancel, transitTimeout: transitTimeout, queues: map[peerv1.Space]*waitQueue{}}
}

// Close ends the rounds and waits for them.
func (b *Allocator) Close() {
	b.mu.Lock()
	b.cancel()
	b.mu.Unlock()
	b.wg.Wait()
}

// Allocate raises the allowance of req.Group for a write, or reports that the quota is full.
func (b *Allocator) Allocate(ctx context.Context, req *peerv1.AllowanceRequest) (*peerv1.AllowanceResponse, error) {
	return b.waitForRound(ctx, peerv1.Space{Universe: req.Universe, Scope: req.Scope}, req)
}

// Reconcile adjusts the allowances of space to its quota, in the groups that can be reached.
func (b *Allocator) Reconcile(ctx context.Context, space peerv1.Space) error {
	_, err := b.waitForRound(ctx, space, nil)
	return err
}

// StartRound starts a round for space, unless one is in progress. Every round reconciles the account.
func (b *Allocator) StartRound(space peerv1.Space) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() == nil {
		b.getOrCreateQueue(space)
	}
}

func (b *Allocator) waitForRound(ctx context.Context, space peerv1.Space, req *peerv1.AllowanceRequest) (*peerv1.AllowanceResponse, error) {
	t := &waiter{request: req, done: make(chan struct{}), queuedAt: time.Now()}
	if err := b.enqueueWaiter(space, t); err != nil {
		return nil, err
	}
	select {
	case <-t.done:
		return t.decision, t.err
	case <-ctx.Done():
		return nil, pb.Unavailablef("waiting for the %s of universe %d: %v", state.GetQuotaName(space.Scope), space.Universe, ctx.Err())
	}
}

func (b *Allocator) enqueueWaiter(space peerv1.Space, t *waiter) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return peerv1.NewNotLeaderError("")
	}
	d := b.getOrCreateQueue(space)
	if len(d.waiting) >= maxWaiting {
		return pb.Errorf(pb.Status_InternalError, pb.Cause_OVERLOADED,
			"%d writes are waiting for the %s of universe %d, which is the limit", maxWaiting, state.GetQuotaName(space.Scope), space.Universe)
	}
	d.waiting = append(d.waiting, t)
	return nil
}

// getOrCreateQueue returns the queue of space, and starts its rounds if it is new. The caller holds b.mu.
func (b *Allocator) getOrCreateQueue(space peerv1.Space) *waitQueue {
	d := b.queues[space]
	if d == nil {
		d = &waitQueue{}
		b.queues[space] = d
		b.wg.Go(func() { b.runRounds(space, d) })
	}
	return d
}

// runRounds runs rounds until the queue is empty.
func (b *Allocator) runRounds(space peerv1.Space, d *waitQueue) {
	var granted map[int]int64
	var deferred []*waiter
	for first := true; ; first = false {
		b.mu.Lock()
		waiters := slices.Concat(deferred, d.waiting)
		d.waiting = nil
		if len(waiters) == 0 && !first {
			delete(b.queues, space)
			b.mu.Unlock()
			return
		}
		b.mu.Unlock()

		r := &round{Allocator: b, space: space, granted: map[int]int64{}}
		r.run(waiters, granted)
		granted, deferred = r.granted, r.deferred
		if r.full || len(deferred) > 0 {
			concurrency.Sleep(b.ctx, roundDelay)
		}
	}
}
