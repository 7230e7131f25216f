package game

import (
	"cmp"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxRejectionGroups bounds the locations that are told apart. Further rejections are counted without one.
const maxRejectionGroups = 1000

// Counts sums samples.
type Counts struct {
	// Rejected counts every call that ended in an error. Limited and Failed are parts of it.
	Accepted, Rejected int64
	// Limited calls were rejected by a limit or a budget, or used up their retries.
	Limited int64
	// Failed counts the samples for which IsFailure holds.
	Failed           int64
	Units, Conflicts int64
}

// Add counts a sample.
func (c *Counts) Add(s *Sample) {
	c.Units += int64(s.Units)
	c.Conflicts += int64(s.Conflicts)
	if s.Error == nil {
		c.Accepted++
		return
	}
	c.Rejected++
	if _, limited := s.GetLimit(); limited {
		c.Limited++
	} else if s.IsFailure() {
		c.Failed++
	}
}

// Second is the calls that ended in one second of a run.
type Second struct {
	Index int
	Counts
	P50, P99 time.Duration
}

// SiteResult is the calls of one site.
type SiteResult struct {
	Label
	Counts
}

// Rejection is the calls that were rejected for one reason at one location.
type Rejection struct {
	// Error is the first of them, with only as much of its location as the limit concerns.
	Error *pb.Error
	// Limit is zero unless a limit rejected the calls.
	Limit     Limit
	IsFailure bool
	// Site is set for rejections that are grouped by call site, and not by location.
	Site      *CallSite
	Count     int64
	FirstTime time.Duration
}

// Result is what a run measured.
type Result struct {
	StartTime   time.Time
	Elapsed     time.Duration
	Interrupted bool

	Counts
	Diagnostics
	Sites      []SiteResult
	Rejections []Rejection // The most frequent first.
	Timeline   []Second
	// In a live run, Late calls were sent behind their schedule, and Unsent ones never.
	Late, Unsent int64

	latency *hdrhistogram.Histogram
}

// GetLatency returns a percentile, from 0 to 100, of the accepted calls' latency.
func (r *Result) GetLatency(percentile float64) time.Duration {
	return getPercentile(r.latency, percentile)
}

// Histograms count microseconds, to three digits.
const maxLatency = time.Hour

func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, maxLatency.Microseconds(), 3) }

func getPercentile(h *hdrhistogram.Histogram, percentile float64) time.Duration {
	return time.Duration(h.ValueAtPercentile(percentile)) * time.Microsecond
}

type rejectionKey struct {
	status         pb.Status
	cause          pb.Cause
	bucket         int
	siteIndex      int   // -1 for none.
	partition      int64 // -1 for none.
	structure, key string
}

// Recorder builds a Result from samples. It is not safe for concurrent use.
type Recorder struct {
	result        Result
	groupIndexes  map[rejectionKey]int
	recentLatency *hdrhistogram.Histogram // Since the last CloseSecond.
	closedSeconds int
	// The histograms lack the latest pendingCount samples, which all have pendingLatency. In a simulation most do.
	pendingLatency time.Duration
	pendingCount   int64
}

// NewRecorder returns an empty recorder.
func NewRecorder() *Recorder {
	return &Recorder{result: Result{latency: newHistogram()}, groupIndexes: map[rejectionKey]int{}, recentLatency: newHistogram()}
}

// Record counts a sample.
func (r *Recorder) Record(s *Sample) {
	r.getSite(s.Site.Index).Add(s)
	r.result.Add(s)
	r.getSecond(int(s.End / time.Second)).Add(s)
	if s.Error != nil {
		r.recordRejection(s)
		return
	}
	if latency := s.End - s.Start; latency != r.pendingLatency {
		r.flushLatencies()
		r.pendingLatency = latency
	}
	r.pendingCount++
}

