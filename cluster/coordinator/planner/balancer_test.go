package planner_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/node/memlimit"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// idealCluster models a cluster without faults, in which every node acts on a layout at once. It is cheap enough for
// 100 nodes, and has the sizes and the traffic that simulator lacks.
type idealCluster struct {
	*testing.T
	layout           *peerv1.Layout
	nodes            []string
	nextNode         int
	configuredGroups map[string]uint32       // --memory-groups, by node.
	loads            []*peerv1.PartitionLoad // By partition.
	memoryLimitBytes int64
	isOverdue        bool
	moveCount        int
}

// newIdealCluster returns a cluster whose partitions have meanBytes each, give or take 20%.
func newIdealCluster(t *testing.T, nodeCount, partitionCount int, meanBytes int64) *idealCluster {
	c := &idealCluster{T: t, memoryLimitBytes: 1 << 50}
	c.addNodes(nodeCount)
	var members []*peerv1.Layout_Node
	for _, name := range c.nodes {
		members = append(members, &peerv1.Layout_Node{Name: name, Incarnation: name})
	}
	c.layout = planner.NewInitialLayout("cluster", "coordinator", members, planner.Shape{Partitions: partitionCount})
	random := rand.New(rand.NewPCG(1, 2))
	for partition := range uint32(2 * partitionCount) {
		c.loads = append(c.loads, &peerv1.PartitionLoad{Partition: partition, Bytes: meanBytes * (80 + random.Int64N(41)) / 100})
	}
	return c
}

func (c *idealCluster) addNodes(count int) {
	for range count {
		c.nextNode++
		c.nodes = append(c.nodes, fmt.Sprintf("n%03d", c.nextNode))
	}
}

func (c *idealCluster) removeNodes(count int) {
	for _, name := range c.nodes[len(c.nodes)-count:] {
		step, err := c.buildClusterState().SetIntent(name, peerv1.Layout_REMOVE)
		require.Nil(c, err)
		c.layout = step.Layout
	}
	c.runUntilBalanced()
	c.nodes = c.nodes[:len(c.nodes)-count]
}

// sumNodeBytes returns each node's bytes of one kind, with the copies that are in transit.
func (c *idealCluster) sumNodeBytes(isDurable bool) map[string]int64 {
	nodeBytes := map[string]int64{}
	addCopy := func(partition uint32, index int) {
		if c.layout.IsDurable(index) == isDurable {
			for _, r := range c.layout.StoreGroup(index).Replicas {
				nodeBytes[r.Node] += c.loads[partition].Bytes
			}
		}
	}
	for partition, index := range c.layout.PartitionTable() {
		addCopy(uint32(partition), int(index))
	}
	for _, move := range c.layout.Moves {
		if !move.IsCommitted() {
			addCopy(move.Partition, int(move.Target))
		}
	}
	return nodeBytes
}

func (c *idealCluster) buildClusterState() planner.ClusterState {
	reports, memoryBytes := map[string]*peerv1.NodeReport{}, c.sumNodeBytes(false)
	groups, emptyReports := slices.Concat(c.layout.Groups(), c.layout.RetiredGroups), map[string]*peerv1.ReplicaReport{}
	for _, g := range groups {
		emptyReports[g.Id] = &peerv1.ReplicaReport{Revision: g.Revision}
	}
	for _, name := range c.nodes {
		reports[name] = &peerv1.NodeReport{
			Name: name, Incarnation: name, Ready: true, AcceptsLeadership: true, LayoutRevision: c.layout.Revision, MemoryGroups: c.configuredGroups[name],
			Replicas: maps.Clone(emptyReports), LeaderTerms: map[string]uint64{},
			Capacity: &peerv1.Capacity{
				MemoryLimitBytes: c.memoryLimitBytes, LiveMemoryBytes: memoryBytes[name], SpareDiskBytes: 1 << 50, Replicas: map[string]*peerv1.Capacity_Replica{},
			},
		}
	}
	groupBytes := map[string]int64{}
	for partition, index := range c.layout.PartitionTable() {
		g := c.layout.StoreGroup(int(index))
		groupBytes[g.Id] += c.loads[partition].Bytes
		reports[g.PreferredLeader].PartitionLoads = append(reports[g.PreferredLeader].PartitionLoads, c.loads[partition])
	}
	for _, g := range c.layout.Groups() {
		running := &peerv1.ReplicaReport{Revision: g.Revision, Condition: peerv1.ReplicaReport_RUNNING, MembersReconciled: true}
		for _, r := range g.Replicas {
			running.Voters = append(running.Voters, r.Incarnation)
		}
		for _, r := range g.Replicas {
			reports[r.Node].Replicas[g.Id] = running.CloneVT()
			reports[r.Node].Replicas[g.Id].Incarnation = r.Incarnation
			if slices.Contains(c.layout.MemoryGroups, g) {
				reports[r.Node].Capacity.Replicas[g.Id] = &peerv1.Capacity_Replica{MemoryBytes: groupBytes[g.Id]}
			}
		}
		reports[g.PreferredLeader].LeaderTerms[g.Id] = 1
	}
	w := planner.NewClusterState(c.layout, reports, 1)
	w.IsImbalanceOverdue = c.isOverdue
	return w
}

