package monitoring

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

var (
	costLabels    = []string{"universe", "resource"}
	costDesc      = prometheus.NewDesc("playshard_extended_cost_usd", "This month's cost of use above the quota.", costLabels, nil)
	budgetDesc    = prometheus.NewDesc("playshard_extended_budget_usd", "The monthly budget for use above the quota.", costLabels, nil)
	throttledDesc = prometheus.NewDesc("playshard_extended_throttled", "1 if this month's cost has passed the budget.", costLabels, nil)
)

// costMetrics reads Extended Services from the node's directory, so every node reports the same values.
type costMetrics struct{ Config }

func (costMetrics) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- costDesc
	descriptions <- budgetDesc
	descriptions <- throttledDesc
}

func (m costMetrics) Collect(samples chan<- prometheus.Metric) {
	month := pb.FormatMonth(m.Clock.Now())
	for _, u := range m.Directories.Latest().GetUniverses() {
		for _, resource := range pb.Resources {
			budget, use := u.FindBudget(resource), u.FindUse(month, resource)
			if budget == nil && use == nil {
				continue
			}
			values := map[*prometheus.Desc]float64{costDesc: use.ComputeUSD(), budgetDesc: float64(budget.GetCents()) / 100, throttledDesc: 0}
			if budget.GetThrottled() {
				values[throttledDesc] = 1
			}
			for desc, value := range values {
				samples <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, strconv.FormatInt(u.Id, 10), resource.FormatName("_"))
			}
		}
	}
}
