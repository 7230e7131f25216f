package dispatch

import (
	"math/rand/v2"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/router/routing"
)

// routeToSource is a bug: half of the calls on a partition whose target serves it go to the source. They name the
// group, so it does not check that it owns the partition.
func routeToSource(table *routing.Table, op *peerv1.Op) *peerv1.Op {
	move := table.Directory.GetLayout().FindMove(op.Partition)
	if move.GetStep() != peerv1.Layout_Move_RELEASING || op.Group != nil || len(op.Partitions) > 0 || rand.IntN(2) == 0 {
		return op
	}
	op = op.CloneVT()
	op.Group = &move.Source
	return op
}
