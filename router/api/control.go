package api

import (
	"context"

	"google.golang.org/grpc"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Control returns the Control service as this session's caller may use it.
func (s *Session) Control() pb.ControlServer {
	return s.service.NewControlServer(func(context.Context) *Session { return s })
}

// controlService authorizes calls and passes them to the coordinator, which trusts its peers.
type controlService struct {
	pb.UnimplementedControlServer
	getSession  func(context.Context) *Session
	coordinator pb.ControlClient
}

// NewControlServer returns the Control service for the callers that getSession identifies.
func (s *Service) NewControlServer(getSession func(context.Context) *Session) pb.ControlServer {
	return controlService{getSession: getSession, coordinator: pb.NewControlClient(s.cfg.Coordinator)}
}

func (c controlService) permitAdmin(ctx context.Context) *pb.Error {
	return c.getSession(ctx).PermitAdmin()
}

func (c controlService) permitUniverse(ctx context.Context, universe int64, permission pb.Permission) *pb.Error {
	return c.getSession(ctx).Permit(universe, permission)
}

// forwardToCoordinator calls the coordinator, unless the caller was denied.
func forwardToCoordinator[Q, A any](ctx context.Context, denied *pb.Error, method func(context.Context, *Q, ...grpc.CallOption) (*A, error), request *Q) (*A, error) {
	if denied != nil {
		return nil, denied
	}
	response, err := method(ctx, request)
	if err != nil {
		return nil, pb.ErrorFrom(err)
	}
	return response, nil
}

func (c controlService) CreateUniverse(ctx context.Context, r *pb.CreateUniverseRequest) (*pb.Universe, error) {
	return forwardToCoordinator(ctx, c.permitAdmin(ctx), c.coordinator.CreateUniverse, r)
}

func (c controlService) GetUniverse(ctx context.Context, r *pb.GetUniverseRequest) (*pb.Universe, error) {
	return forwardToCoordinator(ctx, c.permitUniverse(ctx, r.GetUniverse(), pb.PermitUniverseRead), c.coordinator.GetUniverse, r)
}

func (c controlService) GetCosts(ctx context.Context, r *pb.GetCostsRequest) (*pb.Costs, error) {
	return forwardToCoordinator(ctx, c.permitUniverse(ctx, r.GetUniverse(), pb.PermitUniverseRead), c.coordinator.GetCosts, r)
}

func (c controlService) ListUniverses(ctx context.Context, r *pb.ListUniversesRequest) (*pb.ListUniversesResponse, error) {
	return forwardToCoordinator(ctx, c.permitAdmin(ctx), c.coordinator.ListUniverses, r)
}

func (c controlService) UpdateUniverse(ctx context.Context, r *pb.UpdateUniverseRequest) (*pb.Universe, error) {
	return forwardToCoordinator(ctx, c.permitAdmin(ctx), c.coordinator.UpdateUniverse, r)
}

func (c controlService) DeleteUniverse(ctx context.Context, r *pb.DeleteUniverseRequest) (*pb.DeleteUniverseResponse, error) {
	return forwardToCoordinator(ctx, c.permitAdmin(ctx), c.coordinator.DeleteUniverse, r)
}

func (c controlService) PurgeVersions(ctx context.Context, r *pb.PurgeVersionsRequest) (*pb.PurgeVersionsResponse, error) {
	return forwardToCoordinator(ctx, c.permitAdmin(ctx), c.coordinator.PurgeVersions, r)
}

func (c controlService) ReportPlayers(ctx context.Context, r *pb.ReportPlayersRequest) (*pb.ReportPlayersResponse, error) {
	return forwardToCoordinator(ctx, c.permitUniverse(ctx, r.GetUniverse(), pb.PermitReportPlayers), c.coordinator.ReportPlayers, r)
}

func (c controlService) Flush(ctx context.Context, r *pb.FlushRequest) (*pb.Operation, error) {
	return forwardToCoordinator(ctx, c.permitUniverse(ctx, r.GetUniverse(), pb.PermitFlush), c.coordinator.Flush, r)
}

func (c controlService) GetOperation(ctx context.Context, r *pb.GetOperationRequest) (*pb.Operation, error) {
	return forwardToCoordinator(ctx, c.permitUniverse(ctx, r.GetUniverse(), pb.PermitFlush), c.coordinator.GetOperation, r)
}

func (c controlService) CreateKey(ctx context.Context, r *pb.CreateKeyRequest) (*pb.CreateKeyResponse, error) {
	return forwardToCoordinator(ctx, c.permitAdmin(ctx), c.coordinator.CreateKey, r)
}

func (c controlService) ListKeys(ctx context.Context, r *pb.ListKeysRequest) (*pb.ListKeysResponse, error) {
	return forwardToCoordinator(ctx, c.permitAdmin(ctx), c.coordinator.ListKeys, r)
}

func (c controlService) RevokeKey(ctx context.Context, r *pb.RevokeKeyRequest) (*pb.RevokeKeyResponse, error) {
	return forwardToCoordinator(ctx, c.permitAdmin(ctx), c.coordinator.RevokeKey, r)
}

func (c controlService) GetClusterStatus(ctx context.Context, r *pb.GetClusterStatusRequest) (*pb.ClusterStatus, error) {
	return forwardToCoordinator(ctx, c.permitAdmin(ctx), c.coordinator.GetClusterStatus, r)
}

func (c controlService) DrainNode(ctx context.Context, r *pb.NodeRequest) (*pb.NodeResponse, error) {
	return forwardToCoordinator(ctx, c.permitAdmin(ctx), c.coordinator.DrainNode, r)
}

func (c controlService) UndrainNode(ctx context.Context, r *pb.NodeRequest) (*pb.NodeResponse, error) {
	return forwardToCoordinator(ctx, c.permitAdmin(ctx), c.coordinator.UndrainNode, r)
}

func (c controlService) RemoveNode(ctx context.Context, r *pb.NodeRequest) (*pb.NodeResponse, error) {
	return forwardToCoordinator(ctx, c.permitAdmin(ctx), c.coordinator.RemoveNode, r)
}

func (c controlService) Recover(ctx context.Context, r *pb.RecoverRequest) (*pb.RecoverResponse, error) {
	return forwardToCoordinator(ctx, c.permitAdmin(ctx), c.coordinator.Recover, r)
}

func (c controlService) MovePartition(ctx context.Context, r *pb.MovePartitionRequest) (*pb.MovePartitionResponse, error) {
	return forwardToCoordinator(ctx, c.permitAdmin(ctx), c.coordinator.MovePartition, r)
}

func (c controlService) SetBalancer(ctx context.Context, r *pb.SetBalancerRequest) (*pb.SetBalancerResponse, error) {
	return forwardToCoordinator(ctx, c.permitAdmin(ctx), c.coordinator.SetBalancer, r)
}
