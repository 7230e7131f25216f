package limit

import "time"

// SlidingWindow counts the units of the last minute, for a limit that one node enforces alone. It is not safe for
// concurrent use. The zero value is empty.
type SlidingWindow struct{ window window }

// ComputeDelay returns 0 if units more fit under limit now, and otherwise the delay until they may.
func (w *SlidingWindow) ComputeDelay(now time.Duration, units, limit int64) time.Duration {
	if excess := w.CountUnits(now) + units - limit; excess > 0 {
		return w.window.computeReleaseDelay(now, excess)
	}
	return 0
}

// AddUnits counts units at the time now.
func (w *SlidingWindow) AddUnits(now time.Duration, units int64) { w.window.addUnits(now, units) }

// CountUnits returns the units of the minute before now.
func (w *SlidingWindow) CountUnits(now time.Duration) int64 {
	w.window.expireEntries(now)
	return w.window.total
}
