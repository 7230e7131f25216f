package replica_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/node/replica/replicatest"
)

// With a timeout of an hour, only what waits for no timer can happen.
func TestNewGroupElectsThePreferredReplicaWithoutATimeout(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{nodes: 1, timeout: time.Hour})
	g.writeEntries(3, 10)
	g.Restart(0)
	assert.Equal(t, 4, g.writeEntries(1, 10), "a group of one does not wait after a restart either")

	g = startGroup(t, options{timeout: 20 * time.Second})
	assert.Equal(t, 0, g.waitForLeader())
}

func TestProposalsApplyInOrder(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{timeout: stableTimeout})
	leader, follower, _ := g.waitForRoles()
	var proposals []replica.Proposal
	for i := range 2000 {
		size := 100
		if i%400 < 3 {
			size = 1 << 20
		}
		proposals = append(proposals, g.replicas[leader].Propose(g.newEntry(size)))
	}
	for i, p := range proposals {
		result, err := p.Wait()
		require.NoError(t, err)
		require.Equal(t, i+1, result)
	}
	g.waitForConvergence(len(proposals), 0, 1, 2)
	assert.Equal(t, g.Nodes[leader].Name, g.replicas[follower].Leader())

	_, err := g.replicas[follower].Propose(g.newEntry(10)).Wait()
	require.ErrorIs(t, err, replica.ErrNotLeader)
	_, err = g.replicas[leader].Propose(g.newEntry(replica.MaxEntryBytes + 1)).Wait()
	require.ErrorIs(t, err, replica.ErrTooLarge)
	assert.Equal(t, len(proposals)+1, g.writeEntries(1, replica.MaxEntryBytes), "the rejected entries were not appended")
}

func TestGroupElectsNewLeaderAndConverges(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{})
	g.writeEntries(10, 100)
	old, follower, _ := g.waitForRoles()
	changed := g.replicas[follower].Changed()
	g.Stop(old)
	length := g.writeEntries(10, 100)
	assert.NotEqual(t, old, g.waitForLeader())
	select {
	case <-changed:
	default:
		t.Error("Changed is still open")
	}
	g.Restart(old)
	g.waitForConvergence(length, 0, 1, 2)
}

func TestEntriesSurviveRestartOfAllNodes(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{snapshot: 16 << 10})
	length := g.writeEntries(100, 1000)
	g.waitForConvergence(length, 0, 1, 2)
	expected := g.machines[0].getChecksums()
	for i := range g.Nodes {
		g.Stop(i)
	}
	for i := range g.Nodes {
		g.Restart(i)
	}
	for i, r := range g.replicas {
		waitUntil(t, "catching up", r.CaughtUp)
		require.GreaterOrEqual(t, len(g.machines[i].getChecksums()), length)
		assert.Equal(t, expected, g.machines[i].getChecksums()[:len(expected)])
	}
}

func TestCaughtUpWaitsForMissedEntries(t *testing.T) {
	t.Parallel()
	stall := false
	g := startGroup(t, options{prepare: func(g *group, n *replicatest.Node) {
		if stall {
			g.machines[n.Index].applyLock.Lock()
		}
	}})
	_, absent, _ := g.waitForRoles()
	g.Stop(absent)
	length := g.writeEntries(50, 100)
	stall = true
	g.Restart(absent)
	r := g.replicas[absent]
	waitUntil(t, "the entries arriving", func() bool { return r.Stats().CommitIndex > uint64(length) })
	assert.False(t, r.CaughtUp(), "nothing has been applied")
	g.machines[absent].applyLock.Unlock()
	waitUntil(t, "catching up", r.CaughtUp)
	assert.GreaterOrEqual(t, len(g.machines[absent].getChecksums()), length)

	g.Isolate(absent)
	waitUntil(t, "loss of contact", func() bool { return !r.CaughtUp() && r.Leader() == "" })
	length = g.writeEntries(50, 100, absent)
	g.Heal()
	waitUntil(t, "catching up again", r.CaughtUp)
	assert.GreaterOrEqual(t, len(g.machines[absent].getChecksums()), length)
}

func TestIsolatedLeaderAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{timeout: time.Second})
	leader := g.waitForLeader()
	g.Isolate(leader)
	var proposals []replica.Proposal
	for range 12 { // More than may be in flight.
		proposals = append(proposals, g.replicas[leader].Propose(g.newEntry(1<<20)))
	}
	interrupted := 0
	for _, p := range proposals {
		if _, err := p.Wait(); !assert.Error(t, err) {
			return
		} else if errors.Is(err, replica.ErrInterrupted) {
			interrupted++
		}
	}
	stats := g.replicas[leader].Stats()
	assert.EqualValues(t, interrupted, stats.LogBytes>>20, "ErrNotLeader is for entries that were not appended")
	assert.LessOrEqual(t, interrupted, 8)

	length := g.writeEntries(1, 10, leader)
	g.Heal()
	g.waitForConvergence(length, 0, 1, 2)
}

// Raft never completes the futures that are queued when it shuts down.
func TestCloseEndsEveryProposal(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{nodes: 1})
	for range 10 {
		r := g.replicas[g.waitForLeader()]
		proposals := make(chan replica.Proposal, 3000)
		go func() {
			defer close(proposals)
			for range cap(proposals) {
				proposals <- r.Propose([]byte("entry"))
			}
		}()
		acknowledged, err := (<-proposals).Wait()
		require.NoError(t, err)
		require.NoError(t, r.Close())
		for p := range proposals {
			if result, err := p.Wait(); err == nil {
				acknowledged = result
			} else {
				require.ErrorIs(t, err, replica.ErrNotLeader)
			}
		}
		g.Restart(0)
		require.Equal(t, acknowledged.(int)+1, g.writeEntries(1, 10))
	}
}

func TestProposalsInFlightAreCappedByBytes(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{nodes: 1, timeout: 50 * time.Millisecond})
	r := g.replicas[g.waitForLeader()]
	g.machines[0].applyLock.Lock()
	var accepted []replica.Proposal
	for range 8 {
		accepted = append(accepted, r.Propose(g.newEntry(1<<20)))
	}
	rejected := r.Propose(g.newEntry(1 << 20))
	g.machines[0].applyLock.Unlock()
	_, err := rejected.Wait()
	require.ErrorContains(t, err, "earlier entries are stuck")
	_, err = accepted[0].Wait()
	require.NoError(t, err)
}

func BenchmarkPropose(b *testing.B) {
	for _, size := range []int{100, 10_000, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			g := startGroup(b, options{})
			r, entry := g.replicas[g.waitForLeader()], g.newEntry(size)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			var times []time.Duration
			for b.Loop() {
				started := time.Now()
				if _, err := r.Propose(entry).Wait(); err != nil {
					b.Fatal(err)
				}
				times = append(times, time.Since(started))
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)/2].Microseconds()), "p50-µs")
			b.ReportMetric(float64(times[len(times)*99/100].Microseconds()), "p99-µs")
		})
	}
}
