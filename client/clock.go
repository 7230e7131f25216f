package client

import (
	"sync/atomic"
	"time"
)

var processStart = time.Now()

// readUptime reads the monotonic clock alone, at half the cost of time.Now.
func readUptime() time.Duration { return time.Since(processStart) }

// clusterClock estimates the cluster's time from the last reading that a node sent, so that write ids do
// not depend on this machine's wall clock.
type clusterClock struct {
	offsetMs atomic.Int64
}

func (c *clusterClock) recordTime(nowMs int64) {
	c.offsetMs.Store(nowMs - readUptime().Milliseconds())
}

func (c *clusterClock) estimateNowMs() int64 {
	return c.offsetMs.Load() + readUptime().Milliseconds()
}
