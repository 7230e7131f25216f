package testutil

import (
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
)

// Metrics is a page in Prometheus's text format.
type Metrics struct {
	Text    string
	samples model.Vector
}

// ScrapeMetrics fetches /metrics from a node's HTTP address. apiKey may be empty.
func ScrapeMetrics(t testing.TB, httpAddr, apiKey string) Metrics {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+httpAddr+"/metrics", nil)
	require.NoError(t, err)
	request.Close = true // An idle connection's goroutines would fail a leak check.
	if apiKey != "" {
		request.Header.Set("Authorization", "Bearer "+apiKey)
	}
	response, err := (&http.Client{Timeout: Timeout}).Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	metrics, err := ParseMetrics(string(body))
	require.NoError(t, err)
	return metrics
}

// ParseMetrics parses the body of a response of /metrics.
func ParseMetrics(text string) (Metrics, error) {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		return Metrics{}, err
	}
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	return Metrics{Text: text, samples: samples}, err
}

// SumByLabel adds up the samples of the metric name for each value of label.
func (m Metrics) SumByLabel(name, label string) map[string]float64 {
	sums := map[string]float64{}
	for _, sample := range m.samples {
		if string(sample.Metric[model.MetricNameLabel]) == name {
			sums[string(sample.Metric[model.LabelName(label)])] += float64(sample.Value)
		}
	}
	return sums
}

// Sum adds up all samples of the metric name. found is false if it has none.
func (m Metrics) Sum(name string) (sum float64, found bool) {
	sum, found = m.SumByLabel(name, model.MetricNameLabel)[name]
	return sum, found
}
