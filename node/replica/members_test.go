package replica_test

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/replica"
)

// addVoter makes node i a learner, and then a voter.
func (g *group) addVoter(i int) {
	g.t.Helper()
	id := g.Nodes[i].ID
	g.retryOnLeader("adding a learner", func(_ int, r *replica.Replica) bool { return r.AddLearner(g.t.Context(), id) == nil })
	g.retryOnLeader("the learner catching up", func(_ int, r *replica.Replica) bool {
		return slices.Contains(r.Members(), replica.Member{ID: id, CaughtUp: true})
	})
	g.retryOnLeader("promoting it", func(_ int, r *replica.Replica) bool { return r.Promote(g.t.Context(), id) == nil })
}

func TestGrowFromOneNodeAndRemoveIt(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{joiners: 2, snapshot: 16 << 10})
	g.writeEntries(100, 1000)
	assert.Empty(t, g.replicas[1].Members())
	assert.False(t, g.replicas[1].CaughtUp())
	require.ErrorIs(t, g.replicas[1].AddLearner(t.Context(), g.Nodes[2].ID), replica.ErrNotLeader)
	g.addVoter(1)
	g.addVoter(2)

	g.retryOnLeader("removing the initial member", func(_ int, r *replica.Replica) bool { return r.Remove(t.Context(), g.Nodes[0].ID) == nil })
	g.waitForConvergence(g.writeEntries(10, 1000, 0), 1, 2)
	follower := 3 - g.waitForLeader(0)
	assert.Equal(t, []replica.Member{{ID: g.Nodes[1].ID, Voter: true}, {ID: g.Nodes[2].ID, Voter: true}}, g.replicas[follower].Members())
}

func TestMemberChangeThatRisksQuorumIsRejected(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{nodes: 1})
	r, absent := g.replicas[g.waitForLeader()], replica.ID{Node: "n9"}
	require.NoError(t, r.AddLearner(t.Context(), absent))
	require.ErrorIs(t, r.Promote(t.Context(), absent), replica.ErrBehind)
	require.ErrorIs(t, r.Remove(t.Context(), g.Nodes[0].ID), replica.ErrBehind)
	require.ErrorContains(t, r.AddLearner(t.Context(), replica.ID{}), "needs a node")
	assert.Positive(t, r.Members()[1].Lag)

	require.NoError(t, r.Remove(t.Context(), absent))
	assert.Equal(t, []replica.Member{{ID: g.Nodes[0].ID, Voter: true, CaughtUp: true}}, r.Members())
}

func TestWipedNodeRejoinsAsNewIncarnation(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{nodes: 4, joiners: 1})
	g.addVoter(3)
	g.writeEntries(10, 100)
	wiped := g.Nodes[3]
	old := wiped.ID
	g.Stop(3)
	require.NoError(t, os.RemoveAll(wiped.Dir))
	wiped.ID.Incarnation = "second"
	g.Restart(3)

	g.retryOnLeader("missing the old incarnation", func(_ int, r *replica.Replica) bool {
		return !r.CanTransfer(wiped.Name) && errors.Is(r.TransferLeadership(t.Context(), wiped.Name), replica.ErrBehind)
	})
	assert.Zero(t, g.replicas[3].Stats().Term, "it received no request for the old incarnation")
	g.retryOnLeader("removing the old incarnation", func(_ int, r *replica.Replica) bool { return r.Remove(t.Context(), old) == nil })
	g.addVoter(3)
	g.waitForConvergence(g.writeEntries(1, 100), 0, 1, 2, 3)
}

// Raft's VerifyLeader would count the learner. Barriers and leases depend on commits, which do not.
func TestLearnerDoesNotCountTowardQuorum(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{joiners: 1})
	g.retryOnLeader("adding a learner", func(_ int, r *replica.Replica) bool { return r.AddLearner(t.Context(), g.Nodes[2].ID) == nil })
	g.waitForConvergence(g.writeEntries(1, 10), 0, 1, 2)
	leader := g.waitForLeader()
	g.Stop(1 - leader)
	_, err := g.replicas[leader].Propose(nil).Wait()
	require.Error(t, err)
	_, leased := g.replicas[leader].Lease()
	assert.False(t, leased)
}
