package planner

import (
	"fmt"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// A group's versions and fencing tokens have a serial epoch in their high bits, which rises when the group is
// re-formed, and when it takes a partition from a group with a higher one. A re-formed group may have lost that move,
// so the layout keeps a bound for each group, which the repair makes its serial epoch.
//
// Invariant: no partition of g has had a version whose serial epoch is above g.GetMaxSerialEpoch().

// maxUnrecordedRecoveries is how often a group may have been re-formed in layouts that the coordinator has lost, and
// still have issued lower versions than it will.
const maxUnrecordedRecoveries = 16

func findMaxSerialEpoch(layout *peerv1.Layout) (epoch uint64) {
	for _, g := range layout.StoreGroups() {
		epoch = max(epoch, g.GetMaxSerialEpoch())
	}
	return epoch
}

// recordSerialEpochs raises the bounds if a replica has passed its own, as all do in a restore. The new bound is
// above the reported epoch, because a group that is being re-formed may have issued versions in that epoch too.
func (d layoutBuilder) recordSerialEpochs() string {
	for _, g := range d.Layout.StoreGroups() {
		for _, r := range g.Replicas {
			if epoch := d.Reports[r.Node].GetReplicas()[g.Id].GetSerialEpoch(); epoch > g.GetMaxSerialEpoch() {
				d.Layout.RaiseSerialEpochs(epoch + 1)
				return fmt.Sprintf("the versions of %s have reached epoch %d", g.Id, epoch)
			}
		}
	}
	return ""
}

// mayLackLaterLayout reports whether a member's data directory is missing, and so may have a later layout.
func (w ClusterState) mayLackLaterLayout() bool {
	return slices.ContainsFunc(w.Layout.Members, func(n *peerv1.Layout_Node) bool { return w.Reports[n.Name].GetIncarnation() != n.Incarnation })
}
