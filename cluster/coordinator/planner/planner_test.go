package planner_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/playshard/playshard/cluster/coordinator"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// countLoads returns, for each node that is meant to have replicas, its memory replicas and leaders.
func (s *simulator) countLoads() (replicas, leaders []int) {
	for _, n := range s.layout.Members {
		if n.Intent != peerv1.Layout_KEEP || n.Dead {
			continue
		}
		replicas, leaders = append(replicas, 0), append(leaders, 0)
		for _, g := range s.layout.MemoryGroups {
			if g.FindReplica(n.Name) != nil {
				replicas[len(replicas)-1]++
			}
			if g.PreferredLeader == n.Name {
				leaders[len(leaders)-1]++
			}
		}
	}
	return replicas, leaders
}

func (s *simulator) requireBalanced() {
	require.True(s.t, s.buildClusterState().IsBalanced(), "%v", s.buildClusterState().BuildStatus(nil))
	replicas, _ := s.countLoads()
	require.LessOrEqual(s.t, slices.Max(replicas)-slices.Min(replicas), 1, replicas)
	for _, g := range s.layout.Groups() {
		require.Len(s.t, g.Replicas, min(3, len(replicas)), g.Id)
	}
}

// recoverCoordinator recovers the coordinator, as a node does for an operator.
func (s *simulator) recoverCoordinator() {
	directory, _ := s.buildClusterState().RecoverCoordinator(&peerv1.Directory{Layout: s.layout})
	s.layout = directory.Layout
	g := s.layout.Coordinator
	g.Phase = peerv1.Layout_SERVING
	s.groups[g.Id] = &simGroup{voters: map[string]string{g.Replicas[0].Node: g.Founder}}
}

func TestEveryStepIsSafeAndClusterConverges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newSimulator(t, rapid.IntRange(1, 5).Draw(t, "nodes"), rapid.IntRange(0, 3).Draw(t, "groups"))
		node := func() string { return rapid.SampledFrom(s.listNodeNames()).Draw(t, "node") }
		for range rapid.IntRange(1, 25).Draw(t, "events") {
			switch rapid.SampledFrom([]string{"add", "toggle", "toggle", "wipe", "power", "power", "intend", "wait"}).Draw(t, "event") {
			case "add":
				s.addNode()
			case "toggle":
				n := s.nodes[node()]
				n.up = !n.up
			case "wipe":
				s.wipeNode(node())
			case "power":
				s.cutPower(node())
			case "intend":
				step, _ := s.buildClusterState().SetIntent(node(), peerv1.Layout_Intent(rapid.IntRange(0, 2).Draw(t, "intent")))
				s.applyStep(step)
			case "wait":
				s.overdue = !s.overdue
			}
			for range rapid.IntRange(0, 6).Draw(t, "rounds") {
				s.runRandomRound(t)
			}
		}
		s.repairCluster()
		s.requireBalanced()
	})
}

// runRandomRound advances a random subset of the nodes and groups, and applies one step.
func (s *simulator) runRandomRound(t *rapid.T) {
	for _, name := range s.listNodeNames() {
		if rapid.IntRange(0, 3).Draw(t, "deliver") > 0 {
			s.deliverLayout(name)
		}
	}
	for _, g := range s.layout.Groups() {
		switch rapid.IntRange(0, 3).Draw(t, "work") {
		case 0:
			s.commitEntry(g.Id)
		case 1:
			s.fsyncGroup(g.Id)
		default:
			s.reconcileMembers(g)
		}
	}
	s.applyNextStep()
}

// repairCluster starts every node, cancels the drains, and forces the recovery of the groups that need it.
func (s *simulator) repairCluster() {
	s.addNode()
	for _, name := range s.listNodeNames() {
		s.nodes[name].up = true
		step, _ := s.buildClusterState().SetIntent(name, peerv1.Layout_KEEP)
		s.applyStep(step)
	}
	s.runUntilIdle()
	w := s.buildClusterState()
	if recoverable := w.ListRecoverableGroups(); w.SelectRecoveryNode() != "" || len(recoverable) > 0 && recoverable[0].Id == coordinator.GroupID {
		s.recoverCoordinator()
	}
	s.applyStep(s.buildClusterState().ForceRecovery(slices.Collect(maps.Keys(s.groups))))
	s.runUntilIdle()
}

func TestAddingNodeRebalancesWithMinimalMoves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, groups := rapid.IntRange(1, 6).Draw(t, "nodes"), rapid.IntRange(1, 8).Draw(t, "groups")
		s := newSimulator(t, nodes, groups)
		s.runUntilIdle()
		s.copies = 0
		name := s.addNode()
		s.runUntilIdle()
		s.requireBalanced()
		require.LessOrEqual(t, s.copies, len(s.buildClusterState().ListGroupsOn(name))+1, "only the coordinator may move between old nodes")
		_, leaders := s.countLoads()
		require.LessOrEqual(t, slices.Max(leaders)-slices.Min(leaders), 1, leaders)
	})
}

