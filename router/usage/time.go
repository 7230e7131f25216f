package usage

import (
	"math/rand/v2"
	"time"

	"github.com/playshard/playshard/node/grouptime"
)

// advanceHold returns the time by which the history is pruned, which ignores a step of the cluster time until that
// step has persisted. It is the Unix epoch for the first hour of a run.
func (r *Recorder) advanceHold(now time.Time) time.Time {
	monotonicMs := r.cfg.Monotonic().Milliseconds()
	r.hold.Advance(monotonicMs-r.holdAtMs, now.UnixMilli(), true)
	r.holdAtMs = monotonicMs
	return time.UnixMilli(r.hold.TimeMs)
}

// handleBackwardStep begins new points if the cluster time has stepped back since lastSeen. They are saved as those
// of another run, so they overwrite no earlier point of the same minute. It returns the next lastSeen.
func (r *Recorder) handleBackwardStep(lastSeen time.Time) time.Time {
	now := r.cfg.Now()
	if lastSeen.Sub(now) <= grouptime.MinStepMs*time.Millisecond {
		return now
	}
	r.queryMu.Lock()
	defer r.queryMu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.collectCounts(false)
	if err := r.saveHistory(); err != nil {
		r.cfg.Logger.Warn("cannot save the usage history", "error", err)
	}
	r.history.runID = rand.Uint32()
	for _, rec := range r.spaces {
		rec.seconds, rec.minutes = nil, nil
	}
	return now
}
