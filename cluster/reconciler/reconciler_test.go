package reconciler

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/datadir"
	"github.com/playshard/playshard/cluster/dircache"
	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func TestMayStartRejectsReplicaThatMayHaveLostEntries(t *testing.T) {
	dir, err := datadir.Open(t.TempDir(), "n1")
	require.NoError(t, err)
	defer dir.Close()
	manifest, err := dir.OpenManifest()
	require.NoError(t, err)
	require.NoError(t, manifest.Set("memory-0", datadir.ReplicaRecord{Incarnation: "old"}))
	c := &replicaController{cfg: &Config{Manifest: manifest}, groupID: "memory-0"}
	g := &peerv1.Layout_Group{Founder: "recovered", Source: "old"}

	for _, test := range []struct {
		name, assigned, stored string
		condition              peerv1.ReplicaReport_Condition
		expected               bool
	}{
		{"intact log", "old", "old", peerv1.ReplicaReport_STOPPED, true},
		{"unsynced tail", "old", "old", peerv1.ReplicaReport_SUSPECT, false},
		{"damaged log", "old", "old", peerv1.ReplicaReport_DAMAGED, false},
		{"deleted log", "old", "", peerv1.ReplicaReport_NONE, false},
		{"new incarnation", "new", "", peerv1.ReplicaReport_NONE, true},
		{"next epoch from its source", "recovered", "old", peerv1.ReplicaReport_SUSPECT, true},
		{"next epoch without its source", "recovered", "", peerv1.ReplicaReport_NONE, false},
	} {
		stored := &peerv1.ReplicaReport{Incarnation: test.stored, Condition: test.condition}
		require.Equal(t, test.expected, c.mayStart(g, &peerv1.Layout_Replica{Incarnation: test.assigned}, stored), test.name)
	}
}

func TestMatchesLayoutRequiresExactlyTheRetainedVoters(t *testing.T) {
	g := &peerv1.Layout_Group{Replicas: []*peerv1.Layout_Replica{
		{Node: "n1"}, {Node: "n2", Role: peerv1.Layout_JOINING}, {Node: "n3", Role: peerv1.Layout_LEAVING},
	}}
	newVoter := func(node string) replica.Member { return replica.Member{ID: replica.ID{Node: node}, Voter: true} }
	require.True(t, matchesLayout(g, []replica.Member{newVoter("n1"), newVoter("n2")}))
	for name, members := range map[string][]replica.Member{
		"missing voter":     {newVoter("n1")},
		"leaving voter":     {newVoter("n1"), newVoter("n3")},
		"learner":           {newVoter("n1"), {ID: replica.ID{Node: "n2"}}},
		"other incarnation": {newVoter("n1"), {ID: replica.ID{Node: "n2", Incarnation: "old"}, Voter: true}},
	} {
		require.False(t, matchesLayout(g, members), name)
	}
}

// newReconciler returns the Reconciler of n1, in a cluster whose groups have their replicas on n2, n3 and n4.
func newReconciler() *Reconciler {
	layout := &peerv1.Layout{Members: []*peerv1.Layout_Node{{Name: "n1", Incarnation: "a"}}, Coordinator: &peerv1.Layout_Group{
		Id: "coordinator", Replicas: []*peerv1.Layout_Replica{{Node: "n2"}, {Node: "n3"}, {Node: "n4"}},
	}}
	return New(Config{
		Node: "n1", Incarnation: func() string { return "a" }, CatchUpGrace: time.Second, Logger: slog.New(slog.DiscardHandler),
		Directories: dircache.New(&peerv1.Directory{Layout: layout}, func(*peerv1.Directory) error { return nil }),
	})
}

func addLocalGroup(t *testing.T, r *Reconciler, role peerv1.Layout_Role) {
	next := r.cfg.Directories.Latest().CloneVT()
	next.Version++
	next.Layout.DurableGroups = []*peerv1.Layout_Group{{Id: "durable-0", Replicas: []*peerv1.Layout_Replica{{Node: "n1", Incarnation: "a", Role: role}}}}
	require.NoError(t, r.cfg.Directories.Update(next))
}

func TestStoppedVoterEndsReadinessAfterGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReconciler()
		require.True(t, r.IsCaughtUp())
		addLocalGroup(t, r, peerv1.Layout_VOTER)
		require.True(t, r.IsCaughtUp())
		time.Sleep(r.cfg.CatchUpGrace)
		require.False(t, r.IsCaughtUp())
		require.True(t, r.HasBeenCaughtUp())
	})
}

func TestJoiningReplicaDelaysReadinessOnlyAtStart(t *testing.T) {
	starting, started := newReconciler(), newReconciler()
	started.cfg.CatchUpGrace = 0
	require.True(t, started.IsCaughtUp())
	addLocalGroup(t, starting, peerv1.Layout_JOINING)
	addLocalGroup(t, started, peerv1.Layout_JOINING)
	require.False(t, starting.IsCaughtUp())
	require.True(t, started.IsCaughtUp())
}
