package planner

import (
	"slices"
	"strconv"
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// recordLoss counts and lists a loss in the group's current epoch.
func (d layoutBuilder) recordLoss(g *peerv1.Layout_Group, source, extent string) {
	g.Losses++
	loss := &pb.Loss{Group: g.Id, Epoch: uint32(g.Epoch), AtMs: d.NowMs, Source: source, Extent: extent}
	d.Layout.Losses = takeLast(append(d.Layout.Losses, loss), maxLosses)
}

// removeDivergedReplica records the loss that a diverged replica proves, and marks the replica as leaving. It
// accepts a report of any revision, because the node may have a layout that the coordinator has lost too.
func (d layoutBuilder) removeDivergedReplica(g *peerv1.Layout_Group) string {
	if g.Phase != peerv1.Layout_SERVING || !d.hasLeaderWithQuorum(g) {
		return ""
	}
	for _, r := range g.Replicas {
		report := d.Reports[r.Node].GetReplicas()[g.Id]
		if report.GetDiverged() && report.Incarnation == r.Incarnation && r.Role != peerv1.Layout_LEAVING {
			d.recordLoss(g, r.Node, extentRollback)
			d.Layout.MinDirectoryVersion = max(d.Layout.MinDirectoryVersion, d.Reports[r.Node].DirectoryVersion+1)
			return d.markLeaving(g, r, "it has committed entries that the group has lost")
		}
	}
	return ""
}

// isFromLostLayout reports whether the replica with incarnation was placed by a layout that the coordinator has lost.
func isFromLostLayout(layout *peerv1.Layout, incarnation string) bool {
	_, digits, _ := strings.Cut(incarnation, ".")
	revision, err := strconv.ParseUint(digits, revisionBase, 64)
	return err == nil && slices.ContainsFunc(layout.RescuedRevisions, func(rescued uint64) bool {
		return revision > rescued && peerv1.GetEpochOf(revision) == peerv1.GetEpochOf(rescued)
	})
}

// MayHoldLostWrites reports whether the replica of g with incarnation, which ran on node in epoch, may have
// acknowledged writes that g has lost since. It leaves out the unsynced tail that a loss of power takes.
func MayHoldLostWrites(layout *peerv1.Layout, g *peerv1.Layout_Group, node, incarnation string, epoch uint64) bool {
	listed := filterSlice(layout.Losses, func(loss *pb.Loss) bool { return loss.Group == g.Id })
	if g.Losses > uint64(len(listed)) && epoch < g.Epoch || isFromLostLayout(layout, incarnation) {
		return true
	}
	return slices.ContainsFunc(listed, func(loss *pb.Loss) bool {
		if loss.Extent == extentRollback {
			return loss.Source == node && uint64(loss.Epoch) == epoch
		}
		return loss.Extent != extentTail && uint64(loss.Epoch) > epoch
	})
}
