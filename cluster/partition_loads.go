package cluster

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// measurePartitionLoads returns the size and traffic of the partitions whose groups this node leads.
func (n *Node) measurePartitionLoads() (loads []*peerv1.PartitionLoad) {
	layout, requestsPerMinute := n.Directory().Layout, n.router.Admission.MeasureTraffic()
	for _, running := range n.reconciler.ListReplicas() {
		if _, isLeader := running.GetLeaderTerm(); !isLeader || running.Store == nil {
			continue
		}
		sizes := running.Store.MeasurePartitions()
		for _, partition := range layout.ListPartitions(layout.FindStoreIndex(running.GroupID)) {
			if sizes[partition] > 0 || requestsPerMinute[partition] > 0 {
				loads = append(loads, &peerv1.PartitionLoad{Partition: partition, Bytes: sizes[partition], RequestsPerMinute: requestsPerMinute[partition]})
			}
		}
	}
	return loads
}
