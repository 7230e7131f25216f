package model

import (
	"testing"
	"time"
)

const year = 365 * 24 * time.Hour

// withClockStep steps all clocks just before the call with an index.
func (s scenario) withClockStep(index int, step time.Duration) scenario {
	var before time.Duration
	if len(s.bounds) > 0 {
		before = s.bounds[len(s.bounds)-1].MinOffset
	}
	at, after := time.Duration(index)*time.Second-100*time.Millisecond, before+step
	s.bounds = append(s.bounds,
		ClockBound{From: at, MinOffset: min(before, after), MaxOffset: max(before, after), StepForward: max(step, 0), StepBack: max(-step, 0)},
		ClockBound{From: at + time.Millisecond, MinOffset: after, MaxOffset: after})
	return s
}

func TestClockSteps(t *testing.T) {
	yearMs := year.Milliseconds()
	setAt := func(nowMs int64) Op { return newSetOp("a", 1).withTTL(1500).withDeadline(nowMs + 1500) }
	requireResults(t, HashMap, map[string]scenario{
		"a step forward passes the default TTL": newSequentialScenario(newSetOp("a", 1).withDeadline(DefaultTTL.Milliseconds()), newAbsentGetOp()).withClockStep(1, year),
		"a step back does not undo an expiry":   newSequentialScenario(newSetOp("a", 1).withDeadline(DefaultTTL.Milliseconds()), newSizeOp(0), newAbsentGetOp()).withClockStep(1, year).withClockStep(2, -year),
		"a step back moves a deadline":          newSequentialScenario(setAt(0), newGetOp("a", 1).withDeadline(1500-yearMs), newAbsentGetOp()).withClockStep(1, -year),
		"a TTL after a step back":               newSequentialScenario(newAbsentGetOp(), setAt(1000-yearMs), newGetOp("a", 1).withDeadline(2500-yearMs), newAbsentGetOp()).withClockStep(1, -year),
	}, map[string]scenario{
		"a step forward extends a TTL":     newSequentialScenario(setAt(0), newSizeOp(1), newSizeOp(1)).withClockStep(1, year),
		"a step back shortens a TTL":       newSequentialScenario(setAt(0), newAbsentGetOp()).withClockStep(1, -year),
		"the default TTL ends in an hour":  newSequentialScenario(newSetOp("a", 1), newAbsentGetOp()).withClockStep(1, time.Hour),
		"early after a step back":          newSequentialScenario(newAbsentGetOp(), newAbsentGetOp(), setAt(2000), newAbsentGetOp()).withClockStep(1, year).withClockStep(2, -year),
		"late after a step back":           newSequentialScenario(newAbsentGetOp(), setAt(1000-yearMs), newSizeOp(1), newSizeOp(1)).withClockStep(1, -year),
		"a deadline from before the step":  newSequentialScenario(newAbsentGetOp(), setAt(1000)).withClockStep(1, -year),
		"a deadline past the clock bound":  newSequentialScenario(setAt(5100)).withClockOffset(5 * time.Second),
		"an expiry before the clock bound": newSequentialScenario(newSetOp("a", 1).withTTLAndDeadline(6100), newAbsentGetOp()).withClockOffset(5 * time.Second),
	})
}
