package replica_test

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/replica"
)

func newRecoveryConfig(node string, j *checksumMachine) replica.Config {
	return replica.Config{Group: groupName, Self: replica.ID{Node: node, Incarnation: "second"}, Epoch: 1, ForceNewConfiguration: true, Machine: j}
}

func inspectReplica(t *testing.T, h *replica.Host) replica.StoredReplica {
	stored, found, err := h.InspectReplica(groupName)
	require.NoError(t, err)
	require.True(t, found)
	return stored
}

func TestForceNewConfigurationFromOneFollower(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{snapshot: 16 << 10})
	length := g.writeEntries(40, 1<<10)
	g.waitForConvergence(length, 0, 1, 2)
	_, survivor, joiner := g.waitForRoles()
	expected := g.machines[survivor].getChecksums()
	for _, r := range g.replicas {
		require.NoError(t, r.Close())
	}
	n := g.Nodes[survivor]
	before := inspectReplica(t, n.Host)
	assert.Equal(t, n.ID, before.ID)
	assert.Greater(t, before.LastIndex, uint64(length))

	var r *replica.Replica
	var err error
	for range 2 { // The second time is a plain restart.
		if r != nil {
			require.NoError(t, r.Close())
		}
		g.machines[survivor] = &checksumMachine{}
		r, err = n.Host.Start(newRecoveryConfig(n.Name, g.machines[survivor]))
		require.NoError(t, err)
		waitUntil(t, "a leader", r.CaughtUp)
		assert.Equal(t, expected, g.machines[survivor].getChecksums())
	}
	after := inspectReplica(t, n.Host)
	assert.EqualValues(t, 1, after.Epoch)
	assert.Greater(t, after.LastTerm, before.LastTerm)
	assert.Len(t, r.Members(), 1)

	g.machines[joiner] = &checksumMachine{}
	cfg := newRecoveryConfig(g.Nodes[joiner].Name, g.machines[joiner])
	cfg.ForceNewConfiguration = false
	_, err = g.Nodes[joiner].Host.Start(cfg)
	require.ErrorIs(t, err, replica.ErrOtherReplica)
	require.NoError(t, g.Nodes[joiner].Host.Drop(groupName))
	_, err = g.Nodes[joiner].Host.Start(cfg)
	require.NoError(t, err)
	require.NoError(t, r.AddLearner(t.Context(), cfg.Self))
	g.waitForConvergence(length, survivor, joiner)
}

func TestForceNewConfigurationWithoutStoredState(t *testing.T) {
	t.Parallel()
	h := openHost(t, t.TempDir())
	_, found, err := h.InspectReplica(groupName)
	require.NoError(t, err)
	assert.False(t, found)
	r, err := h.Start(newRecoveryConfig("n1", &checksumMachine{}))
	require.NoError(t, err)
	waitUntil(t, "a leader", r.CaughtUp)
}

func TestForceNewConfigurationSurvivesPowerLossAtEveryWrite(t *testing.T) {
	t.Parallel()
	dir, disk := t.TempDir(), vfs.NewCrashableMem()
	open := func(fs vfs.FS) *replica.Host {
		h, err := replica.Open(replica.HostConfig{Dir: dir, LogFS: fs})
		require.NoError(t, err)
		return h
	}
	h := open(disk)
	r, err := h.Start(newSingleNodeConfig(self))
	require.NoError(t, err)
	waitUntil(t, "a leader", r.CaughtUp)
	_, err = r.Propose([]byte("kept")).Wait()
	require.NoError(t, err)
	require.NoError(t, h.Close())

	for writes, done := int64(0), false; !done; writes++ {
		var left atomic.Int64
		left.Store(1 << 30)
		copied := disk.CrashClone(vfs.CrashCloneCfg{})
		h = open(errorfs.Wrap(copied, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".log") && left.Add(-1) < 0 {
				return syscall.EIO
			}
			return nil
		})))
		left.Store(writes)
		_, err = h.Start(newRecoveryConfig("n1", &checksumMachine{}))
		done = err == nil
		crashedFS := copied.CrashClone(vfs.CrashCloneCfg{})
		require.NoError(t, h.Close())

		h = open(crashedFS)
		j := &checksumMachine{}
		r, err = h.Start(newRecoveryConfig("n1", j))
		require.NoError(t, err)
		waitUntil(t, "a leader", r.CaughtUp)
		assert.Len(t, j.getChecksums(), 1, "after %d writes", writes)
		require.NoError(t, h.Close())
	}
}

func TestEveryReplicaCapturesItsStateAtMarker(t *testing.T) {
	t.Parallel()
	g := startGroup(t, options{})
	g.writeEntries(3, 10)
	var captures []<-chan replica.Capture
	for _, r := range g.replicas {
		captured, stop := r.CaptureAtMarker(7)
		defer stop()
		captures = append(captures, captured)
	}
	g.retryOnLeader("a marker", func(_ int, r *replica.Replica) bool {
		_, err := r.ProposeMarker(7).Wait()
		return err == nil
	})
	length := g.writeEntries(3, 10)
	first := <-captures[0]
	assert.Less(t, len(first.State.(checksumSnapshot)), length)
	for _, captured := range captures[1:] {
		other := <-captured
		assert.Equal(t, first.Index, other.Index)
		assert.Equal(t, first.State, other.State)
	}
}
