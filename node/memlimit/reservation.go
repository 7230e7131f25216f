package memlimit

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/playshard/playshard/node/fair"
)

const (
	// CallBytes is what an open call counts for. It covers a request or a reply of up to that size.
	CallBytes = 16 << 10
	// chunkBytes is the granularity at which a Reservation locks its pool.
	chunkBytes = 64 << 10
)

// Reservation counts one call's or one stream's bytes against a pool. The first CallBytes take no lock.
// Only one goroutine at a time may call Add; any may call the other methods.
type Reservation struct {
	pool     *fair.Pool
	universe int64
	used     atomic.Int64
	held     atomic.Int64 // Acquired from the pool. It changes only under mu.

	mu     sync.Mutex
	closed bool
}

// Init prepares an empty reservation of the universe's share of pool.
func (r *Reservation) Init(pool *fair.Pool, universe int64) { r.pool, r.universe = pool, universe }

// Add counts more bytes, and reports false if the pool does not grant them within timeout. A first amount
// that exceeds the pool's limit takes the whole limit.
func (r *Reservation) Add(ctx context.Context, bytes int64, timeout time.Duration) bool {
	used := r.used.Add(bytes)
	needed := computeHeldBytes(used)
	if used-bytes <= CallBytes {
		needed = min(needed, r.pool.Limit())
	}
	missing := needed - r.held.Load()
	if missing <= 0 {
		return true
	}
	if !Acquire(ctx, r.pool, r.universe, missing, timeout) {
		r.Subtract(bytes)
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		r.pool.Release(r.universe, missing)
	} else {
		r.held.Add(missing)
	}
	return true
}

// Subtract stops counting bytes that Add has counted.
func (r *Reservation) Subtract(bytes int64) {
	if computeHeldBytes(r.used.Add(-bytes)) < r.held.Load() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.shrinkTo(computeHeldBytes(r.used.Load()))
	}
}

// MarkReusable is Subtract for bytes that are about to be added again: it releases nothing to the pool yet.
func (r *Reservation) MarkReusable(bytes int64) { r.used.Add(-bytes) }

// Close releases everything, including what a concurrent or later Add acquires.
func (r *Reservation) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.shrinkTo(0)
}

func (r *Reservation) shrinkTo(bytes int64) {
	if surplus := r.held.Load() - bytes; surplus > 0 {
		r.held.Store(bytes)
		r.pool.Release(r.universe, surplus)
	}
}

func computeHeldBytes(used int64) int64 {
	return (max(used-CallBytes, 0) + chunkBytes - 1) / chunkBytes * chunkBytes
}

// Acquire takes bytes of the universe's share of pool, and reports false if that takes longer than
// timeout. It allocates only if it has to wait.
func Acquire(ctx context.Context, pool *fair.Pool, universe, bytes int64, timeout time.Duration) bool {
	if acquired := pool.TryAcquire(universe, bytes); acquired || timeout == 0 {
		return acquired
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return pool.Acquire(ctx, universe, bytes) == nil
}
