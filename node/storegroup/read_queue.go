package storegroup

import (
	"sync"

	"github.com/playshard/playshard/node/fair"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// diskReaderCount is how many reads of a durable group may wait for the disk at once.
	diskReaderCount = 16
	// maxQueuedReads bounds one universe's reads that wait behind the first unpooledReads.
	maxQueuedReads = 16 << 10
	// A queue that is shorter than unpooledReads takes a read without the pool and its lock.
	unpooledReads = 256
)

// readQueue is the queue of a durable group's reads, which must block neither callers nor entries.
type readQueue struct {
	queue   chan *pendingRead
	backlog *fair.Pool

	mu     sync.RWMutex
	closed bool
}

func newReadQueue() *readQueue {
	return &readQueue{queue: make(chan *pendingRead, unpooledReads+fair.ComputeCapacity(maxQueuedReads)), backlog: fair.NewPool(maxQueuedReads)}
}

func (rs *readQueue) enqueueOrReject(r pendingRead) {
	if rejection := rs.tryEnqueue(&r); rejection != nil {
		r.done(rejection)
	}
}

func (rs *readQueue) tryEnqueue(r *pendingRead) (rejection *peerv1.Result) {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	if rs.closed {
		return &peerv1.Result{Code: peerv1.Code_NOT_LEADER}
	}
	if r.pooled = len(rs.queue) >= unpooledReads; !r.pooled || rs.backlog.TryAcquire(r.op.Universe, 1) {
		select {
		case rs.queue <- r:
			return nil
		default: // Concurrent callers have each found the queue short.
			rs.releaseBacklog(r)
		}
	}
	return peerv1.NewRejectedResult(fair.NewRejection(r.op.Universe, maxQueuedReads, "reads waiting for the disk of the partition's leader"))
}

// releaseBacklog must be called for each read that leaves the queue.
func (rs *readQueue) releaseBacklog(r *pendingRead) {
	if r.pooled {
		rs.backlog.Release(r.op.Universe, 1)
	}
}

// close ends the queue after the reads that are in it.
func (rs *readQueue) close() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.closed = true
	close(rs.queue)
}
