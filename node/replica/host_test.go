package replica_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/node/replica/replicatest"
)

var self = replica.ID{Node: "n1", Incarnation: "first"}

func newSingleNodeConfig(id replica.ID) replica.Config {
	return replica.Config{Group: groupName, Self: id, InitialMembers: []replica.ID{id}, Machine: &checksumMachine{}}
}

func openHost(t *testing.T, dir string) *replica.Host {
	h, err := replica.Open(replica.HostConfig{Dir: dir})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, h.Close()) })
	return h
}

func hasState(t *testing.T, h *replica.Host) bool {
	has, err := h.HasState(groupName)
	require.NoError(t, err)
	return has
}

func TestInvalidConfigChangesNothing(t *testing.T) {
	t.Parallel()
	_, err := replica.Open(replica.HostConfig{})
	require.ErrorContains(t, err, "needs a directory")
	_, err = replica.Open(replica.HostConfig{Dir: t.TempDir(), HeartbeatTimeout: time.Millisecond})
	require.ErrorContains(t, err, "at least 10ms")

	h := openHost(t, t.TempDir())
	for expected, invalidate := range map[string]func(*replica.Config){
		"group name":                    func(c *replica.Config) { c.Group = "../up" },
		"needs a node":                  func(c *replica.Config) { c.Self.Node = "" },
		"needs a state machine":         func(c *replica.Config) { c.Machine = nil },
		"listed twice":                  func(c *replica.Config) { c.InitialMembers = []replica.ID{self, self} },
		"not among the initial members": func(c *replica.Config) { c.Self.Node = "n2" },
	} {
		cfg := newSingleNodeConfig(self)
		invalidate(&cfg)
		_, err := h.Start(cfg)
		require.ErrorContains(t, err, expected)
	}
	require.ErrorContains(t, h.Drop(".."), "group name")
	assert.False(t, hasState(t, h))
}

func TestStateBelongsToOneReplicaUntilDropped(t *testing.T) {
	t.Parallel()
	h := openHost(t, t.TempDir())
	r, err := h.Start(newSingleNodeConfig(self))
	require.NoError(t, err)
	assert.True(t, hasState(t, h))
	_, err = h.Start(newSingleNodeConfig(self))
	require.ErrorContains(t, err, "is running")
	require.ErrorContains(t, h.Drop(groupName), "is running")
	require.NoError(t, r.Close())

	next := replica.ID{Node: "n1", Incarnation: "second"}
	_, err = h.Start(newSingleNodeConfig(next))
	require.ErrorIs(t, err, replica.ErrOtherReplica)
	require.NoError(t, h.Drop(groupName))
	assert.False(t, hasState(t, h))
	r, err = h.Start(newSingleNodeConfig(next))
	require.NoError(t, err)
	waitUntil(t, "a leader", r.CaughtUp)

	require.NoError(t, h.Close())
	assert.False(t, r.CaughtUp())
	_, err = h.Start(newSingleNodeConfig(next))
	require.ErrorIs(t, err, replica.ErrClosed)
}

func TestCorruptSnapshotIsReported(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(snapshot string) error{
		"state":       func(dir string) error { return os.Truncate(filepath.Join(dir, "state.bin"), 20) },
		"description": func(dir string) error { return os.Truncate(filepath.Join(dir, "meta.json"), 20) },
		"missing":     os.RemoveAll,
	} {
		t.Run(name, func(t *testing.T) {
			g := startGroup(t, options{nodes: 1, snapshot: 16 << 10})
			g.writeEntries(1, 16<<10)
			waitUntil(t, "a snapshot", func() bool { return g.replicas[0].Stats().FirstIndex > 1 })
			g.Stop(0)
			snapshots, err := filepath.Glob(filepath.Join(g.Nodes[0].Dir, "groups", groupName, "snapshots", "*"))
			require.NoError(t, err)
			require.Len(t, snapshots, 1)
			require.NoError(t, damage(snapshots[0]))

			h := openHost(t, g.Nodes[0].Dir)
			assert.True(t, h.StoppedCleanly())
			_, _, err = h.InspectReplica(groupName)
			require.ErrorIs(t, err, replica.ErrCorrupt)
			_, err = h.Start(newRecoveryConfig("n1", &checksumMachine{}))
			require.ErrorIs(t, err, replica.ErrCorrupt)
			_, err = h.Start(newSingleNodeConfig(self))
			require.ErrorIs(t, err, replica.ErrCorrupt)
			require.NotContains(t, err.Error(), "the log starts at", "an empty log would show no gap")
			require.NoError(t, h.Drop(groupName))
			_, err = h.Start(newSingleNodeConfig(self))
			require.NoError(t, err)
		})
	}
}

// A snapshot is fsynced at once, and can so outlast the entries that it was made from.
func TestStartAcceptsLogBehindSnapshotAfterPowerLoss(t *testing.T) {
	t.Parallel()
	disk := vfs.NewCrashableMem()
	g := startGroup(t, options{nodes: 1, snapshot: 16 << 10, host: func(_ *replicatest.Node, cfg *replica.HostConfig) { cfg.LogFS = disk }})
	g.waitForLeader()
	before := disk.CrashClone(vfs.CrashCloneCfg{})
	g.writeUntilCompacted(5, -1)
	g.Stop(0)
	disk = before
	g.Restart(0)
	assert.False(t, g.Nodes[0].Host.StoppedCleanly())
	restored := len(g.machines[0].getChecksums())
	assert.Positive(t, restored)
	assert.Equal(t, restored+1, g.writeEntries(1, 10))
}

// injectFullDisk returns a host option for disks that are full while the flag is set.
func injectFullDisk(full *atomic.Bool) func(*replicatest.Node, *replica.HostConfig) {
	return func(_ *replicatest.Node, cfg *replica.HostConfig) {
		cfg.LogFS = errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if full.Load() && op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".log") {
				return syscall.ENOSPC
			}
			return nil
		}))
	}
}

func TestFullDisksAcknowledgeNothing(t *testing.T) {
	t.Parallel()
	var full [3]atomic.Bool
	g := startGroup(t, options{host: func(n *replicatest.Node, cfg *replica.HostConfig) { injectFullDisk(&full[n.Index])(n, cfg) }})
	length := g.writeEntries(10, 100)
	leader, a, b := g.waitForRoles()
	full[a].Store(true)
	full[b].Store(true)
	_, err := g.replicas[leader].Propose(g.newEntry(100)).Wait()
	require.Error(t, err)

	for _, i := range []int{a, b} {
		waitUntil(t, "the host failing", func() bool { return g.Nodes[i].Host.Err() != nil })
		require.ErrorIs(t, g.Nodes[i].Host.Err(), syscall.ENOSPC)
		full[i].Store(false)
	}
	g.Restart(a)
	g.Restart(b)
	assert.Greater(t, g.writeEntries(1, 100), length)
}

// Raft panics if it cannot save its term.
func TestFullDiskDuringElectionFailsHost(t *testing.T) {
	t.Parallel()
	var full atomic.Bool
	g := startGroup(t, options{nodes: 1, host: injectFullDisk(&full)})
	g.writeEntries(1, 10)
	full.Store(true)
	g.replicas[0].RestartRaft()
	<-g.Nodes[0].Host.Failed()
	_, err := g.replicas[0].Propose(nil).Wait()
	require.ErrorIs(t, err, replica.ErrNotLeader)
}
