package state

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

var storage = peerv1.Space{Universe: 1, Scope: Storage}

func (r *fixture) changeLayout(change func(*peerv1.Layout)) {
	next := r.Layout().CloneVT()
	next.Revision++
	change(next)
	r.mustApply(next)
}

func (r *fixture) addDurableGroups() {
	r.changeLayout(func(l *peerv1.Layout) { l.DurableGroups = []*peerv1.Layout_Group{{Id: "durable-0"}, {Id: "durable-1"}} })
}

func (r *fixture) reportFirstTimePlayers(server string, run uint64, firstTime int64) int64 {
	return r.mustApply(&pb.ReportPlayersRequest{Universe: 1, Server: server, Run: run, FirstTimePlayers: firstTime}).Universe.LifetimeUsers
}

func TestFormat1StateIgnoresDataStoreFields(t *testing.T) {
	plain, withDataFields := newFixture(t), newFixture(t)
	plain.mustApply(&pb.CreateUniverseRequest{Universe: 1, Users: 5})
	plain.mustApply(&pb.UpdateUniverseRequest{Universe: 1})
	plain.reportFirstTimePlayers("s", 0, 0)
	// An earlier leader logs the fields that it does not know.
	withDataFields.mustApply(&pb.CreateUniverseRequest{Universe: 1, Users: 5, LifetimeUsers: 9})
	withDataFields.mustApply(&pb.UpdateUniverseRequest{Universe: 1, LifetimeUsers: new(int64(10))})
	withDataFields.reportFirstTimePlayers("s", 1, 3)
	require.True(t, proto.Equal(plain.s, withDataFields.s), "%v\n%v", plain.s, withDataFields.s)
	require.EqualValues(t, firstFormat, withDataFields.s.Format)
	require.Zero(t, withDataFields.Universe(1).StorageQuotaBytes+withDataFields.Universe(1).ConcurrentUsers)
	require.Len(t, withDataFields.ListAccounts(), 2)

	withDataFields.reloadFromSnapshot()
	withDataFields.addDurableGroups()
	withDataFields.reloadFromSnapshot()
	require.EqualValues(t, snapshotFormat, withDataFields.s.Format)
	require.EqualValues(t, 5, withDataFields.Universe(1).ConcurrentUsers)
	account, _ := withDataFields.Account(storage)
	require.EqualValues(t, 500<<20, account.QuotaBytes)
	require.Len(t, account.HeldBytes, 2)
	require.EqualValues(t, 3, withDataFields.reportFirstTimePlayers("s", 1, 3), "the next report makes up for it")
}

func TestFirstTimePlayersCountOnce(t *testing.T) {
	r := newFixture(t)
	r.addDurableGroups()
	r.mustApply(&pb.CreateUniverseRequest{Universe: 1, LifetimeUsers: 100})
	require.EqualValues(t, 103, r.reportFirstTimePlayers("a", 1, 3))
	require.EqualValues(t, 103, r.reportFirstTimePlayers("a", 1, 3), "a retry")
	require.EqualValues(t, 105, r.reportFirstTimePlayers("a", 1, 5))
	require.EqualValues(t, 105, r.reportFirstTimePlayers("a", 1, 3), "a late copy")
	require.EqualValues(t, 107, r.reportFirstTimePlayers("a", 2, 2), "a restart")
	require.EqualValues(t, 108, r.reportFirstTimePlayers("b", 1, 1), "another server")
	r.advanceClock(30 * day)
	r.reloadFromSnapshot()
	require.EqualValues(t, 108, r.reportFirstTimePlayers("a", 1, 5), "after a long silence")
	require.EqualValues(t, (500+108)<<20, r.Universe(1).StorageQuotaBytes)

	r.mustApply(&pb.UpdateUniverseRequest{Universe: 1, LifetimeUsers: new(int64(7))})
	require.EqualValues(t, 8, r.reportFirstTimePlayers("a", 1, 6))
	require.EqualValues(t, MaxUsers, r.reportFirstTimePlayers("a", 1, MaxUsers+6))
}

func TestRestoredUniverseDoesNotCountRunTwice(t *testing.T) {
	r := newFixture(t)
	r.addDurableGroups()
	r.mustApply(&pb.CreateUniverseRequest{Universe: 1, LifetimeUsers: 140})
	report := &pb.ReportPlayersRequest{Universe: 1, Server: "a", Run: 1, FirstTimePlayers: 42, CountedFirstTimePlayers: 40}
	require.EqualValues(t, 142, r.mustApply(report).Universe.LifetimeUsers)
	require.EqualValues(t, 142, r.mustApply(report).Universe.LifetimeUsers, "a retry")
}

func TestEvictOldestRunsKeepsNewestHalf(t *testing.T) {
	runs := map[uint64]*peerv1.PlayerCount{1: {UntilMs: 40}, 2: {UntilMs: 20}, 3: {UntilMs: 10}, 4: {UntilMs: 20}}
	evictOldestRuns(runs)
	require.Len(t, runs, 2)
	require.Contains(t, runs, uint64(1))
	require.Contains(t, runs, uint64(4))
}

func TestOnlyADeletionErasesStorage(t *testing.T) {
	r := newFixture(t)
	r.addDurableGroups()
	r.mustApply(&pb.CreateUniverseRequest{Universe: 1})
	formatRunningScopes := func() string {
		var running []int
		for _, flush := range r.ListRunningFlushes() {
			running = append(running, int(flush.Scope))
		}
		return fmt.Sprint(running)
	}
	r.mustApply(&pb.FlushRequest{Universe: 1})
	require.Equal(t, "[0]", formatRunningScopes())
	r.mustApply(&pb.DeleteUniverseRequest{Universe: 1})
	require.Equal(t, "[0 1 2]", formatRunningScopes())
}

func TestRecoveredDurableGroupInvalidatesOnlyStorageLedger(t *testing.T) {
	r := newFixture(t)
	r.addDurableGroups()
	r.mustApply(&pb.CreateUniverseRequest{Universe: 1})
	for _, phase := range []peerv1.Layout_Phase{peerv1.Layout_REPAIRING, peerv1.Layout_SERVING} {
		r.changeLayout(func(l *peerv1.Layout) { l.DurableGroups[1].Phase = phase })
	}
	account, _ := r.Account(storage)
	require.Equal(t, []uint32{1}, account.InvalidatedGroups)
	account, _ = r.Account(live)
	require.Empty(t, account.InvalidatedGroups)
}
