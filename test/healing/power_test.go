package healing

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

// simulatedHosts gives each node a disk for its logs that can lose what was not fsynced, and a boot id.
type simulatedHosts struct {
	disks      [3]*vfs.MemFS
	bootCounts [3]int
	fsync      bool
}

func newSimulatedHosts() *simulatedHosts {
	return &simulatedHosts{disks: [3]*vfs.MemFS{vfs.NewCrashableMem(), vfs.NewCrashableMem(), vfs.NewCrashableMem()}}
}

func (m *simulatedHosts) configureNode(i int, cfg *cluster.Config) {
	boot := strconv.Itoa(m.bootCounts[i])
	cfg.LogFS, cfg.FsyncAll, cfg.BootID = m.disks[i], m.fsync, func() (string, error) { return boot, nil }
}

func (m *simulatedHosts) cloneDisk(node, unsyncedPercent int) *vfs.MemFS {
	return m.disks[node].CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: unsyncedPercent, RNG: rand.New(rand.NewPCG(1, 1))})
}

func (m *simulatedHosts) crashWithDisks(f *fixture, unsyncedPercent int, nodes []int) {
	for _, node := range nodes {
		m.disks[node] = m.cloneDisk(node, unsyncedPercent)
	}
	f.crashNodes(nodes...)
}

func (f *fixture) crashNodes(nodes ...int) {
	var wg sync.WaitGroup
	for _, node := range nodes {
		wg.Go(func() { f.Crash(node) })
	}
	wg.Wait()
}

// killProcesses ends processes. Their machines keep all that they wrote.
func (m *simulatedHosts) killProcesses(f *fixture, nodes ...int) { m.crashWithDisks(f, 100, nodes) }

func (m *simulatedHosts) cutPower(f *fixture, nodes ...int) {
	m.crashWithDisks(f, 0, nodes)
	for _, node := range nodes {
		m.bootCounts[node]++
	}
}

// cutPowerAfter cuts the power of every node, as if no memory group had fsynced since tail began.
func (m *simulatedHosts) cutPowerAfter(f *fixture, tail func()) {
	var before []*vfs.MemFS
	for node := range f.Nodes {
		before = append(before, m.cloneDisk(node, 100))
	}
	tail()
	m.cutPower(f, []int{0, 1, 2}[:len(f.Nodes)]...)
	for node, disk := range before {
		groups := filepath.Join(f.Dir(node), "replicas", "logs", "groups")
		names, err := disk.List(groups)
		require.NoError(f, err)
		for _, name := range names {
			if log := filepath.Join(groups, name); strings.HasPrefix(name, "memory-") {
				require.NoError(f, m.disks[node].RemoveAll(log))
				copied, err := vfs.Clone(disk, m.disks[node], log, log, vfs.CloneSync)
				require.NoError(f, err)
				require.True(f, copied)
			}
		}
	}
}

func (f *fixture) flushUniverse() {
	f.Helper()
	operation, err := f.newControlClient().Flush(f.Context(), &pb.FlushRequest{Universe: clustertest.Universe})
	require.NoError(f, err)
	require.Eventually(f, func() bool {
		polled, _ := f.newControlClient().GetOperation(f.Context(), &pb.GetOperationRequest{Universe: clustertest.Universe, Id: operation.Id})
		return polled.GetDone()
	}, testutil.Timeout, 10*time.Millisecond)
}

func (f *fixture) scrapeMetrics() string {
	return testutil.ScrapeMetrics(f.T, f.Nodes[f.entryNode].HTTP, "").Text
}

func TestMinorityPowerLossLosesNoWrites(t *testing.T) {
	m := newSimulatedHosts()
	f := startCluster(t, clustertest.Config{Node: m.configureNode})
	f.writeItems("before")
	old := f.getIncarnations("n3")
	m.cutPower(f, 2)

	// With no coordinator to replace its replicas, only its own record marks them as possibly incomplete.
	f.Stop(0)
	f.Stop(1)
	f.Restart(2)
	f.Restart(2)
	f.Restart(0)
	f.Restart(1)

	require.Empty(t, f.waitUntilReplicated(3).Losses)
	for group, id := range f.getIncarnations("n3") {
		assert.Equal(t, !strings.HasPrefix(group, "memory-"), id == old[group], group)
	}
	require.Equal(t, mapItemCount, f.countItems("before"))
}

func TestMajorityPowerLossRecoversAutomatically(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			m := newSimulatedHosts()
			f := startCluster(t, clustertest.Config{Nodes: nodes, Node: m.configureNode})
			f.writeItems("synced")
			m.cutPowerAfter(f, func() { f.writeItems("tail"); f.writeEntries("tail") })
			for node := range nodes {
				f.Restart(node)
			}
			status := f.waitUntilReplicated(nodes)
			require.Len(t, status.Losses, 3)
			require.Zero(t, status.Groups[0].Epoch, "the coordinator fsyncs each commit")
			require.Regexp(t, `memory-2 +n\d +writes of about the last second`, f.mustRun("status"))
			require.Contains(t, f.scrapeMetrics(), `playshard_group_losses_total{group="memory-0"} 1`)
			require.Equal(t, mapItemCount, f.countItems("synced"))
			require.Zero(t, f.countItems("tail"))
			require.Equal(t, dataEntryCount, f.countEntries("tail"))
			require.Regexp(t, `playshard_storage_bytes{group="durable-0"} [1-9]`, f.scrapeMetrics())
			f.writeItems("after")
		})
	}
}

