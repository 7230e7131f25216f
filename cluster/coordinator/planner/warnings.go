package planner

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/playshard/playshard/node/memlimit"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// maxListedNodes bounds the nodes that one warning describes.
const maxListedNodes = 5

// listWarnings says what keeps the cluster from the placement that it should have.
func (w ClusterState) listWarnings() (warnings []string) {
	for _, g := range filterSlice(w.Layout.StoreGroups(), w.LacksCapacity) {
		warnings = append(warnings, w.describeMissingCapacity(g))
	}
	for _, kind := range []groupKind{memoryKind, durableKind} {
		for _, n := range w.Layout.Members {
			if count := kind.getConfiguredCount(n); count != 0 && count != w.computeGroupTarget(kind, 0) {
				warnings = append(warnings, fmt.Sprintf(
					"node %s has --%s-groups %d, and the cluster uses %d: the highest value of any member, up to the number of partitions",
					n.Name, kind, count, w.computeGroupTarget(kind, 0)))
			}
		}
	}
	if plan := w.planDueWave(); plan != nil && !w.Layout.BalancerPaused && len(w.Layout.Moves) == 0 {
		switch {
		case len(plan.moves) == 0 && plan.lacksCapacity:
			warnings = append(warnings, "partitions should move, and no other group's nodes have the memory or disk for them; add a node or remove data")
		case len(plan.moves) > 0 && w.ReshapeBlocker != "":
			warnings = append(warnings, "partitions should move, and cannot while "+w.ReshapeBlocker)
		}
	}
	return warnings
}

// describeMissingCapacity says what a replica of g needs, and what the nodes that could take one have.
func (w ClusterState) describeMissingCapacity(g *peerv1.Layout_Group) string {
	var descriptions []string
	for _, node := range w.listAvailableNodes() {
		if g.FindReplica(node) != nil || len(descriptions) == maxListedNodes {
			continue
		}
		capacity, incoming := w.Reports[node].GetCapacity(), w.sumIncoming(node)
		spareMemoryBytes := memlimit.ComputeResumeLevel(capacity.GetMemoryLimitBytes()) - capacity.GetLiveMemoryBytes() - incoming.memoryBytes
		descriptions = append(descriptions, fmt.Sprintf("%s has %s and %s", node,
			formatBytes(spareMemoryBytes), formatBytes(capacity.GetSpareDiskBytes()-incoming.diskBytes)))
	}
	size := w.findFootprint(g)
	return fmt.Sprintf("group %s needs another replica, which takes %s of memory and %s of disk, and no node can spare that (%s); add a node or remove data",
		g.Id, formatBytes(size.memoryBytes), formatBytes(size.diskBytes), strings.Join(descriptions, ", "))
}

func formatBytes(byteCount int64) string { return humanize.Bytes(uint64(max(0, byteCount))) }
