package usage

import (
	"context"

	"google.golang.org/grpc"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Register adds the service that Readers call.
func (r *Recorder) Register(server grpc.ServiceRegistrar) { peerv1.RegisterUsageServer(server, r) }

// runAfterCollect collects the meter's counts and then calls read, with mu held.
func (r *Recorder) runAfterCollect(read func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return pb.Unavailablef("the node is stopping")
	}
	r.collectCounts(false)
	return read()
}

// Query implements peerv1.UsageServer.
func (r *Recorder) Query(ctx context.Context, query *peerv1.UsageQuery) (*peerv1.Series, error) {
	sums := newStepAggregator(query)
	err := r.scanPoints(ctx, query, sums.addPoint)
	return &peerv1.Series{Points: sums.listPoints()}, err
}

// Summarize implements peerv1.UsageServer.
func (r *Recorder) Summarize(ctx context.Context, query *peerv1.UsageQuery) (*peerv1.LimitUseList, error) {
	summary := newSummarizer(query)
	err := r.scanPoints(ctx, extendByWindow(query), summary.addPoint)
	return &peerv1.LimitUseList{Uses: summary.listUses()}, err
}

// scanPoints visits the points of query's range in order of time, and may visit others. It reads the disk without
// the recorder's lock, so that a month's chart blocks neither the counting nor the live view.
func (r *Recorder) scanPoints(ctx context.Context, query *peerv1.UsageQuery, visit func(*peerv1.Point)) error {
	r.queryMu.RLock()
	defer r.queryMu.RUnlock()
	space := peerv1.Space{Universe: query.Universe, Scope: query.Scope}
	var buffered []*peerv1.Point
	err := r.runAfterCollect(func() error {
		switch rec := r.spaces[space]; {
		case rec == nil:
		case query.Live:
			for _, point := range rec.seconds {
				visit(point)
			}
		default:
			for _, point := range rec.minutes {
				buffered = append(buffered, point.CloneVT())
			}
		}
		return nil
	})
	if err != nil || query.Live {
		return err
	}
	bufferedFromMs := query.ToMs
	if len(buffered) > 0 {
		bufferedFromMs = buffered[0].AtMs
	}
	err = r.history.scanPoints(ctx, space, query.FromMs, query.ToMs, bufferedFromMs, visit)
	for _, point := range buffered {
		visit(point)
	}
	return err
}

// ListMeasuredSpaces implements peerv1.UsageServer.
func (r *Recorder) ListMeasuredSpaces(context.Context, *peerv1.Ack) (*peerv1.MeasuredSpaceList, error) {
	list := &peerv1.MeasuredSpaceList{}
	return list, r.runAfterCollect(func() error {
		for _, rec := range r.spaces {
			list.Spaces = append(list.Spaces, rec.measured.CloneVT())
		}
		return nil
	})
}

// RecordAlert implements peerv1.UsageServer.
func (r *Recorder) RecordAlert(_ context.Context, note *peerv1.MeasuredSpace) (*peerv1.Ack, error) {
	return &peerv1.Ack{}, r.runAfterCollect(func() error {
		rec := r.getRecord(GetSpace(note), nil)
		mergeMeasured(rec.measured, note)
		rec.unsaved = true
		return r.saveHistory()
	})
}

// mergeMeasured merges m into into, and keeps the newer value of each field.
func mergeMeasured(into, m *peerv1.MeasuredSpace) {
	// A node that only led partitions of a short-lived universe knows just its id.
	hasSettings := func(m *peerv1.MeasuredSpace) bool { return m.Universe.GetLive() != nil }
	if hasSettings(m) && (m.LastMs > into.LastMs || !hasSettings(into)) {
		into.Universe = m.Universe
	}
	into.LastMs = max(into.LastMs, m.LastMs)
	for name, atMs := range m.AlertedMs {
		if into.AlertedMs == nil {
			into.AlertedMs = map[string]int64{}
		}
		into.AlertedMs[name] = max(into.AlertedMs[name], atMs)
	}
}