// runUntilBalanced applies the planner's steps, and fails if a wave takes a node above its critical level of memory.
func (c *idealCluster) runUntilBalanced() {
	for stepCount := 0; ; stepCount++ {
		require.Less(c, stepCount, 5000, "the planner does not converge")
		step := c.buildClusterState().PlanNextStep()
		if step == nil {
			require.True(c, c.buildClusterState().IsBalanced())
			return
		}
		c.layout, c.moveCount = step.Layout, c.moveCount+len(step.Layout.Moves)
		for _, g := range c.layout.StoreGroups() {
			g.Phase = peerv1.Layout_SERVING
		}
		for name, bytes := range c.sumNodeBytes(false) {
			require.LessOrEqual(c, bytes, memlimit.ComputeCriticalLevel(c.memoryLimitBytes), "%s after %s", name, step.Reason)
		}
		for len(c.layout.Moves) > 0 {
			c.layout = planner.ClusterState{Layout: c.layout}.AdvanceMoves(c.layout.Moves).Layout
		}
	}
}

// computePeakRatio returns the most bytes of a kind on one node, divided by the mean.
func (c *idealCluster) computePeakRatio(isDurable bool) float64 {
	var totalBytes, peakBytes int64
	for _, bytes := range c.sumNodeBytes(isDurable) {
		totalBytes, peakBytes = totalBytes+bytes, max(peakBytes, bytes)
	}
	return float64(peakBytes) * float64(len(c.nodes)) / float64(totalBytes)
}

func (c *idealCluster) requireEven(maxRatio float64) {
	c.Helper()
	require.LessOrEqual(c, c.computePeakRatio(false), maxRatio, "memory of %d nodes", len(c.nodes))
	require.LessOrEqual(c, c.computePeakRatio(true), maxRatio, "disks of %d nodes", len(c.nodes))
}

func (c *idealCluster) countGroups() []int {
	return []int{len(c.layout.MemoryGroups), len(c.layout.DurableGroups)}
}

func TestGroupsAndBytesFollowTheNodes(t *testing.T) {
	t.Parallel()
	c := newIdealCluster(t, 3, 64, 16*megabyte)
	for nodeCount := 4; nodeCount <= 9; nodeCount++ {
		c.addNodes(1)
		c.runUntilBalanced()
		require.Equal(t, []int{nodeCount, nodeCount}, c.countGroups())
		c.requireEven(1.1)
	}
	for len(c.nodes) > 3 {
		c.removeNodes(1)
		c.requireEven(1.1)
	}
	require.Equal(t, []int{3, 1}, c.countGroups())

	c.addNodes(3)
	c.runUntilBalanced()
	require.Equal(t, []int{6, 6}, c.countGroups())
	require.Len(t, c.layout.RetiredGroups, 6, "the ids of retired groups are used again")
	c.requireEven(2 / 1.8)
}

func TestHundredNodesBalanceThousandPartitions(t *testing.T) {
	if testing.Short() {
		t.Skip("it differs from TestGroupsAndBytesFollowTheNodes only in size")
	}
	t.Parallel()
	c := newIdealCluster(t, 3, 1024, megabyte)
	c.addNodes(97)
	c.runUntilBalanced()
	require.Equal(t, []int{100, 100}, c.countGroups())
	c.requireEven(1.1)
	require.Less(t, c.moveCount, 2*1024*11/10, "few partitions move twice")

	c.moveCount = 0
	c.removeNodes(2)
	require.Equal(t, []int{98, 98}, c.countGroups())
	c.requireEven(1.15)
	require.Less(t, c.moveCount, 2*2*11*2, "little moves but the partitions of the retired groups")
}

func TestFullNodesHandPartitionsToNewOnes(t *testing.T) {
	t.Parallel()
	for _, addedCount := range []int{1, 3} {
		c := newIdealCluster(t, 3, 64, 4*megabyte)
		c.memoryLimitBytes = c.sumNodeBytes(false)["n001"] * 100 / 60
		require.GreaterOrEqual(t, c.sumNodeBytes(false)["n001"], memlimit.ComputeCeiling(c.memoryLimitBytes))
		c.addNodes(addedCount)
		c.runUntilBalanced()
		c.requireEven(1.1)
	}
}

