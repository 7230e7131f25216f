package storegroup

import (
	"context"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/playshard/playshard/node/datastore"
	"github.com/playshard/playshard/node/feed"
	"github.com/playshard/playshard/node/memstore"
	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Export reads one partition of this replica in chunks. It is for one goroutine at a time.
type Export interface {
	// ReadChunk returns about maxBytes of what remains. isFrozen says that FREEZE has returned the phase FROZEN,
	// and the chunk that catches up is then marked as the last.
	ReadChunk(ctx context.Context, maxBytes int, isFrozen bool) (*peerv1.MoveChunk, ownership.Progress, error)
}

// BeginExport starts reading a partition for which this replica has applied step, a BEGIN_EXPORT.
func (g *Group) BeginExport(partition uint32, step *peerv1.MoveStep) (Export, error) {
	return g.store.beginExport(g, partition, step)
}

// Ownership returns which partitions this replica has.
func (g *Group) Ownership() *ownership.Table { return g.store.getOwnership() }

// GetSerialEpoch returns the high bits of the last version that this replica has applied.
func (g *Group) GetSerialEpoch() uint64 { return g.store.getSerialEpoch() }

// MeasurePartitions returns the size of each of the group's own partitions that holds any data.
func (g *Group) MeasurePartitions() map[uint32]int64 { return g.store.measurePartitions() }

// Run is Submit, and waits for the result. op must not be changed afterwards if ctx has ended.
func (g *Group) Run(ctx context.Context, op *peerv1.Op) *peerv1.Result {
	results := make(chan *peerv1.Result, 1)
	g.Submit(op, func(result *peerv1.Result) { results <- result })
	select {
	case result := <-results:
		return result
	case <-ctx.Done():
		return &peerv1.Result{Code: peerv1.Code_INTERRUPTED}
	}
}

func (m *memoryMachine) getOwnership() *ownership.Table { return m.ownership.Load() }

func (m *memoryMachine) getSerialEpoch() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.store.GetSerialEpoch()
}

func (m *memoryMachine) measurePartitions() map[uint32]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.store.MeasurePartitions()
}

type memoryExport struct {
	machine *memoryMachine
	items   *memstore.Export
	changes *feed.Export
}

func (m *memoryMachine) beginExport(_ *Group, partition uint32, step *peerv1.MoveStep) (Export, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	items, err := m.store.BeginExport(partition, step)
	return &memoryExport{m, items, feed.NewExport(partition)}, err
}

func (e *memoryExport) ReadChunk(_ context.Context, maxBytes int, isFrozen bool) (*peerv1.MoveChunk, ownership.Progress, error) {
	e.machine.mu.Lock()
	defer e.machine.mu.Unlock()
	chunk, progress, err := e.items.ReadChunk(maxBytes)
	switch {
	case err != nil || progress != ownership.CaughtUp:
	case !e.machine.hub.FillChunk(e.changes, chunk, maxBytes):
		progress = ownership.CatchingUp
	case isFrozen:
		e.items.CompleteChunk(chunk)
	}
	return chunk, progress, err
}

// getDataStore returns nil for any other DiskStore, whose partitions cannot move.
func (m *diskMachine) getDataStore() *datastore.Store {
	store, _ := m.store.(*datastore.Store)
	return store
}

func (m *diskMachine) getOwnership() *ownership.Table {
	if store := m.getDataStore(); store != nil {
		return store.Ownership()
	}
	return nil
}

func (m *diskMachine) getSerialEpoch() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if store := m.getDataStore(); store != nil {
		return store.GetSerialEpoch()
	}
	return 0
}

func (m *diskMachine) measurePartitions() map[uint32]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if store := m.getDataStore(); store != nil {
		return store.MeasurePartitions()
	}
	return nil
}

type diskExport struct {
	group   *Group
	machine *diskMachine
	keys    *datastore.PartitionExport
}

func (m *diskMachine) beginExport(g *Group, partition uint32, step *peerv1.MoveStep) (Export, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	keys, err := m.getDataStore().BeginExport(partition, step)
	return &diskExport{g, m, keys}, err
}

func (e *diskExport) ReadChunk(ctx context.Context, maxBytes int, isFrozen bool) (chunk *peerv1.MoveChunk, _ ownership.Progress, err error) {
	store := e.machine.getDataStore()
	e.machine.mu.Lock()
	needsBarrier := store.BeginChunk(e.keys, isFrozen)
	e.machine.mu.Unlock()
	if needsBarrier { // A MOVE without a step changes nothing.
		if result := e.group.Run(ctx, &peerv1.Op{Verb: peerv1.Verb_MOVE}); result.Code != peerv1.Code_OK {
			return nil, 0, fmt.Errorf("an empty entry returned %v", result.Code)
		}
	}
	err = e.group.Read(func(keys pebble.Reader) (err error) {
		chunk, err = e.keys.ReadKeys(keys, maxBytes)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	e.machine.mu.Lock()
	defer e.machine.mu.Unlock()
	progress, err := store.EndChunk(e.keys, chunk, maxBytes)
	return chunk, progress, err
}
