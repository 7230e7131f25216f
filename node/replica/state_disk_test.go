package replica_test

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/node/replica/diskstate"
	"github.com/playshard/playshard/node/replica/replicatest"
)

var (
	countKey    = []byte("count")
	errInjected = errors.New("injected apply error")
)

// countingDiskMachine is a state machine on disk that keeps every entry under its number, and returns that.
// An entry that was applied twice would be counted twice.
type countingDiskMachine struct{ count, loads, applies atomic.Int64 }

func (l *countingDiskMachine) Load(keys pebble.Reader) error {
	l.loads.Add(1)
	l.count.Store(0)
	value, closer, err := keys.Get(countKey)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	l.count.Store(int64(binary.BigEndian.Uint64(value)))
	return closer.Close()
}

func (l *countingDiskMachine) Apply(keys *pebble.Batch, _ uint64, entry []byte) (any, error) {
	if string(entry) == "fail" {
		return nil, errInjected
	}
	l.applies.Add(1)
	count := l.count.Add(1)
	number := binary.BigEndian.AppendUint64(nil, uint64(count))
	return int(count), errors.Join(keys.Set(countKey, number, nil), keys.Set(append([]byte("entry"), number...), entry, nil))
}

// diskGroup is a group of countingDiskMachines, each on a file system in memory that can lose its power.
type diskGroup struct {
	*group
	disks        [3]*vfs.MemFS
	diskMachines [3]*countingDiskMachine
}

func startDiskGroup(t *testing.T, o options) *diskGroup {
	t.Parallel()
	g := &diskGroup{group: &group{t: t, replicas: map[int]*replica.Replica{}}}
	for i := range g.disks {
		g.disks[i] = vfs.NewCrashableMem()
	}
	g.Cluster = replicatest.Start(t, replicatest.Config{
		Host: func(n *replicatest.Node, cfg *replica.HostConfig) {
			cfg.SnapshotBytes, cfg.HeartbeatTimeout, cfg.LogFS = o.snapshot, o.timeout, g.disks[n.Index]
		},
		Setup: func(c *replicatest.Cluster, n *replicatest.Node) {
			require.NoError(t, g.startReplica(n, replica.Config{Self: n.ID, InitialMembers: c.IDs(), Preferred: n.Index == 0}))
		},
	})
	return g
}

func (g *diskGroup) startReplica(n *replicatest.Node, cfg replica.Config) error {
	g.diskMachines[n.Index] = &countingDiskMachine{}
	cfg.Group, cfg.Disk = groupName, g.diskMachines[n.Index]
	r, err := n.Host.Start(cfg)
	if err == nil {
		g.replicas[n.Index] = r
	}
	return err
}

// captureViews captures the nodes' states at one marker. A node that a snapshot takes past it needs another.
func (g *diskGroup) captureViews(nodes ...int) (views []*diskstate.View) {
	g.retryOnLeader("a marker that every node applies", func(_ int, leader *replica.Replica) bool {
		token := rand.Uint64()
		var captures []<-chan replica.Capture
		for _, i := range nodes {
			captured, stop := g.replicas[i].CaptureAtMarker(token)
			defer stop()
			captures = append(captures, captured)
		}
		if _, err := leader.ProposeMarker(token).Wait(); err != nil {
			return false
		}
		marked := leader.Stats().AppliedIndex
		for _, i := range nodes {
			if !assert.Eventually(g.t, func() bool { return g.replicas[i].Stats().AppliedIndex >= marked }, replicatest.WaitTimeout, time.Millisecond) {
				return false
			}
		}
		if slices.ContainsFunc(captures, func(captured <-chan replica.Capture) bool { return len(captured) == 0 }) {
			return false
		}
		for _, captured := range captures {
			capture := <-captured
			g.t.Cleanup(capture.Close)
			views = append(views, capture.State.(*diskstate.View))
		}
		return true
	})
	return views
}

