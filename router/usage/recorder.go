// Package usage measures what each universe does, for the dashboard, alerts and Prometheus.
//
// Each node counts the calls that enter by it and the units that it admits as a leader, and keeps
// its own history. Nothing is replicated: a Reader queries every node and adds up the responses.
package usage

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/grouptime"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// Retention is how long the minute points are kept.
	Retention = 30 * 24 * time.Hour
	// LiveSpan is how long the one-second points are kept.
	LiveSpan = 3 * time.Minute

	saveInterval  = 5 * time.Second
	pruneInterval = 6 * time.Hour
)

// Config is what a Recorder needs from its node.
type Config struct {
	Dir       string
	Meter     *Meter
	Directory func() *peerv1.Directory
	// Memory returns, for each memory group that this node leads, the bytes of each space.
	// Storage does so for the durable groups, and may be nil. The recorder keeps the maps.
	Memory, Storage func() map[int]map[peerv1.Space]int64
	// Now is the cluster time, and Monotonic defaults to the system's monotonic clock.
	Now       func() time.Time
	Monotonic func() time.Duration
	Logger    *slog.Logger
}

// Recorder turns a meter's counts into points, and serves them to peers.
type Recorder struct {
	peerv1.UnimplementedUsageServer
	cfg     Config
	history *history
	tasks   *concurrency.Tasks

	queryMu sync.RWMutex // Queries hold it, so that the history is not closed under them. Take it before mu.

	mu              sync.Mutex
	memory, storage byteGauge
	sampledLayout   *peerv1.Layout // As of the last sample.
	spaces          map[peerv1.Space]*spaceRecord
	collectedAt     time.Time // When the meter was last collected.
	prunedAt        time.Time // By the time of hold.
	hold            grouptime.Hold
	holdAtMs        int64 // The monotonic time at which hold was last advanced.
	closed          bool
}

// spaceRecord is the in-memory history of one space.
type spaceRecord struct {
	measured *peerv1.MeasuredSpace
	seconds  []*peerv1.Point
	minutes  []*peerv1.Point // The current one, after any that are yet to be saved.
	unsaved  bool
}

// Open starts to record.
func Open(cfg Config) (*Recorder, error) {
	h, err := openHistory(vfs.Default, cfg.Dir, cfg.Logger)
	if err != nil {
		return nil, err
	}
	if cfg.Monotonic == nil {
		cfg.Monotonic = clustertime.SystemMonotonic
	}
	r := &Recorder{cfg: cfg, history: h, spaces: map[peerv1.Space]*spaceRecord{}, collectedAt: cfg.Now()}
	r.advanceHold(r.collectedAt)
	if err := h.scanMeasured(func(m *peerv1.MeasuredSpace) { r.spaces[GetSpace(m)] = &spaceRecord{measured: m} }); err != nil {
		return nil, errors.Join(err, h.db.Close())
	}
	r.tasks = concurrency.NewTasks()
	r.tasks.Go(func() { r.runCollectLoop(r.tasks.Context()) })
	return r, nil
}

// Close saves what has been counted. Stop the peer server first.
func (r *Recorder) Close() error {
	r.tasks.Close()
	r.queryMu.Lock()
	defer r.queryMu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.collectCounts(false)
	r.closed = true
	return errors.Join(r.saveHistory(), r.history.db.Close())
}

func (r *Recorder) runCollectLoop(ctx context.Context) {
	savedAt, lastSeen := time.Now(), r.cfg.Now()
	for concurrency.Sleep(ctx, time.Until(time.Now().Truncate(time.Second).Add(time.Second))) {
		lastSeen = r.handleBackwardStep(lastSeen)
		r.mu.Lock()
		r.collectCounts(true)
		if time.Since(savedAt) >= saveInterval {
			savedAt = time.Now()
			if err := r.saveHistory(); err != nil {
				r.cfg.Logger.Warn("cannot save the usage history", "error", err)
			}
		}
		r.mu.Unlock()
	}
}

