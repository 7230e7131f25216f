// Package grouptime derives a state machine's times from the stamps of its log entries. It reads no clock.
//
// The cluster time in a [Stamp] can step in either direction. The leader's monotonic time beside it
// distinguishes such a step from time that has passed. [Shift] hides steps back from deadlines, and [Hold]
// hides every step from purges until it has lasted. All times are in milliseconds.
package grouptime

// MinStepMs is the largest jump of the cluster time that counts as a difference between two leaders' clocks,
// and not as a step.
const MinStepMs = 1000

// Stamp is the time of a log entry.
type Stamp struct {
	// NowMs is the cluster time.
	NowMs int64
	// Source identifies the monotonic clock that MonotonicMs was read from. It is zero in the entries of
	// formats 1 and 2, whose time never steps back.
	Source      uint64
	MonotonicMs int64
}

// IsLegacy reports whether the stamp is of format 1 or 2.
func (s Stamp) IsLegacy() bool { return s.Source == 0 }

// ElapsedSince returns the time that is known to have passed since an earlier stamp. Across a change of
// leader that is zero, so the gap counts as a forward step.
func (s Stamp) ElapsedSince(earlier Stamp) int64 {
	if s.Source != earlier.Source {
		return 0
	}
	return max(s.MonotonicMs-earlier.MonotonicMs, 0)
}

func abs(n int64) int64 { return max(n, -n) }
