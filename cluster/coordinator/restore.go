package coordinator

import (
	"context"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// ChangeRestore returns once every node that is up has the directory that results.
func (s *peerService) ChangeRestore(ctx context.Context, change *peerv1.RestoreChange) (*peerv1.Ack, error) {
	command := &peerv1.Command{Change: &peerv1.Command_ChangeRestore{ChangeRestore: change}}
	if req := change.GetCreateUniverse(); req != nil {
		if err := checkCreateUniverse(req); err != nil {
			return nil, err
		}
		(&controlService{Coordinator: s.Coordinator}).waitUntilErased(ctx, req.Universe)
	}
	if _, err := s.proposeCommand(command); err != nil {
		return nil, err
	}
	s.publisher.publishAndWait(ctx)
	return &peerv1.Ack{}, nil
}

// addRestoreStatus marks a cluster with an unfinished restore as not healthy.
func (c *Coordinator) addRestoreStatus(status *pb.ClusterStatus) *pb.ClusterStatus {
	if record := c.state.Directory().Restore; record != nil {
		status.Healthy = false
		status.UnfinishedRestore = &pb.UnfinishedRestore{BackupId: record.BackupId, StartedAtMs: record.StartedAtMs, Universes: record.Universes}
	}
	return status
}
