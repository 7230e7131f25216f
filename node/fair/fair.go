// Package fair divides a bounded resource among the universes that share it.
//
// It has one rule: a universe may hold at most three times what then remains free. A universe that is
// alone thus gets three quarters of the resource, the next gets three quarters of the rest, and
// universes that keep acquiring and releasing converge on equal shares. The rule needs no list of the
// universes, and reserves nothing for idle ones.
package fair

import (
	"context"
	"slices"
	"sync"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// heldPerFree is the most that a universe may hold for each unit that remains free.
const heldPerFree = 3

// ComputeShare returns the most that one universe may hold of a resource of which free units remain.
func ComputeShare(free int64) int64 { return heldPerFree * free }

// ComputeCapacity returns the most that all universes together can hold of a Pool with this limit.
func ComputeCapacity(limit int64) int64 { return limit + limit/heldPerFree }

// NewRejection returns the retryable error for a universe that has used up its share of a Pool. The
// resource follows the limit in the message, as in "5000 watches at this node".
func NewRejection(universe, limit int64, resource string) *pb.Error {
	err := pb.Errorf(pb.Status_InternalError, pb.Cause_OVERLOADED,
		"universe %d has reached its limit of %d %s, less three quarters of what other universes use", universe, limit, resource)
	err.Limit = limit
	return err
}

// Pool is a weighted semaphore that applies the package's rule. It is safe for concurrent use.
type Pool struct {
	limit int64

	mu     sync.Mutex
	total  int64
	held   map[int64]int64 // By universe.
	queues []*waitQueue    // One for each universe that has waiters, least recently served first.
}

type waitQueue struct {
	universe int64
	waiters  []*waiter // Oldest first.
}

type waiter struct {
	amount  int64
	granted chan struct{}
}

// NewPool returns a pool of which a universe may hold limit units while the others hold none.
func NewPool(limit int64) *Pool { return &Pool{limit: limit, held: map[int64]int64{}} }

// Limit returns the limit that was passed to NewPool.
func (p *Pool) Limit() int64 { return p.limit }

// Total returns the units that all universes hold.
func (p *Pool) Total() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.total
}

// TryAcquire takes amount units for a universe, and reports false if they exceed its share or if
// earlier callers of that universe are waiting.
func (p *Pool) TryAcquire(universe, amount int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.findQueue(universe) < 0 && p.takeIfFits(universe, amount)
}

// Acquire waits until amount units fit the universe's share, or until ctx ends. Each universe's
// callers are served in order, and the universes in rotation.
func (p *Pool) Acquire(ctx context.Context, universe, amount int64) error {
	w := p.takeOrEnqueue(universe, amount)
	if w == nil {
		return nil
	}
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-w.granted:
		return nil
	default:
	}
	queue := p.queues[p.findQueue(universe)]
	queue.waiters = slices.DeleteFunc(queue.waiters, func(other *waiter) bool { return other == w })
	p.queues = slices.DeleteFunc(p.queues, func(q *waitQueue) bool { return len(q.waiters) == 0 })
	p.grantWaiters()
	return ctx.Err()
}

// Release returns amount units that the universe has acquired.
func (p *Pool) Release(universe, amount int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total -= amount
	if p.held[universe] -= amount; p.held[universe] == 0 {
		delete(p.held, universe)
	}
	p.grantWaiters()
}

// takeIfFits is held <= ComputeShare(ComputeCapacity(limit) - total), multiplied out so that nothing is rounded.
func (p *Pool) takeIfFits(universe, amount int64) bool {
	held, total := p.held[universe]+amount, p.total+amount
	if held+heldPerFree*total > (heldPerFree+1)*p.limit {
		return false
	}
	p.held[universe], p.total = held, total
	return true
}

func (p *Pool) findQueue(universe int64) int {
	return slices.IndexFunc(p.queues, func(q *waitQueue) bool { return q.universe == universe })
}

// takeOrEnqueue returns nil if it took the units.
func (p *Pool) takeOrEnqueue(universe, amount int64) *waiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	index := p.findQueue(universe)
	if index < 0 {
		if p.takeIfFits(universe, amount) {
			return nil
		}
		index, p.queues = len(p.queues), append(p.queues, &waitQueue{universe: universe})
	}
	w := &waiter{amount, make(chan struct{})}
	p.queues[index].waiters = append(p.queues[index].waiters, w)
	return w
}

func (p *Pool) grantWaiters() {
	for index := 0; index < len(p.queues); {
		queue := p.queues[index]
		if !p.takeIfFits(queue.universe, queue.waiters[0].amount) {
			index++
			continue
		}
		close(queue.waiters[0].granted)
		p.queues = slices.Delete(p.queues, index, index+1)
		if queue.waiters = queue.waiters[1:]; len(queue.waiters) > 0 {
			p.queues = append(p.queues, queue)
		}
	}
}
