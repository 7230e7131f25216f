package admin

import (
	"context"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/grpcapi"
)

// abandonGeneration is below the number of every attempt, so it raises no group's versions.
const abandonGeneration = 1

// AbandonRestore also ends an attempt that is still running.
func (s *service) AbandonRestore(ctx context.Context, _ *pb.AbandonRestoreRequest) (*pb.AbandonRestoreResponse, error) {
	ctx, cancel, err := grpcapi.AuthorizeAdmin(ctx)
	if err != nil {
		return nil, err
	}
	defer cancel()
	current, err := s.fetchCoordinatorState(ctx)
	if err != nil {
		return nil, err
	}
	if current.Restore == nil {
		return nil, pb.Errorf(pb.Status_NoItemFound, pb.Cause_NO_CAUSE, "the cluster has no unfinished restore")
	}
	r := &restoreAttempt{service: s, attempt: current.Restore.Attempt, layout: current.Layout}
	// Each group may hold the number of any earlier attempt, so that is replaced before it is ended.
	for _, verb := range []peerv1.Verb{peerv1.Verb_BEGIN_RESTORE, peerv1.Verb_END_RESTORE} {
		if err := r.writeToAllGroups(ctx, &peerv1.Op{Verb: verb, Key: current.Restore.BackupId, Generation: abandonGeneration}); err != nil {
			return nil, err
		}
	}
	if err := r.logStep(ctx, &peerv1.RestoreChange{Step: &peerv1.RestoreChange_Abandon{Abandon: &peerv1.Ack{}}}); err != nil {
		return nil, err
	}
	return &pb.AbandonRestoreResponse{DeletedUniverses: current.Restore.Universes}, nil
}
