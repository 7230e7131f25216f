package model

import (
	"cmp"
	"math"
	"sort"
	"time"
)

// infinity is later than any deadline, and still safe to add to.
const infinity = math.MaxInt64 / 2

// toleranceMs allows for rounding, and for the time that nodes take to compare their clocks.
const toleranceMs = 50

// stepTolerance replaces toleranceMs for a deadline that is set before a step of all clocks and passes after it.
const stepTolerance = 250 * time.Millisecond

// ClockBound limits cluster time minus true time. It holds from From, which counts from the history's
// start, until the next ClockBound.
type ClockBound struct {
	From, MinOffset, MaxOffset time.Duration
	// StepForward and StepBack are the steps of all clocks that may take effect meanwhile.
	StepForward, StepBack time.Duration
}

// interval bounds an instant of cluster time, in Unix milliseconds.
type interval struct{ min, max int64 }

// clock converts a history's durations to cluster time.
type clock struct {
	start  time.Time
	bounds []ClockBound
}

func (h *History) newClock() *clock {
	return &clock{h.Start, append([]ClockBound{{}}, h.ClockBounds...)}
}

// getBounds returns the bounds that hold at some time between from and to.
func (c *clock) getBounds(from, to time.Duration) []ClockBound {
	findIndex := func(at time.Duration) int {
		return sort.Search(len(c.bounds), func(i int) bool { return c.bounds[i].From > at })
	}
	return c.bounds[findIndex(from)-1 : findIndex(max(from, to))]
}

// getInterval returns the least and the greatest cluster time between from and to.
func (c *clock) getInterval(from, to time.Duration) interval {
	earliest, latest := time.Duration(infinity), time.Duration(-infinity)
	bounds := c.getBounds(from, to)
	for i, bound := range bounds {
		end := to
		if i+1 < len(bounds) {
			end = bounds[i+1].From
		}
		earliest, latest = min(earliest, max(from, bound.From)+bound.MinOffset), max(latest, end+bound.MaxOffset)
	}
	return interval{c.start.Add(earliest).UnixMilli() - toleranceMs, c.start.Add(latest).UnixMilli() + toleranceMs}
}

// sumSteps returns the totals of the steps that may take effect between from and to.
func (c *clock) sumSteps(from, to time.Duration) (forward, back time.Duration) {
	for _, bound := range c.getBounds(from, to) {
		forward, back = forward+bound.StepForward, back+bound.StepBack
	}
	return forward, back
}

// deadline is when an item expires, or a read's invisibility window ends.
//
// A step of all clocks may move it in cluster time. From then on only its duration is checked, which
// a step forward may shorten and a step back may lengthen, by at most the step.
type deadline struct {
	// interval is zero while the write's outcome is unknown and no response has had the deadline.
	interval
	ttl          time.Duration
	call, result time.Duration // The Call and the Return of the write.
}

var noDeadline = deadline{interval: interval{infinity, infinity}}

// newDeadline returns the deadline that the step sets.
func (s step) newDeadline() deadline {
	ttlMs := cmp.Or(s.Input.TTLMs, s.defaultTTLMs)
	if ttlMs == 0 {
		return noDeadline
	}
	d := deadline{ttl: time.Duration(ttlMs) * time.Millisecond, call: s.Call, result: s.Return}
	if !s.Output.Unknown {
		d.interval = interval{s.now.min + ttlMs, s.now.max + ttlMs}
	}
	return d
}

// getInterval bounds d, given that the write which set it took effect before s returned.
func (d deadline) getInterval(s step) interval {
	if d.interval != (interval{}) {
		return d.interval
	}
	written := s.clock.getInterval(d.call, s.Return)
	return interval{written.min + d.ttl.Milliseconds(), written.max + d.ttl.Milliseconds()}
}

// narrowRange intersects d with the expiresAtMs of a response, and reports whether they are compatible.
func (d deadline) narrowRange(s step, expiresAtMs int64) (deadline, bool) {
	if d == noDeadline {
		return d, true
	}
	if forward, back := s.clock.sumSteps(d.call, s.Return); forward+back > 0 {
		return d, true
	}
	reported := interval{expiresAtMs, expiresAtMs}
	if s.Output.REST && expiresAtMs%1000 == 0 {
		reported.max += 999
	}
	known := d.getInterval(s)
	d.interval = interval{max(known.min, reported.min), min(known.max, reported.max)}
	return d, d.min <= d.max
}

// mayHavePassed reports whether d can have passed at any time until s returned.
func (d deadline) mayHavePassed(s step) bool {
	if d == noDeadline {
		return false
	}
	if forward, back := s.clock.sumSteps(d.call, s.Return); forward+back > 0 {
		return s.Return+forward+stepTolerance >= d.call+d.ttl
	}
	return d.getInterval(s).min <= s.clock.getInterval(d.call, s.Return).max
}

// hasPassed reports whether d must have passed when s was called.
func (d deadline) hasPassed(s step) bool {
	if d == noDeadline {
		return false
	}
	if forward, back := s.clock.sumSteps(d.call, s.Return); forward+back > 0 {
		return s.Call >= d.result+d.ttl+back+stepTolerance
	}
	return d.getInterval(s).max <= s.now.min
}
