package api

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/playshard/playshard/node/fair"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/dispatch"
)

const (
	// maxStreamReplyBytes bounds one stream's reservations, so that a slow reader blocks no other caller.
	maxStreamReplyBytes = 64 << 20
	// itemBytes bounds the size of an item without its value.
	itemBytes = 512
)

// replyLimiter is one session's use of the account's Fetches, which bounds the replies that come from other nodes
// or from disk: a few bytes of requests could otherwise fill the memory. A read waits until its largest
// possible reply fits. Replies from local memory groups need no reservation, because they share the store's memory.
type replyLimiter struct {
	pool  *fair.Pool
	owner int64
	// streamFree is nil unless the session is a stream's.
	streamFree *semaphore.Weighted

	mu          sync.Mutex
	keepsUnsent bool         // Replies keep their reservation until releaseUnsent.
	unsent      atomic.Int64 // It changes only under mu.
}

func (r *replyLimiter) limitToStream() { r.streamFree = semaphore.NewWeighted(r.getMaxBytes()) }

// getMaxBytes is the most that one call, or all the calls of one stream, may reserve.
func (r *replyLimiter) getMaxBytes() int64 { return min(maxStreamReplyBytes, r.pool.Limit()/2) }

func (r *replyLimiter) tryAcquire(bytes int64) bool {
	if r.streamFree != nil && !r.streamFree.TryAcquire(bytes) {
		return false
	}
	acquired := r.pool.TryAcquire(r.owner, bytes)
	if !acquired && r.streamFree != nil {
		r.streamFree.Release(bytes)
	}
	return acquired
}

func (r *replyLimiter) acquireBytes(ctx context.Context, bytes int64) bool {
	if r.streamFree != nil && r.streamFree.Acquire(ctx, bytes) != nil {
		return false
	}
	acquired := r.pool.Acquire(ctx, r.owner, bytes) == nil
	if !acquired && r.streamFree != nil {
		r.streamFree.Release(bytes)
	}
	return acquired
}

func (r *replyLimiter) releaseBytes(bytes int64) {
	if bytes == 0 {
		return
	}
	r.pool.Release(r.owner, bytes)
	if r.streamFree != nil {
		r.streamFree.Release(bytes)
	}
}

// releaseUnused releases what a reply does not need of its reservation.
func (r *replyLimiter) releaseUnused(reserved int64, reply *pb.Reply) {
	needed := min(reserved, int64(reply.SizeVT()))
	r.mu.Lock()
	if r.keepsUnsent {
		r.unsent.Add(needed)
		reserved -= needed
	}
	r.mu.Unlock()
	r.releaseBytes(reserved)
}

// releaseUnsent releases at most bytes of what releaseUnused has kept.
func (r *replyLimiter) releaseUnsent(bytes int64) {
	if r.unsent.Load() == 0 {
		return
	}
	r.mu.Lock()
	bytes = min(bytes, r.unsent.Load())
	r.unsent.Add(-bytes)
	r.mu.Unlock()
	r.releaseBytes(bytes)
}

// close releases all that releaseUnused has kept, and disables keepsUnsent.
func (r *replyLimiter) close() {
	r.mu.Lock()
	r.keepsUnsent = false
	bytes := r.unsent.Swap(0)
	r.mu.Unlock()
	r.releaseBytes(bytes)
}

func (c *Call) getReplyLimiter() *replyLimiter {
	if c.op.Data != nil {
		return &c.session.memory.dataReplies
	}
	return &c.session.memory.replies
}

// reserveReplyItems reserves the largest reply of that number of items, and then calls next.
func (c *Call) reserveReplyItems(items int, next func()) {
	c.reserveReplyBytes(int64(items)*(c.universe.Limits.GetValueBytes()+itemBytes), next)
}

// reserveReplyBytes replaces the call's reservation with one of bytes, and then calls next.
func (c *Call) reserveReplyBytes(bytes int64, next func()) {
	limiter := c.getReplyLimiter()
	limiter.releaseBytes(c.reservedBytes)
	c.reservedBytes, bytes = 0, min(bytes, limiter.getMaxBytes())
	if limiter.tryAcquire(bytes) {
		c.reservedBytes = bytes
		next()
		return
	}
	c.service.cfg.Tasks.Go(func() {
		ctx, cancel := context.WithTimeout(c.service.cfg.Tasks.Context(), dispatch.RetryTimeout)
		defer cancel()
		defer context.AfterFunc(c.ctx, cancel)()
		if !limiter.acquireBytes(ctx, bytes) {
			c.Fail(NewMemoryRejection(limiter.pool, "replies that are being fetched"))
			return
		}
		c.reservedBytes = bytes
		next()
	})
}
