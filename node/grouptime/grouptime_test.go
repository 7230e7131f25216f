package grouptime

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const (
	startMs  = 1_800_000_000_000
	minuteMs = 60_000
	dayMs    = 24 * HoldMs
)

func TestOnlyOneLeadersStampsShowElapsedTime(t *testing.T) {
	earlier := Stamp{NowMs: startMs, Source: 1, MonotonicMs: 500}
	require.EqualValues(t, 200, Stamp{NowMs: 0, Source: 1, MonotonicMs: 700}.ElapsedSince(earlier))
	require.Zero(t, Stamp{NowMs: startMs + 200, Source: 3, MonotonicMs: 700}.ElapsedSince(earlier))
}

func TestShiftHidesOnlyBackwardSteps(t *testing.T) {
	for name, row := range map[string]struct {
		stepsMs []int64
		// expectedMs is how much the steps together take from a deadline.
		expectedMs int64
	}{
		"a forward step is real":                {[]int64{dayMs}, dayMs},
		"a step back is hidden":                 {[]int64{-dayMs}, 0},
		"a forward step is not taken back":      {[]int64{dayMs, -dayMs}, dayMs},
		"a step back is undone":                 {[]int64{-dayMs, dayMs}, 0},
		"two steps back are undone in turn":     {[]int64{-dayMs, -HoldMs, HoldMs, dayMs}, 0},
		"two steps back are undone at once":     {[]int64{-dayMs, -dayMs, 2 * dayMs}, 0},
		"an unrelated forward step stays real":  {[]int64{-dayMs, HoldMs}, HoldMs},
		"a correction that overshoots a little": {[]int64{-dayMs, dayMs + minuteMs}, minuteMs},
	} {
		var shift Shift
		nowMs, shiftedMs := int64(startMs), int64(startMs)
		for _, stepMs := range row.stepsMs {
			nowMs += stepMs + minuteMs
			shiftedMs = shift.Advance(shiftedMs, Stamp{Source: 1}, Stamp{NowMs: nowMs, Source: 1, MonotonicMs: minuteMs})
		}
		require.Equal(t, row.expectedMs, shiftedMs-startMs-int64(len(row.stepsMs))*minuteMs, name)
	}
}

func TestHoldFollowsAStepAfterAnHour(t *testing.T) {
	for _, stepMs := range []int64{dayMs, -dayMs} {
		h := Hold{TimeMs: startMs}
		h.Advance(0, startMs+stepMs, true)
		h.Advance(HoldMs-1, startMs+stepMs+HoldMs-1, true)
		require.EqualValues(t, startMs+HoldMs-1, h.TimeMs)
		h.Advance(1, startMs+stepMs+HoldMs, true)
		require.Equal(t, Hold{TimeMs: startMs + stepMs + HoldMs}, h)
	}
}

func TestHoldDefersBackwardStepOnRequest(t *testing.T) {
	h := Hold{TimeMs: startMs}
	h.Advance(0, startMs-dayMs, true)
	h.Advance(HoldMs, startMs-dayMs+HoldMs, false)
	require.EqualValues(t, startMs+HoldMs, h.TimeMs)
	h.Advance(0, startMs-dayMs+HoldMs, true)
	require.EqualValues(t, startMs-dayMs+HoldMs, h.TimeMs)
}

func TestHoldMovesForwardOnlyToAnOffsetThatHasHeld(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type entry struct{ runningMs, offsetMs int64 }
		h, entries := Hold{TimeMs: startMs}, []entry{{}}
		for range 30 {
			last := entries[len(entries)-1]
			elapsedMs := rapid.Int64Range(0, 40).Draw(t, "minutes") * minuteMs
			next := entry{last.runningMs + elapsedMs, rapid.Int64Range(-1, 3).Draw(t, "days") * dayMs}
			entries = append(entries, next)
			beforeMs := h.TimeMs - startMs - last.runningMs
			h.Advance(elapsedMs, startMs+next.runningMs+next.offsetMs, true)
			afterMs := h.TimeMs - startMs - next.runningMs
			for i := len(entries) - 1; afterMs > beforeMs; i-- {
				require.GreaterOrEqual(t, entries[i].offsetMs, afterMs)
				if next.runningMs-entries[i].runningMs >= HoldMs {
					break
				}
			}
		}
	})
}

func TestShiftCountsTimeWithoutLeader(t *testing.T) {
	const gapMs = 2000
	for name, row := range map[string]struct {
		shift  Shift
		stepMs int64
	}{
		"a gap as long as an earlier step back":       {Shift{TotalMs: gapMs, LastMs: gapMs}, 0},
		"a gap while the last of two steps is undone": {Shift{TotalMs: dayMs + minuteMs, LastMs: dayMs}, dayMs},
		"a gap while both steps are undone":           {Shift{TotalMs: dayMs + minuteMs, LastMs: dayMs}, dayMs + minuteMs},
	} {
		previousMs := startMs + row.shift.TotalMs
		shiftedMs := row.shift.Advance(previousMs, Stamp{NowMs: startMs, Source: 1}, Stamp{NowMs: startMs + row.stepMs + gapMs, Source: 2})
		require.Equal(t, previousMs+gapMs, shiftedMs, name)
	}
}
