package gctuner

import "time"

// Policy returns the GOGC value for a heap of liveBytes, in which allocatedBytes were allocated during elapsed.
type Policy func(liveBytes, allocatedBytes uint64, elapsed time.Duration) int

const (
	defaultPercent = 100
	// minLiveBytes is Go's minimum heap, which it scales by the percentage.
	minLiveBytes = 4 << 20
)

// ComputeNodePercent is the Policy of a node. It raises GOGC while the heap is small and the allocation rate is high.
// At a fixed 100, a busy node collects several times a second; at a higher fixed value, an idle node holds more memory.
// It counts elapsed as at least a second, so that the allocations at startup do not look like load.
func ComputeNodePercent(liveBytes, allocatedBytes uint64, elapsed time.Duration) int {
	const (
		// A busy node collects once per targetInterval, or after allocating maxGarbageBytes.
		targetInterval  = 3 * time.Second
		maxGarbageBytes = 128 << 20
		// A node is busy if it allocates at least busyGarbageBytes per targetInterval.
		busyGarbageBytes = 32 << 20
	)
	garbage := min(float64(allocatedBytes)*float64(targetInterval)/float64(max(elapsed, time.Second)), maxGarbageBytes)
	if garbage < busyGarbageBytes {
		return defaultPercent
	}
	return max(defaultPercent, int(100*garbage/float64(max(liveBytes, minLiveBytes))))
}

// ComputeSimulationPercent is the Policy of simulations, which are always busy. Most have a small heap, so by default
// a third of the time goes to collections. A large Luau game's heap must not be multiplied, and a memory limit near it
// would make the collector run continuously.
func ComputeSimulationPercent(liveBytes, _ uint64, _ time.Duration) int {
	const minPercent, minGarbageBytes, maxGarbageBytes = 75, 48 << 20, 384 << 20
	liveBytes = max(liveBytes, minLiveBytes)
	return int(max(100*min(max(3*liveBytes, minGarbageBytes), maxGarbageBytes)/liveBytes, minPercent))
}
