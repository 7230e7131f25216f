package state

import (
	"bytes"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestSecondInitialDirectoryIsIgnored(t *testing.T) {
	r := &fixture{Machine: New(), t: t}
	require.True(t, r.applyChange(&pb.CreateUniverseRequest{Universe: 1}).Err.Retryable())
	r.mustApply(newInitialDirectory("first"))
	r.mustApply(newInitialDirectory("second"))
	require.Equal(t, "first", r.Directory().Keys[0].Key.Id)
	require.EqualValues(t, 1, r.Version())
}

func TestQuotasFollowTheFormulas(t *testing.T) {
	r := newFixture(t)
	u := r.mustApply(&pb.CreateUniverseRequest{Universe: 1, Users: 1000}).Universe
	require.EqualValues(t, 121_000, u.Live.RequestUnits)
	require.EqualValues(t, 1_294_336, u.Live.MemoryBytes)
	require.EqualValues(t, 1_120, u.Test.RequestUnits)
	require.EqualValues(t, 66_764, u.Test.MemoryBytes)

	u = r.mustApply(&pb.UpdateUniverseRequest{Universe: 1, Users: new(int64(0))}).Universe
	require.EqualValues(t, 65_536, u.Live.MemoryBytes, "the operator's previous count leaves no peak")
}

func TestUpdateKeepsUnsetFields(t *testing.T) {
	r := newFixture(t)
	overrides := &pb.Limits{MemoryQuotaBytes: new(int64(5)), PartitionUnits: new(int64(6))}
	created := r.mustApply(&pb.CreateUniverseRequest{Universe: 1, Users: 10, LimitsOff: true, Label: "game", Overrides: overrides}).Universe
	u := r.mustApply(&pb.UpdateUniverseRequest{
		Universe: 1, Overrides: &pb.Limits{KeyReadUnits: new(int64(0))}, ResetLimits: []string{"memory_quota_bytes"},
	}).Universe
	require.True(t, proto.Equal(&pb.Limits{PartitionUnits: new(int64(6)), KeyReadUnits: new(int64(0))}, u.Overrides), u)
	require.Equal(t, []any{int64(10), true, "game", int64(77_824)}, []any{u.Users, u.LimitsOff, u.Label, u.Live.MemoryBytes})
	require.EqualValues(t, 5, created.Live.MemoryBytes, "a published universe never changes")
}

func TestUniversesAreBoundedAndUnique(t *testing.T) {
	r := newFixture(t)
	for id := range int64(MaxUniverses) {
		r.mustApply(&pb.CreateUniverseRequest{Universe: id + 1})
	}
	require.Equal(t, pb.Cause_ALREADY_EXISTS, r.applyChange(&pb.CreateUniverseRequest{Universe: 1}).Err.GetCause())
	require.Contains(t, r.applyChange(&pb.CreateUniverseRequest{Universe: 5000}).Err.GetMessage(), "1000 universes")
}

func TestDeletedIDIsReusableOnlyAfterBothScopesAreErased(t *testing.T) {
	r := newFixture(t)
	r.mustApply(&pb.CreateUniverseRequest{Universe: 1})
	old, _ := r.Account(live)
	r.mustApply(&pb.DeleteUniverseRequest{Universe: 1})
	flushes := r.ListRunningFlushes()
	require.Len(t, flushes, 2)
	for _, flush := range flushes {
		require.True(t, r.applyChange(&pb.CreateUniverseRequest{Universe: 1}).Err.Retryable())
		r.mustApply(flush)
	}
	r.mustApply(&pb.CreateUniverseRequest{Universe: 1})
	require.Equal(t, pb.Cause_VERSION_MISMATCH, r.applyChange(old.Ledger).Err.GetCause(), "the old universe's ledger")
}

func TestFlushFinishesEarlierOnesAndIsRetainedForOneDay(t *testing.T) {
	r := newFixture(t)
	r.mustApply(&pb.CreateUniverseRequest{Universe: 1})
	start := func() *peerv1.FlushRecord { return r.mustApply(&pb.FlushRequest{Universe: 1}).Flush }
	first, second, third := start(), start(), start()
	r.mustApply(second)
	require.NotZero(t, r.FindFlush(live, first.Generation).DoneAtMs)
	require.Nil(t, r.FindFlush(peerv1.Space{Universe: 1, Scope: pb.Scope_TEST}, first.Generation))

	r.advanceClock(day - time.Millisecond)
	require.NotNil(t, r.FindFlush(live, second.Generation))
	r.advanceClock(time.Millisecond)
	require.Nil(t, r.FindFlush(live, second.Generation))
	require.Len(t, r.ListRunningFlushes(), 1)
	require.Equal(t, third.Generation, r.ListRunningFlushes()[0].Generation)
}

func TestFlushesAreBoundedPerScope(t *testing.T) {
	r := newFixture(t)
	r.mustApply(&pb.CreateUniverseRequest{Universe: 1})
	for range MaxFlushes {
		r.mustApply(&pb.FlushRequest{Universe: 1, Scope: pb.Scope_TEST})
	}
	require.Contains(t, r.applyChange(&pb.FlushRequest{Universe: 1, Scope: pb.Scope_TEST}).Err.GetMessage(), "10000 flushes")
	r.mustApply(&pb.FlushRequest{Universe: 1})
}

func TestRevokeRejectsLastUsableAdminKey(t *testing.T) {
	r := newFixture(t)
	r.mustApply(newKey("reader", false, 0))
	r.mustApply(newKey("temporary", true, r.nowMs+1000))
	r.advanceClock(time.Second)
	require.Contains(t, r.applyChange(&pb.RevokeKeyRequest{Id: "root"}).Err.GetMessage(), "last usable admin key")

	r.mustApply(&pb.RevokeKeyRequest{Id: "temporary"})
	r.mustApply(newKey("next", true, 0))
	r.mustApply(&pb.RevokeKeyRequest{Id: "root"})
	require.Equal(t, pb.Status_NoItemFound, r.applyChange(&pb.RevokeKeyRequest{Id: "root"}).Err.GetStatus())
	require.Len(t, r.Directory().Keys, 2)
}

func TestKeysAreBoundedUniqueAndUnexpired(t *testing.T) {
	r := newFixture(t)
	require.Equal(t, pb.Cause_ALREADY_EXISTS, r.applyChange(newKey("root", false, 0)).Err.GetCause())
	require.Contains(t, r.applyChange(newKey("late", false, r.nowMs)).Err.GetMessage(), "key.expires_at_ms")
	for i := range MaxKeys - 1 {
		r.mustApply(newKey(strconv.Itoa(i), false, 0))
	}
	require.Contains(t, r.applyChange(newKey("extra", false, 0)).Err.GetMessage(), "1000 API keys")
}

func TestSetLedgerRejectsAllowancesAboveQuota(t *testing.T) {
	r := newFixture(t)
	r.mustApply(&pb.CreateUniverseRequest{Universe: 1, Overrides: &pb.Limits{MemoryQuotaBytes: new(int64(90))}})
	set := func(held, allowances []int64) *pb.Error {
		account, _ := r.Account(live)
		return r.applyChange(&peerv1.Ledger{Universe: 1, Generation: account.Generation, HeldBytes: held, AllowanceBytes: allowances}).Err
	}
	require.NotNil(t, set([]int64{30, 30, 31}, []int64{30, 30, 31}))
	require.Nil(t, set([]int64{30, 30, 30}, []int64{30, 30, 30}))
	r.mustApply(&pb.UpdateUniverseRequest{Universe: 1, Overrides: &pb.Limits{MemoryQuotaBytes: new(int64(10))}})
	require.Nil(t, set([]int64{20, 30, 30}, []int64{0, 30, 30}), "a recall is recorded even over the quota")
	require.NotNil(t, set([]int64{20, 0, 0}, []int64{20, 0, 0}))
}

func TestRestoreRejectsUnreadableSnapshot(t *testing.T) {
	r := newFixture(t)
	future, err := (&peerv1.CoordinatorState{Format: snapshotFormat + 1}).MarshalVT()
	require.NoError(t, err)
	require.ErrorContains(t, r.Restore(bytes.NewReader(future)), "has format 3")
	require.ErrorContains(t, r.Restore(bytes.NewReader([]byte{0xff})), "decode")
	require.NotNil(t, r.Layout())
}

// One machine is restored from a snapshot at random points, and must never differ from the other.
func TestReplicasAgreeAndVersionsMarkRealChanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steady, restored := newFixture(t), newFixture(t)
		for range rapid.IntRange(20, 120).Draw(t, "steps") {
			step := rapid.SampledFrom([]time.Duration{0, 0, -time.Second, 20 * time.Second, time.Minute, 3 * day}).Draw(t, "step")
			steady.nowMs += step.Milliseconds()
			restored.nowMs = steady.nowMs
			for _, change := range []any{nil, drawChange(t, steady)} {
				before := steady.Directory()
				require.Equal(t, steady.applyChange(change).Err.GetMessage(), restored.applyChange(change).Err.GetMessage())
				after := proto.CloneOf(steady.Directory())
				require.True(t, proto.Equal(after, restored.Directory()))
				rose := after.Version > before.Version
				after.Version = before.Version
				require.Equal(t, rose, !proto.Equal(before, after))
			}
			require.True(t, proto.Equal(steady.s, restored.s))
			if rapid.Bool().Draw(t, "reload") {
				restored.reloadFromSnapshot()
			}
		}
	})
}