func (g *diskGroup) requireEqualStates(count int, nodes ...int) {
	g.t.Helper()
	hashes := map[uint64]bool{}
	for i, view := range g.captureViews(nodes...) {
		hash, err := view.Hash()
		require.NoError(g.t, err)
		hashes[hash] = true
		require.GreaterOrEqual(g.t, g.diskMachines[nodes[i]].count.Load(), int64(count))
	}
	require.Len(g.t, hashes, 1)
}

func TestDiskStateResumesWithoutReplay(t *testing.T) {
	g := startDiskGroup(t, options{timeout: stableTimeout}) // Each election would repeat the write of the largest entry.
	count := g.writeEntries(20, 100)
	g.requireEqualStates(count, 0, 1, 2)
	_, follower, _ := g.waitForRoles()
	g.Restart(follower)
	assert.EqualValues(t, count, g.diskMachines[follower].count.Load())

	later := g.writeEntries(1, replica.MaxEntryBytes)
	g.requireEqualStates(later, 0, 1, 2)
	assert.EqualValues(t, later-count, g.diskMachines[follower].applies.Load(), "nothing is replayed")

	g.replicas[follower].RestartRaft()
	waitUntil(t, "a restart", func() bool { return g.replicas[follower].Stats().Restarts == 1 })
	g.requireEqualStates(g.writeEntries(1, 10), 0, 1, 2)
}

func TestDiskStateStreamsToLaggingFollower(t *testing.T) {
	g := startDiskGroup(t, options{snapshot: 16 << 10})
	g.writeEntries(3, 700<<10) // Several pages.
	_, absent, _ := g.waitForRoles()
	replaced := g.captureViews(absent)[0]
	g.Isolate(absent)
	loads := g.diskMachines[absent].loads.Load()
	count := g.writeUntilCompacted(g.replicas[absent].Stats().LastIndex+20, absent)
	g.Heal()
	waitUntil(t, "the snapshot", func() bool { return g.diskMachines[absent].loads.Load() > loads })
	g.requireEqualStates(count, 0, 1, 2)
	_, err := replaced.Hash()
	require.ErrorIs(t, err, diskstate.ErrClosed)

	g.crashNodes(0, absent)
	g.requireEqualStates(g.writeEntries(1, 10), 0, 1, 2)
}

// crashNodes restarts the nodes with what their disks had fsynced, and that percentage of the rest.
func (g *diskGroup) crashNodes(unsyncedPercent int, nodes ...int) {
	for _, i := range nodes {
		g.Isolate(i) // The disks are copied in turn, and none may learn meanwhile what another lacks.
	}
	defer g.Heal()
	for _, i := range nodes {
		g.disks[i] = g.disks[i].CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: unsyncedPercent, RNG: rand.New(rand.NewPCG(1, uint64(i)))})
	}
	for _, i := range nodes {
		g.Stop(i)
	}
	for _, i := range nodes {
		g.Restart(i)
	}
}

func TestDiskStateSurvivesPowerLossOnEveryNode(t *testing.T) {
	g := startDiskGroup(t, options{snapshot: 32 << 10})
	for _, unsyncedPercent := range []int{0, 50} {
		leader := g.replicas[g.waitForLeader()]
		trimmed := leader.Stats().LastIndex
		var acknowledged atomic.Int64
		var writing sync.WaitGroup
		writing.Go(func() {
			for {
				count, err := leader.Propose(make([]byte, 1000)).Wait()
				if err != nil {
					return
				}
				acknowledged.Store(int64(count.(int)))
			}
		})
		g.writeUntilCompacted(trimmed+10, -1)
		count := max(g.writeEntries(1, 10), int(acknowledged.Load()))
		g.crashNodes(unsyncedPercent, 0, 1, 2)
		writing.Wait()
		g.requireEqualStates(count, 0, 1, 2)
	}
}

