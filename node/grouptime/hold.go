package grouptime

// HoldMs is how much monotonic time a step of the cluster time must last before Hold follows it.
const HoldMs = 60 * 60 * 1000

// Hold keeps the time by which durable data is purged. That advances with the monotonic clock, and follows
// a step of the cluster time, in either direction, only once the step has held for HoldMs. The zero
// Hold trusts no time yet.
type Hold struct {
	TimeMs int64
	// StepMs is how far the cluster time has been from TimeMs, at the least, throughout the last HeldMs.
	// It is zero while the two agree.
	StepMs, HeldMs int64
}

// Advance takes the time that has passed since the last call, and the cluster time. Unless mayStepBack, a
// step back is deferred: the caller has expired data that would become visible again.
func (h *Hold) Advance(elapsedMs, nowMs int64, mayStepBack bool) {
	stepMs := nowMs - h.TimeMs - elapsedMs
	if abs(stepMs) <= MinStepMs {
		*h = Hold{TimeMs: max(h.TimeMs, nowMs)}
		return
	}
	h.TimeMs += elapsedMs
	switch {
	case stepMs > 0 && h.StepMs > 0:
		h.StepMs, h.HeldMs = min(h.StepMs, stepMs), h.HeldMs+elapsedMs
	case stepMs < 0 && h.StepMs < 0:
		h.StepMs, h.HeldMs = max(h.StepMs, stepMs), h.HeldMs+elapsedMs
	default:
		h.StepMs, h.HeldMs = stepMs, 0
	}
	if h.HeldMs >= HoldMs && (h.StepMs > 0 || mayStepBack) {
		*h = Hold{TimeMs: h.TimeMs + h.StepMs}
		h.Advance(0, nowMs, mayStepBack) // The rest of the step begins to hold now.
	}
}

// RaiseTo moves TimeMs up to a time that another Hold has reached, and keeps what remains of a forward step.
func (h *Hold) RaiseTo(timeMs int64) {
	switch gainMs := timeMs - h.TimeMs; {
	case gainMs <= 0:
	case h.StepMs > gainMs:
		h.TimeMs, h.StepMs = timeMs, h.StepMs-gainMs
	default:
		*h = Hold{TimeMs: timeMs}
	}
}
