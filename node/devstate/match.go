package devstate

import (
	"math"
	"math/rand/v2"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Call holds the properties of a call that a fault matches on.
type Call struct {
	Method, Structure string
	// ThrottleStatus is the status with which the universe's quota would reject the call.
	ThrottleStatus pb.Status
}

// Effect is what the faults do to one call. The zero Effect does nothing.
type Effect struct {
	// Latency delays the response.
	Latency time.Duration
	// Err, unless nil, is the response.
	Err *pb.Error
	// SkipsCall says that the call must not be executed.
	SkipsCall bool
}

// HasFaults reports whether a fault is set, with one atomic load. s may be nil.
func (s *State) HasFaults() bool { return s != nil && s.shared.faultCount.Load() != 0 }

// ApplyFaults counts call against the oldest fault that matches it and has a failure, and against every matching fault
// that has only a latency. The longest of their latencies applies.
func (s *State) ApplyFaults(call Call) (effect Effect) {
	s.mu.Lock()
	defer s.mu.Unlock()
	hasMatchedFailure := false
	for _, f := range s.readFaults() {
		hasFailure := f.Failure != pb.Fault_NO_FAILURE
		if hasFailure && hasMatchedFailure || !f.matchesCall(call) {
			continue
		}
		position, ok := s.countCall(f)
		hasMatchedFailure = hasMatchedFailure || ok && hasFailure
		if !ok || position <= f.Skip {
			continue
		}
		effect.Latency = max(effect.Latency, time.Duration(f.LatencyMs)*time.Millisecond)
		if hasFailure {
			effect.Err, effect.SkipsCall = f.buildError(call), f.Failure != pb.Fault_UNKNOWN_APPLIED
		}
	}
	return effect
}

func (f storedFault) matchesCall(call Call) bool {
	return (f.Method == "" || f.Method == call.Method) && (f.Structure == "" || f.Structure == call.Structure) &&
		(!isUnknownOutcome(f.Failure) || mayHaveUnknownOutcome[call.Method])
}

// countCall returns the call's position among those that f has counted, from 1. It reports false if f is removed
// or used up, or if its percent spares the call.
func (s *State) countCall(f storedFault) (position int64, ok bool) {
	slot, isSpared := &s.shared.slots[f.index], f.Percent != nil && rand.Float64()*100 >= *f.Percent
	for {
		f.value = slotValue(slot.Load())
		count := f.value.getCallCount()
		if f.value.getFaultID() != f.Id || f.isUsedUp() || isSpared && count >= f.Skip {
			return 0, false
		}
		if count == math.MaxUint32 || slot.CompareAndSwap(uint64(f.value), uint64(f.value)+1) {
			return count + 1, true
		}
	}
}

func (f storedFault) buildError(call Call) *pb.Error {
	if f.Failure != pb.Fault_THROTTLED {
		err := pb.Unavailablef("injected fault %d has failed this %s", f.Id, call.Method)
		err.OutcomeUnknown = isUnknownOutcome(f.Failure)
		return err
	}
	err := pb.Errorf(call.ThrottleStatus, pb.Cause_UNIVERSE_UNITS, "injected fault %d has throttled this %s", f.Id, call.Method)
	if call.Method == PublishMethod {
		err.Cause = pb.Cause_UNIVERSE_MESSAGES
	}
	err.RetryAfterMs = time.Second.Milliseconds()
	return err
}
