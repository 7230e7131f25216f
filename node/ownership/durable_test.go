package ownership_test

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/datastore"
	"github.com/playshard/playshard/node/grouptime"
	"github.com/playshard/playshard/node/ownership"
	"github.com/playshard/playshard/node/pebbleutil"
	"github.com/playshard/playshard/proto/partition"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	hourMs = 3_600_000
	dayMs  = 24 * hourMs
)

type durableMachine struct {
	t     *testing.T
	store *datastore.Store
	db    *pebble.DB
}

func newDurableMachine(t *testing.T) machine {
	db, err := pebble.Open("", &pebble.Options{
		FS: vfs.NewMem(), DisableWAL: true, FormatMajorVersion: pebble.FormatTableFormatV6, Logger: pebbleutil.NewLogger(slog.New(slog.DiscardHandler)),
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	m := &durableMachine{t, datastore.New(), db}
	m.store.SetPartitionCount(partitionCount)
	return m
}

func (m *durableMachine) commitEntry(stamp grouptime.Stamp, op *peerv1.Op) (result *peerv1.Result) {
	batch := m.db.NewIndexedBatch()
	defer batch.Close()
	err := m.store.BeginEntry(batch, stamp)
	if op != nil && err == nil {
		logged, overwrite := decodeFromLog(m.t, op)
		defer overwrite()
		result, err = m.store.Apply(batch, logged)
	}
	require.NoError(m.t, err)
	require.NoError(m.t, m.store.Finish(batch))
	require.NoError(m.t, batch.Commit(pebble.NoSync))
	return result
}

func (m *durableMachine) read(op *peerv1.Op, nowMs int64) *peerv1.Result {
	result, err := m.store.Read(m.db, op, nowMs)
	require.NoError(m.t, err)
	return result
}

// restart also checks what the store keeps in memory against its keys.
func (m *durableMachine) restart() {
	sizes, storedBytes := m.store.MeasurePartitions(), m.store.StoredBytes()
	require.NoError(m.t, m.db.Flush())
	require.NoError(m.t, m.store.Load(m.db))
	require.Equal(m.t, sizes, m.store.MeasurePartitions())
	require.Equal(m.t, storedBytes, m.store.StoredBytes())
}

func (m *durableMachine) beginExport(partition uint32, step *peerv1.MoveStep) (chunkReader, error) {
	keys, err := m.store.BeginExport(partition, step)
	return func(maxBytes int, isFrozen bool) (*peerv1.MoveChunk, ownership.Progress, error) {
		m.store.BeginChunk(keys, isFrozen)
		chunk, err := keys.ReadKeys(m.db, 4*maxBytes)
		require.NoError(m.t, err)
		progress, err := m.store.EndChunk(keys, chunk, 8*maxBytes)
		return chunk, progress, err
	}, err
}

func (m *durableMachine) getOwnership() *ownership.Table { return m.store.Ownership() }

// durableChecker sends the same Ops to a world's groups and to its reference, and does a router's part in those
// that reach every group.
type durableChecker struct {
	*world
	sent    []*peerv1.Op
	results []*peerv1.Result
}

// largeValue is stored apart from its version.
var largeValue = func() string {
	random := make([]byte, 6000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	return `"` + base64.StdEncoding.EncodeToString(random) + `"`
}()

func TestDurableGroupsWithMovesBehaveAsOneGroup(t *testing.T) {
	runSeeds(t, 10, partitionCount, newDurableMachine, func(w *world) {
		w.initGroups()
		c := &durableChecker{world: w}
		c.advanceTime(2 * hourMs)
		for range 900 {
			pickFrom(w, c.checkWrite, c.checkWrite, c.checkWrite, c.checkRetry, c.checkRead, w.runRandomEvent, w.runRandomEvent, w.runRandomEvent, w.runRandomEvent)()
			switch w.random.IntN(100) {
			case 0, 1:
				c.advanceTime(pickFrom[int64](w, hourMs, dayMs, 16*dayMs, 31*dayMs))
			case 2, 3:
				c.setStoreDeletion()
			case 4:
				op := c.newOp(pb.Kind_DATA_STORE, peerv1.DataOp_SNAPSHOT)
				c.runOp(c.reference, op)
				c.runOnEachGroup(op)
			case 5, 6:
				c.checkListing()
			case 7:
				c.requireSameRecords()
			}
		}
		w.finishMoves()
		c.advanceTime(0)
		c.requireSameRecords()
		c.checkListing()
	})
}

func (c *durableChecker) newOp(kind pb.Kind, action peerv1.DataOp_Action) *peerv1.Op {
	op := &peerv1.Op{
		Verb: peerv1.Verb_DATA_WRITE, Universe: universe, Kind: kind, Name: pickFrom(c.world, "a", "b", "c"), Key: strconv.Itoa(c.random.IntN(8)),
		Count: 1000, Data: &peerv1.DataOp{Action: action, Scope: "global"},
	}
	if action >= peerv1.DataOp_GET {
		op.Verb = peerv1.Verb_DATA_READ
	}
	op.Partition = partition.OfData(partitionCount, universe, kind, op.Name, op.Data.Scope, op.Key)
	return op
}

func (c *durableChecker) checkWrite() {
	op := c.newOp(pickFrom(c.world, pb.Kind_DATA_STORE, pb.Kind_DATA_STORE, pb.Kind_ORDERED_DATA_STORE),
		pickFrom(c.world, peerv1.DataOp_SET, peerv1.DataOp_SET, peerv1.DataOp_INCREMENT, peerv1.DataOp_REMOVE))
	value := pickFrom(c.world, "1", "2", largeValue)
	op.Data.PackedValue, op.Data.ValueBytes, op.Data.Number = datastore.Pack(value), int64(len(value)), c.random.Int64N(3)
	op.Client, op.Sequence, op.FirstAttemptMs = 1, uint64(len(c.sent)+1), c.nowMs
	c.sent, c.results = append(c.sent, op), append(c.results, c.checkOp(op))
}

func (c *durableChecker) checkOp(op *peerv1.Op) *peerv1.Result {
	result := c.runAtOwner(op)
	requireEqualMessages(c.world, stripOrderedVersions(c.runOp(c.reference, op)), stripOrderedVersions(result), op)
	return result
}

func stripOrderedVersions(result *peerv1.Result) *peerv1.Result {
	result = result.CloneVT()
	for _, entry := range append(result.Data.GetOrderedEntries(), result.Data.GetOrdered()) {
		if entry != nil {
			entry.Version = 0
		}
	}
	return result
}

func (c *durableChecker) checkRetry() {
	if index := len(c.sent) - 1 - c.random.IntN(30); index >= 0 && c.sent[index].FirstAttemptMs == c.nowMs {
		requireEqualMessages(c.world, c.results[index], c.runAtOwner(c.sent[index]), c.sent[index])
	}
}

func (c *durableChecker) checkRead() {
	c.checkOp(pickFrom(c.world, c.newOp(pb.Kind_DATA_STORE, peerv1.DataOp_GET), c.newOp(pb.Kind_DATA_STORE, peerv1.DataOp_LIST_VERSIONS),
		c.newOp(pb.Kind_ORDERED_DATA_STORE, peerv1.DataOp_LIST)))
}

func (c *durableChecker) checkListing() {
	listNames := func(results ...*peerv1.Result) (names []string) {
		for _, result := range results {
			for _, entry := range result.Data.GetEntries() {
				names = append(names, entry.Key+entry.Version)
			}
			for _, state := range result.Data.GetStores() {
				names = append(names, state.Store.Name)
			}
		}
		return names
	}
	for _, op := range []*peerv1.Op{c.newOp(pb.Kind_DATA_STORE, peerv1.DataOp_LIST), c.newOp(pb.Kind_ORDERED_DATA_STORE, peerv1.DataOp_LIST_STORES)} {
		require.ElementsMatch(c, listNames(c.runOp(c.reference, op)), listNames(c.runOnEachGroup(op)...))
	}
}

// advanceTime lets every group do the work that is due.
func (c *durableChecker) advanceTime(ms int64) {
	c.waitUntilServed(c.partitions...) // A frozen home would postpone a purge.
	c.nowMs += ms
	for _, m := range append(slices.Clone(c.groups), c.reference) {
		store := m.(*durableMachine).store
		for m.commitEntry(c.readStamp(), nil); store.NextDue() != 0 && store.NextDue() <= c.nowMs; {
			m.commitEntry(c.readStamp(), nil)
		}
	}
	c.propagateStates()
}

func (c *durableChecker) setStoreDeletion() {
	op := c.newOp(pb.Kind_DATA_STORE, pickFrom(c.world, peerv1.DataOp_DELETE_STORE, peerv1.DataOp_UNDELETE_STORE, peerv1.DataOp_UNDELETE_STORE))
	op.Key, op.Data.Scope, op.Partition = "", "", findHome(op.Name)
	if c.runOp(c.reference, op).Code == peerv1.Code_OK {
		op.Data.Shared = true
		require.Equal(c, peerv1.Code_OK, c.runAtOwner(op).Code)
		c.propagateStates()
	}
}

func findHome(store string) uint32 {
	return partition.OfData(partitionCount, universe, pb.Kind_DATA_STORE, store, "", "")
}

func (c *durableChecker) propagateStates() {
	for _, m := range c.groups {
		for _, state := range m.(*durableMachine).store.ListUnpropagated() {
			op := c.newOp(pb.Kind_DATA_STORE, peerv1.DataOp_ADOPT_STORE_STATE)
			op.Name, op.Data.State = state.Store.Name, state
			c.runOnEachGroup(op)
			op.Data.Action, op.Partition = peerv1.DataOp_MARK_STORE_PROPAGATED, findHome(op.Name)
			c.runAtOwner(op)
		}
	}
}

// requireSameRecords compares what backups would hold, and the usage.
func (c *durableChecker) requireSameRecords() {
	for _, partition := range c.partitions {
		if m := c.moves[partition]; m != nil && m.phase == peerv1.Ownership_SERVING { // Both groups count it until the release.
			c.advanceMove(partition)
		}
	}
	expected, expectedSizes := c.exportRecords(c.reference)
	actual, sizes := c.exportRecords(c.groups...)
	require.Equal(c, expected, actual)
	require.Equal(c, expectedSizes, sizes)
}

func (c *durableChecker) exportRecords(machines ...machine) (descriptions []string, sizes map[uint32]int64) {
	sizes = map[uint32]int64{}
	for _, m := range machines {
		m := m.(*durableMachine)
		records, _, err := datastore.Export(m.db, nil, 1<<30)
		require.NoError(c, err)
		for _, r := range records {
			if r.GetAbout() == nil || r.GetAbout().ExpiresAtMs != 0 {
				descriptions = append(descriptions, fmt.Sprint(r.Store, "/", r.Key, r.GetVersion().GetId(), len(r.GetVersion().GetPackedValue()),
					r.GetVersion().GetExpiresAtMs(), r.GetOrdered().GetValue(), r.GetAbout().GetExpiresAtMs()))
			}
		}
		spaces, _, err := datastore.RecountUsage(m.db)
		require.NoError(c, err)
		require.Equal(c, spaces[0].RecountedBytes, spaces[0].UsedBytes)
		maps.Copy(sizes, m.store.MeasurePartitions())
	}
	slices.Sort(descriptions)
	return descriptions, sizes
}