func TestInitialLayoutIsBalanced(t *testing.T) {
	for nodes := 1; nodes <= 9; nodes++ {
		require.True(t, newSimulator(t, nodes, 0).buildClusterState().IsBalanced(), nodes)
	}
}

func TestSecondDrainIsRejectedWithOneSpareNode(t *testing.T) {
	s := newSimulator(t, 4, 4)
	step, err := s.buildClusterState().SetIntent("n01", peerv1.Layout_DRAIN)
	require.Nil(t, err)
	s.applyStep(step)
	_, err = s.buildClusterState().SetIntent("n02", peerv1.Layout_DRAIN)
	require.Contains(t, err.Message, "no spare node")
}

func TestLossOfTwoOfThreeReplicasRequiresOperator(t *testing.T) {
	s := newSimulator(t, 3, 1)
	s.overdue = true
	s.wipeNode("n01")
	s.wipeNode("n02")
	s.runUntilIdle()
	require.Zero(t, s.layout.MemoryGroups[0].Epoch)
	require.Empty(t, s.buildClusterState().SelectRecoveryNode())
	require.Len(t, s.buildClusterState().ListRecoverableGroups(), 3)
}

func TestStatusReportsLeaderOfHighestTerm(t *testing.T) {
	w := newSimulator(t, 3, 1).buildClusterState()
	w.Reports["n01"].Ready, w.Reports["n01"].LeaderTerms = false, map[string]uint64{"memory-0": 4}
	w.Reports["n02"].LeaderTerms = map[string]uint64{"memory-0": 5, coordinator.GroupID: 2}
	delete(w.Reports, "n03")
	status := w.BuildStatus([]*peerv1.Member{{Name: "n03", Grpc: "127.0.0.1:7420"}})

	require.False(t, status.Healthy)
	require.False(t, status.Balanced)
	require.Equal(t, []string{"starting", "up", "down"}, []string{status.Nodes[0].State, status.Nodes[1].State, status.Nodes[2].State})
	require.Equal(t, "127.0.0.1:7420", status.Nodes[2].Grpc)
	require.Equal(t, "n02", status.Groups[1].Leader)
	require.Len(t, status.Groups[1].Partitions, 64)
}

func TestRecoveryWaitsForEveryRunningNode(t *testing.T) {
	s := newSimulator(t, 4, 1)
	g := s.layout.MemoryGroups[0]
	nodes := g.Nodes()
	s.overdue = true
	s.commitEntry(g.Id)
	s.nodes[nodes[2]].stored[g.Id].last = s.groups[g.Id].committed
	s.cutPower(nodes[0])
	s.cutPower(nodes[1])
	require.True(t, s.applyNextStep())
	require.True(t, s.layout.MemoryGroups[0].Frozen())

	s.deliverLayout(nodes[0])
	s.deliverLayout(nodes[1])
	s.applyNextStep()
	require.Zero(t, s.layout.MemoryGroups[0].Epoch, "the node with the whole log has yet to report")
	s.runUntilIdle()
	require.Equal(t, nodes[2], s.layout.Losses[0].Source)
}

func TestRecoveryPrefersPreviousEpochToEmptyReplica(t *testing.T) {
	s := newSimulator(t, 3, 1)
	s.fsyncGroup("memory-0")
	s.nodes["n03"].stored["memory-0"].last, s.nodes["n03"].stored["memory-0"].synced = 1, 1
	for _, name := range s.listNodeNames() {
		s.cutPower(name)
	}
	for s.layout.MemoryGroups[0].Epoch == 0 || !s.layout.MemoryGroups[0].Moving() {
		require.True(t, s.applyNextStep())
		s.deliverAll()
	}
	g := s.layout.MemoryGroups[0]
	s.wipeNode(g.Replicas[0].Node)
	s.deliverAll()
	recoverable := s.buildClusterState().ListRecoverableGroups()
	require.Len(t, recoverable, 1)
	require.NotEmpty(t, recoverable[0].Source)
	require.NotContains(t, g.Nodes(), recoverable[0].Source)
}

func TestNodeUnderResourcePressureGetsOnlyMissingReplicas(t *testing.T) {
	for initialMembers, gets := range map[int]bool{2: true, 3: false} {
		s := newSimulator(t, initialMembers, 3)
		name := s.addNode()
		s.nodes[name].resourcePressure = "memory"
		s.runUntilIdle()
		require.Equal(t, gets, slices.ContainsFunc(s.layout.MemoryGroups, func(g *peerv1.Layout_Group) bool { return g.FindReplica(name) != nil }))
		_, err := s.buildClusterState().SetIntent("n01", peerv1.Layout_DRAIN)
		require.NotNil(t, err)
	}
}
