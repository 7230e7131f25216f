package coordinator

import (
	"context"
	"slices"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (c *controlService) GetClusterStatus(ctx context.Context, _ *pb.GetClusterStatusRequest) (*pb.ClusterStatus, error) {
	w, err := c.pollClusterState(ctx)
	if err != nil {
		return nil, err
	}
	status := w.BuildStatus(c.cfg.Members())
	status.Moves = c.addMoveProgress(status.Moves)
	return c.addRestoreStatus(status), nil
}

func (c *controlService) DrainNode(ctx context.Context, req *pb.NodeRequest) (*pb.NodeResponse, error) {
	return c.setNodeIntent(ctx, req.Node, peerv1.Layout_DRAIN)
}

func (c *controlService) UndrainNode(ctx context.Context, req *pb.NodeRequest) (*pb.NodeResponse, error) {
	return c.setNodeIntent(ctx, req.Node, peerv1.Layout_KEEP)
}

func (c *controlService) RemoveNode(ctx context.Context, req *pb.NodeRequest) (*pb.NodeResponse, error) {
	return c.setNodeIntent(ctx, req.Node, peerv1.Layout_REMOVE)
}

func (c *controlService) setNodeIntent(ctx context.Context, node string, intent peerv1.Layout_Intent) (*pb.NodeResponse, error) {
	err := c.commitOperatorStep(ctx, func(w planner.ClusterState) (*planner.Step, *pb.Error) { return w.SetIntent(node, intent) })
	if err != nil {
		return nil, err
	}
	return &pb.NodeResponse{}, nil
}

// Recover recovers memory and durable groups. Package recovery recovers the coordinator, on the node that receives
// the call.
func (c *controlService) Recover(ctx context.Context, req *pb.RecoverRequest) (*pb.RecoverResponse, error) {
	response := &pb.RecoverResponse{}
	err := c.commitOperatorStep(ctx, func(w planner.ClusterState) (*planner.Step, *pb.Error) {
		response.Groups = slices.DeleteFunc(w.ListRecoverableGroups(), func(g *pb.RecoverResponse_Group) bool {
			return g.Id == GroupID || len(req.Groups) > 0 && !slices.Contains(req.Groups, g.Id)
		})
		return w.ForceRecovery(req.Groups), nil
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

// pollClusterState requests a fresh report from every node.
func (c *Coordinator) pollClusterState(ctx context.Context) (planner.ClusterState, error) {
	if err := c.commitBarrier(); err != nil {
		return planner.ClusterState{}, err
	}
	return c.buildClusterState(c.publisher.collectReports(ctx)), nil
}

// commitOperatorStep commits the step that plan returns, and plans again if the layout has changed concurrently.
func (c *Coordinator) commitOperatorStep(ctx context.Context, plan func(planner.ClusterState) (*planner.Step, *pb.Error)) error {
	for ctx.Err() == nil {
		w, err := c.pollClusterState(ctx)
		if err != nil {
			return err
		}
		step, rejection := plan(w)
		if rejection != nil {
			return rejection
		} else if step == nil {
			return nil
		}
		if err := c.commitStep(step); err == nil || pb.ErrorFrom(err).Cause != pb.Cause_VERSION_MISMATCH {
			return err
		}
	}
	return pb.Unavailablef("the layout kept changing: %v", ctx.Err())
}