func TestDiskGroupSupportsForcedConfigurationAndDrop(t *testing.T) {
	g := startDiskGroup(t, options{snapshot: 16 << 10})
	count := g.writeUntilCompacted(10, -1)
	g.requireEqualStates(count, 0, 1, 2)
	for _, r := range g.replicas {
		require.NoError(t, r.Close())
	}
	survivor, joiner := g.Nodes[1], g.Nodes[2]
	assert.Greater(t, inspectReplica(t, survivor.Host).LastIndex, uint64(count))
	require.NoError(t, g.startReplica(survivor, replica.Config{Self: replica.ID{Node: survivor.Name, Incarnation: "second"}, Epoch: 1, ForceNewConfiguration: true}))
	assert.Equal(t, count+1, g.writeEntries(1, 10))

	require.NoError(t, joiner.Host.Drop(groupName))
	fresh := replica.ID{Node: joiner.Name, Incarnation: "second"}
	require.NoError(t, g.startReplica(joiner, replica.Config{Self: fresh, Epoch: 1}))
	assert.Zero(t, g.diskMachines[2].count.Load())
	require.NoError(t, g.replicas[1].AddLearner(t.Context(), fresh))
	g.requireEqualStates(count+1, 1, 2)
}

func startSingleDiskReplica(t *testing.T, h *replica.Host) (*replica.Replica, error) {
	t.Helper()
	self := replica.ID{Node: "n1", Incarnation: "first"}
	r, err := h.Start(replica.Config{Group: groupName, Self: self, InitialMembers: []replica.ID{self}, Disk: &countingDiskMachine{}})
	if err == nil {
		waitUntil(t, "a leader", r.CaughtUp)
	}
	return r, err
}

func TestDiskStateCorruptionIsDetected(t *testing.T) {
	t.Parallel()
	flipBit := func(path string) error {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		content[len(content)/4] ^= 1
		return os.WriteFile(path, content, 0o600)
	}
	for name, c := range map[string]struct {
		pattern string
		damage  func(path string) error
	}{
		"a flipped bit":    {"state/*/*.sst", flipBit},
		"a lost table":     {"state/*/*.sst", os.Remove},
		"a damaged value":  {"state/*/*.blob", flipBit},
		"truncated values": {"state/*/*.blob", func(path string) error { return os.Truncate(path, 1000) }},
		"lost values":      {"state/*/*.blob", os.Remove},
		"a bad manifest":   {"state/*/MANIFEST-*", flipBit},
		"a lost directory": {"state", os.RemoveAll},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			h, err := replica.Open(replica.HostConfig{Dir: dir, SnapshotBytes: 1000})
			require.NoError(t, err)
			defer h.Close()
			r, err := startSingleDiskReplica(t, h)
			require.NoError(t, err)
			noise := make([]byte, 64<<10)
			_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
			_, err = r.Propose(noise).Wait()
			require.NoError(t, err)
			waitUntil(t, "a trimmed log", func() bool { return r.Stats().FirstIndex > 1 })
			require.NoError(t, r.Close())
			inspectReplica(t, h)

			paths, err := filepath.Glob(filepath.Join(dir, "groups", groupName, c.pattern))
			require.NoError(t, err)
			require.NotEmpty(t, paths)
			for _, path := range paths {
				require.NoError(t, c.damage(path))
			}
			_, _, err = h.InspectReplica(groupName)
			require.ErrorIs(t, err, replica.ErrCorrupt)
			require.NoError(t, h.Err(), "the other groups keep running")
			require.NoError(t, h.Drop(groupName))
			_, err = startSingleDiskReplica(t, h)
			require.NoError(t, err)
		})
	}
}

func TestApplyErrorFailsHost(t *testing.T) {
	t.Parallel()
	h := openHost(t, t.TempDir())
	r, err := startSingleDiskReplica(t, h)
	require.NoError(t, err)
	poisoned, next := r.Propose([]byte("fail")), r.Propose([]byte("harmless"))
	_, err = poisoned.Wait()
	require.ErrorIs(t, err, replica.ErrInterrupted)
	require.ErrorIs(t, h.Err(), errInjected)
	_, err = next.Wait()
	require.Error(t, err, "an entry must not be applied after one that was left out")
}
