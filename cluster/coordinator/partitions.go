package coordinator

import (
	"context"
	"slices"
	"time"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// moveRequestTimeout is how long an operator's move waits for whatever keeps it from starting.
	moveRequestTimeout = 5 * time.Second
	movePollInterval   = 20 * time.Millisecond
)

func (c *controlService) MovePartition(ctx context.Context, req *pb.MovePartitionRequest) (*pb.MovePartitionResponse, error) {
	for deadline := time.Now().Add(moveRequestTimeout); ; {
		var rejection *pb.Error
		err := c.commitOperatorStep(ctx, func(w planner.ClusterState) (step *planner.Step, _ *pb.Error) {
			step, rejection = w.RequestMove(req.Partition, req.Group)
			return step, rejection
		})
		if err == nil {
			return &pb.MovePartitionResponse{}, nil
		} else if rejection == nil || !rejection.Retryable() {
			return nil, err
		}
		c.holds.delayBalancer()
		if time.Now().After(deadline) || !concurrency.Sleep(ctx, movePollInterval) {
			return nil, err
		}
	}
}

func (c *controlService) SetBalancer(ctx context.Context, req *pb.SetBalancerRequest) (*pb.SetBalancerResponse, error) {
	err := c.commitOperatorStep(ctx, func(w planner.ClusterState) (*planner.Step, *pb.Error) { return w.SetBalancerPaused(req.Paused), nil })
	if err != nil {
		return nil, err
	}
	return &pb.SetBalancerResponse{}, nil
}

// readBetweenMoves calls read until no partition has changed its group during a call, so that a sum over the groups
// counts each partition once. It reports false if that takes longer than groupTimeout.
func (c *Coordinator) readBetweenMoves(ctx context.Context, isDurable bool, read func()) bool {
	isInTransit := func(layout *peerv1.Layout) bool {
		return slices.ContainsFunc(layout.Moves, func(move *peerv1.Layout_Move) bool {
			return move.IsCommitted() && layout.IsDurable(int(move.Partition)) == isDurable
		})
	}
	for deadline := time.Now().Add(groupTimeout); ; {
		if before := c.state.Layout(); !isInTransit(before) {
			read()
			if after := c.state.Layout(); slices.Equal(before.PartitionTable(), after.PartitionTable()) && before.ReshapeRevision == after.ReshapeRevision {
				return true
			}
		}
		if time.Now().After(deadline) || !concurrency.Sleep(ctx, movePollInterval) {
			return false
		}
	}
}
