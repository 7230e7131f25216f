package gctuner

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestNodePercentRisesOnlyForSmallBusyHeap(t *testing.T) {
	const mb = 1 << 20
	assert.Equal(t, 100, ComputeNodePercent(10*mb, 10*mb, time.Minute), "idle")
	assert.Equal(t, 100, ComputeNodePercent(10*mb, 10*mb, time.Millisecond), "a short burst")
	assert.Equal(t, 400, ComputeNodePercent(32*mb, 500*mb, time.Second), "busy")
	assert.Equal(t, 100, ComputeNodePercent(1000*mb, 500*mb, time.Second), "large")
}

func TestSimulationPercentFallsAsHeapGrows(t *testing.T) {
	const mb = 1 << 20
	assert.Equal(t, 1200, ComputeSimulationPercent(0, 0, 0))
	assert.Equal(t, 300, ComputeSimulationPercent(64*mb, 0, 0))
	assert.Equal(t, 150, ComputeSimulationPercent(256*mb, 0, 0))
	assert.Equal(t, 75, ComputeSimulationPercent(1000*mb, 0, 0))
}

func TestTunerFollowsPolicyUntilStopped(t *testing.T) {
	t.Setenv("GOGC", "")
	readPercent := func() uint64 {
		samples := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(samples)
		return samples[0].Value.Uint64()
	}
	var percent atomic.Int64
	percent.Store(90)
	initialPercent := readPercent()
	stop := Start(func(uint64, uint64, time.Duration) int { return int(percent.Load()) })
	assert.EqualValues(t, 90, readPercent())
	percent.Store(80)
	assert.Eventually(t, func() bool {
		runtime.GC()
		return readPercent() == 80
	}, time.Minute, time.Millisecond)
	stop()
	assert.Equal(t, initialPercent, readPercent())
}
