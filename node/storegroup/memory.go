package storegroup

import (
	"slices"
	"sync/atomic"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// heapEstimate is a state machine's latest estimate of its heap.
type heapEstimate struct{ itemBytes, resultBytes atomic.Int64 }

func (e *heapEstimate) set(itemBytes, resultBytes int64) {
	e.itemBytes.Store(itemBytes)
	e.resultBytes.Store(resultBytes)
}

// EstimateHeapBytes returns the heap that this replica's items take, and that its results for retries take.
// It never waits: while an entry or a snapshot is being applied, it returns the previous estimate.
func (g *Group) EstimateHeapBytes() (itemBytes, resultBytes int64) {
	estimate := g.store.refreshHeapEstimate()
	return estimate.itemBytes.Load(), estimate.resultBytes.Load()
}

func (m *memoryMachine) refreshHeapEstimate() *heapEstimate {
	if m.mu.TryLock() {
		defer m.mu.Unlock()
		m.heap.set(m.store.EstimateHeapBytes())
	}
	return &m.heap
}

func (m *diskMachine) refreshHeapEstimate() *heapEstimate {
	if store, ok := m.store.(interface{ RetryResultBytes() int64 }); ok && m.mu.TryLock() {
		defer m.mu.Unlock()
		m.heap.set(0, store.RetryResultBytes())
	}
	return &m.heap
}

// rejectOverwrites returns the writes that may be logged now, and rejects the others. A snapshot keeps each
// item that is overwritten alive, so sets, increments and imports must stop while that leaves a node no memory.
func (g *Group) rejectOverwrites(writes []task) []task {
	node := g.FindCriticalNode()
	if node == "" {
		return writes
	}
	return slices.DeleteFunc(writes, func(t task) bool {
		storesItem := t.op.Verb == peerv1.Verb_SET || t.op.Verb == peerv1.Verb_INCREMENT || t.op.Move.GetAction() == peerv1.MoveStep_IMPORT
		if storesItem {
			t.done(peerv1.NewRejectedResult(pb.Errorf(pb.Status_InternalError, pb.Cause_OVERLOADED,
				"node %s has no memory for the items that a snapshot, backup or check in progress keeps; send the write again", node)))
		}
		return storesItem
	})
}
