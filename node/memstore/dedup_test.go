package memstore

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/node/dedup"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const retentionMs = dedup.RetentionMs

func withID(op *peerv1.Op, sequence uint64) *peerv1.Op {
	return mergeOps(op, &peerv1.Op{Client: 7, Sequence: sequence, FirstAttemptMs: startMs})
}

func TestRetriedTakeReturnsSameBatchAfterRestore(t *testing.T) {
	f := newFixture(t)
	f.mustRunOp(newAddOp("1"))
	f.mustRunOp(newAddOp("2"))
	first := f.mustRunOp(withID(newTakeOp(1, hour), 1))
	expected := proto.CloneOf(first)
	first.Id, first.Units, first.Items[0] = 9, 9, nil
	requireEqualResults(t, expected, f.mustRunOp(withID(newTakeOp(1, hour), 1)))
	requireEqualResults(t, expected, f.cloneViaSnapshot().mustRunOp(withID(newTakeOp(1, hour), 1)))
}

func TestEmptyTakeIsRememberedOnlyIfItWasTheLastAttempt(t *testing.T) {
	f := newFixture(t)
	last, waiting := withID(newTakeOp(1, hour), 1), mergeOps(withID(newTakeOp(1, hour), 2), &peerv1.Op{WaitMs: second})
	require.Empty(t, f.mustRunOp(last).Items)
	require.Empty(t, f.mustRunOp(waiting).Items)
	f.mustRunOp(newAddOp("1"))
	require.Empty(t, f.mustRunOp(last).Items)
	require.Len(t, f.mustRunOp(waiting).Items, 1)
}

func TestAbandonBeforeTakeCancelsIt(t *testing.T) {
	f := newFixture(t)
	f.mustRunOp(newAddOp("1"))
	f.mustRunOp(withID(newOp(pb.Kind_QUEUE, peerv1.Verb_ABANDON, ""), 1))
	f.requireCode(peerv1.Code_ABANDONED, withID(newTakeOp(1, hour), 1))
	require.Len(t, f.mustRunOp(withID(newTakeOp(1, hour), 2)).Items, 1)
}

func TestWriteOutsideTheRetentionTimeIsStale(t *testing.T) {
	f := newFixture(t)
	for _, skew := range []int64{-retentionMs - 1, retentionMs + 1} {
		f.requireCode(peerv1.Code_STALE, mergeOps(withID(newAddOp("1"), 1), &peerv1.Op{FirstAttemptMs: startMs + skew}))
	}
	require.Empty(t, f.Usage())
}

func TestSessionLastsWhileACopyCouldBeAccepted(t *testing.T) {
	f := newFixture(t)
	f.mustRunOp(withID(newGrantOp(0), 1))
	f.Advance(startMs + second)
	early := mergeOps(withID(newPutOp(pb.Kind_HASH_MAP, "k", "1", 0), 2), &peerv1.Op{FirstAttemptMs: f.now + retentionMs})
	first := f.mustRunOp(early)

	f.Advance(early.FirstAttemptMs + retentionMs)
	requireEqualResults(t, first, f.cloneViaSnapshot().mustRunOp(early))
	require.Equal(t, f.now+1, f.NextDue())
	f.Advance(f.now + 1)
	f.requireCode(peerv1.Code_STALE, early)
	require.Zero(t, f.NextDue())
	require.Empty(t, slices.Collect(f.sessions.All()))
}

func TestWritesSucceedAfterFastClockIsCorrected(t *testing.T) {
	for name, ahead := range map[string]int64{"the outcome is forgotten": retentionMs + second, "the session is forgotten": 5 * retentionMs} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			before := withID(newAddOp("1"), 1)
			f.mustRunOp(before)
			f.Advance(startMs + ahead)
			f.Advance(startMs + 2)
			f = f.cloneViaSnapshot()
			f.requireCode(peerv1.Code_STALE, before)
			after := mergeOps(withID(newAddOp("2"), 2), &peerv1.Op{FirstAttemptMs: startMs + 1})
			requireEqualResults(t, f.mustRunOp(after), f.mustRunOp(after))
			require.EqualValues(t, 2, f.Usage()[after.Space()])
		})
	}
}

func TestSessionStaysBoundedWhenItsFloorNeverRises(t *testing.T) {
	f, op := newFixture(t), withID(newOp(pb.Kind_HASH_MAP, peerv1.Verb_REMOVE, "k"), 0)
	for op.Sequence <= dedup.MaxOutcomes {
		op.Sequence++
		f.mustRunOp(op)
	}
	f.requireCode(peerv1.Code_STALE, withID(op, 1))
	f.requireCode(peerv1.Code_OK, withID(op, 2))

	f.Advance(startMs + retentionMs + 1)
	f.mustRunOp(mergeOps(op, &peerv1.Op{Sequence: op.Sequence + 1, FirstAttemptMs: f.now}))
	only, _ := f.sessions.Find(dedup.ID{Universe: op.Universe, Client: op.Client})
	require.Less(t, cap(only.Outcomes()), 10)
}

func TestWriteIDsAllocateNothing(t *testing.T) {
	w := newWorkload(t, pb.Kind_HASH_MAP, 1000).writeAllItems()
	allocations := testing.AllocsPerRun(1000, func() { w.writeItem(0) })
	require.LessOrEqual(t, allocations, 2.0, "the item and the Result")
}
