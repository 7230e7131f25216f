package usage

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
)

// metrics holds the Prometheus series of this node. No label value comes from a caller, so their number is bounded.
type metrics struct {
	vectors     []prometheus.Collector
	families    [familyCount]familyMetrics
	budgetSpent [pb.DataBudgets]prometheus.Counter
}

// familyMetrics holds the series of one store family, resolved once. Its arrays are indexed by HistoryID.
type familyMetrics struct {
	config     *familyConfig
	callVector *prometheus.CounterVec
	// calls[id][i] counts the calls that ended in config.initialStatuses[i].
	calls      [method.HistoryIDLimit][]prometheus.Counter
	units      [method.HistoryIDLimit]prometheus.Counter // Nil unless config.hasRequestUnits.
	latency    [method.HistoryIDLimit]prometheus.Observer
	rejections map[pb.Cause]prometheus.Counter
}

func newMetrics() (m metrics) {
	for family := range familyCount {
		m.addFamily(family)
	}
	spent := m.addCounter("playshard_data_budget_spent_total", "Requests, or bytes, that this node charged to each budget as a leader.", "budget")
	for budget := pb.DataBudget(1); budget < pb.DataBudgets; budget++ {
		m.budgetSpent[budget] = spent.WithLabelValues(strings.ToLower(budget.String()))
	}
	return m
}

func (m *metrics) addCounter(name, help string, labels ...string) *prometheus.CounterVec {
	vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	m.vectors = append(m.vectors, vector)
	return vector
}

func (m *metrics) addFamily(family method.Family) {
	config, f := &familyConfigs[family], &m.families[family]
	f.config = config
	f.callVector = m.addCounter(config.metricPrefix+"calls_total", config.callNoun+" calls that entered by this node.", "method", "status")
	latency := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: config.metricPrefix + "call_duration_seconds", Help: config.latencyHelp, Buckets: prometheus.ExponentialBuckets(50e-6, 3, 12),
	}, []string{"method"})
	m.vectors = append(m.vectors, latency)
	for _, d := range method.Charted(family) {
		f.latency[d.HistoryID] = latency.WithLabelValues(d.Name)
		for _, status := range config.initialStatuses {
			f.calls[d.HistoryID] = append(f.calls[d.HistoryID], f.callVector.WithLabelValues(d.Name, status.String()))
		}
	}
	if config.hasRequestUnits {
		units := m.addCounter(config.metricPrefix+"request_units_total", "Request units that those calls cost.", "method")
		for _, d := range method.Charted(family) {
			f.units[d.HistoryID] = units.WithLabelValues(d.Name)
		}
	}
	rejections := m.addCounter(config.metricPrefix+"refusals_total", config.callNoun+" calls that a limit rejected.", "limit")
	f.rejections = map[pb.Cause]prometheus.Counter{}
	for cause, label := range config.limitLabels {
		f.rejections[cause] = rejections.WithLabelValues(label)
	}
}

func (f *familyMetrics) countCall(o *api.Outcome) {
	id := o.Method.HistoryID
	if f.config.hasRequestUnits {
		f.units[id].Add(float64(o.Units))
	}
	if o.Latency > 0 {
		f.latency[id].Observe(o.Latency.Seconds())
	}
	if o.Cause != pb.Cause_NO_CAUSE && f.rejections[o.Cause] != nil {
		f.rejections[o.Cause].Inc()
	}
	if o.Partial {
		return
	}
	if i := slices.Index(f.config.initialStatuses, o.Status); i >= 0 {
		f.calls[id][i].Inc()
	} else {
		f.callVector.WithLabelValues(o.Method.Name, o.Status.String()).Inc()
	}
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(descriptions chan<- *prometheus.Desc) {
	for _, vector := range m.vectors {
		vector.Describe(descriptions)
	}
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(samples chan<- prometheus.Metric) {
	for _, vector := range m.vectors {
		vector.Collect(samples)
	}
}
