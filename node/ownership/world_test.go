package ownership_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/node/grouptime"
	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	partitionCount = 4
	groupCount     = 3 // The last begins with no partition.
	universe       = 1
	startMs        = 1_800_000_000_000
)

// machine is a group's state machine without raft.
type machine interface {
	// commitEntry applies one entry, with op unless that is nil.
	commitEntry(stamp grouptime.Stamp, op *peerv1.Op) *peerv1.Result
	read(op *peerv1.Op, nowMs int64) *peerv1.Result
	// restart rebuilds the state machine from what it has stored.
	restart()
	beginExport(partition uint32, step *peerv1.MoveStep) (chunkReader, error)
	getOwnership() *ownership.Table
}

type chunkReader func(maxBytes int, isFrozen bool) (*peerv1.MoveChunk, ownership.Progress, error)

// world is some groups whose partitions move at random, and a reference group that has them all.
type world struct {
	*testing.T
	random    *rand.Rand
	reference machine
	groups    []machine
	nowMs     int64

	partitions []uint32
	owners     map[uint32]int
	moves      map[uint32]*move
	lastMoveID uint64
	// sentSteps may be delivered again at any time.
	sentSteps      []*peerv1.Op
	committedCount int
}

type move struct {
	id             uint64
	source, target int
	readChunk      chunkReader
	chunkCount     uint64
	// phase is the source's up to FROZEN, and then the target's.
	phase peerv1.Ownership_Phase
}

// runSeeds runs test on worlds whose partitions begin at firstPartition.
func runSeeds(t *testing.T, seedCount int, firstPartition uint32, newMachine func(*testing.T) machine, test func(*world)) {
	if testing.Short() {
		seedCount = max(seedCount/5, 1)
	}
	for seed := range uint64(seedCount) {
		t.Run("seed "+strconv.FormatUint(seed, 10), func(t *testing.T) {
			w := &world{T: t, random: rand.New(rand.NewPCG(seed, 0)), reference: newMachine(t), nowMs: startMs, owners: map[uint32]int{}, moves: map[uint32]*move{}}
			for i := range uint32(partitionCount) {
				w.partitions, w.owners[firstPartition+i] = append(w.partitions, firstPartition+i), int(i)%(groupCount-1)
			}
			for range groupCount {
				w.groups = append(w.groups, newMachine(t))
			}
			test(w)
		})
	}
}

// initGroups gives every group an allowance, and the last one its empty ownership.
func (w *world) initGroups() {
	for _, m := range append(slices.Clone(w.groups), w.reference) {
		w.runOp(m, &peerv1.Op{Verb: peerv1.Verb_GRANT, Universe: universe, Generation: 1, AllowanceBytes: 1 << 40})
	}
	w.lastMoveID++
	w.sendStep(groupCount-1, 0, &peerv1.MoveStep{Action: peerv1.MoveStep_SET_OWNERSHIP, Id: w.lastMoveID})
}

func pickFrom[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) readStamp() grouptime.Stamp {
	return grouptime.Stamp{NowMs: w.nowMs, Source: 1, MonotonicMs: w.nowMs}
}

// runOp gives each Op an entry, so that reads need no sweep.
func (w *world) runOp(m machine, op *peerv1.Op) *peerv1.Result {
	if op.Writes() {
		return m.commitEntry(w.readStamp(), op)
	}
	m.commitEntry(w.readStamp(), nil)
	return m.read(op, w.nowMs)
}

// runAtOwner first completes or aborts a move that has frozen the partition, as a caller waits for that.
func (w *world) runAtOwner(op *peerv1.Op) *peerv1.Result {
	w.waitUntilServed(op.Partition)
	for i, m := range w.groups {
		if i != w.owners[op.Partition] && m.getOwnership() != nil && w.random.IntN(4) == 0 {
			require.Equal(w, peerv1.Code_WRONG_GROUP, w.runOp(m, op).Code, "group %d ran %v", i, op)
		}
	}
	return w.runOp(w.groups[w.owners[op.Partition]], op)
}

// runOnEachGroup runs op on each group that has partitions.
func (w *world) runOnEachGroup(op *peerv1.Op) (results []*peerv1.Result) {
	w.waitUntilServed(w.partitions...)
	for i, m := range w.groups {
		step := op.CloneVT()
		if step.Partitions = w.listPartitions(i); len(step.Partitions) > 0 {
			step.Partition = step.Partitions[0]
			results = append(results, w.runOp(m, step))
			require.NotEqual(w, peerv1.Code_WRONG_GROUP, results[len(results)-1].Code)
		}
	}
	return results
}

func (w *world) waitUntilServed(partitions ...uint32) {
	for _, partition := range partitions {
		for !w.groups[w.owners[partition]].getOwnership().Serves(partition) {
			w.advanceMove(partition)
		}
	}
}

func (w *world) listPartitions(group int) []uint32 {
	return slices.DeleteFunc(slices.Clone(w.partitions), func(partition uint32) bool { return w.owners[partition] != group })
}

func (w *world) sendStep(group int, partition uint32, step *peerv1.MoveStep) peerv1.Ownership_Phase {
	step.OwnedPartitions, step.PartitionCount = w.listPartitions(group), partitionCount
	op := &peerv1.Op{Verb: peerv1.Verb_MOVE, Group: new(uint32(group)), Partition: partition, Move: step}
	w.sentSteps = append(w.sentSteps, op)
	return w.deliverStep(op)
}

