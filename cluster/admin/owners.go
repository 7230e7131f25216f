package admin

import (
	"context"
	"fmt"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/cluster/mover"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// checkOwners reports the groups that do not have exactly their partitions in layout.
func (s *service) checkOwners(ctx context.Context, layout *peerv1.Layout) (problems []string) {
	if isReshaping(layout) {
		return nil
	}
	for _, index := range layout.StoreGroupIndexes() {
		id := layout.StoreGroup(index).Id
		if ownership, err := (mover.Client{Runner: s.Dispatcher}).GetOwnership(ctx, index); err != nil {
			problems = append(problems, fmt.Sprintf("the partitions of %s could not be checked: %v", id, err))
		} else if !(planner.ClusterState{Layout: layout}).MatchesOwnership(index, ownership) {
			problems = append(problems, fmt.Sprintf("%s should have exactly the partitions %v, and has %v", id, layout.ListPartitions(index), ownership.Partitions))
		}
	}
	return problems
}
