package admission

import (
	"sync"
	"sync/atomic"
	"time"
)

// trafficInterval is how often the partitions' request counts are sampled. A rate covers one to two intervals.
const trafficInterval = 5 * time.Second

// partitionState counts the billed Ops of one partition at this node.
type partitionState struct {
	startedCount, finishedCount atomic.Uint64
	pauseCount                  atomic.Int32
	_                           [44]byte // Each has its own cache line.
}

func (p *partitionState) hasOpsInFlight() bool {
	finishedCount := p.finishedCount.Load()
	return p.startedCount.Load() > finishedCount
}

type trafficSample struct {
	at     time.Time
	counts []uint64 // By partition.
}

type trafficSamples struct {
	mu           sync.Mutex
	older, newer trafficSample
}

// MeasureTraffic returns, by partition, the billed Ops of the last few seconds at this node, scaled to a minute.
// Call it more often than trafficInterval.
func (c *Controller) MeasureTraffic() (requestsPerMinute []int64) {
	current := trafficSample{c.cfg.Monotonic(), make([]uint64, len(c.partitions))}
	for i := range c.partitions {
		current.counts[i] = c.partitions[i].startedCount.Load()
	}
	samples := &c.traffic
	samples.mu.Lock()
	defer samples.mu.Unlock()
	if samples.newer.counts == nil {
		samples.older, samples.newer = current, current
	} else if current.at.Sub(samples.newer.at) >= trafficInterval {
		samples.older, samples.newer = samples.newer, current
	}
	requestsPerMinute = make([]int64, len(c.partitions))
	minutes := max(current.at.Sub(samples.older.at), trafficInterval).Minutes()
	for i, count := range current.counts {
		requestsPerMinute[i] = int64(float64(count-min(samples.older.counts[i], count)) / minutes)
	}
	return requestsPerMinute
}
