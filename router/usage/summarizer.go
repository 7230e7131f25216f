package usage

import (
	"cmp"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// summaryCount is the number of structures and keys that a summary lists by each measure.
	summaryCount = 50
	// maxTrackedLimits bounds a summarizer's memory. It is well above what trimming to maxBufferedRows leaves.
	maxTrackedLimits = 20_000
)

// summarizer finds each limit's rejections in a range, and its peak over the windows of 60 seconds that end in it.
type summarizer struct {
	query *peerv1.UsageQuery
	// pending sums the points of one time, which different runs of a node may have saved.
	pending  *peerv1.Point
	isOwned  bool // Whether pending is a copy, which may be changed.
	trackers map[limitID]*limitTracker
}

type limitTracker struct {
	use    *peerv1.LimitUse
	window slidingWindow
}

func newSummarizer(query *peerv1.UsageQuery) *summarizer {
	return &summarizer{query: query, trackers: map[limitID]*limitTracker{}}
}

// extendByWindow returns a query of the points that a summary of query needs.
func extendByWindow(query *peerv1.UsageQuery) *peerv1.UsageQuery {
	extended := query.CloneVT()
	extended.FromMs, extended.StepMs, extended.WithTraffic = query.FromMs-windowMs, windowMs, true
	if query.Live {
		extended.StepMs = 1000
	}
	return extended
}

// addPoint takes points of a second or a minute, in order of time.
func (s *summarizer) addPoint(point *peerv1.Point) {
	atMs := point.AtMs
	switch point = SelectFamily(point, s.query.Family); {
	case point == nil || atMs >= s.query.ToMs || atMs < s.query.FromMs-windowMs:
	case s.pending == nil || s.pending.AtMs != atMs:
		s.flushPending()
		s.pending, s.isOwned = point, false
	default:
		if !s.isOwned {
			s.pending, s.isOwned = s.pending.CloneVT(), true
		}
		AddPoint(s.pending, point)
	}
}

func (s *summarizer) flushPending() {
	point := s.pending
	if point == nil {
		return
	}
	universeCause, structureCause := pb.Cause_UNIVERSE_UNITS, pb.Cause_STRUCTURE_UNITS
	if s.query.Family == peerv1.UsageFamily_MESSAGING {
		universeCause, structureCause = pb.Cause_UNIVERSE_MESSAGES, pb.Cause_TOPIC_MESSAGES
	}
	s.addAmount(limitID{cause: universeCause}, nil, sumUnits(point), point.UnitsBySecond, point.Quota.GetRequestUnits())
	for _, b := range point.Budgets {
		s.addAmount(limitID{cause: pb.Cause_UNIVERSE_UNITS, budget: b.Budget}, nil, b.Used, b.UsedBySecond, b.Limit)
	}
	for _, row := range point.Partitions {
		s.addAmount(limitID{cause: pb.Cause_PARTITION_UNITS, partition: row.GetPartition()}, row, row.Units, row.UnitsBySecond, 0)
	}
	for _, row := range point.Structures {
		s.addAmount(limitID{cause: structureCause, kind: row.Kind, name: row.Name}, row, row.Units, row.UnitsBySecond, 0)
	}
	for _, row := range point.Keys {
		s.addAmount(limitID{cause: pb.Cause_KEY_READ_UNITS, kind: row.Kind, name: row.Name, key: row.Key}, row, row.Reads, row.ReadsBySecond, 0)
		s.addAmount(limitID{cause: pb.Cause_KEY_WRITE_UNITS, kind: row.Kind, name: row.Name, key: row.Key}, row, row.Writes, row.WritesBySecond, 0)
	}
	if point.AtMs >= s.query.FromMs {
		for _, rejection := range point.Rejections {
			use := s.getTracker(getLimitID(rejection), rejection.GetPartition()).use
			use.Rejected, use.RejectedAtMs = use.Rejected+rejection.Rejected, point.AtMs
			if !IsUniverseWide(use.Cause) || use.Peak == 0 {
				use.Limit = rejection.Limit
			}
		}
	}
	if s.pending = nil; len(s.trackers) > maxTrackedLimits {
		s.trimTrackers()
	}
}

// addAmount adds one amount of the pending point to a limit. row is nil for a limit of the universe. The part of
// total that bySecond lacks, as in a second's point or one of formats 1 and 2, counts in the point's first second.
func (s *summarizer) addAmount(id limitID, row *peerv1.Point_Traffic, total int64, bySecond []int64, limitValue int64) {
	if total == 0 && row.GetThrottled() == 0 {
		return
	}
	startMs, tracker := s.pending.AtMs, s.getTracker(id, row.GetPartition())
	if startMs >= s.query.FromMs {
		tracker.use.Throttled += row.GetThrottled()
	}
	for _, amount := range bySecond {
		total -= amount
	}
	var peak, peakAtMs int64
	addSample := func(atMs, amount int64) {
		if amount == 0 || atMs <= s.query.FromMs-windowMs {
			return
		}
		if tracker.window.addSample(atMs, amount); tracker.window.total > peak {
			peak, peakAtMs = tracker.window.total, atMs
		}
	}
	addSample(startMs, total)
	for second, amount := range bySecond {
		addSample(startMs+int64(second)*1000, amount)
	}
	raisePeak(tracker.use, peak, peakAtMs, limitValue)
}

func (s *summarizer) getTracker(id limitID, partition uint32) *limitTracker {
	tracker := s.trackers[id]
	if tracker == nil {
		tracker = &limitTracker{use: id.newUse(partition)}
		s.trackers[id] = tracker
	}
	return tracker
}

// trimTrackers drops the structures and keys that are unlikely to be listed.
func (s *summarizer) trimTrackers() {
	uses, previous := trimLimitUses(s.collectUses(), maxBufferedRows), s.trackers
	s.trackers = make(map[limitID]*limitTracker, maxTrackedLimits)
	for _, use := range uses {
		id := getLimitID(use)
		s.trackers[id] = cmp.Or(previous[id], &limitTracker{use: use})
	}
}

// collectUses leaves out the limits that were used only before the first window.
func (s *summarizer) collectUses() (uses []*peerv1.LimitUse) {
	for _, tracker := range s.trackers {
		if use := tracker.use; use.Peak > 0 || use.Throttled > 0 || use.Rejected > 0 {
			uses = append(uses, use)
		}
	}
	return uses
}

func (s *summarizer) listUses() []*peerv1.LimitUse {
	s.flushPending()
	uses := s.collectUses()
	slices.SortFunc(uses, CompareLimitUses) // Ties are then trimmed alike in every response.
	return trimLimitUses(uses, summaryCount)
}
