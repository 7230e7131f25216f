package storegroup

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/grouptime"
	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/node/replica/diskstate"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxDurableProposals is how many entries a durable group has in flight. An entry waits for the leader's
// fsync, then for a follower's, and is then applied, so that several can be at different stages.
const maxDurableProposals = 2

// DiskStore is the state machine of a durable group. Its state is keys in Pebble, of which those that start
// with a zero byte are reserved; whatever it keeps in memory must follow from them. An error is one of the
// disk, and a rejection is a Result. The methods are called one at a time, except for Read.
type DiskStore interface {
	// Load is called at the start, and whenever a snapshot has replaced the keys.
	Load(keys pebble.Reader) error
	// BeginEntry starts an entry, Apply runs each of its writes, and Finish ends it. They share an indexed batch.
	BeginEntry(keys *pebble.Batch, stamp grouptime.Stamp) error
	Apply(keys *pebble.Batch, op *peerv1.Op) (*peerv1.Result, error)
	Finish(keys *pebble.Batch) error
	// Epoch, NextDue and Usage are as in memstore.
	Epoch() uint64
	NextDue() int64
	Usage() map[peerv1.Space]int64
	// StoredBytes is as in replica.Config.
	StoredBytes() int64
	// Read may run concurrently with any other call, on the keys as they were between two entries.
	Read(keys pebble.Reader, op *peerv1.Op, nowMs int64) (*peerv1.Result, error)
}

// StartDurable runs a replica on host that fsyncs each commit, and has store as its state machine.
func StartDurable(host *replica.Host, cfg replica.Config, clock *clustertime.Clock, store DiskStore) (*Group, error) {
	m := &diskMachine{store: store}
	g := &Group{store: m, readers: newReadQueue(), waiters: newWaiters(nil)}
	cfg.Disk = m
	ctx, err := g.startReplica(host, cfg, clock)
	if err != nil {
		return nil, err
	}
	proposals := make(chan pendingProposal, maxDurableProposals-2) // The goroutines at its ends hold one each.
	g.workers.Go(func() {
		defer close(proposals)
		g.runProposeLoop(ctx, func(p pendingProposal) { proposals <- p })
	})
	g.workers.Go(func() {
		defer g.readers.close()
		for p := range proposals {
			g.completeProposal(p)
		}
	})
	for range diskReaderCount {
		g.workers.Go(func() {
			for r := range g.readers.queue {
				g.readers.releaseBacklog(r)
				g.completeRead(r, g.readDisk(store, r))
			}
		})
	}
	return g, nil
}

func (g *Group) readDisk(store DiskStore, r *pendingRead) (result *peerv1.Result) {
	owned := g.Ownership()
	err := g.Read(func(keys pebble.Reader) (err error) {
		result, err = store.Read(keys, r.op, r.nowMs)
		return err
	})
	switch {
	case errors.Is(err, diskstate.ErrClosed), errors.Is(err, replica.ErrCorrupt): // Another replica will lead.
		return &peerv1.Result{Code: peerv1.Code_NOT_LEADER}
	case err != nil:
		return peerv1.NewRejectedResult(pb.Unavailablef("the partition's leader cannot read its disk: %v", err))
	case !g.Ownership().HasSameServed(owned): // The keys may be from before a partition came, or after it left.
		return g.readDisk(store, r)
	}
	return result
}

// diskMachine is a DiskStore as raft's state machine.
type diskMachine struct {
	epoch atomic.Uint64
	heap  heapEstimate

	mu    sync.Mutex
	store DiskStore
	op    peerv1.Op // Reused for each write.
}

func (m *diskMachine) Load(keys pebble.Reader) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.store.Load(keys)
}

func (m *diskMachine) Apply(keys *pebble.Batch, index uint64, entry []byte) (any, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer func() { m.op = peerv1.Op{} }() // It points into the entry, which can be large.
	stamp, writes := splitEntry(entry)
	if err := m.store.BeginEntry(keys, stamp); err != nil {
		return nil, err
	}
	done := &applyResult{}
	for len(writes) > 0 {
		writes = decodeWrite(index, writes, &m.op)
		result, err := m.store.Apply(keys, &m.op)
		if err != nil {
			return nil, err
		}
		done.results = append(done.results, result)
	}
	if err := m.store.Finish(keys); err != nil {
		return nil, err
	}
	m.epoch.Store(m.store.Epoch())
	done.nextDueMs = m.store.NextDue()
	return done, nil
}

func (m *diskMachine) getEpoch() uint64 { return m.epoch.Load() }

func (m *diskMachine) getNextDueMs() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.store.NextDue()
}

func (m *diskMachine) getUsage() map[peerv1.Space]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.store.Usage()
}

func (m *diskMachine) getStoredBytes() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.store.StoredBytes()
}
