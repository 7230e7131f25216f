package ownership_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/datastore"
	"github.com/playshard/playshard/node/grouptime"
	"github.com/playshard/playshard/node/memstore"
	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// runForBothKinds runs test on a world of each kind, with a write to the first partition of group 0.
func runForBothKinds(t *testing.T, test func(w *world, write *peerv1.Op)) {
	t.Run("memory", func(t *testing.T) {
		runSeeds(t, 1, 0, newMemoryMachine, func(w *world) {
			test(w, &peerv1.Op{Verb: peerv1.Verb_SET, Universe: universe, Name: "a", Key: "k", Value: "1", TtlMs: hourMs})
		})
	})
	t.Run("durable", func(t *testing.T) {
		runSeeds(t, 1, partitionCount, newDurableMachine, func(w *world) {
			var write *peerv1.Op
			for write == nil || write.Partition != partitionCount {
				write = (&durableChecker{world: w}).newOp(pb.Kind_DATA_STORE, peerv1.DataOp_SET)
			}
			write.Data.PackedValue, write.Data.ValueBytes = datastore.Pack("1"), 1
			test(w, write)
		})
	})
}

// startCopy writes, and copies the write's partition from group 0 to the empty group 2, except for the last chunk.
func (w *world) startCopy(write *peerv1.Op) *move { return w.startCopyTo(2, write) }

func (w *world) startCopyTo(target int, write *peerv1.Op) *move {
	require.Equal(w, peerv1.Code_OK, w.runAtOwner(write).Code)
	w.lastMoveID++
	m := &move{id: w.lastMoveID, source: w.owners[write.Partition], target: target}
	w.sendStep(m.target, write.Partition, m.newStep(peerv1.MoveStep_BEGIN_IMPORT))
	w.sendStep(m.source, write.Partition, m.newStep(peerv1.MoveStep_BEGIN_EXPORT))
	var err error
	m.readChunk, err = w.groups[m.source].beginExport(write.Partition, m.newStep(peerv1.MoveStep_BEGIN_EXPORT))
	require.NoError(w, err)
	require.Equal(w, peerv1.Ownership_IMPORTING, w.deliverStep(w.newImportOp(write.Partition, m, false)))
	return m
}

// commitCopy sends the last chunk, and activates the target.
func (w *world) commitCopy(partition uint32, m *move) {
	w.deliverStep(w.newImportOp(partition, m, true))
	w.owners[partition] = m.target
	require.Equal(w, peerv1.Ownership_SERVING, w.sendStep(m.target, partition, m.newStep(peerv1.MoveStep_ACTIVATE)))
}

func (w *world) newImportOp(partition uint32, m *move, isLast bool) *peerv1.Op {
	if isLast {
		require.Equal(w, peerv1.Ownership_FROZEN, w.sendStep(m.source, partition, m.newStep(peerv1.MoveStep_FREEZE)))
	}
	chunk, _, err := m.readChunk(1<<20, isLast)
	require.NoError(w, err)
	step := m.newStep(peerv1.MoveStep_IMPORT)
	step.Chunk, chunk.Index, m.chunkCount = chunk, m.chunkCount, m.chunkCount+1
	return &peerv1.Op{Verb: peerv1.Verb_MOVE, Group: new(uint32(m.target)), Partition: partition, Move: step}
}

// setOwnership repairs a group, and lets it finish deleting.
func (w *world) setOwnership(group int) {
	w.lastMoveID++
	w.runOp(w.groups[group], &peerv1.Op{Verb: peerv1.Verb_MOVE, Move: &peerv1.MoveStep{
		Action: peerv1.MoveStep_SET_OWNERSHIP, Id: w.lastMoveID, OwnedPartitions: w.listPartitions(group), PartitionCount: partitionCount,
	}})
	for w.groups[group].getOwnership().IsDeleting() {
		w.groups[group].commitEntry(w.readStamp(), nil)
	}
}

func (w *world) readUsedBytes(group int) int64 {
	return w.runOp(w.groups[group], &peerv1.Op{Verb: peerv1.Verb_USAGE, Universe: universe}).Bytes
}