func (w *world) deliverStep(op *peerv1.Op) peerv1.Ownership_Phase {
	phase := w.runOp(w.groups[*op.Group], op).Ownership.FindPartition(op.Partition).GetPhase()
	for i, m := range w.groups {
		isServed := m.getOwnership() != nil && m.getOwnership().Serves(op.Partition)
		require.False(w, isServed && i != w.owners[op.Partition], "group %d serves partition %d of another after %v", i, op.Partition, op.Move.Action)
	}
	return phase
}

// runRandomEvent takes a step of a move, repeats an old one, or restarts a group.
func (w *world) runRandomEvent() {
	switch partition, n := pickFrom(w, w.partitions...), w.random.IntN(100); {
	case n < 2:
		pickFrom(w, w.groups...).restart()
	case n < 20:
		w.deliverStep(pickFrom(w, w.sentSteps...))
	case w.moves[partition] == nil:
		w.beginMove(partition)
	default:
		w.advanceMove(partition)
	}
}

func (w *world) beginMove(partition uint32) {
	w.lastMoveID++
	m := &move{id: w.lastMoveID, source: w.owners[partition], phase: peerv1.Ownership_EXPORTING}
	m.target = (m.source + 1 + w.random.IntN(groupCount-1)) % groupCount
	w.moves[partition] = m
	if w.sendStep(m.target, partition, m.newStep(peerv1.MoveStep_BEGIN_IMPORT)) != peerv1.Ownership_IMPORTING {
		w.abortMove(partition)
		return
	}
	require.Equal(w, peerv1.Ownership_EXPORTING, w.sendStep(m.source, partition, m.newStep(peerv1.MoveStep_BEGIN_EXPORT)))
	var err error
	m.readChunk, err = w.groups[m.source].beginExport(partition, m.newStep(peerv1.MoveStep_BEGIN_EXPORT))
	require.NoError(w, err)
}

func (m *move) newStep(action peerv1.MoveStep_Action) *peerv1.MoveStep {
	return &peerv1.MoveStep{Action: action, Id: m.id, Session: m.id}
}

func (w *world) advanceMove(partition uint32) {
	m := w.moves[partition]
	switch {
	case m.phase == peerv1.Ownership_SERVING:
		w.sendStep(m.source, partition, m.newStep(peerv1.MoveStep_RELEASE))
		delete(w.moves, partition)
	case w.random.IntN(40) == 0:
		w.abortMove(partition)
	case m.phase == peerv1.Ownership_IMPORTED:
		w.owners[partition], w.committedCount = m.target, w.committedCount+1
		m.phase = w.sendStep(m.target, partition, m.newStep(peerv1.MoveStep_ACTIVATE))
		require.Equal(w, peerv1.Ownership_SERVING, m.phase)
	default:
		w.sendChunk(partition, m)
	}
}

func (w *world) sendChunk(partition uint32, m *move) {
	chunk, progress, err := m.readChunk(pickFrom(w, 1, 300, 1000, 100_000), m.phase == peerv1.Ownership_FROZEN)
	if err != nil {
		require.ErrorIs(w, err, ownership.ErrExportEnded)
		w.abortMove(partition)
		return
	}
	step := m.newStep(peerv1.MoveStep_IMPORT)
	step.Chunk, chunk.Index, m.chunkCount = chunk, m.chunkCount, m.chunkCount+1
	switch phase := w.sendStep(m.target, partition, step); {
	case phase == peerv1.Ownership_IMPORTED:
		m.phase = phase
	case phase != peerv1.Ownership_IMPORTING:
		w.abortMove(partition)
	case progress != ownership.Scanning && w.random.IntN(2) == 0:
		m.phase = w.sendStep(m.source, partition, m.newStep(peerv1.MoveStep_FREEZE))
	}
}

// abortMove also lets the steps that an old driver has yet to send arrive later.
func (w *world) abortMove(partition uint32) {
	m := w.moves[partition]
	require.Equal(w, peerv1.Ownership_SERVING, w.sendStep(m.source, partition, m.newStep(peerv1.MoveStep_ABORT)))
	w.sendStep(m.target, partition, m.newStep(peerv1.MoveStep_ABORT))
	w.sendStep(m.source, partition, m.newStep(peerv1.MoveStep_FREEZE))
	w.sendStep(m.target, partition, m.newStep(peerv1.MoveStep_BEGIN_IMPORT))
	delete(w.moves, partition)
}

func (w *world) finishMoves() {
	for _, partition := range w.partitions {
		for w.moves[partition] != nil {
			w.advanceMove(partition)
		}
	}
	require.Greater(w, w.committedCount, 3, "too few moves were committed to prove anything")
}

func requireEqualMessages(w *world, expected, actual proto.Message, op *peerv1.Op) {
	w.Helper()
	if !proto.Equal(expected, actual) {
		w.Fatalf("after %.500v\nexpected %.1000v\ngot      %.1000v", op, expected, actual)
	}
}

// decodeFromLog returns op as a replica decodes it, and a function that overwrites the memory behind its strings.
func decodeFromLog(t *testing.T, op *peerv1.Op) (logged *peerv1.Op, overwrite func()) {
	entry, err := op.MarshalVT()
	require.NoError(t, err)
	logged = new(peerv1.Op)
	require.NoError(t, logged.UnmarshalVTUnsafe(entry))
	return logged, func() { clear(entry) }
}
