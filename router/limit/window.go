package limit

import (
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	windowLength = peerv1.LimitWindow
	// Units added within one resolution interval share an entry, which bounds a window at 6,000 entries. The entry
	// takes the latest of their times, so units expire up to resolution late, and never early.
	resolution = 10 * time.Millisecond
)

type entry struct {
	at    time.Duration
	units int64
}

// tryCoalesce adds units to e if now is in e's resolution interval, and reports whether it did.
func (e *entry) tryCoalesce(now time.Duration, units int64) bool {
	if now/resolution > e.at/resolution {
		return false
	}
	e.at = max(e.at, now)
	e.units += units
	return true
}

// getTimeToExpiry returns a duration <= 0 once e has expired.
func (e *entry) getTimeToExpiry(now time.Duration) time.Duration { return e.at + windowLength - now }

// window counts the units of the last minute. Call expireEntries before reading it. Invariant: total == the sum of
// the entries' units.
type window struct {
	entries ring[entry]
	total   int64
}

func (w *window) addUnits(now time.Duration, units int64) {
	w.total += units
	if w.entries.len() == 0 || !w.entries.at(w.entries.tail-1).tryCoalesce(now, units) {
		w.entries.push(entry{now, units})
	}
}

func (w *window) expireEntries(now time.Duration) {
	for ; w.entries.len() > 0; w.entries.head++ {
		oldest := w.entries.at(w.entries.head)
		if oldest.getTimeToExpiry(now) > 0 {
			return
		}
		w.total -= oldest.units
	}
}

// refundUnits removes the newest units.
func (w *window) refundUnits(units int64) {
	for units > 0 && w.entries.len() > 0 {
		newest := w.entries.at(w.entries.tail - 1)
		taken := min(units, newest.units)
		newest.units -= taken
		w.total -= taken
		units -= taken
		if newest.units == 0 {
			w.entries.tail--
		}
	}
}

// computeReleaseDelay returns the delay until the oldest units have expired, or windowLength if units > total.
func (w *window) computeReleaseDelay(now time.Duration, units int64) time.Duration {
	if units > w.total {
		return windowLength
	}
	for i := w.entries.head; i != w.entries.tail; i++ {
		e := w.entries.at(i)
		if units -= e.units; units <= 0 {
			return e.getTimeToExpiry(now)
		}
	}
	return windowLength
}
