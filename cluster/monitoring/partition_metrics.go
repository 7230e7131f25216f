package monitoring

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	partitionCountDesc = newGroupDesc("playshard_group_partitions", "The number of partitions that the group owns.")
	balancerPausedDesc = prometheus.NewDesc("playshard_balancer_paused", "1 while an operator has paused the balancer.", nil, nil)
	movingDesc         = prometheus.NewDesc("playshard_partitions_moving", "The number of partitions in transit between groups.", nil, nil)
	partitionOwnerDesc = prometheus.NewDesc("playshard_partition_owner",
		"1 for each partition of the groups that this node leads.", []string{"partition", "group"}, nil)
	moveBytesDesc = prometheus.NewDesc("playshard_partition_move_bytes",
		"On the coordinator's leader, the size of each partition in transit.", []string{"partition", "source", "target", "step"}, nil)
	moveCopiedDesc = prometheus.NewDesc("playshard_partition_move_copied_bytes",
		"On the coordinator's leader, how much of each partition in transit its target has.", []string{"partition", "source", "target", "step"}, nil)
)

// collectPartitions sends the series for each partition from one node only, so that their number does not grow with
// the nodes.
func (m nodeMetrics) collectPartitions(sendGauge func(desc *prometheus.Desc, value float64, labels ...string)) {
	layout := m.cfg.Directories.Layout()
	sendGauge(balancerPausedDesc, convertBool(layout.BalancerPaused))
	sendGauge(movingDesc, float64(len(layout.Moves)))
	for _, index := range layout.StoreGroupIndexes() {
		sendGauge(partitionCountDesc, float64(len(layout.ListPartitions(index))), layout.StoreGroup(index).Id)
	}
	for _, group := range m.cfg.Replicas.ListReplicas() {
		if _, isLeader := group.Leading(); !isLeader {
			continue
		}
		if group.Store != nil {
			for _, partition := range layout.ListPartitions(layout.FindStoreIndex(group.GroupID)) {
				sendGauge(partitionOwnerDesc, 1, strconv.Itoa(int(partition)), group.GroupID)
			}
			continue
		}
		for _, move := range group.ListMoves() {
			labels := []string{strconv.Itoa(int(move.Partition)), move.Source, move.Target, move.Step}
			sendGauge(moveBytesDesc, float64(move.Bytes), labels...)
			sendGauge(moveCopiedDesc, float64(move.CopiedBytes), labels...)
		}
	}
}
