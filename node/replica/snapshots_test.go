package replica_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/node/replica/replicatest"
)

func TestLogIsBoundedByBytes(t *testing.T) {
	t.Parallel()
	const threshold = 1 << 20
	g := startGroup(t, options{nodes: 1, snapshot: threshold})
	r := g.replicas[0]
	g.writeEntries(1000, 10)
	assert.Zero(t, r.Stats().SnapshotIndex, "many entries, few bytes")

	g.writeEntries(40, threshold/8)
	waitUntil(t, "a short log", func() bool { return r.Stats().LogBytes < threshold*3/2 })
	assert.Positive(t, r.Stats().LogBytes, "a tail stays for followers")
}

func TestSnapshotIntervalGrowsWithState(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{nodes: 1, snapshot: 1000, prepare: func(g *group, _ *replicatest.Node) {
		g.machines[0].sums = make([]uint32, 100_000) // About a byte each in a snapshot.
	}})
	g.writeEntries(2, 1000)
	waitUntil(t, "a snapshot", func() bool { return g.replicas[0].Stats().SnapshotIndex > 0 })
	g.writeEntries(500, 1000)
	waitUntil(t, "another", func() bool { return g.replicas[0].Stats().SnapshotIndex > 100 })
	snapshots, _ := g.machines[0].getCallCounts()
	assert.LessOrEqual(t, snapshots, 3)
}

// writeUntilCompacted writes until the logs of the other nodes all start after index.
func (g *group) writeUntilCompacted(index uint64, absent int) (length int) {
	g.t.Helper()
	for i, r := range g.replicas {
		for deadline := time.Now().Add(replicatest.WaitTimeout); i != absent && r.Stats().FirstIndex <= index+1; {
			require.True(g.t, time.Now().Before(deadline), "the log is never compacted")
			length = g.writeEntries(1, 1000, absent)
		}
	}
	return length
}

func TestLaggingFollowerGetsSnapshot(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{snapshot: 16 << 10})
	_, absent, _ := g.waitForRoles()
	g.Stop(absent)
	length := g.writeUntilCompacted(g.replicas[absent].Stats().LastIndex+100, absent)
	g.Restart(absent)
	g.waitForConvergence(length, 0, 1, 2)
	_, restores := g.machines[absent].getCallCounts()
	assert.Positive(t, restores)
	assert.Zero(t, g.replicas[absent].Stats().Restarts)
}

func TestOnlySnapshotForExtraReplicaIsThrottled(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{timeout: stableTimeout})
	leader, follower, _ := g.waitForRoles()
	r, extra := g.replicas[leader], replica.ID{Node: "extra"}
	waitUntil(t, "three healthy voters", func() bool { return r.MayThrottleSnapshot(extra, 0) })
	assert.False(t, r.MayThrottleSnapshot(g.Nodes[follower].ID, 0))
	g.Stop(follower)
	waitUntil(t, "a missing voter", func() bool { return !r.MayThrottleSnapshot(extra, 0) })
}

func TestLeaderKeepsLogWhileFollowerInstallsSnapshot(t *testing.T) {
	t.Parallel()
	const threshold = 64 << 10
	g := startGroup(t, options{nodes: 2, joiners: 1, snapshot: threshold, timeout: stableTimeout})
	r, learner := g.replicas[0], g.Nodes[1].ID
	g.writeEntries(1, threshold)
	waitUntil(t, "a snapshot", func() bool { return r.Stats().FirstIndex > 1 })
	g.machines[1].mu.Lock() // Blocks its Restore.
	require.NoError(t, r.AddLearner(t.Context(), learner))
	waitUntil(t, "the snapshot being sent", func() bool { return r.Progress(learner).Installing })
	sent := r.Stats().SnapshotIndex
	length := g.writeEntries(2*threshold/1000, 1000)
	waitUntil(t, "the next snapshot", func() bool { return r.Stats().SnapshotIndex > sent })
	g.machines[1].mu.Unlock()

	g.waitForConvergence(length, 0, 1)
	_, restores := g.machines[1].getCallCounts()
	assert.Equal(t, 1, restores)
}

// isolateLeaderWithLongLog isolates a leader that has appended count entries after sharedIndex, which no other node has.
func (g *group) isolateLeaderWithLongLog(count uint64) (isolated int, sharedIndex uint64) {
	g.t.Helper()
	g.retryOnLeader("uncommitted entries", func(leader int, r *replica.Replica) bool {
		g.Isolate(leader)
		isolated, sharedIndex = leader, r.Stats().LastIndex
		var last replica.Proposal
		for range count {
			last = r.Propose(nil)
		}
		if _, err := last.Wait(); errors.Is(err, replica.ErrInterrupted) {
			return true
		}
		g.Heal() // It stepped down before it had appended them all.
		return false
	})
	return isolated, sharedIndex
}

// Left to raft, the old leader would reject every append after the snapshot, and get it again forever.
func TestSnapshotReplacesLongerLog(t *testing.T) {
	t.Parallel()
	const threshold = 16 << 10
	g := startGroup(t, options{snapshot: threshold})
	old, sharedIndex := g.isolateLeaderWithLongLog(500)
	g.writeEntries(20, 10, old)
	length := g.writeEntries(1, threshold, old)
	others := []int{(old + 1) % 3, (old + 2) % 3}
	for _, i := range others {
		waitUntil(t, "a compacted log", func() bool { return g.replicas[i].Stats().FirstIndex > sharedIndex+10 })
	}
	for _, i := range others {
		g.Restart(i) // The leader would otherwise retry its first append, which truncates the long log.
	}
	g.Heal()
	g.waitForConvergence(length, 0, 1, 2)

	// A leader that compacts again during the transfer sends a second snapshot, so the count may exceed 1.
	_, restoresBefore := g.machines[old].getCallCounts()
	assert.Positive(t, restoresBefore)
	g.waitForConvergence(g.writeEntries(5, 10), 0, 1, 2)
	assert.Positive(t, g.replicas[old].Stats().Restarts)
	_, restoresAfter := g.machines[old].getCallCounts()
	assert.Equal(t, restoresBefore, restoresAfter, "later entries arrive as appends")
}

// Raft would install it, and discard the later entries that the follower has acknowledged.
func TestStaleSnapshotIsNotInstalled(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{snapshot: 64 << 10, timeout: stableTimeout})
	leader, follower, _ := g.waitForRoles()
	g.waitForConvergence(g.writeEntries(70, 1000), 0, 1, 2)
	waitUntil(t, "a snapshot", func() bool { return g.replicas[leader].Stats().SnapshotIndex > 0 })
	_, before := g.machines[follower].getCallCounts()

	accepted, err := g.replicas[leader].ResendSnapshot(g.Nodes[follower].ID)
	require.NoError(t, err)
	assert.True(t, accepted)
	_, after := g.machines[follower].getCallCounts()
	assert.Equal(t, before, after)
	g.waitForConvergence(g.writeEntries(1, 10), 0, 1, 2)
}
