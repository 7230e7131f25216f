package planner_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// startMove returns a cluster of 3 partitions in which partition 0 is at step, on its way from memory-0 to memory-1.
func startMove(t *testing.T, step peerv1.Layout_Move_Step) *idealCluster {
	c := newIdealCluster(t, 3, 3, 0)
	begin, err := c.buildClusterState().RequestMove(0, "memory-1")
	require.Nil(t, err)
	for c.layout = begin.Layout; c.layout.Moves[0].Step != step; {
		c.layout = c.buildClusterState().AdvanceMoves(c.layout.Moves).Layout
	}
	return c
}

func newOwnership(records ...*peerv1.Ownership_Partition) *peerv1.Ownership {
	return &peerv1.Ownership{Explicit: true, Partitions: records}
}

func newRecord(partition uint32, phase peerv1.Ownership_Phase, moveID uint64) *peerv1.Ownership_Partition {
	return &peerv1.Ownership_Partition{Partition: partition, Phase: phase, MoveId: moveID}
}

func TestMoveCannotCommitOnceItsGroupStopsServing(t *testing.T) {
	for index := range 2 {
		c := startMove(t, peerv1.Layout_Move_FREEZING)
		frozenMoves := c.layout.Moves
		c.layout = c.buildClusterState().RequireRepair(index).Layout
		require.Nil(t, c.buildClusterState().AdvanceMoves(frozenMoves))
		require.Equal(t, peerv1.Layout_Move_ABORTING, c.layout.Moves[0].Step)
		require.Zero(t, c.layout.GetOwner(0))
	}
}

func TestCommittedMoveIsRevertedOnlyIfTargetLostItsCopy(t *testing.T) {
	c := startMove(t, peerv1.Layout_Move_ACTIVATING)
	c.layout = c.buildClusterState().RequireRepair(0).Layout
	w, id := c.buildClusterState(), c.layout.Moves[0].Id
	require.Nil(t, w.AbortMoves(c.layout.Moves))
	require.Empty(t, w.PlanRepairs(), "a repair of the source would delete what may be the only copy")
	require.Nil(t, w.RevertLostMoves(1, newOwnership(newRecord(0, peerv1.Ownership_IMPORTED, id))))
	require.Nil(t, w.RevertLostMoves(1, newOwnership(newRecord(0, peerv1.Ownership_SERVING, id))))
	for _, ownership := range []*peerv1.Ownership{{}, newOwnership(newRecord(0, peerv1.Ownership_IMPORTING, id)), newOwnership(newRecord(0, peerv1.Ownership_SERVING, id-1))} {
		c.layout = w.RevertLostMoves(1, ownership).Layout
		require.Zero(t, c.layout.GetOwner(0))
		require.Len(t, c.buildClusterState().PlanRepairs(), 1)
		require.Greater(t, c.layout.MemoryGroups[0].GetMaxSerialEpoch(), w.Layout.MemoryGroups[1].GetMaxSerialEpoch())
	}
}

func TestRecoveredCoordinatorTakesOwnersFromTheGroups(t *testing.T) {
	for _, test := range []struct {
		source, target  peerv1.Ownership_Phase
		expectedOwner   int
		expectedRepairs []string
	}{
		{peerv1.Ownership_EXPORTING, peerv1.Ownership_IMPORTING, 0, []string{"memory-0", "memory-1"}},
		{peerv1.Ownership_FROZEN, peerv1.Ownership_IMPORTED, 0, []string{"memory-0", "memory-1"}},
		{peerv1.Ownership_FROZEN, peerv1.Ownership_SERVING, 1, []string{"memory-0"}},
		{peerv1.Ownership_EXPORTING, peerv1.Ownership_SERVING, 1, []string{"memory-0"}},
		{peerv1.Ownership_ABSENT, peerv1.Ownership_SERVING, 1, nil},
	} {
		c := startMove(t, peerv1.Layout_Move_COPYING)
		c.layout.Coordinator.Epoch++
		id := c.layout.Moves[0].Id
		c.layout = planner.ClusterState{Layout: c.layout}.VerifyOwners(map[int]*peerv1.Ownership{
			0: newOwnership(newRecord(0, test.source, id)),
			1: newOwnership(newRecord(0, test.target, id), newRecord(1, peerv1.Ownership_SERVING, 0)),
		}).Layout
		var repairs []string
		for _, step := range c.buildClusterState().PlanRepairs() {
			repairs = append(repairs, step.Repair.Id)
		}
		require.Equal(t, test.expectedRepairs, repairs, test)
		require.Equal(t, test.expectedOwner, c.layout.GetOwner(0), test)
		require.Empty(t, c.layout.Moves)
		require.Empty(t, c.layout.Losses)
		require.False(t, c.buildClusterState().NeedsOwnerVerification())
	}
}

func TestPartitionThatNoKnownGroupHasIsReportedAsLost(t *testing.T) {
	c := newIdealCluster(t, 3, 3, 0)
	layout := c.buildClusterState().VerifyOwners(map[int]*peerv1.Ownership{0: newOwnership(newRecord(0, peerv1.Ownership_ABSENT, 7))}).Layout
	require.Len(t, layout.Losses, 1)
	require.Equal(t, "memory-0", layout.Losses[0].Group)
	require.Contains(t, layout.Losses[0].Extent, "all of the partitions [0]")
}