func TestRepairCompletesCommittedMove(t *testing.T) {
	runForBothKinds(t, func(w *world, write *peerv1.Op) {
		w.initGroups()
		m := w.startCopy(write)
		usedBytes := w.readUsedBytes(0)
		w.deliverStep(w.newImportOp(write.Partition, m, true))
		require.Equal(w, []int64{usedBytes, 0}, []int64{w.readUsedBytes(0), w.readUsedBytes(2)}, "a frozen partition counts, and its copy does not")

		w.owners[write.Partition] = 2
		w.setOwnership(0)
		w.setOwnership(2)
		w.sendStep(0, write.Partition, m.newStep(peerv1.MoveStep_ABORT))
		require.Equal(w, []int64{0, usedBytes}, []int64{w.readUsedBytes(0), w.readUsedBytes(2)})
		require.Equal(w, peerv1.Code_WRONG_GROUP, w.runOp(w.groups[0], write).Code)
		require.Equal(w, peerv1.Code_OK, w.runOp(w.groups[2], write).Code)
	})
}

func TestRepairRollsBackUncommittedMove(t *testing.T) {
	runForBothKinds(t, func(w *world, write *peerv1.Op) {
		w.initGroups()
		m := w.startCopy(write)
		usedBytes, last := w.readUsedBytes(0), w.newImportOp(write.Partition, m, true)
		w.setOwnership(0)
		w.setOwnership(2)
		require.Equal(w, peerv1.Ownership_ABSENT, w.deliverStep(last))
		require.Equal(w, peerv1.Ownership_ABSENT, w.sendStep(2, write.Partition, m.newStep(peerv1.MoveStep_ACTIVATE)))
		require.Equal(w, peerv1.Ownership_SERVING, w.sendStep(0, write.Partition, m.newStep(peerv1.MoveStep_RELEASE)))
		require.Equal(w, usedBytes, w.readUsedBytes(0))
	})
}

func TestRepairDeletesPartitionThatLeftInLostEntries(t *testing.T) {
	runForBothKinds(t, func(w *world, write *peerv1.Op) {
		w.initGroups()
		require.Equal(w, peerv1.Code_OK, w.runAtOwner(write).Code)
		w.owners[write.Partition] = 1
		w.setOwnership(0)
		require.Zero(w, w.readUsedBytes(0))
		require.Equal(w, peerv1.Code_WRONG_GROUP, w.runOp(w.groups[0], write).Code)
	})
}

func TestFlushEndsCopyOnEitherSide(t *testing.T) {
	runForBothKinds(t, func(w *world, write *peerv1.Op) {
		w.initGroups()
		m, flush := w.startCopy(write), &peerv1.Op{Verb: peerv1.Verb_FLUSH, Universe: universe, Generation: 2}
		w.runOp(w.groups[2], flush)
		require.NotEqual(w, peerv1.Ownership_IMPORTED, w.deliverStep(w.newImportOp(write.Partition, m, true)))
		w.runOp(w.groups[0], flush)
		_, _, err := m.readChunk(1, true)
		require.ErrorIs(w, err, ownership.ErrExportEnded)
	})
}

func TestFullTargetRejectsChunkUnlessSourceIsFullToo(t *testing.T) {
	runForBothKinds(t, func(w *world, write *peerv1.Op) {
		w.initGroups()
		op := w.newImportOp(write.Partition, w.startCopy(write), false)
		op.NoGrowth = true
		require.Equal(w, peerv1.Code_NO_CAPACITY, w.runOp(w.groups[2], op).Code)
		op.Move.SourceIsFull = true
		require.EqualValues(w, 2, w.runOp(w.groups[2], op).Ownership.FindPartition(write.Partition).NextChunkIndex)
	})
}

func TestTargetRejectsPartitionFromItsFuture(t *testing.T) {
	runForBothKinds(t, func(w *world, write *peerv1.Op) {
		w.initGroups()
		op := w.newImportOp(write.Partition, w.startCopy(write), true)
		op.Move.Chunk.NowMs += ownership.MaxClockGapMs + 1
		require.NotEqual(w, peerv1.Ownership_IMPORTED, w.deliverStep(op))
	})
}

