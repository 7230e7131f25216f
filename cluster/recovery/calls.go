package recovery

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/cluster/coordinator"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// NewStream implements grpc.ClientConnInterface.
func (r *QuorumRecovery) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	return r.Coordinator.NewStream(ctx, desc, method, opts...)
}

// Invoke implements grpc.ClientConnInterface. GetClusterStatus and Recover work without a leader.
func (r *QuorumRecovery) Invoke(ctx context.Context, method string, request, response any, opts ...grpc.CallOption) error {
	forward := func() error { return r.Coordinator.Invoke(ctx, method, request, response, opts...) }
	switch method {
	case pb.Control_GetClusterStatus_FullMethodName:
		return r.serveStatus(ctx, response.(*pb.ClusterStatus), forward)
	case pb.Control_Recover_FullMethodName:
		return r.serveRecover(ctx, request.(*pb.RecoverRequest), response.(*pb.RecoverResponse), forward)
	}
	return forward()
}

func (r *QuorumRecovery) serveStatus(ctx context.Context, response *pb.ClusterStatus, forward func() error) error {
	if r.isSyncOverdue() && r.tryBuildStatus(ctx, response) {
		return nil
	}
	if err := forward(); err != nil && !r.tryBuildStatus(ctx, response) {
		return err
	}
	return nil
}

// tryBuildStatus fills response from the nodes' reports. It reports false if there are none, or if the
// coordinator has a leader.
func (r *QuorumRecovery) tryBuildStatus(ctx context.Context, response *pb.ClusterStatus) bool {
	state, _ := r.pollCluster(ctx)
	if len(state.Reports) == 0 || state.FindLeader(state.Layout.Coordinator) != "" {
		return false
	}
	proto.Merge(response, state.BuildStatus(r.Members()))
	return true
}

// serveRecover recovers the coordinator first if it has lost its quorum, and forwards the other groups to it.
func (r *QuorumRecovery) serveRecover(ctx context.Context, request *pb.RecoverRequest, response *pb.RecoverResponse, forward func() error) error {
	state, base := r.pollCluster(ctx)
	groups := state.ListRecoverableGroups()
	switch {
	case len(state.Reports) == 0 || len(groups) == 0 || groups[0].Id != coordinator.GroupID:
		return forward()
	case len(request.Groups) == 0:
		response.Groups = groups
		return nil
	case !slices.Contains(request.Groups, coordinator.GroupID):
		return pb.Invalidf("the coordinator has lost its majority, and must be among the groups to recover")
	}
	if err := r.startNextEpoch(ctx, state, base); err != nil {
		return pb.Unavailablef("cannot re-form the coordinator: %v", err)
	}
	if err := r.waitForLeader(ctx); err != nil {
		return err
	}
	if err := forward(); err != nil {
		return err
	}
	response.Groups = slices.Insert(response.Groups, 0, groups[0])
	return nil
}

// waitForLeader waits until the coordinator has committed an entry. A new epoch's only voter must first rebuild its
// replica, which takes longer than the election that an ordinary call waits for.
func (r *QuorumRecovery) waitForLeader(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, newEpochTimeout)
	defer cancel()
	for {
		_, err := peerv1.NewCoordinatorClient(r.Coordinator).GetLayout(ctx, &peerv1.Ack{})
		if err == nil || !concurrency.Sleep(ctx, newEpochPollInterval) {
			return err
		}
	}
}
