package main

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestFirstErrorStopsAndFailsRun(t *testing.T) {
	rejection := errors.New("rejected")
	_, err := runCallers(t.Context(), newWorkload(4, 100, 10), 0, func(r request) error {
		if r.caller == 3 {
			return rejection
		}
		return nil
	})
	assert.ErrorIs(t, err, rejection)
}

func TestSeedDeterminesRequests(t *testing.T) {
	first := newWorkload(2, 1000, 100).newRequestSource(7, 1)()
	assert.Equal(t, first, newWorkload(2, 1000, 100).newRequestSource(7, 1)())
	assert.NotEqual(t, first, newWorkload(2, 1000, 100).newRequestSource(8, 1)())
	assert.Len(t, first.key, 16)
	assert.Len(t, first.value, 100)
}

func TestSummaryCoversEveryCaller(t *testing.T) {
	latencies := make([][]time.Duration, 2)
	for ms := 200; ms > 0; ms-- {
		latencies[ms%2] = append(latencies[ms%2], time.Duration(ms)*time.Millisecond)
	}
	assert.InDeltaMapValues(t, metricValues{rate: 50, p50: 100, p99: 198, maxLatency: 200}, runTiming{4 * time.Second, latencies}.summarize(), 1e-9)
}

func TestComparisonUsesMedians(t *testing.T) {
	subjects := []subject{{playshard, goClient}, {valkey, goClient}}
	measured := map[subject][]metricValues{
		subjects[0]: {{rate: 9e6, p99: 3}, {rate: 300_400, p99: 3}, {rate: 1, p99: 3}},
		subjects[1]: {{rate: 100_000, p99: 2}, {rate: 300_000, p99: 2}},
	}
	assert.Equal(t, []string{"Set: calls/s", "300,000", "Valkey: 200,000", "1.50x"},
		comparison{title: "Set", metric: rate, peer: 1}.formatRow(subjects, measured))
	assert.Equal(t, []string{"Set: p99, ms", "3", "Valkey: 2", "1.50x"},
		comparison{title: "Set", metric: p99, peer: 1}.formatRow(subjects, measured))
}
