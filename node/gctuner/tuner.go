// Package gctuner adjusts the process's GOGC value to its live heap and its allocation rate.
package gctuner

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// Start applies policy after each collection, until stop is called, which restores the earlier value. The memory
// limit still applies. If $GOGC is set, Start does nothing.
func Start(policy Policy) (stop func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	t := &tuner{policy: policy, lastAt: time.Now()}
	t.mu.Lock()
	defer t.mu.Unlock()
	live, allocated := readHeapStats()
	previousPercent := t.applyPolicy(live, allocated, 0)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.isStopped = true
		debug.SetGCPercent(previousPercent)
	}
}

type tuner struct {
	policy Policy

	mu               sync.Mutex
	percent          int
	lastAt           time.Time
	lastAllocated    uint64
	recheckScheduled bool
	isStopped        bool
}

func readHeapStats() (live, allocated uint64) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64(), samples[1].Value.Uint64()
}

func (t *tuner) handleCollection() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if live, allocated := readHeapStats(); !t.isStopped {
		t.applyPolicy(live, allocated, allocated-t.lastAllocated)
	}
}

// applyPolicy sets the percentage, and schedules the next adjustments. The caller holds t.mu.
func (t *tuner) applyPolicy(live, allocated, recentlyAllocated uint64) (previousPercent int) {
	t.percent = t.policy(live, recentlyAllocated, time.Since(t.lastAt))
	t.lastAt, t.lastAllocated = time.Now(), allocated
	if !t.recheckScheduled {
		t.scheduleRecheck(allocated)
	}
	runtime.AddCleanup(new(*byte), (*tuner).handleCollection, t) // It runs after a later collection.
	return debug.SetGCPercent(t.percent)
}

// scheduleRecheck lowers a raised percentage once the live heap has grown or the process is idle. A cleanup can
// run a whole collection late, and a percentage computed for a small heap would let a large heap multiply.
func (t *tuner) scheduleRecheck(previousAllocated uint64) {
	const interval, idleBytes = 100 * time.Millisecond, 128 << 10
	if t.recheckScheduled = t.percent > defaultPercent; !t.recheckScheduled {
		return
	}
	time.AfterFunc(interval, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.isStopped {
			return
		}
		live, allocated := readHeapStats()
		if t.percent = min(t.percent, t.policy(live, math.MaxUint64, interval)); allocated-previousAllocated < idleBytes {
			t.percent = min(t.percent, defaultPercent)
		}
		debug.SetGCPercent(t.percent)
		t.scheduleRecheck(allocated)
	})
}