// collectCounts adds the meter's counts to the second in which counting began. If sample is true, it also samples
// memory and storage.
func (r *Recorder) collectCounts(sample bool) {
	at := r.collectedAt
	r.collectedAt = r.cfg.Now()
	points, universes := r.cfg.Meter.collectPoints()
	if sample {
		r.sampleBytes(at, points)
	}
	if len(points) == 0 {
		return
	}
	for _, u := range r.cfg.Directory().GetUniverses() {
		universes[u.Id] = u
	}
	for space, point := range points {
		r.getRecord(space, universes[space.Universe]).addPoint(at, point)
	}
}

// getRecord returns the record of space, and creates it if necessary. universe has the current settings, or is nil
// if the universe has been deleted.
func (r *Recorder) getRecord(space peerv1.Space, universe *pb.Universe) *spaceRecord {
	rec := r.spaces[space]
	if rec == nil {
		rec = &spaceRecord{measured: &peerv1.MeasuredSpace{Universe: &pb.Universe{Id: space.Universe}, Scope: space.Scope}}
		r.spaces[space] = rec
	}
	if universe != nil {
		rec.measured.Universe = universe
	}
	return rec
}

func (rec *spaceRecord) addPoint(at time.Time, point *peerv1.Point) {
	universe := rec.measured.Universe
	point.Quota, point.LimitsOff = universe.Quota(rec.measured.Scope), universe.LimitsOff
	point.QuotaExtended = rec.measured.Scope == pb.Scope_LIVE && universe.IsExtended(pb.Resource_MEMORY_STORAGE)
	if point.Data != nil {
		setDataLimits(point.Data, universe)
	}
	if point.Messaging != nil {
		setMessagingLimits(point.Messaging, universe, rec.measured.Scope)
	}
	rec.seconds = addPointAt(rec.seconds, at.Truncate(time.Second), point)
	fillSeries(point, at.Second())
	rec.minutes = addPointAt(rec.minutes, at.Truncate(time.Minute), point)
	rec.measured.LastMs, rec.unsaved = max(rec.measured.LastMs, at.UnixMilli()), true
}

// addPointAt adds to the latest point until handleBackwardStep has seen that the clock has gone back,
// so that no saved minute is overwritten.
func addPointAt(points []*peerv1.Point, at time.Time, point *peerv1.Point) []*peerv1.Point {
	if len(points) == 0 || points[len(points)-1].AtMs < at.UnixMilli() {
		points = append(points, &peerv1.Point{AtMs: at.UnixMilli()})
	}
	latest := points[len(points)-1]
	AddPoint(latest, point)
	trimPoint(latest, maxBufferedRows)
	return points
}

// saveHistory writes what has changed, and drops what is too old from memory and from disk.
func (r *Recorder) saveHistory() error {
	now := r.cfg.Now()
	stableTime := r.advanceHold(now)
	liveMs, retainFromMs := now.Add(-LiveSpan).UnixMilli(), min(stableTime.UnixMilli(), now.UnixMilli())-Retention.Milliseconds()
	prune := retainFromMs > 0 && stableTime.Sub(r.prunedAt).Abs() >= pruneInterval
	if prune {
		r.prunedAt = stableTime
	}
	return r.history.commitBatch(func(c historyBatch) {
		for space, rec := range r.spaces {
			rec.seconds = slices.DeleteFunc(rec.seconds, func(p *peerv1.Point) bool { return p.AtMs < liveMs })
			for name, atMs := range rec.measured.AlertedMs { // A time in the future would silence the alert until then.
				rec.measured.AlertedMs[name] = min(atMs, now.UnixMilli())
			}
			if rec.unsaved {
				c.putMeasured(rec.measured)
				for _, point := range rec.minutes {
					stored := point.CloneVT()
					trimPoint(stored, TopCount)
					c.putPoint(space, stored)
				}
				rec.minutes, rec.unsaved = slices.Delete(rec.minutes, 0, max(len(rec.minutes)-1, 0)), false
			}
			if prune {
				c.deletePointsBefore(space, retainFromMs)
				if rec.measured.LastMs < retainFromMs {
					c.deleteMeasured(space)
					delete(r.spaces, space)
				}
			}
		}
	})
}
