package planner_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestInitialLayoutHasOneDurableGroupPerNodeFromFourNodes(t *testing.T) {
	for nodes, groups := range map[int]int{1: 1, 3: 1, 4: 4, 9: 9} {
		layout := newSimulator(t, nodes, 0).layout
		require.Len(t, layout.DurableGroups, groups)
		require.Len(t, layout.PartitionTable(), 128)
		require.EqualValues(t, 63+groups, layout.PartitionTable()[127])
	}
}

// newFormat1Simulator returns a cluster that was created without data stores.
func newFormat1Simulator(t *testing.T, nodes int) *simulator {
	s := newSimulator(t, nodes, 0)
	for _, n := range s.nodes {
		for _, g := range s.layout.DurableGroups {
			delete(n.stored, g.Id)
		}
	}
	s.layout.DurableGroups, s.layout.DurablePartitionGroups = nil, nil
	return s
}

func TestFormat1ClusterGetsDurableGroupsOnceEveryMemberIsUp(t *testing.T) {
	s := newFormat1Simulator(t, 6)
	s.nodes["n02"].up = false
	s.runUntilIdle()
	require.False(t, s.layout.Upgraded())
	s.nodes["n02"].up = true
	s.runUntilIdle()
	require.Len(t, s.layout.DurableGroups, 6)
	s.requireBalanced()
}

func TestDeadMemberDoesNotBlockDurableGroups(t *testing.T) {
	s := newFormat1Simulator(t, 4)
	s.nodes["n02"].up, s.overdue = false, true
	s.runUntilIdle()
	require.Len(t, s.layout.DurableGroups, 1)
	require.Len(t, s.layout.DurableGroups[0].Replicas, 3)
	require.Nil(t, s.layout.DurableGroups[0].FindReplica("n02"))
}

func TestDurableGroupRecoveryRequiresOperator(t *testing.T) {
	s := newSimulator(t, 2, 1)
	s.fsyncGroup("durable-0")
	s.overdue = true
	s.wipeNode("n01")
	s.runUntilIdle()
	require.Positive(t, s.layout.MemoryGroups[0].Epoch)
	require.Zero(t, s.layout.DurableGroups[0].Epoch)
	require.Contains(t, s.buildClusterState().DescribeProblem(s.layout.DurableGroups[0]), "playshard recover")
	s.applyStep(s.buildClusterState().ForceRecovery([]string{"durable-0"}))
	s.runUntilIdle()
	require.Len(t, s.layout.DurableGroups[0].Replicas, 2)
	require.Empty(t, s.layout.Losses)
}
