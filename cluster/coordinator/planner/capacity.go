package planner

import (
	"math/bits"
	"slices"

	"github.com/playshard/playshard/node/memlimit"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// negligibleBytes is the size of a replica that fits anywhere, so that empty groups are always replicated.
const negligibleBytes = 1 << 20

// footprint is the memory and disk that one replica of a group uses.
type footprint struct{ memoryBytes, diskBytes int64 }

// getSizeClass is equal for replicas whose copies take about as long, within a factor of two.
func (f footprint) getSizeClass() int {
	return bits.Len64(uint64(f.memoryBytes+f.diskBytes) / negligibleBytes)
}

// findFootprint returns the largest size that a node reports for its replica of a group.
func (w ClusterState) findFootprint(g *peerv1.Layout_Group) (largest footprint) {
	for _, r := range g.Replicas {
		size := w.Reports[r.Node].GetCapacity().GetReplicas()[g.Id]
		largest = footprint{max(largest.memoryBytes, size.GetMemoryBytes()), max(largest.diskBytes, size.GetDiskBytes())}
	}
	return largest
}

// sumIncoming returns the memory and disk that the joining replicas on node will still need.
func (w ClusterState) sumIncoming(node string) (incoming footprint) {
	for _, g := range w.Layout.StoreGroups() {
		if r := g.FindReplica(node); r != nil && r.Role == peerv1.Layout_JOINING {
			whole, arrived := w.findFootprint(g), w.Reports[node].GetCapacity().GetReplicas()[g.Id]
			incoming.memoryBytes += whole.memoryBytes - arrived.GetMemoryBytes()
			incoming.diskBytes += whole.diskBytes - arrived.GetDiskBytes()
		}
	}
	return incoming
}

// hasCapacityFor reports whether a node would have spare disk, and live memory within computeLevel of its limit,
// once it has a replica of g and those that are joining on it.
func (w ClusterState) hasCapacityFor(g *peerv1.Layout_Group, node string, computeLevel func(limit int64) int64) bool {
	capacity, size, incoming := w.Reports[node].GetCapacity(), w.findFootprint(g), w.sumIncoming(node)
	liveBytes := capacity.GetLiveMemoryBytes() + incoming.memoryBytes + size.memoryBytes
	return (size.memoryBytes < negligibleBytes || liveBytes <= computeLevel(capacity.GetMemoryLimitBytes())) &&
		(size.diskBytes < negligibleBytes || incoming.diskBytes+size.diskBytes <= capacity.GetSpareDiskBytes())
}

// filterByCapacity returns the nodes that can take a replica of a store group and still accept writes. If
// there is none and the group lacks replicas, it returns those that would stay within their memory limit.
func (w ClusterState) filterByCapacity(g *peerv1.Layout_Group, nodes []string) []string {
	preferred := filterSlice(nodes, func(node string) bool {
		return w.Reports[node].ResourcePressure == "" && w.hasCapacityFor(g, node, memlimit.ComputeResumeLevel)
	})
	if len(preferred) > 0 || len(g.Replicas) >= ReplicasPerGroup {
		return preferred
	}
	return filterSlice(nodes, func(node string) bool { return w.hasCapacityFor(g, node, memlimit.ComputeCriticalLevel) })
}

// LacksCapacity reports whether a group needs another replica, and the nodes that could take one are too full.
func (w ClusterState) LacksCapacity(g *peerv1.Layout_Group) bool {
	isCandidate := func(node string) bool { return g.FindReplica(node) == nil }
	return countMatches(g.Nodes(), w.shouldHostReplicas) < ReplicasPerGroup &&
		slices.ContainsFunc(w.listAvailableNodes(), isCandidate) && len(w.listSpareNodes(g)) == 0
}
