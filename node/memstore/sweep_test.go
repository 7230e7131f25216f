package memstore

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestExpiredItemIsNotListedCountedOrConflicting(t *testing.T) {
	forEachKind(t, func(f fixture, kind pb.Kind) {
		op := mergeOps(newPutOp(kind, "k", "1", second), &peerv1.Op{MaxItems: 1, Condition: &peerv1.Condition{Version: new(uint64(0))}})
		f.mustRunOp(op)
		require.Len(f.t, f.Read(newListOp(kind), startMs+second-1).Items, 1)
		require.Equal(f.t, peerv1.Code_SWEEPING, f.Read(newListOp(kind), startMs+second).Code)

		f.Advance(startMs + 2*second)
		require.Empty(f.t, f.mustRunOp(newListOp(kind)).Items)
		require.Zero(f.t, f.mustRunOp(newOp(kind, peerv1.Verb_SIZE, "")).Size)
		require.False(f.t, f.mustRunOp(op).Found)
	})
}

func TestRestoreDoesNotRestartALifetime(t *testing.T) {
	forEachKind(t, func(f fixture, kind pb.Kind) {
		f.mustRunOp(newPutOp(kind, "k", "1", 3*second))
		follower := f.cloneViaSnapshot()
		follower.Advance(startMs + 5*second)
		follower.Advance(startMs) // A new leader with a slow clock.
		require.Empty(f.t, follower.mustRunOp(newListOp(kind)).Items)
	})
}

// addExpiringItems adds items of one byte, plus their keys, that expire together a second from now.
func (f fixture) addExpiringItems(kind pb.Kind, count int) {
	for i := range count {
		f.mustRunOp(newPutOp(kind, strconv.Itoa(i), "1", second))
	}
}

func TestBacklogIsSweptInBoundedDeterministicSteps(t *testing.T) {
	forEachKind(t, func(f fixture, kind pb.Kind) {
		const entries = 3
		f.addExpiringItems(kind, entries*sweepSteps)
		replica := f.cloneViaSnapshot()
		for range entries - 1 {
			f.Advance(startMs + second)
			replica.Advance(startMs + second)
			require.Equal(f.t, f.Hash(), replica.Hash())
			require.Equal(f.t, startMs+second, f.NextDue())
			for _, op := range []*peerv1.Op{newListOp(kind), newOp(kind, peerv1.Verb_SIZE, ""), {Verb: peerv1.Verb_USAGE}} {
				f.requireCode(peerv1.Code_SWEEPING, op)
			}
			replica = replica.cloneViaSnapshot()
		}
		f.Advance(startMs + second)
		require.Zero(f.t, f.NextDue())
		require.Empty(f.t, f.Usage())
	})
}

func TestTakeBehindALongBacklogWaitsForIt(t *testing.T) {
	f := newFixture(t)
	f.addExpiringItems(pb.Kind_QUEUE, 3*sweepSteps)
	f.mustRunOp(newAddOp("2"))
	f.Advance(startMs + second)
	f.requireCode(peerv1.Code_SWEEPING, withID(newTakeOp(1, hour), 1))
	f.Advance(f.now)
	require.Equal(t, []string{"2"}, listValues(f.mustRunOp(withID(newTakeOp(1, hour), 1))))
}

func TestBacklogOfOneUniverseDoesNotBlockAnother(t *testing.T) {
	f, other := newFixture(t), &peerv1.Op{Universe: 2}
	f.addExpiringItems(pb.Kind_HASH_MAP, 4*sweepSteps)
	f.mustRunOp(mergeOps(newGrantOp(2), other))
	f.mustRunOp(mergeOps(newPutOp(pb.Kind_HASH_MAP, "a", "1", second+1), other))
	f.Advance(startMs + 2*second)
	f.mustRunOp(mergeOps(newPutOp(pb.Kind_HASH_MAP, "b", "1", hour), other))
	f.requireCode(peerv1.Code_SWEEPING, &peerv1.Op{Verb: peerv1.Verb_RECALL, Generation: 2})
}

func TestItemMemoryIsBoundedAndReleased(t *testing.T) {
	const items = 50_000
	budgets := map[pb.Kind]float64{pb.Kind_HASH_MAP: 168, pb.Kind_SORTED_MAP: 249, pb.Kind_QUEUE: 249}
	forEachKind(t, func(f fixture, kind pb.Kind) {
		w := newWorkload(f.t, kind, items)
		before := measureLiveBytes()
		w.writeAllItems()
		require.Less(f.t, (measureLiveBytes()-before)/items, budgets[kind])

		w.op.TtlMs = 3 * hour // One item keeps the structure alive.
		w.writeItem(0)
		for w.NextDue() < startMs+2*hour {
			w.Advance(startMs + 2*hour)
		}
		require.Less(f.t, measureLiveBytes()-before, float64(items))

		w.writeAllItems().mustRunOp(&peerv1.Op{Verb: peerv1.Verb_FLUSH, Generation: 1})
		require.Less(f.t, measureLiveBytes()-before, float64(4*items), "all but the client's session")
		runtime.KeepAlive(w)
	})
}

func TestAllowanceStartsAtZero(t *testing.T) {
	f := fixture{New(), t}
	requireEqualResults(t, &peerv1.Result{Code: peerv1.Code_NO_ALLOWANCE, GrowthBytes: 3}, f.runOp(newAddOp("123")))
	f.mustRunOp(newGrantOp(3))
	f.mustRunOp(newAddOp("123"))
	require.Equal(t, map[peerv1.Space]int64{{}: 3}, f.Usage())
}