func TestFlushesAndDeletionsInALostTailAreAppliedAgain(t *testing.T) {
	t.Parallel()
	for name, erase := range map[string]func(*fixture){
		"flush": (*fixture).flushUniverse,
		"deletion": func(f *fixture) {
			_, err := f.newControlClient().DeleteUniverse(f.Context(), &pb.DeleteUniverseRequest{Universe: clustertest.Universe})
			require.NoError(f, err)
			f.createUniverse(clustertest.Universe)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newSimulatedHosts()
			f := startCluster(t, clustertest.Config{Nodes: 1, Node: m.configureNode})
			f.writeItems("erased")
			m.cutPowerAfter(f, func() { erase(f) })
			f.Restart(0)
			require.Zero(t, f.countItems("erased"), "callers see the group before it is repaired")
			f.writeItems("after")
		})
	}
}

func TestMemoryQuotaCountsItemsWhoseRemovalWasLost(t *testing.T) {
	m := newSimulatedHosts()
	f := startCluster(t, clustertest.Config{Nodes: 1, Node: m.configureNode, Overrides: &pb.Limits{MemoryQuotaBytes: new(int64(3000))}})
	fillQueue := func(name string) (accepted int) { // A queue lives on one group.
		queue := client.NewQueue[string](f.dialClient(), name)
		for ; ; accepted++ {
			if _, err := queue.Add(f.Context(), strings.Repeat("x", 100)); err != nil {
				require.ErrorContains(t, err, "TotalMemoryOverLimit")
				return accepted
			}
		}
	}
	full := fillQueue("first")
	require.Positive(t, full)
	m.cutPowerAfter(f, func() {
		queue := client.NewQueue[string](f.dialClient(), "first")
		read, err := queue.Read(f.Context(), full)
		require.NoError(t, err)
		require.NoError(t, queue.Remove(f.Context(), read.ReadID))
		require.Positive(t, fillQueue("fourth"))
	})
	f.Restart(0)
	f.waitUntilReplicated(1)
	for _, name := range []string{"second", "third", "fourth"} {
		require.Zero(t, fillQueue(name), name)
	}
}

func TestAutomaticRecoveryWaitsOnlyForEnoughReplicas(t *testing.T) {
	m := newSimulatedHosts()
	f := startCluster(t, clustertest.Config{Node: m.configureNode, ReplaceAfter: 3 * time.Second})
	f.writeItems("synced")
	m.cutPowerAfter(f, func() {})
	f.Restart(0)
	f.waitForStatus("status asks for the other nodes", needsRecovery)
	f.Restart(1)
	require.Len(t, f.waitForStatus("every group serves", isServing).Losses, 3)
	require.Equal(t, mapItemCount, f.countItems("synced"))
	f.Restart(2)
	require.Len(t, f.waitUntilReplicated(3).Losses, 3)
}

func TestFsyncingEachCommitSurvivesAnyLossOfPower(t *testing.T) {
	m := newSimulatedHosts()
	m.fsync = true
	f := startCluster(t, clustertest.Config{Node: m.configureNode})
	f.writeItems("before")
	old := f.getIncarnations("n1")
	m.cutPower(f, 0, 1, 2)
	for node := range 3 {
		f.Restart(node)
	}
	require.Empty(t, f.waitUntilReplicated(3).Losses)
	require.Equal(t, old, f.getIncarnations("n1"))
	require.Equal(t, mapItemCount, f.countItems("before"))
}

func TestMinorityPowerLossWaitsForUnreachableReplica(t *testing.T) {
	m := newSimulatedHosts()
	f := startCluster(t, clustertest.Config{Node: m.configureNode, ReplaceAfter: time.Second})
	f.Stop(2)
	f.writeItems("acknowledged")
	// n1 and n3 must then agree on the time although the layout has only n1 and n2 as live nodes.
	f.waitForStatus("n3 is dead", func(s *pb.ClusterStatus) bool { return s.Nodes[2].Membership == "dead" })
	m.killProcesses(f, 1)
	m.cutPower(f, 0)
	f.Restart(0)
	f.Restart(2)
	f.waitForStatus("n2 is dead, and the memory groups still wait for it", func(s *pb.ClusterStatus) bool {
		return s.Nodes[1].Membership == "dead" && needsRecovery(&pb.ClusterStatus{Groups: s.Groups[1:4]})
	})
	f.Restart(1)
	require.Empty(t, f.waitUntilReplicated(3).Losses)
	require.Equal(t, mapItemCount, f.countItems("acknowledged"))
}
