package planner

import (
	"fmt"
	"slices"
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// planDueWave returns the wave that the balancer should start now, or nil. The wave may be empty.
func (w ClusterState) planDueWave() *wavePlan {
	if !w.Layout.Rebalancing {
		if plan := w.planWave(startMargin); plan == nil || len(plan.moves) == 0 {
			return plan
		} else if !plan.isUrgent && !w.IsImbalanceOverdue {
			return &wavePlan{}
		}
	}
	return w.planWave(finishMargin)
}

// IsImbalanced reports whether the groups' loads differ by enough to start a rebalance. The timeout of
// ClusterState.IsImbalanceOverdue starts then.
func (w ClusterState) IsImbalanced() bool {
	plan := w.planWave(startMargin)
	return plan != nil && len(plan.moves) > 0
}

// startMoves begins the next wave, or ends a rebalance that has nothing left to move. It waits for transfers of
// leadership, because a copy fails if the source's leader changes.
func (d layoutBuilder) startMoves() string {
	isTransferDue := func(g *peerv1.Layout_Group) bool {
		return d.FindLeader(g) != g.PreferredLeader && !HasSkewedClock(d.Reports[g.PreferredLeader])
	}
	if !d.mayReshape() || slices.ContainsFunc(d.Layout.StoreGroups(), isTransferDue) {
		return ""
	}
	switch plan := d.planDueWave(); {
	case plan == nil:
		return ""
	case len(plan.moves) > 0:
		d.Layout.Rebalancing = plan.isPaced || plan.lacksCapacity
		return d.beginMoves(plan.moves)
	case d.Layout.Rebalancing && !plan.lacksCapacity:
		d.Layout.Rebalancing = false
		return "the partitions are balanced"
	}
	return ""
}

func (d layoutBuilder) beginMoves(moves []*peerv1.Layout_Move) string {
	for _, move := range moves {
		move.Id, move.StartedAtMs = d.Layout.Revision, d.NowMs
	}
	d.Layout.Moves, d.Layout.ReshapeRevision = moves, d.Layout.Revision
	d.Layout.RaiseSerialEpochs(findMaxSerialEpoch(d.Layout))
	return d.describeMoves(moves)
}

func (w ClusterState) describeMoves(moves []*peerv1.Layout_Move) string {
	descriptions := make([]string, len(moves))
	for i, move := range moves {
		description := w.describeMove(move)
		if w.Layout.FindMove(move.Partition) == nil {
			description.Step = "ended"
		}
		descriptions[i] = fmt.Sprintf("partition %d from %s to %s: %s", move.Partition, description.Source, description.Target, description.Step)
	}
	return strings.Join(descriptions, "; ")
}

// RequestMove returns a step that begins an operator's move, or nil if the partition is in that group or on its
// way there. The error is retryable if the move may be possible later.
func (w ClusterState) RequestMove(partition uint32, groupID string) (*Step, *pb.Error) {
	if err := w.Layout.CheckMigrated(); err != nil {
		return nil, err
	}
	targetIndex, partitionCount := w.Layout.FindStoreIndex(groupID), 2*len(w.Layout.PartitionGroups)
	switch {
	case int64(partition) >= int64(partitionCount):
		return nil, pb.Invalidf("partition is %d, and must be from 0 to %d", partition, partitionCount-1)
	case targetIndex < 0:
		return nil, pb.Errorf(pb.Status_NoItemFound, pb.Cause_NO_CAUSE, "the cluster has no memory or durable group named %.64q", groupID)
	case w.Layout.IsDurable(targetIndex) != w.Layout.IsDurable(int(partition)):
		return nil, pb.Invalidf("partition %d cannot move to %s: memory groups hold the partitions below %d, and durable groups the others", partition, groupID, partitionCount/2)
	}
	sourceIndex := w.Layout.GetOwner(partition)
	if move := w.Layout.FindMove(partition); move == nil && sourceIndex == targetIndex ||
		move != nil && int(move.Target) == targetIndex && move.Step != peerv1.Layout_Move_ABORTING {
		return nil, nil
	}
	source, target := w.Layout.StoreGroup(sourceIndex), w.Layout.StoreGroup(targetIndex)
	load, isKnown := w.findPartitionLoad(partition)
	switch {
	case w.ReshapeBlocker != "":
		return nil, pb.Unavailablef("partition %d cannot move while %s", partition, w.ReshapeBlocker)
	case !w.isServing(source) || !w.isServing(target) || !isKnown || w.NeedsOwnerVerification():
		return nil, pb.Unavailablef("partition %d cannot move until %s and %s both serve; see `playshard status`", partition, source.Id, target.Id)
	case !w.newCapacityPlan().canMove(load, source, target):
		return nil, pb.Invalidf("partition %d has %d bytes, and a node of %s lacks the memory or disk for them", partition, load.bytes, target.Id)
	}
	d := w.newBuilder()
	move := &peerv1.Layout_Move{Partition: partition, Source: uint32(sourceIndex), Target: uint32(targetIndex), Bytes: load.bytes, Manual: true}
	return d.buildStep(d.beginMoves([]*peerv1.Layout_Move{move})), nil
}

func (w ClusterState) isServing(g *peerv1.Layout_Group) bool {
	return g.Phase == peerv1.Layout_SERVING && w.hasLeaderWithQuorum(g)
}

// SetBalancerPaused returns a step that pauses or resumes the balancer, or nil if that changes nothing.
func (w ClusterState) SetBalancerPaused(isPaused bool) *Step {
	if w.Layout.BalancerPaused == isPaused {
		return nil
	}
	d := w.newBuilder()
	d.Layout.BalancerPaused, d.Layout.Rebalancing = isPaused, !isPaused
	if isPaused {
		return d.buildStep("the operator pauses the balancer")
	}
	return d.buildStep("the operator resumes the balancer")
}

// selectMoves returns those of the builder's moves that are still at the step at which expected has them.
func (d layoutBuilder) selectMoves(expected []*peerv1.Layout_Move) []*peerv1.Layout_Move {
	return filterSlice(d.Layout.Moves, func(move *peerv1.Layout_Move) bool {
		return slices.ContainsFunc(expected, func(e *peerv1.Layout_Move) bool {
			return e.Id == move.Id && e.Partition == move.Partition && e.Step == move.Step
		})
	})
}

// AdvanceMoves returns a step that records that moves have completed their current steps, or nil if the layout has
// none of them at that step any more. The step after FREEZING commits a move, and RELEASING and ABORTING end it.
func (w ClusterState) AdvanceMoves(moves []*peerv1.Layout_Move) *Step {
	d := w.newBuilder()
	if moves = d.selectMoves(moves); len(moves) == 0 {
		return nil
	}
	for _, move := range moves {
		switch move.Step {
		case peerv1.Layout_Move_COPYING:
			move.Step = peerv1.Layout_Move_FREEZING
		case peerv1.Layout_Move_FREEZING:
			move.Step = peerv1.Layout_Move_ACTIVATING
			d.Layout.SetOwner(move.Partition, int(move.Target))
		case peerv1.Layout_Move_ACTIVATING:
			move.Step = peerv1.Layout_Move_RELEASING
		default:
			d.Layout.Moves = slices.DeleteFunc(d.Layout.Moves, func(other *peerv1.Layout_Move) bool { return other == move })
		}
	}
	return d.buildStep(d.describeMoves(moves))
}

// AbortMoves returns a step that starts to roll back those of moves that are still at their steps and not
// committed, or nil if there are none.
func (w ClusterState) AbortMoves(moves []*peerv1.Layout_Move) *Step {
	d := w.newBuilder()
	if moves = d.abortMoves(d.selectMoves(moves)); len(moves) == 0 {
		return nil
	}
	return d.buildStep(d.describeMoves(moves))
}

func (d layoutBuilder) abortMoves(moves []*peerv1.Layout_Move) (aborted []*peerv1.Layout_Move) {
	for _, move := range moves {
		if move.Step == peerv1.Layout_Move_COPYING || move.Step == peerv1.Layout_Move_FREEZING {
			move.Step, aborted = peerv1.Layout_Move_ABORTING, append(aborted, move)
			d.Layout.Rebalancing = d.Layout.Rebalancing || !move.Manual
		}
	}
	return aborted
}

// listMovesOf returns the moves that have g as their source or their target.
func (w ClusterState) listMovesOf(g *peerv1.Layout_Group) []*peerv1.Layout_Move {
	index := w.Layout.FindStoreIndex(g.Id)
	return filterSlice(w.Layout.Moves, func(move *peerv1.Layout_Move) bool { return int(move.Source) == index || int(move.Target) == index })
}