func drawChange(t *rapid.T, r *fixture) any {
	id := rapid.Int64Range(1, 2).Draw(t, "universe")
	n := rapid.Int64Range(0, 3).Draw(t, "number")
	name := rapid.SampledFrom([]string{"root", "a", "b"}).Draw(t, "name")
	changes := []any{
		&pb.ReportPlayersRequest{Universe: id, Server: name, Players: n},
		&pb.CreateUniverseRequest{Universe: id, Users: n},
		&pb.UpdateUniverseRequest{Universe: id, Users: &n},
		&pb.UpdateUniverseRequest{Universe: id, Overrides: &pb.Limits{LookbackSeconds: new(n * 30)}},
		&pb.UpdateUniverseRequest{Universe: id, ResetLimits: []string{"lookback_seconds"}},
		&pb.FlushRequest{Universe: id, Scope: pb.Scope(n % 2)},
		&pb.DeleteUniverseRequest{Universe: id},
		newKey(name, n%2 == 0, 0),
		&pb.RevokeKeyRequest{Id: name},
	}
	for _, flush := range r.ListRunningFlushes() {
		if flush.Universe == id && flush.Scope == pb.Scope(n%2) {
			changes = append(changes, flush)
		}
	}
	if account, ok := r.Account(peerv1.Space{Universe: id}); ok {
		shares := []int64{n, n, n * 30_000}
		changes = append(changes, &peerv1.Ledger{Universe: id, Generation: account.Generation, HeldBytes: shares, AllowanceBytes: shares})
	}
	return rapid.SampledFrom(changes).Draw(t, "change")
}
