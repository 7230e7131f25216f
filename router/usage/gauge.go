package usage

import (
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// byteGauge tracks the bytes of each space in each group.
type byteGauge struct {
	lastSample map[int]map[peerv1.Space]int64
}

// sampleBytes adds the bytes in use to points, which are of the time at.
func (r *Recorder) sampleBytes(at time.Time, points map[peerv1.Space]*peerv1.Point) {
	getPoint := func(space peerv1.Space) *peerv1.Point {
		if points[space] == nil {
			points[space] = &peerv1.Point{}
		}
		return points[space]
	}
	r.resetPeaksAfterMove(at)
	r.memory.addSample(r.cfg.Memory(), getPoint)
	if r.cfg.Storage != nil {
		r.storage.addSample(r.cfg.Storage(), func(space peerv1.Space) *peerv1.Point { return ensureDataPoint(getPoint(space)) })
	}
}

// resetPeaksAfterMove drops the current minute's samples if a partition may have moved since the last one. The minute
// would otherwise count that partition in the peaks of both its source and its target.
func (r *Recorder) resetPeaksAfterMove(at time.Time) {
	previous := r.sampledLayout
	r.sampledLayout = r.cfg.Directory().GetLayout()
	if previous == nil || len(previous.Moves) == 0 && previous.ReshapeRevision == r.sampledLayout.GetReshapeRevision() {
		return
	}
	for _, rec := range r.spaces {
		if len(rec.minutes) == 0 {
			continue
		}
		if minute := rec.minutes[len(rec.minutes)-1]; minute.AtMs >= at.Truncate(time.Minute).UnixMilli() {
			minute.Memory, rec.unsaved = nil, true
			if minute.Data != nil {
				minute.Data.Memory = nil
			}
		}
	}
}

// addSample adds sample to the points. A group that has become empty reports 0 once; otherwise its last value
// would apply to the rest of the minute.
func (g *byteGauge) addSample(sample map[int]map[peerv1.Space]int64, getPoint func(peerv1.Space) *peerv1.Point) {
	appendSample := func(group int, space peerv1.Space, bytes int64) {
		point := getPoint(space)
		point.Memory = append(point.Memory, &peerv1.Point_Memory{Group: uint32(group), PeakBytes: bytes, LastBytes: bytes})
	}
	for group, spaces := range sample {
		for space, bytes := range spaces {
			if bytes > 0 {
				appendSample(group, space, bytes)
			}
		}
		for space, before := range g.lastSample[group] {
			if before > 0 && spaces[space] == 0 {
				appendSample(group, space, 0)
			}
		}
	}
	g.lastSample = sample
}

// maxSampleGapMs is how long a group's sample stands for the seconds that lack one.
const maxSampleGapMs = 5000

// fillSampleGaps repeats each group's last sample in the one-second points that lack it, as they do when its leader
// is busy or changes. Otherwise the sum over the groups would dip.
func fillSampleGaps(points []*peerv1.Point) {
	type sample struct {
		atMs   int64
		memory *peerv1.Point_Memory
	}
	latest := map[uint32]sample{}
	for _, point := range points {
		for _, memory := range point.Memory {
			latest[memory.Group] = sample{point.AtMs, memory}
		}
		for group, last := range latest {
			if gapMs := point.AtMs - last.atMs; gapMs > 0 && gapMs <= maxSampleGapMs {
				point.Memory = append(point.Memory, &peerv1.Point_Memory{Group: group, PeakBytes: last.memory.LastBytes, LastBytes: last.memory.LastBytes})
			}
		}
	}
}
