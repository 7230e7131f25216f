package planner

import (
	"slices"

	"github.com/playshard/playshard/node/memlimit"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// negligibleMoveBytes is how much a wave may move to any node, so that empty partitions always move.
	negligibleMoveBytes = 64 << 10
	// diskCopies is how often a moved partition is on disk at first: in the log, and in a snapshot or Pebble.
	diskCopies = 2
)

// partitionLoad is a partition's size, and its requests a minute.
type partitionLoad struct {
	partition uint32
	bytes     int64
	requests  float64
}

// listGroupLoads returns the load of each partition of the group at index. It reports false unless the group's
// leader has reported since the layout last changed, because an earlier report may lack a partition that has moved.
func (w ClusterState) listGroupLoads(index int) (loads []partitionLoad, isKnown bool) {
	report := w.Reports[w.FindLeader(w.Layout.StoreGroup(index))]
	if report == nil || !w.isCurrent(report) {
		return nil, false
	}
	for _, partition := range w.Layout.ListPartitions(index) {
		load := partitionLoad{partition: partition, requests: w.PeakRequests[partition]}
		if i := slices.IndexFunc(report.PartitionLoads, func(l *peerv1.PartitionLoad) bool { return l.Partition == partition }); i >= 0 {
			load.bytes, load.requests = report.PartitionLoads[i].Bytes, max(load.requests, float64(report.PartitionLoads[i].RequestsPerMinute))
		}
		loads = append(loads, load)
	}
	return loads, true
}

func (w ClusterState) findPartitionLoad(partition uint32) (partitionLoad, bool) {
	loads, isKnown := w.listGroupLoads(w.Layout.GetOwner(partition))
	if !isKnown {
		return partitionLoad{}, false
	}
	return loads[slices.IndexFunc(loads, func(load partitionLoad) bool { return load.partition == partition })], true
}

// listPartitionLoads returns the load of every partition of a kind, or nil if one is not known.
func (w ClusterState) listPartitionLoads(kind groupKind) (loads []partitionLoad) {
	for i := range *kind.listGroups(w.Layout) {
		groupLoads, isKnown := w.listGroupLoads(kind.getFirstIndex(w.Layout) + i)
		if !isKnown {
			return nil
		}
		loads = append(loads, groupLoads...)
	}
	return loads
}

// capacityPlan adds up what a wave brings to each node. It gives no credit for what leaves, because a source
// deletes its copy only after the target has one.
type capacityPlan struct {
	state    ClusterState
	incoming map[string]footprint
}

func (w ClusterState) newCapacityPlan() *capacityPlan {
	plan := &capacityPlan{state: w, incoming: map[string]footprint{}}
	for _, g := range w.Layout.StoreGroups() {
		for _, r := range g.Replicas {
			if r.Role == peerv1.Layout_JOINING {
				plan.incoming[r.Node] = w.sumIncoming(r.Node)
			}
		}
	}
	return plan
}

func (p *capacityPlan) addLoad(node string, load partitionLoad) footprint {
	incoming := p.incoming[node]
	if incoming.diskBytes += diskCopies * load.bytes; !p.state.Layout.IsDurable(int(load.partition)) {
		incoming.memoryBytes += load.bytes
	}
	return incoming
}

// canMove reports whether every node of target would still accept writes once it has the partition. A node that has
// the source too holds a second copy only during the move, and may go up to its critical level. Otherwise full nodes
// could never hand their partitions to a new group that shares some of them.
func (p *capacityPlan) canMove(load partitionLoad, source, target *peerv1.Layout_Group) bool {
	return !slices.ContainsFunc(target.Replicas, func(r *peerv1.Layout_Replica) bool {
		report, incoming := p.state.Reports[r.Node], p.addLoad(r.Node, load)
		if report == nil || incoming.diskBytes <= diskCopies*negligibleMoveBytes {
			return false
		}
		capacity, computeLevel := report.GetCapacity(), memlimit.ComputeResumeLevel
		if source.FindReplica(r.Node) != nil {
			computeLevel = memlimit.ComputeCriticalLevel
		}
		lacksMemory := capacity.GetLiveMemoryBytes()+incoming.memoryBytes > computeLevel(capacity.GetMemoryLimitBytes())
		return incoming.diskBytes > capacity.GetSpareDiskBytes() || lacksMemory && !p.state.Layout.IsDurable(int(load.partition))
	})
}

func (p *capacityPlan) reserveMove(load partitionLoad, target *peerv1.Layout_Group) {
	for _, r := range target.Replicas {
		p.incoming[r.Node] = p.addLoad(r.Node, load)
	}
}
