package storegroup

import (
	"sync"

	"github.com/playshard/playshard/node/fair"
	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// An entry ends once it passes batchBytes, so that no entry blocks heartbeats or reads for long.
	batchBytes = 1 << 20
	// maxWriteBytes is the most that is sure to fit in an entry that has yet to pass batchBytes.
	maxWriteBytes = replica.MaxEntryBytes - batchBytes
	// maxQueuedBytes bounds one universe's Ops that wait behind the first batchBytes.
	maxQueuedBytes = 64 << 20
	// taskBytes represents what an Op takes in memory beyond its size in the log.
	taskBytes = 512
)

type task struct {
	op   *peerv1.Op
	done func(*peerv1.Result)
}

// batch is the Ops that share a log entry. Only the writes are in it.
type batch struct {
	writes, reads []task
	bytes         int
	pooledBytes   map[int64]int64 // What it holds of the queue's backlog pool, by universe.
}

func (b *batch) failTasks(code peerv1.Code) {
	for _, t := range b.writes {
		t.done(&peerv1.Result{Code: code})
	}
	for _, t := range b.reads {
		t.done(&peerv1.Result{Code: peerv1.Code_NOT_LEADER})
	}
}

// batchQueue holds the batches that wait to be proposed.
type batchQueue struct {
	ready chan struct{}
	// backlog counts only the Ops that arrive while a full batch waits, so a group that keeps up never uses it.
	backlog *fair.Pool

	mu             sync.Mutex
	batches        []batch
	bytes          int // Of all the batches.
	lastWriteCount int // In the last batch taken, to estimate the next.
	closed         bool
}

func newBatchQueue() *batchQueue {
	return &batchQueue{ready: make(chan struct{}, 1), backlog: fair.NewPool(maxQueuedBytes)}
}

func (q *batchQueue) enqueueOrReject(t task) {
	if rejection := q.tryEnqueue(t); rejection != nil {
		t.done(rejection)
	}
}

func (q *batchQueue) tryEnqueue(t task) (rejection *peerv1.Result) {
	bytes, writes := taskBytes, t.op.Writes()
	if writes {
		bytes += t.op.SizeVT()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	backlogged := q.bytes >= batchBytes
	switch n := len(q.batches); {
	case q.closed:
		return &peerv1.Result{Code: peerv1.Code_NOT_LEADER}
	case bytes > maxWriteBytes:
		return newTooLargeResult(bytes)
	case backlogged && !q.backlog.TryAcquire(t.op.Universe, int64(bytes)):
		return peerv1.NewRejectedResult(fair.NewRejection(t.op.Universe, maxQueuedBytes>>20, "MB of calls waiting at the partition's leader"))
	case n == 0 || q.batches[n-1].bytes >= batchBytes:
		q.startBatch()
	}
	b := &q.batches[len(q.batches)-1]
	b.bytes += bytes
	q.bytes += bytes
	if backlogged {
		if b.pooledBytes == nil {
			b.pooledBytes = map[int64]int64{}
		}
		b.pooledBytes[t.op.Universe] += int64(bytes)
	}
	if writes {
		b.writes = append(b.writes, t)
	} else {
		b.reads = append(b.reads, t)
	}
	return nil
}

// requestEmptyEntry makes sure that an entry is proposed, even if no Op arrives.
func (q *batchQueue) requestEmptyEntry() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.batches) == 0 {
		q.startBatch()
	}
}

func (q *batchQueue) startBatch() {
	q.batches = append(q.batches, batch{writes: make([]task, 0, q.lastWriteCount+q.lastWriteCount/2)})
	if len(q.batches) == 1 {
		q.ready <- struct{}{}
	}
}

// countOldestBatch returns how many Ops the oldest batch holds.
func (q *batchQueue) countOldestBatch() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.batches[0].writes) + len(q.batches[0].reads)
}

// dequeueBatch returns the oldest batch. Call it once for each receive from ready.
func (q *batchQueue) dequeueBatch() batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.batches[0]
	q.batches[0] = batch{}
	for universe, bytes := range b.pooledBytes {
		q.backlog.Release(universe, bytes)
	}
	q.bytes, q.lastWriteCount = q.bytes-b.bytes, len(b.writes)
	if q.batches = q.batches[1:]; len(q.batches) > 0 {
		q.ready <- struct{}{}
	}
	return b
}

func (q *batchQueue) close() {
	q.mu.Lock()
	remaining := q.batches
	q.batches, q.closed = nil, true
	q.mu.Unlock()
	for _, b := range remaining {
		b.failTasks(peerv1.Code_NOT_LEADER)
	}
}
