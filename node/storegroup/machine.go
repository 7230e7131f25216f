package storegroup

import (
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/playshard/playshard/node/feed"
	"github.com/playshard/playshard/node/memstore"
	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// memoryMachine is a memstore as raft's state machine, safe to read while entries are applied.
type memoryMachine struct {
	epoch     atomic.Uint64                   // The store's, as of the last entry.
	ownership atomic.Pointer[ownership.Table] // Likewise.
	hub       *feed.Hub
	heap      heapEstimate
	// proposed is the first byte of this replica's entry in flight. Only that entry's results are needed.
	proposed atomic.Pointer[byte]

	mu    sync.Mutex
	store *memstore.Store
	ops   [memstore.PrefetchOps]peerv1.Op // Reused for each run of writes.
}

func newMemoryMachine(maxHistoryBytes int) *memoryMachine {
	return &memoryMachine{store: memstore.New(), hub: feed.NewHub(maxHistoryBytes)}
}

func (m *memoryMachine) Apply(index uint64, entry []byte) any {
	m.mu.Lock()
	defer m.mu.Unlock()
	stamp, rest := splitEntry(entry)
	m.store.BeginEntry(stamp)
	done, needsResults := &applyResult{}, m.proposed.Load() == &entry[0]
	for len(rest) > 0 {
		var ops []peerv1.Op
		ops, rest = m.decodeWrites(index, rest)
		m.store.Prefetch(ops)
		if needsResults {
			done.results = slices.Grow(done.results, len(ops))
		}
		for i := range ops {
			if needsResults {
				done.results = append(done.results, m.store.Apply(&ops[i]))
			} else {
				m.store.Replay(&ops[i])
			}
		}
	}
	m.epoch.Store(m.store.Epoch())
	m.ownership.Store(m.store.Ownership())
	m.hub.Publish(m.store.TakeFeedEvents())
	done.readyQueues, done.nextDueMs = m.store.TakeReadyQueues(), m.store.NextDue()
	return done
}

// decodeWrites returns the next run of an entry's writes.
func (m *memoryMachine) decodeWrites(index uint64, writes []byte) (ops []peerv1.Op, rest []byte) {
	count := 0
	for ; count < len(m.ops) && len(writes) > 0; count++ {
		writes = decodeWrite(index, writes, &m.ops[count])
	}
	return m.ops[:count], writes
}

func (m *memoryMachine) Snapshot() io.WriterTo {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.store.Snapshot()
}

// Restore drops the old state first, so that a follower never holds two copies of its group. Reads wait
// until it returns, and the replica stops if it fails.
func (m *memoryMachine) Restore(r io.Reader) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.store.EndExports()
	m.store = memstore.New()
	if err := m.store.Restore(r); err != nil {
		return err
	}
	m.heap.set(m.store.EstimateHeapBytes())
	m.ownership.Store(m.store.Ownership())
	m.hub.Reset(m.store.Feeds(), m.store.Ownership())
	return nil
}

func (m *memoryMachine) read(op *peerv1.Op, nowMs int64) *peerv1.Result {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.store.Read(op, nowMs)
}

func (m *memoryMachine) getEpoch() uint64 { return m.epoch.Load() }

func (m *memoryMachine) getNextDueMs() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.store.NextDue()
}

func (m *memoryMachine) getUsage() map[peerv1.Space]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.store.Usage()
}

func (m *memoryMachine) getStoredBytes() (total int64) {
	for _, bytes := range m.getUsage() {
		total += bytes
	}
	return total
}
