// Package requestmeter reports a node's request counts to the coordinator, which meters Extended Services.
//
// A report has what was counted since the previous one. It is repeated until the coordinator has logged it, and
// its serial makes it apply once. A cluster without budgets sends no report.
package requestmeter

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	reportInterval = time.Second
	// finalReportTimeout bounds how long a stopping node tries to report.
	finalReportTimeout = 3 * time.Second
	// maxReportCounts bounds a log entry, and maxPendingCounts the counts that wait for the coordinator.
	maxReportCounts  = 4096
	maxPendingCounts = 100_000
)

// Config is what a Reporter needs from its node.
type Config struct {
	// TakeCounts returns what has been counted since its last call.
	TakeCounts func() []*peerv1.RequestCount
	// FindUniverse returns a universe, or nil.
	FindUniverse func(id int64) *pb.Universe
	Coordinator  peerv1.CoordinatorClient
	// Now is the cluster time.
	Now func() time.Time
}

// Reporter sends one node's reports.
type Reporter struct {
	peerv1.UnimplementedRequestMeterServer
	cfg   Config
	runID uint64

	// semaphore guards the rest.
	semaphore chan struct{}
	serial    uint64
	// pending has the counts that are in no report, and unconfirmed is a report that may not have been logged.
	pending     map[countKey]*peerv1.RequestCount
	unconfirmed *peerv1.RequestReport
}

type countKey struct {
	universe, minute int64
	resource         pb.Resource
}

// New returns a Reporter. The caller must Run it.
func New(cfg Config) *Reporter {
	return &Reporter{cfg: cfg, runID: rand.Uint64(), semaphore: make(chan struct{}, 1), pending: map[countKey]*peerv1.RequestCount{}}
}

// Register adds the service that the coordinator calls.
func (r *Reporter) Register(server grpc.ServiceRegistrar) {
	peerv1.RegisterRequestMeterServer(server, r)
}

// Run reports every reportInterval until ctx ends, and then once more.
func (r *Reporter) Run(ctx context.Context) {
	for concurrency.Sleep(ctx, reportInterval) {
		_, _ = r.FlushCounts(ctx, nil) // The next call repeats a report that failed.
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalReportTimeout)
	defer cancel()
	_, _ = r.FlushCounts(ctx, nil)
}

// FlushCounts implements peerv1.RequestMeterServer.
func (r *Reporter) FlushCounts(ctx context.Context, _ *peerv1.Ack) (*peerv1.Ack, error) {
	select {
	case r.semaphore <- struct{}{}:
		defer func() { <-r.semaphore }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	r.collectCounts()
	for {
		if r.unconfirmed == nil {
			if r.unconfirmed = r.buildReport(); r.unconfirmed == nil {
				return &peerv1.Ack{}, nil
			}
		}
		if _, err := r.cfg.Coordinator.ReportRequests(ctx, r.unconfirmed); err != nil {
			return nil, err
		}
		r.unconfirmed = nil
	}
}

// collectCounts adds the new counts to pending. A count without a budget stays until its minute ends, because a
// budget that is set in that minute pays for what passes the whole minute's quota.
func (r *Reporter) collectCounts() {
	for _, count := range r.cfg.TakeCounts() {
		key := countKey{count.Universe, count.Minute, count.Resource}
		if sum := r.pending[key]; sum != nil {
			sum.AddCount(count)
		} else if len(r.pending) < maxPendingCounts {
			r.pending[key] = count
		}
	}
	minute := r.cfg.Now().Unix() / 60
	for key, count := range r.pending {
		if count.Minute != minute && !r.isBillable(count) {
			delete(r.pending, key)
		}
	}
}

func (r *Reporter) isBillable(count *peerv1.RequestCount) bool {
	return count.ExtendedUnits != 0 || r.cfg.FindUniverse(count.Universe).FindBudget(count.Resource) != nil
}

// buildReport moves billable counts from pending to a new report. It returns nil if there are none.
func (r *Reporter) buildReport() *peerv1.RequestReport {
	var counts []*peerv1.RequestCount
	for key, count := range r.pending {
		if len(counts) < maxReportCounts && r.isBillable(count) {
			counts = append(counts, count)
			delete(r.pending, key)
		}
	}
	if len(counts) == 0 {
		return nil
	}
	slices.SortFunc(counts, func(a, b *peerv1.RequestCount) int { return cmp.Compare(a.Universe, b.Universe) })
	r.serial++
	return &peerv1.RequestReport{RunId: r.runID, Serial: r.serial, Counts: counts}
}
