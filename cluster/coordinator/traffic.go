package coordinator

import (
	"math"
	"sync"
	"time"

	"github.com/playshard/playshard/cluster/coordinator/planner"
)

const (
	// imbalanceTimeout is how long the groups' loads must differ without a pause before partitions move.
	imbalanceTimeout = time.Minute
	// peakHalfLife is how fast a partition's peak of traffic is forgotten. One that is hot at intervals stays where it is.
	peakHalfLife   = 5 * time.Minute
	sampleInterval = time.Second
)

// trafficHistory is what the balancer remembers of the partitions' loads. A new leader starts with none.
type trafficHistory struct {
	mu              sync.Mutex
	sampledAt       time.Time
	peakRequests    map[uint32]float64 // It is replaced, and never modified.
	imbalancedSince time.Time          // Zero while the loads are balanced.
}

func (h *trafficHistory) reset() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.peakRequests, h.imbalancedSince = nil, time.Time{}
}

// observeState samples the reports in w, at most once in sampleInterval.
func (h *trafficHistory) observeState(w planner.ClusterState) {
	h.mu.Lock()
	defer h.mu.Unlock()
	elapsed := time.Since(h.sampledAt)
	if elapsed < sampleInterval {
		return
	}
	peaks, decay := map[uint32]float64{}, math.Exp2(-float64(elapsed)/float64(peakHalfLife))
	for partition, requests := range h.peakRequests {
		peaks[partition] = requests * decay
	}
	for _, report := range w.Reports {
		for _, load := range report.PartitionLoads {
			peaks[load.Partition] = max(peaks[load.Partition], float64(load.RequestsPerMinute))
		}
	}
	h.peakRequests, h.sampledAt = peaks, time.Now()
	// Both views must agree: the current rates alone would flap, and the peaks alone would follow one burst.
	current := w
	current.PeakRequests = nil
	if len(w.Layout.Moves) > 0 || !current.IsImbalanced() || !w.IsImbalanced() {
		h.imbalancedSince = time.Time{}
	} else if h.imbalancedSince.IsZero() {
		h.imbalancedSince = time.Now()
	}
}

func (h *trafficHistory) getState() (peakRequests map[uint32]float64, isImbalanceOverdue bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.peakRequests, !h.imbalancedSince.IsZero() && time.Since(h.imbalancedSince) >= imbalanceTimeout
}