func (r *Recorder) flushLatencies() {
	if r.pendingCount == 0 {
		return
	}
	// RecordValues fails only for a value that is out of range.
	microseconds := min(max(0, r.pendingLatency), maxLatency).Microseconds()
	_ = r.recentLatency.RecordValues(microseconds, r.pendingCount)
	_ = r.result.latency.RecordValues(microseconds, r.pendingCount)
	r.pendingCount = 0
}

func (r *Recorder) getSite(index int) *SiteResult {
	for len(r.result.Sites) <= index {
		r.result.Sites = append(r.result.Sites, SiteResult{})
	}
	return &r.result.Sites[index]
}

func (r *Recorder) getSecond(index int) *Second {
	for len(r.result.Timeline) <= index {
		r.result.Timeline = append(r.result.Timeline, Second{Index: len(r.result.Timeline)})
	}
	return &r.result.Timeline[index]
}

func (r *Recorder) recordRejection(s *Sample) {
	key := newRejectionKey(s)
	index, known := r.groupIndexes[key]
	if !known && len(r.groupIndexes) >= maxRejectionGroups {
		key.siteIndex, key.partition, key.structure, key.key = -1, -1, "", ""
		index, known = r.groupIndexes[key]
	}
	if !known {
		group := Rejection{FirstTime: s.Start, IsFailure: s.IsFailure(), Error: &pb.Error{
			Status: key.status, Cause: key.cause, Structure: key.structure, Key: key.key, Message: s.Error.Message, Limit: s.Error.Limit,
		}}
		if limit, ok := s.GetLimit(); ok {
			group.Limit = limit
		}
		if key.partition >= 0 {
			group.Error.Partition = new(uint32(key.partition))
		}
		if key.siteIndex >= 0 {
			group.Site = s.Site
		}
		index = len(r.result.Rejections)
		r.groupIndexes[key], r.result.Rejections = index, append(r.result.Rejections, group)
	}
	group := &r.result.Rejections[index]
	group.Count++
	group.FirstTime = min(group.FirstTime, s.Start)
}

func newRejectionKey(s *Sample) rejectionKey {
	e := s.Error
	key := rejectionKey{status: e.Status, cause: e.Cause, bucket: s.Bucket, siteIndex: -1, partition: -1}
	switch e.Cause {
	case pb.Cause_KEY_READ_UNITS, pb.Cause_KEY_WRITE_UNITS:
		key.key = e.Key
		fallthrough
	case pb.Cause_PARTITION_UNITS:
		if e.Partition != nil {
			key.partition = int64(*e.Partition)
		}
		fallthrough
	case pb.Cause_STRUCTURE_UNITS, pb.Cause_STRUCTURE_ITEMS, pb.Cause_STRUCTURE_BYTES, pb.Cause_TOPIC_MESSAGES:
		key.structure = e.Structure
	case pb.Cause_UNIVERSE_UNITS, pb.Cause_UNIVERSE_MEMORY, pb.Cause_UNIVERSE_STORAGE, pb.Cause_UNIVERSE_MESSAGES:
	default:
		key.siteIndex = s.Site.Index
	}
	return key
}

// CloseSecond gives the next second the latencies recorded since the one before, and returns it.
func (r *Recorder) CloseSecond() Second {
	second := r.getSecond(r.closedSeconds)
	r.closedSeconds++
	r.flushLatencies()
	if r.recentLatency.TotalCount() > 0 {
		second.P50, second.P99 = getPercentile(r.recentLatency, 50), getPercentile(r.recentLatency, 99)
		r.recentLatency.Reset()
	}
	return *second
}

// Finish returns the result of g's run. The caller sets Elapsed, Interrupted, Late and Unsent.
func (r *Recorder) Finish(g *Game) *Result {
	r.CloseSecond()
	result := &r.result
	result.StartTime, result.Diagnostics = g.cfg.StartTime, g.diagnostics
	for _, site := range g.sites {
		r.getSite(site.Index).Label = site.Label
	}
	slices.SortStableFunc(result.Rejections, func(a, b Rejection) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.FirstTime, b.FirstTime))
	})
	return result
}
