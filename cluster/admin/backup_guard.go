package admin

import (
	"context"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// errReshaped means that the groups' marks may have a partition twice, or not at all.
var errReshaped = newReshapingError()

// requireComplete rejects a backup of data that callers may not see. settings is the coordinator's state from
// before the groups were marked, and the call must come after they were.
func (s *service) requireComplete(ctx context.Context, settings *peerv1.CoordinatorState) error {
	if settings.Restore != nil {
		return pb.Unavailablef("a restore is unfinished, so a backup would hold only part of its data; see `playshard status`")
	}
	latest, err := peerv1.NewCoordinatorClient(s.Coordinator).GetLayout(ctx, &peerv1.Ack{})
	if err != nil {
		return err
	}
	if hasReshaped(settings.Layout, latest) {
		return errReshaped
	}
	return requireNoRepair(settings.Layout, latest)
}

// requireNoRepair fails if a group was under repair at any time between two layouts. An export does not
// pass the router, and would save the items whose flush the group has yet to repeat.
func requireNoRepair(before, after *peerv1.Layout) error {
	for _, group := range before.StoreGroups() {
		if group.Phase != peerv1.Layout_SERVING || after.FindGroup(group.Id).GetEpoch() != group.Epoch {
			return pb.Unavailablef("group %s is being re-formed; back up once `playshard status` shows that it serves", group.Id)
		}
	}
	return nil
}