func TestMoveThatFitsNowhereIsReported(t *testing.T) {
	c := newIdealCluster(t, 6, 64, megabyte)
	c.memoryLimitBytes = 64 * megabyte
	for _, partition := range c.layout.ListPartitions(0) {
		c.loads[partition].Bytes = 30 * megabyte
	}
	w := c.buildClusterState()
	require.Nil(t, w.PlanNextStep())
	require.Contains(t, w.BuildStatus(nil).Warnings[0], "no other group's nodes have the memory or disk")
	_, err := w.RequestMove(0, "memory-3")
	require.Contains(t, err.Message, "lacks the memory or disk")
}

func TestHotPartitionEndsUpNearlyAloneAndStays(t *testing.T) {
	c := newIdealCluster(t, 3, 64, 16*megabyte)
	for _, load := range c.loads[:64] {
		load.RequestsPerMinute = 500
	}
	c.loads[7].RequestsPerMinute = 300_000
	require.True(t, c.buildClusterState().IsImbalanced())
	c.runUntilBalanced()
	require.Zero(t, c.moveCount, "a burst moves nothing")

	c.isOverdue = true
	c.runUntilBalanced()
	require.Equal(t, []uint32{7}, c.layout.ListPartitions(c.layout.GetOwner(7)))

	c.loads[7].RequestsPerMinute = 0
	w := c.buildClusterState()
	require.NotNil(t, w.PlanNextStep())
	w.PeakRequests = map[uint32]float64{7: 100_000}
	require.Nil(t, w.PlanNextStep(), "a recent peak keeps it alone")
}

func TestTrafficDoesNotUnbalanceBytes(t *testing.T) {
	c := newIdealCluster(t, 4, 64, 16*megabyte)
	c.loads[7].RequestsPerMinute, c.isOverdue = 300_000, true
	c.runUntilBalanced()
	require.Less(t, len(c.layout.ListPartitions(c.layout.GetOwner(7))), 12)
	c.requireEven(1.2)
}

func TestNoisyLoadsMoveNothingOnceBalanced(t *testing.T) {
	t.Parallel()
	c := newIdealCluster(t, 3, 64, 16*megabyte)
	c.addNodes(3)
	c.isOverdue = true
	random := rand.New(rand.NewPCG(3, 4))
	for round := range 50 {
		for _, load := range c.loads {
			load.RequestsPerMinute = 9000 + random.Int64N(2000)
		}
		c.moveCount = 0
		c.runUntilBalanced()
		require.Equal(t, round == 0, c.moveCount > 0, "round %d", round)
	}
}

func TestWaveIsPacedByBytes(t *testing.T) {
	for meanBytes, expectedCount := range map[int64]int{0: 16, 13 * megabyte / 4: 2, 100 * megabyte: 1} {
		c := newIdealCluster(t, 4, 128, meanBytes)
		for partition := range uint32(128) {
			c.layout.SetOwner(partition, 0)
		}
		c.layout.Rebalancing = true
		moves := c.buildClusterState().PlanNextStep().Layout.Moves
		require.Len(t, slices.DeleteFunc(moves, func(move *peerv1.Layout_Move) bool { return move.Source != 0 }), expectedCount)
	}
}

func TestPausedOrBlockedBalancerChangesNoGroup(t *testing.T) {
	c := newIdealCluster(t, 3, 64, megabyte)
	c.layout = c.buildClusterState().SetBalancerPaused(true).Layout
	c.addNodes(1)
	c.runUntilBalanced()
	require.Equal(t, []int{3, 1, 0}, append(c.countGroups(), c.moveCount))

	c.layout = c.buildClusterState().SetBalancerPaused(false).Layout
	w := c.buildClusterState()
	w.ReshapeBlocker = "a restore is unfinished"
	require.Nil(t, w.PlanNextStep())
	require.False(t, w.IsBalanced())
}

func TestHighestConfiguredGroupCountIsUsed(t *testing.T) {
	c := newIdealCluster(t, 3, 64, megabyte)
	c.configuredGroups = map[string]uint32{"n001": 5, "n002": 2}
	c.runUntilBalanced()
	require.Len(t, c.layout.MemoryGroups, 5)
	require.Contains(t, c.buildClusterState().BuildStatus(nil).Warnings[0], "node n002 has --memory-groups 2, and the cluster uses 5")

	delete(c.configuredGroups, "n001")
	c.runUntilBalanced()
	require.Len(t, c.layout.MemoryGroups, 2)
	require.Empty(t, c.buildClusterState().BuildStatus(nil).Warnings)
}
