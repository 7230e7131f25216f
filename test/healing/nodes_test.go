package healing

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func TestClusterGrowsAndDrainsUnderTraffic(t *testing.T) {
	f := startCluster(t, clustertest.Config{DurableGroups: 1, Node: func(_ int, cfg *cluster.Config) { cfg.MemoryGroups = 3 }})
	f.writeItems("before")
	f.writeEntries("before")
	f.requireFails("node drain n3", "no spare node")
	f.requireFails("node remove n3", "no spare node")
	f.requireFails("node drain n9", `no node named "n9"`)
	stop := f.startTraffic()

	f.AddNode()
	f.AddNode()
	status := f.waitUntilReplicated(5)
	for _, n := range status.Nodes {
		replicas, leads := countReplicas(status, n.Name)
		assert.Contains(t, []int{2, 3}, replicas, n.Name)
		assert.LessOrEqual(t, leads, 1, n.Name)
	}

	f.entryNode = 4
	f.mustRun("node drain n1")
	require.Regexp(t, `n1 +up +drained +\S+ +- +-\n`, f.mustRun("node list"))
	f.mustRun("node remove n2")
	f.requireFails("node drain n3", "no spare node")
	f.waitUntilReplicated(4)
	f.mustRun("node undrain n1")
	replicas, leads := countReplicas(f.waitUntilReplicated(4), "n1")
	assert.Equal(t, []int{3, 1}, []int{replicas, leads})
	stop()
	require.Equal(t, dataEntryCount, f.countEntries("before"))
	require.Equal(t, mapItemCount, f.countItems("before"))
}

func TestClusterGrownFromOneNodeSurvivesLossOfFirstNode(t *testing.T) {
	f := startCluster(t, clustertest.Config{Nodes: 1})
	f.writeItems("before")
	f.writeEntries("before")
	stop := f.startTraffic()
	f.AddNode()
	f.AddNode()
	f.waitUntilReplicated(3)
	f.DeleteNodeData(0)
	require.Equal(t, mapItemCount, f.countItems("before"))
	require.Equal(t, dataEntryCount, f.countEntries("before"))
	stop()
}

func TestMovesSurviveCrashes(t *testing.T) {
	f := startCluster(t, clustertest.Config{Node: configurePartitions(8)})
	f.writeItems("before")
	f.writeEntries("before")
	f.entryNode = f.AddNode()
	for _, isMoving := range []func(*pb.ClusterStatus) bool{
		func(s *pb.ClusterStatus) bool {
			return slices.ContainsFunc(s.Groups, func(g *pb.ClusterStatus_Group) bool { return len(g.Replicas) > 3 })
		},
		func(s *pb.ClusterStatus) bool { return len(s.Moves) > 0 },
	} {
		f.waitForStatus("a move is in progress, or all have ended", func(s *pb.ClusterStatus) bool { return isMoving(s) || s.Balanced })
		leader := f.CoordinatorLeader()
		f.Crash(leader)
		f.Restart(leader)
	}
	replicas, _ := countReplicas(f.waitUntilReplicated(4), "n4")
	require.GreaterOrEqual(t, replicas, 3)
	require.Equal(t, dataEntryCount, f.countEntries("before"))
	require.Equal(t, mapItemCount, f.countItems("before"))
}

func TestDeadNodeIsReplacedAndReused(t *testing.T) {
	f := startCluster(t, clustertest.Config{Nodes: 4, ReplaceAfter: 3 * time.Second})
	f.writeItems("before")
	stop := f.startTraffic()
	f.Crash(1)
	status := f.waitForStatus("n2 is replaced", func(s *pb.ClusterStatus) bool {
		replicas, _ := countReplicas(s, "n2")
		return replicas == 0 && s.Balanced
	})
	require.Equal(t, "dead", status.Nodes[1].Membership)
	require.NotContains(t, f.readDirectory().Layout.Nodes, "n2", "quotas and usage still wait for it")

	f.Restart(1)
	replicas, leads := countReplicas(f.waitUntilReplicated(4), "n2")
	assert.GreaterOrEqual(t, replicas, 3)
	assert.Positive(t, leads)
	stop()
	require.Equal(t, mapItemCount, f.countItems("before"))
}

func TestRemovedNodeRestartsWithoutAffectingCluster(t *testing.T) {
	f := startCluster(t, clustertest.Config{})
	f.writeItems("before")
	f.Stop(2)
	f.waitForFailover()
	f.mustRun("node remove n3")
	f.waitUntilReplicated(2)

	stop := f.startTraffic()
	f.Restart(2)
	removed := &fixture{T: t, Cluster: f.Cluster, entryNode: 2}
	require.Eventually(t, func() bool { return removed.readDirectory().Layout.FindMember("n3") == nil }, testutil.Timeout, 20*time.Millisecond)
	f.waitUntilReplicated(2)

	f.DeleteNodeData(2)
	f.Restart(2)
	f.waitUntilReplicated(3)
	stop()
	require.Equal(t, mapItemCount, f.countItems("before"))
}

func TestStatusReportsNodeWithLowMemory(t *testing.T) {
	f := startCluster(t, clustertest.Config{Nodes: 1, MemoryLimit: 100})
	f.waitForStatus("the shortage shows", func(s *pb.ClusterStatus) bool { return s.Nodes[0].Shortage == "memory" })
	require.Contains(t, f.mustRun("status"), "Node n1 is short of memory")
	status := f.waitForStatus("a memory group refuses writes", func(s *pb.ClusterStatus) bool { return s.Groups[1].WriteRejection != "" })
	require.False(t, status.Healthy)
	require.Empty(t, status.Groups[len(status.Groups)-1].WriteRejection, "a durable group does not depend on memory")
	require.Contains(t, f.mustRun("status"), "Group memory-0 refuses writes: node n1 is at its memory ceiling")
}
