package monitoring

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/playshard/playshard/node/memlimit"
)

var (
	memoryLimitDesc   = prometheus.NewDesc("playshard_node_memory_limit_bytes", "The most memory that the node may use.", nil, nil)
	memoryCeilingDesc = prometheus.NewDesc("playshard_node_memory_ceiling_bytes", "The live memory above which writes that add items are rejected.", nil, nil)
	memoryLiveDesc    = prometheus.NewDesc("playshard_node_memory_live_bytes", "The node's live memory as of the last garbage collection.", nil, nil)
	memoryPartDesc    = prometheus.NewDesc("playshard_node_memory_part_bytes", "What each part of the node's memory is estimated to take, or has reserved.", []string{"part"}, nil)
	openSnapshotsDesc = prometheus.NewDesc("playshard_node_open_snapshots", "Snapshots, backups and checks that keep overwritten items in memory.", nil, nil)
)

// memoryMetrics reads the node's memory account at each scrape.
type memoryMetrics struct{ cfg Config }

func (m memoryMetrics) Describe(descriptions chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(m, descriptions)
}

func (m memoryMetrics) Collect(samples chan<- prometheus.Metric) {
	sendGauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		samples <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	account, usage := m.cfg.Memory, m.measureMemory()
	sendGauge(memoryLimitDesc, account.Limit())
	sendGauge(memoryCeilingDesc, memlimit.ComputeCeiling(account.Limit()))
	sendGauge(memoryLiveDesc, usage.LiveBytes)
	sendGauge(openSnapshotsDesc, account.OpenSnapshotCount())
	for part, bytes := range usage.BytesByPart {
		sendGauge(memoryPartDesc, bytes, part)
	}
}

func (m memoryMetrics) measureMemory() memlimit.Usage {
	var itemBytes, resultBytes int64
	for _, group := range m.cfg.Replicas.ListStoreGroups() {
		items, results := group.EstimateHeapBytes()
		itemBytes, resultBytes = itemBytes+items, resultBytes+results
	}
	return m.cfg.Memory.Measure(itemBytes, resultBytes)
}
