package grouptime

// Shift keeps a time for deadlines that never goes back: the cluster time plus TotalMs. So after a step back
// each deadline is as far away as it was, and nothing that has expired returns.
type Shift struct {
	// TotalMs is the sum of the steps back that have not been undone.
	TotalMs int64
	// LastMs is the latest of them.
	LastMs int64
}

// minUndoAcrossLeadersMs is longer than a failover or a restart takes. A shorter gap between two leaders'
// stamps is time that has passed, even if it is as long as an earlier step back.
const minUndoAcrossLeadersMs = 5 * 60 * 1000

// Advance returns the shifted time of the entry with stamp, given the shifted time and the stamp of the
// entry before it.
//
// A forward step is real, unless it is within a tenth of the last step back, or of all of them. It then
// corrects a clock that was set back by mistake, and must not expire what that step did not prolong.
func (s *Shift) Advance(previousMs int64, previous, stamp Stamp) int64 {
	stepMs := stamp.NowMs + s.TotalMs - previousMs - stamp.ElapsedSince(previous)
	// A step across a change of leader includes the time without one. The nearer match absorbs less of that.
	nearestMs := s.TotalMs
	if abs(stepMs-s.LastMs) < abs(stepMs-s.TotalMs) {
		nearestMs = s.LastMs
	}
	mayBeUndo := stamp.Source == previous.Source || stepMs >= minUndoAcrossLeadersMs
	switch {
	case stepMs < -MinStepMs:
		s.TotalMs, s.LastMs = s.TotalMs-stepMs, -stepMs
	case mayBeUndo && abs(stepMs-nearestMs) <= nearestMs/10:
		s.undoStep(min(stepMs, nearestMs))
	}
	return max(previousMs, stamp.NowMs+s.TotalMs)
}

func (s *Shift) undoStep(stepMs int64) {
	s.TotalMs -= stepMs
	s.LastMs = s.TotalMs
}
