package ownership_test

import (
	"bytes"
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/feed"
	"github.com/playshard/playshard/node/grouptime"
	"github.com/playshard/playshard/node/memstore"
	"github.com/playshard/playshard/node/ownership"
	"github.com/playshard/playshard/proto/partition"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// memoryMachine has a follower that never restarts, and never exports.
type memoryMachine struct {
	t               *testing.T
	store, follower *memstore.Store
	hub             *feed.Hub
}

func newMemoryMachine(t *testing.T) machine {
	m := &memoryMachine{t, memstore.New(), memstore.New(), feed.NewHub(32 << 20)}
	t.Cleanup(func() { require.Equal(t, m.follower.Hash(), m.store.Hash(), "the replicas differ") })
	return m
}

func (m *memoryMachine) commitEntry(stamp grouptime.Stamp, op *peerv1.Op) (result *peerv1.Result) {
	m.store.BeginEntry(stamp)
	m.follower.BeginEntry(stamp)
	if op != nil {
		logged, overwrite := decodeFromLog(m.t, op)
		defer overwrite()
		result = m.store.Apply(logged)
		m.follower.Replay(logged)
	}
	m.follower.TakeFeedEvents()
	m.hub.Publish(m.store.TakeFeedEvents())
	return result
}

func (m *memoryMachine) read(op *peerv1.Op, nowMs int64) (result *peerv1.Result) {
	if op.Verb != peerv1.Verb_CHANGES {
		return m.store.Read(op, nowMs)
	}
	m.hub.Serve(op, func(r *peerv1.Result) { result = r })
	return result
}

// restart keeps the hub, as a replica does that has replayed its log.
func (m *memoryMachine) restart() {
	var snapshot bytes.Buffer
	_, err := m.store.Snapshot().WriteTo(&snapshot)
	require.NoError(m.t, err)
	require.NoError(m.t, m.store.Restore(&snapshot))
}

func (m *memoryMachine) beginExport(partition uint32, step *peerv1.MoveStep) (chunkReader, error) {
	items, err := m.store.BeginExport(partition, step)
	changes := feed.NewExport(partition)
	return func(maxBytes int, isFrozen bool) (*peerv1.MoveChunk, ownership.Progress, error) {
		chunk, progress, err := items.ReadChunk(maxBytes)
		if err == nil && progress == ownership.CaughtUp && m.hub.FillChunk(changes, chunk, 10*maxBytes) && isFrozen {
			items.CompleteChunk(chunk)
		}
		return chunk, progress, err
	}, err
}

func (m *memoryMachine) getOwnership() *ownership.Table { return m.store.Ownership() }

// memoryChecker sends the same Ops to a world's groups and to its reference. The two issue different versions and ids.
type memoryChecker struct {
	*world
	sent []sentWrite
	// lastVersions is by partition.
	lastVersions map[uint32]uint64
	watchers     []*watcher
}

type sentWrite struct {
	referenceOp, op         *peerv1.Op
	referenceResult, result *peerv1.Result
}

func TestMemoryGroupsWithMovesBehaveAsOneGroup(t *testing.T) {
	runSeeds(t, 20, 0, newMemoryMachine, func(w *world) {
		// One group has seen a step back, so its deadlines are in another time than the others'.
		w.groups[1].commitEntry(grouptime.Stamp{NowMs: startMs + 3_600_000, Source: 1, MonotonicMs: startMs}, nil)
		w.initGroups()
		c := &memoryChecker{world: w, lastVersions: map[uint32]uint64{}}
		for _, topic := range []memstore.Topic{{Name: "a"}, {Name: "b", Key: "1"}, {Kind: pb.Kind_SORTED_MAP, Name: "a"}, {Kind: pb.Kind_QUEUE, Name: "a"}} {
			c.watchers = append(c.watchers, c.openWatcher(topic))
		}
		for range 1000 {
			pickFrom(w, c.checkWrite, c.checkWrite, c.checkWrite, c.checkFollowUp, c.checkRetry, c.checkRead, w.runRandomEvent, w.runRandomEvent, w.runRandomEvent, w.runRandomEvent)()
			if w.nowMs += pickFrom[int64](w, 0, 1, 5); w.random.IntN(30) == 0 {
				pickFrom(w, c.watchers...).readBatch(c)
			}
		}
		w.finishMoves()
		for _, watcher := range c.watchers {
			watcher.requireAllChanges(c)
		}
		c.requireSameUsage()
	})
}

func (c *memoryChecker) newOp(kind pb.Kind, verb peerv1.Verb) *peerv1.Op {
	op := &peerv1.Op{Verb: verb, Universe: universe, Kind: kind, Name: pickFrom(c.world, "a", "a", "b"), Count: pickFrom[int32](c.world, 1, 2, 200)}
	if kind != pb.Kind_QUEUE {
		op.Key = strconv.Itoa(c.random.IntN(12))
	}
	op.Partition = partition.Of(partitionCount, universe, op.Scope, kind, op.Name, op.Key)
	return op
}

func (c *memoryChecker) checkWrite() {
	op := pickFrom(c.world,
		c.newOp(pb.Kind_HASH_MAP, pickFrom(c.world, peerv1.Verb_SET, peerv1.Verb_SET, peerv1.Verb_REMOVE, peerv1.Verb_INCREMENT, peerv1.Verb_LOCK)),
		c.newOp(pb.Kind_SORTED_MAP, pickFrom(c.world, peerv1.Verb_SET, peerv1.Verb_SET, peerv1.Verb_REMOVE)),
		c.newOp(pb.Kind_QUEUE, pickFrom(c.world, peerv1.Verb_ADD, peerv1.Verb_ADD, peerv1.Verb_TAKE)))
	op.Value, op.TtlMs, op.Priority = strconv.Itoa(len(c.sent)), pickFrom[int64](c.world, 20, 200, 100_000), pickFrom(c.world, 0, 1.0)
	op.SortKey = &pb.SortKey{Key: &pb.SortKey_Number{Number: float64(c.random.IntN(5))}}
	if op.Verb == peerv1.Verb_INCREMENT {
		op.Value, op.Merge = "", &peerv1.Merge{Delta: "1", MaxValueBytes: 100}
	}
	c.checkPair(op.CloneVT(), op)
}

// checkFollowUp uses the id or the token that a recent write returned.
func (c *memoryChecker) checkFollowUp() {
	if len(c.sent) == 0 {
		return
	}
	earlier := pickFrom(c.world, c.sent[max(len(c.sent)-20, 0):]...)
	referenceOp, op := earlier.referenceOp.CloneVT(), earlier.op.CloneVT()
	switch op.Verb {
	case peerv1.Verb_TAKE:
		op.Verb = pickFrom(c.world, peerv1.Verb_DISCARD, peerv1.Verb_EXTEND)
		referenceOp.Key, op.Key = earlier.referenceResult.Key, earlier.result.Key
	case peerv1.Verb_ADD:
		op.Verb, referenceOp.Key, op.Key = peerv1.Verb_CANCEL, earlier.referenceResult.Key, earlier.result.Key
	case peerv1.Verb_LOCK:
		op.Verb = pickFrom(c.world, peerv1.Verb_RENEW, peerv1.Verb_UNLOCK)
		referenceOp.Condition, op.Condition = &peerv1.Condition{Version: &earlier.referenceResult.Version}, &peerv1.Condition{Version: &earlier.result.Version}
	default:
		return
	}
	referenceOp.Verb = op.Verb
	c.checkPair(referenceOp, op)
}

func (c *memoryChecker) checkPair(referenceOp, op *peerv1.Op) {
	for _, op := range []*peerv1.Op{referenceOp, op} {
		op.Client, op.Sequence, op.FirstAttemptMs = 1+uint64(len(c.sent)%3), uint64(len(c.sent)+1), c.nowMs
		op.Floor = op.Sequence - min(op.Sequence, 60)
	}
	write := sentWrite{referenceOp, op, c.runOp(c.reference, referenceOp), c.runAtOwner(op)}
	requireEqualMessages(c.world, stripIDs(op, write.referenceResult), stripIDs(op, write.result), op)
	if version := write.result.Version; version != 0 && op.Verb != peerv1.Verb_RENEW {
		require.Greater(c, version, c.lastVersions[op.Partition], "the version of %v", op)
		c.lastVersions[op.Partition] = version
	}
	c.sent = append(c.sent, write)
}

// checkRetry sends a write again, or abandons it. One that its client has acknowledged may be STALE.
func (c *memoryChecker) checkRetry() {
	if len(c.sent) == 0 {
		return
	}
	index := max(len(c.sent)-1-c.random.IntN(120), 0)
	write, isAcknowledged := &c.sent[index], index < len(c.sent)-60
	if write.op.Verb == peerv1.Verb_TAKE && !isAcknowledged && c.random.IntN(2) == 0 {
		abandon := write.op.CloneVT()
		abandon.Verb, write.result = peerv1.Verb_ABANDON, &peerv1.Result{Code: peerv1.Code_ABANDONED}
		requireEqualMessages(c.world, c.runOp(c.reference, abandon), c.runAtOwner(abandon), abandon)
		write.referenceResult = write.result
	}
	if result := c.runAtOwner(write.op); !isAcknowledged || result.Code != peerv1.Code_STALE {
		requireEqualMessages(c.world, write.result, result, write.op)
	}
}

func (c *memoryChecker) checkRead() {
	op := pickFrom(c.world, c.newOp(pb.Kind_HASH_MAP, peerv1.Verb_SCAN), c.newOp(pb.Kind_SORTED_MAP, peerv1.Verb_RANGE), c.newOp(pb.Kind_QUEUE, peerv1.Verb_PEEK))
	op.Key, op.Count, op.LastPartition, op.Range = "", 200, op.Partition, &peerv1.Range{}
	requireEqualMessages(c.world, stripIDs(op, c.runOp(c.reference, op)), stripIDs(op, c.runAtOwner(op)), op)
	if c.random.IntN(10) == 0 {
		op = &peerv1.Op{Verb: peerv1.Verb_STRUCTURES, Universe: universe, Count: 200}
		require.Equal(c, countItems(c.runOp(c.reference, op)), countItems(c.runOnEachGroup(op)...))
	}
}

func countItems(results ...*peerv1.Result) map[string]int64 {
	counts := map[string]int64{}
	for _, result := range results {
		for _, structure := range result.Structures {
			counts[fmt.Sprint(structure.Kind, structure.Name)] += structure.Items
		}
	}
	return counts
}

func stripIDs(op *peerv1.Op, result *peerv1.Result) *peerv1.Result {
	result = result.CloneVT()
	result.Version = 0
	for _, item := range result.Items {
		if item.Version = 0; op.Kind == pb.Kind_QUEUE {
			item.Key = ""
		}
	}
	if op.Kind == pb.Kind_QUEUE {
		result.Key = ""
	}
	return result
}

func (c *memoryChecker) requireSameUsage() {
	var usedBytes, heapBytes int64
	for _, m := range c.groups {
		m.commitEntry(c.readStamp(), nil)
		store := m.(*memoryMachine).store
		audit := store.Snapshot().(memstore.Snapshot).RecountUsage()[0]
		require.Equal(c, audit.RecountedBytes, audit.UsedBytes)
		usedBytes += audit.UsedBytes
		for _, bytes := range store.MeasurePartitions() {
			heapBytes += bytes
		}
	}
	require.Equal(c, c.runOp(c.reference, &peerv1.Op{Verb: peerv1.Verb_USAGE, Universe: universe}).Bytes, usedBytes)
	expectedBytes, _ := c.reference.(*memoryMachine).store.EstimateHeapBytes()
	require.Equal(c, expectedBytes, heapBytes)
}

// watcher reads a topic's changes long after they were made. It keeps a position for each partition.
type watcher struct {
	op             *peerv1.Op
	referenceStart *peerv1.Feed
	starts         map[uint32]*peerv1.Feed_Start
	changes        []*pb.Change
}

func (c *memoryChecker) openWatcher(topic memstore.Topic) *watcher {
	op := &peerv1.Op{Verb: peerv1.Verb_WATCH, Universe: universe, Kind: topic.Kind, Name: topic.Name, Key: topic.Key}
	op.Feed = &peerv1.Feed{Id: c.random.Uint64()}
	w := &watcher{op: op, referenceStart: c.runOp(c.reference, op).Feed, starts: map[uint32]*peerv1.Feed_Start{}}
	for _, number := range c.partitions {
		if topic.SpansPartitions() || number == partition.Of(partitionCount, universe, op.Scope, op.Kind, op.Name, op.Key) {
			op.Partition, op.Feed.Id = number, c.random.Uint64()
			opened := c.runAtOwner(op).Feed
			w.starts[number] = &peerv1.Feed_Start{Partitions: []uint32{number}, Id: opened.Id, Sequence: opened.Sequence}
		}
	}
	op.Verb = peerv1.Verb_CHANGES
	return w
}

// readBatch reads once from each group, and reports whether there was any change.
func (w *watcher) readBatch(c *memoryChecker) (found bool) {
	c.waitUntilServed(c.partitions...)
	for i, m := range c.groups {
		w.op.Feed = &peerv1.Feed{}
		for _, number := range c.listPartitions(i) {
			if start := w.starts[number]; start != nil {
				w.op.Partition, w.op.Feed.Starts = number, append(w.op.Feed.Starts, start)
			}
		}
		if w.op.Feed.Starts == nil {
			continue
		}
		result := c.runOp(m, w.op)
		require.Equal(c, peerv1.Code_OK, result.Code, "%v", w.op)
		if result.Feed == nil {
			continue
		}
		found = true
		count := 1 + c.random.IntN(len(result.Feed.Changes)) // The watcher may resume from any change's cursor.
		w.changes = append(w.changes, result.Feed.Changes[:count]...)
		for _, start := range w.op.Feed.Starts {
			if sequence := result.Feed.Sequences[count-1]; start.Sequence <= sequence {
				start.Id, start.Sequence = result.Feed.Id, sequence
			}
		}
	}
	return found
}

func (w *watcher) requireAllChanges(c *memoryChecker) {
	for w.readBatch(c) {
	}
	var expected []*pb.Change
	for w.op.Feed = w.referenceStart; w.op.Feed != nil; {
		w.op.Feed = c.runOp(c.reference, w.op).Feed
		expected = append(expected, w.op.Feed.GetChanges()...)
	}
	require.Equal(c, groupByItem(w.op.Kind, expected), groupByItem(w.op.Kind, w.changes))
}

// groupByItem describes the changes of each key, or of each of a queue's values, in order.
func groupByItem(kind pb.Kind, changes []*pb.Change) map[string][]string {
	byItem := map[string][]string{}
	for _, change := range changes {
		key := change.Item.Key
		if kind == pb.Kind_QUEUE {
			key = change.Item.Value
		}
		byItem[key] = append(byItem[key], fmt.Sprint(change.Type, change.Item.Value, change.Item.ExpiresAtMs))
	}
	return byItem
}
