package replica_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/replica"
)

// stableTimeout is a heartbeat timeout at which a busy machine causes no election.
const stableTimeout = 5 * time.Second

// acquireLease proposes until the replica holds a lease.
func (g *group) acquireLease(r *replica.Replica) (lease replica.Lease) {
	g.t.Helper()
	waitUntil(g.t, "a lease", func() (ok bool) {
		_, err := r.Propose(nil).Wait()
		lease, ok = r.Lease()
		return err == nil && ok
	})
	return lease
}

func hasLease(r *replica.Replica) bool {
	_, ok := r.Lease()
	return ok
}

func TestTransferLeadershipEndsLease(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{timeout: stableTimeout})
	leader, next, _ := g.waitForRoles()
	r, name := g.replicas[leader], g.Nodes[next].Name
	waitUntil(t, "a successor", func() bool { return r.CanTransfer(name) })
	assert.False(t, r.CanTransfer(g.Nodes[leader].Name))
	assert.False(t, r.CanTransfer("unknown"))
	require.ErrorIs(t, g.replicas[next].TransferLeadership(t.Context(), g.Nodes[leader].Name), replica.ErrNotLeader)

	lease := g.acquireLease(r)
	require.NoError(t, r.TransferLeadership(t.Context(), name))
	assert.False(t, lease.Valid())
	assert.Equal(t, next, g.waitForLeader())
	g.acquireLease(g.replicas[next])
}

func TestTransferRejectsUnreachableVoter(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{})
	_, absent, _ := g.waitForRoles()
	name := g.Nodes[absent].Name
	g.Stop(absent)
	g.retryOnLeader("missing the voter", func(_ int, r *replica.Replica) bool { return !r.CanTransfer(name) })
	g.retryOnLeader("ErrBehind", func(_ int, r *replica.Replica) bool {
		return errors.Is(r.TransferLeadership(t.Context(), name), replica.ErrBehind)
	})
}

// Each transfer to an absent voter leaves a request in a channel of raft's that holds one. The second
// blocks, and raft rejects entries from then on.
func TestStuckTransferRestartsRaft(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{})
	_, absent, _ := g.waitForRoles()
	g.Stop(absent)
	g.writeEntries(5, 100)
	waitUntil(t, "a restart", func() bool {
		for _, r := range g.replicas {
			if r.Stats().Restarts > 0 {
				return true
			}
			if _, ok := r.Leading(); ok {
				_ = r.ForceTransfer(t.Context(), g.Nodes[absent].ID)
			}
		}
		return false
	})
	length := g.writeEntries(5, 100)
	g.Restart(absent)
	g.waitForConvergence(length, 0, 1, 2)
}

func TestRaftRestartAppliesNoEntryTwice(t *testing.T) {
	t.Parallel()
	for _, snapshotBytes := range []int64{0, 4 << 10} {
		g := startGroup(t, options{nodes: 1, snapshot: snapshotBytes})
		r := g.replicas[0]
		for round := 1; round <= 3; round++ {
			require.Equal(t, 25*round, g.writeEntries(25, 100))
			r.RestartRaft()
			waitUntil(t, "a restart", func() bool { return r.Stats().Restarts == uint64(round) })
		}
		g.Restart(0)
		assert.Equal(t, 76, g.writeEntries(1, 100))
	}
}

func TestLeaseNeedsAProposalAndExpires(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{timeout: stableTimeout})
	leader, follower, _ := g.waitForRoles()
	r := g.replicas[leader]
	assert.False(t, hasLease(r))
	assert.False(t, replica.Lease{}.Valid())

	lease := g.acquireLease(r)
	assert.LessOrEqual(t, lease.Remaining(), stableTimeout/2)
	assert.False(t, hasLease(g.replicas[follower]))
	waitUntil(t, "the lease expiring", func() bool { return !lease.Valid() })
	assert.False(t, hasLease(r), "heartbeats do not renew it")
}

func TestLeaseStartsBeforeProposal(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{nodes: 1, timeout: 100 * time.Millisecond})
	r := g.replicas[g.waitForLeader()]
	g.machines[0].applyLock.Lock()
	proposal := r.Propose(nil)
	proposed := time.Now()
	waitUntil(t, "a lease's length", func() bool { return time.Since(proposed) > 50*time.Millisecond })
	g.machines[0].applyLock.Unlock()
	_, err := proposal.Wait()
	require.NoError(t, err)
	assert.False(t, hasLease(r))
}

func TestLeaseEndsBeforeAnotherReplicaLeads(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{timeout: time.Second})
	var leader int
	var lease replica.Lease
	g.retryOnLeader("a lease", func(i int, r *replica.Replica) (ok bool) {
		_, err := r.Propose(nil).Wait()
		leader = i
		lease, ok = r.Lease()
		return err == nil && ok
	})
	g.Isolate(leader)
	g.Restart((leader + 1) % 3) // They forget the leader, and must still not vote.
	g.Restart((leader + 2) % 3)
	g.waitForLeader(leader)
	assert.False(t, lease.Valid())
}

func TestNoLeaseInATermThatTriedATransfer(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{nodes: 1, timeout: time.Hour})
	r := g.replicas[g.waitForLeader()]
	lease := g.acquireLease(r)
	require.Error(t, r.ForceTransfer(t.Context(), replica.ID{Node: "unknown"}))
	assert.False(t, lease.Valid())
	g.writeEntries(1, 10)
	assert.False(t, hasLease(r))
}

func TestLeaseEndsWithAChangeOfMembersOrClose(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{nodes: 1, timeout: time.Hour})
	r := g.replicas[g.waitForLeader()]
	lease := g.acquireLease(r)
	require.True(t, lease.Valid())
	require.NoError(t, r.AddLearner(t.Context(), replica.ID{Node: "n2"}))
	assert.False(t, lease.Valid())

	lease = g.acquireLease(r)
	require.NoError(t, r.Close())
	assert.False(t, lease.Valid())
}
