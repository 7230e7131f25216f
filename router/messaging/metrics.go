package messaging

import (
	"github.com/prometheus/client_golang/prometheus"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

var limitLabels = map[pb.Cause]string{
	pb.Cause_TOPIC_MESSAGES: "topic_messages", pb.Cause_UNIVERSE_MESSAGES: "universe_messages", pb.Cause_OVERLOADED: "overloaded",
}

// Metrics holds this node's Prometheus series for messaging. No label value comes from a caller.
type Metrics struct {
	calls, rejections  *prometheus.CounterVec
	delivered, dropped prometheus.Counter
	subscriptions      prometheus.Gauge
}

func newMetrics() *Metrics {
	m := &Metrics{
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "playshard_messaging_calls_total", Help: "Publish and subscribe calls that entered by this node.",
		}, []string{"method", "status"}),
		rejections: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "playshard_messaging_refusals_total", Help: "Publish and subscribe calls that a limit rejected.",
		}, []string{"limit"}),
		delivered: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "playshard_messaging_delivered_total", Help: "Messages that this node sent to subscribers.",
		}),
		dropped: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "playshard_messaging_dropped_total", Help: "Messages that this node dropped because a subscriber or another node read too slowly.",
		}),
		subscriptions: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "playshard_messaging_subscriptions", Help: "Open subscriptions at this node.",
		}),
	}
	for _, method := range []string{"Publish", "Subscribe"} {
		m.calls.WithLabelValues(method, pb.Status_Success.String())
	}
	for _, label := range limitLabels {
		m.rejections.WithLabelValues(label)
	}
	return m
}

// CountCall counts a call of the method "Publish" or "Subscribe" that ended in err, which is nil for a success.
func (m *Metrics) CountCall(method string, err *pb.Error) {
	m.calls.WithLabelValues(method, err.GetStatus().String()).Inc()
	if label, ok := limitLabels[err.GetCause()]; ok {
		m.rejections.WithLabelValues(label).Inc()
	}
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(descriptions chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(m, descriptions)
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(samples chan<- prometheus.Metric) {
	for _, collector := range []prometheus.Collector{m.calls, m.rejections, m.delivered, m.dropped, m.subscriptions} {
		collector.Collect(samples)
	}
}