func TestResultsAndVersionsOfFormat2Move(t *testing.T) {
	runForBothKinds(t, func(w *world, write *peerv1.Op) {
		legacy, retried := grouptime.Stamp{NowMs: w.nowMs}, write.CloneVT()
		retried.Client, retried.Sequence, retried.FirstAttemptMs = 1, 1, w.nowMs
		w.groups[0].commitEntry(legacy, &peerv1.Op{Verb: peerv1.Verb_BEGIN_EPOCH, Generation: 3})
		w.groups[0].commitEntry(legacy, &peerv1.Op{Verb: peerv1.Verb_GRANT, Universe: universe, Generation: 1, AllowanceBytes: 1000})
		first := w.groups[0].commitEntry(legacy, retried)
		w.initGroups()
		m := w.startCopy(write)
		w.deliverStep(w.newImportOp(write.Partition, m, true))
		w.owners[write.Partition] = 2
		w.sendStep(2, write.Partition, m.newStep(peerv1.MoveStep_ACTIVATE))
		requireEqualMessages(w, first, w.runAtOwner(retried), retried)
		require.GreaterOrEqual(w, w.runAtOwner(write).Version, first.Version)
	})
}

// A group without partitions is not told that a store has been undeleted, and after a day no other group remembers it.
func TestEmptyGroupForgetsDeletionFromAbortedMove(t *testing.T) {
	runSeeds(t, 1, partitionCount, newDurableMachine, func(w *world) {
		w.initGroups()
		c := &durableChecker{world: w}
		c.advanceTime(2 * hourMs)
		op := c.newOp(pb.Kind_DATA_STORE, peerv1.DataOp_DELETE_STORE)
		setDeletion := func(action peerv1.DataOp_Action) {
			op.Data.Action, op.Data.Shared, op.Partition = action, true, findHome(op.Name)
			require.Equal(w, peerv1.Code_OK, w.runAtOwner(op).Code)
			c.propagateStates()
		}
		setDeletion(peerv1.DataOp_DELETE_STORE)
		write := c.newOp(pb.Kind_ORDERED_DATA_STORE, peerv1.DataOp_SET)
		write.Partition = partitionCount
		w.moves[write.Partition] = w.startCopy(write)
		setDeletion(peerv1.DataOp_UNDELETE_STORE)
		c.advanceTime(2 * dayMs)

		next := &move{id: w.lastMoveID + 1}
		require.Equal(w, peerv1.Ownership_ABSENT, w.sendStep(2, partitionCount+2, next.newStep(peerv1.MoveStep_BEGIN_IMPORT)))
		w.abortMove(write.Partition)
		c.advanceTime(0)
		require.Equal(w, peerv1.Ownership_IMPORTING, w.sendStep(2, partitionCount+2, next.newStep(peerv1.MoveStep_BEGIN_IMPORT)))
		op.Verb, op.Group, op.Data.Action = peerv1.Verb_DATA_READ, new(uint32(2)), peerv1.DataOp_GET_STORE
		require.Equal(w, peerv1.Code_NO_STORE, w.runOp(w.groups[2], op).Code)
	})
}

func TestWatchOpenedBeforeReleaseHasNoGapWhenPartitionReturns(t *testing.T) {
	runSeeds(t, 1, 0, newMemoryMachine, func(w *world) {
		w.initGroups()
		write := &peerv1.Op{Verb: peerv1.Verb_SET, Universe: universe, Name: "a", Key: "k", Value: "1", TtlMs: hourMs}
		outbound := w.startCopy(write)
		w.commitCopy(write.Partition, outbound)
		c := &memoryChecker{world: w}
		watcher := c.openWatcher(memstore.Topic{Name: "a"})
		w.sendStep(outbound.source, write.Partition, outbound.newStep(peerv1.MoveStep_RELEASE))

		w.runOp(w.reference, write)
		w.commitCopy(write.Partition, w.startCopyTo(outbound.source, write))
		watcher.requireAllChanges(c)
		require.Len(w, watcher.changes, 1)
	})
}

func TestStepRaisesSerialEpoch(t *testing.T) {
	runForBothKinds(t, func(w *world, write *peerv1.Op) {
		w.initGroups()
		for _, serialEpoch := range []uint64{3, 2} {
			w.sendStep(0, write.Partition, &peerv1.MoveStep{Action: peerv1.MoveStep_ABORT, SerialEpoch: serialEpoch})
		}
		w.groups[0].restart()
		require.EqualValues(w, 3, w.newImportOp(write.Partition, w.startCopy(write), true).Move.Chunk.LastSerial>>memstore.EpochShift)
	})
}
