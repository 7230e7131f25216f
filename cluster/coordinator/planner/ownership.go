package planner

import (
	"cmp"
	"fmt"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// awaitsActivation reports whether g is the source of a committed move whose target may not serve yet.
func (w ClusterState) awaitsActivation(g *peerv1.Layout_Group) bool {
	return slices.ContainsFunc(w.Layout.Moves, func(move *peerv1.Layout_Move) bool {
		return move.Step == peerv1.Layout_Move_ACTIVATING && w.Layout.StoreGroup(int(move.Source)) == g
	})
}

// RevertLostMoves returns a step that gives back to their sources the partitions of which a target has lost its copy
// before it was known to serve them, or nil if there are none. ownership is the state of the group targetIndex, read
// after w.Layout. The sources still have the partitions, because none releases one before the step RELEASING.
func (w ClusterState) RevertLostMoves(targetIndex int, ownership *peerv1.Ownership) *Step {
	d := w.newBuilder()
	lost := filterSlice(d.Layout.Moves, func(move *peerv1.Layout_Move) bool {
		record := ownership.FindPartition(move.Partition)
		hasCopy := record.GetMoveId() >= move.Id && isCompleteCopy(record)
		return move.Step == peerv1.Layout_Move_ACTIVATING && int(move.Target) == targetIndex && !hasCopy
	})
	if len(lost) == 0 {
		return nil
	}
	for _, move := range lost {
		move.Step = peerv1.Layout_Move_ABORTING
		d.Layout.SetOwner(move.Partition, int(move.Source))
	}
	d.Layout.RaiseSerialEpochs(findMaxSerialEpoch(d.Layout) + 1) // The target may have served before it lost its copy.
	return d.buildStep(d.describeMoves(lost))
}

// RequireRepair returns a step that stops the group at index from serving until it has been sent its partitions, or
// nil if it does not serve now.
func (w ClusterState) RequireRepair(index int) *Step {
	d := w.newBuilder()
	g := d.Layout.StoreGroup(index)
	if g == nil || g.Phase != peerv1.Layout_SERVING {
		return nil
	}
	d.setPhase(g, peerv1.Layout_REPAIRING)
	return d.buildStep(g.Id + " has other partitions than the layout gives it")
}

func (w ClusterState) countCoordinatorRecoveries() uint64 {
	return w.Layout.Coordinator.Epoch + w.Layout.Coordinator.Losses
}

// NeedsOwnerVerification reports whether the coordinator may have lost steps of moves since the layout was last
// compared with the groups' own state. Nothing may delete a partition until VerifyOwners has done so again.
func (w ClusterState) NeedsOwnerVerification() bool {
	return w.Layout.VerifiedRecoveries < w.countCoordinatorRecoveries()
}

// MatchesOwnership reports whether the group at index serves exactly its partitions in the layout, and has no others.
func (w ClusterState) MatchesOwnership(index int, ownership *peerv1.Ownership) bool {
	var served []uint32
	for _, record := range ownership.GetPartitions() {
		switch record.Phase {
		case peerv1.Ownership_SERVING:
			served = append(served, record.Partition)
		case peerv1.Ownership_ABSENT, peerv1.Ownership_DELETING:
		default:
			return false
		}
	}
	return !ownership.GetExplicit() || slices.Equal(served, w.Layout.ListPartitions(index))
}

// VerifyOwners returns a step that ends every move, and gives each partition to the group that has its latest state.
// The groups that then disagree with the layout are repaired, and a partition that no group has is recorded as a loss.
// ownerships has every store group, by index.
func (w ClusterState) VerifyOwners(ownerships map[int]*peerv1.Ownership) *Step {
	d := w.newBuilder()
	latest, changedCount := map[uint32]*peerv1.Ownership_Partition{}, 0
	for _, index := range d.Layout.StoreGroupIndexes() {
		for _, record := range ownerships[index].GetPartitions() {
			if known := latest[record.Partition]; record.Phase.IsCounted() && (known == nil || compareRecency(record, known) > 0) {
				latest[record.Partition] = record
				d.Layout.SetOwner(record.Partition, index)
			}
		}
	}
	d.Layout.Moves, d.Layout.VerifiedRecoveries = nil, d.countCoordinatorRecoveries()
	for _, index := range d.Layout.StoreGroupIndexes() {
		if g := d.Layout.StoreGroup(index); !d.MatchesOwnership(index, ownerships[index]) {
			if g.Phase == peerv1.Layout_SERVING {
				d.setPhase(g, peerv1.Layout_REPAIRING)
			}
			if lost := listLostPartitions(d.Layout.ListPartitions(index), ownerships[index]); len(lost) > 0 {
				d.recordLoss(g, "", fmt.Sprintf("all of the partitions %v, which had moved, and of which no remaining group has a copy", lost))
			}
		}
	}
	for partition, index := range w.Layout.PartitionTable() {
		if d.Layout.GetOwner(uint32(partition)) != int(index) {
			changedCount++
		}
	}
	return d.buildStep(fmt.Sprintf("the partitions' owners are verified, and %d are corrected", changedCount))
}

// listLostPartitions returns those of partitions of which an explicit ownership has no complete copy.
func listLostPartitions(partitions []uint32, ownership *peerv1.Ownership) []uint32 {
	return filterSlice(partitions, func(partition uint32) bool { return !isCompleteCopy(ownership.FindPartition(partition)) })
}

func isCompleteCopy(record *peerv1.Ownership_Partition) bool {
	return record.GetPhase() == peerv1.Ownership_IMPORTED || record.GetPhase().IsCounted()
}

// compareRecency orders two groups' copies of a partition. Within one move, an activated one follows the source's.
func compareRecency(a, b *peerv1.Ownership_Partition) int {
	return cmp.Or(cmp.Compare(a.MoveId, b.MoveId), compareTrueFirst(b.Phase == peerv1.Ownership_SERVING, a.Phase == peerv1.Ownership_SERVING))
}
