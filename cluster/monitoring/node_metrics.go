package monitoring

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/playshard/playshard/node/replica"
)

type replicaGauge struct {
	desc  *prometheus.Desc
	value func(replica.Stats) float64
}

func newGroupDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"group"}, nil)
}

var (
	readyDesc    = prometheus.NewDesc("playshard_ready", "1 if the node serves and its replicas have caught up.", nil, nil)
	restoreDesc  = prometheus.NewDesc("playshard_restore_unfinished", "1 while a restore is running or interrupted, and its universes reject calls.", nil, nil)
	clockDesc    = prometheus.NewDesc("playshard_clock_offset_seconds", "How far the node's wall clock is ahead of the cluster time.", nil, nil)
	memoryDesc   = newGroupDesc("playshard_memory_bytes", "Bytes of items in this node's replica, as quotas count them.")
	storageDesc  = newGroupDesc("playshard_storage_bytes", "Bytes of data stores in this node's replica, as storage limits count them.")
	lagDesc      = newGroupDesc("playshard_raft_follower_lag_entries", "On a leader, the committed entries that its slowest follower lacks.")
	restartsDesc = newGroupDesc("playshard_raft_restarts_total", "Times that raft was found stuck and was restarted.")
	epochDesc    = newGroupDesc("playshard_group_epoch", "Times that the group has been re-formed.")
	lossesDesc   = newGroupDesc("playshard_group_losses_total", "Times that the group was re-formed in a way that may have lost acknowledged writes.")

	rejectsWritesDesc = newGroupDesc("playshard_group_refuses_writes", "1 if this node leads the group, and the group rejects writes that add data or commits none.")

	replicaGauges = []replicaGauge{
		{newGroupDesc("playshard_raft_has_leader", "1 if the replica knows a leader."), func(s replica.Stats) float64 { return convertBool(s.Leader != "") }},
		{newGroupDesc("playshard_raft_is_leader", "1 if the replica leads."), func(s replica.Stats) float64 { return convertBool(s.Leading) }},
		{newGroupDesc("playshard_raft_term", "The raft term, which rises with every election."), func(s replica.Stats) float64 { return float64(s.Term) }},
		{newGroupDesc("playshard_raft_commit_index", "The last entry known to be committed."), func(s replica.Stats) float64 { return float64(s.CommitIndex) }},
		{newGroupDesc("playshard_raft_applied_index", "The last entry applied."), func(s replica.Stats) float64 { return float64(s.AppliedIndex) }},
		{newGroupDesc("playshard_raft_log_bytes", "The size of the log."), func(s replica.Stats) float64 { return float64(s.LogBytes) }},
		{newGroupDesc("playshard_raft_snapshot_bytes", "The size of the latest snapshot."), func(s replica.Stats) float64 { return float64(s.SnapshotBytes) }},
	}
)

func convertBool(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// nodeMetrics reads the state of a node and its replicas at each scrape.
type nodeMetrics struct{ cfg Config }

// Describe sends nothing, because a node's groups can change.
func (nodeMetrics) Describe(chan<- *prometheus.Desc) {}

func (m nodeMetrics) Collect(samples chan<- prometheus.Metric) {
	sendGauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		samples <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	sendGauge(readyDesc, convertBool(m.cfg.IsReady()))
	sendGauge(restoreDesc, convertBool(m.cfg.Directories.SavedDirectory().Restore != nil))
	sendGauge(clockDesc, m.cfg.Clock.WallOffset().Seconds())
	m.collectPartitions(sendGauge)
	for _, group := range m.cfg.Directories.Layout().Groups() {
		sendGauge(epochDesc, float64(group.Epoch), group.Id)
		samples <- prometheus.MustNewConstMetric(lossesDesc, prometheus.CounterValue, float64(group.Losses), group.Id)
	}
	for _, group := range m.cfg.Replicas.ListReplicas() {
		stats := group.Stats()
		for _, g := range replicaGauges {
			sendGauge(g.desc, g.value(stats), group.GroupID)
		}
		var lag uint64
		for _, member := range group.Members() {
			lag = max(lag, member.Lag)
		}
		sendGauge(lagDesc, float64(lag), group.GroupID)
		samples <- prometheus.MustNewConstMetric(restartsDesc, prometheus.CounterValue, float64(stats.Restarts), group.GroupID)
	}
	for index, group := range m.cfg.Replicas.ListStoreGroups() {
		var total int64
		for _, bytes := range group.Usage() {
			total += bytes
		}
		layout, desc := m.cfg.Directories.Layout(), memoryDesc
		if layout.StoreGroup(index) == nil { // It has just been retired.
			continue
		} else if layout.IsDurable(index) {
			desc = storageDesc
		}
		sendGauge(desc, float64(total), layout.StoreGroup(index).Id)
		sendGauge(rejectsWritesDesc, convertBool(group.DescribeWriteRejection() != ""), layout.StoreGroup(index).Id)
	}
}
