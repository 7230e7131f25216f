package memstore

import (
	"github.com/tidwall/btree"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// sweepSteps is how many items BeginEntry expires or reveals, a few milliseconds' work at most. The
// entry's Ops may do as many again between them. Replicas must agree on it.
const sweepSteps = 2048

// Advance is BeginEntry for an entry of format 1 or 2.
func (s *Store) Advance(nowMs int64) {
	s.sessions.Advance(nowMs, s.sweepSteps)
	s.now = s.sessions.Now
	s.sweepDue()
}

func (s *Store) sweepDue() {
	s.catchUpSteps = s.sweepSteps
	for steps := s.sweepSteps; steps > 0 && getFirstDue(s.schedule) <= s.now; {
		first, _ := s.schedule.Min()
		steps = s.sweepSpace(first.target, steps)
	}
}

// NextDue returns the earliest cluster time at which an entry has work, or 0 if it has none. While there is
// a backlog, that time has already been logged.
func (s *Store) NextDue() int64 {
	due := s.sessions.NextDue()
	if first, ok := s.schedule.Min(); ok {
		due = min(due, s.toClusterTime(first.due))
	}
	if due == noDeadline {
		return 0
	}
	return due
}

// sweepForOp sweeps the expired items that block op, so that it need not wait for the backlog of other
// structures and universes. It reports whether it swept anything.
func (s *Store) sweepForOp(op *peerv1.Op) bool {
	kind, before := op.Kind, s.catchUpSteps
	if op.Verb == peerv1.Verb_ADD || op.Verb == peerv1.Verb_TAKE {
		kind = pb.Kind_QUEUE
	}
	t := s.findTarget(op, kind)
	if t.structure != nil {
		s.catchUpSteps = s.sweepStructure(t, s.catchUpSteps)
	}
	if op.Verb != peerv1.Verb_TAKE { // The others may be waiting for the space's memory.
		s.catchUpSteps = s.sweepSpace(t.space, s.catchUpSteps)
	}
	return s.catchUpSteps < before
}

func (s *Store) sweepSpace(sp *space, steps int) (stepsLeft int) {
	for steps > 0 && getFirstDue(sp.schedule) <= s.now {
		first, _ := sp.schedule.Min()
		steps = s.sweepStructure(target{id: first.target, space: sp, structure: sp.findStructure(first.target)}, steps)
	}
	return steps
}

func (s *Store) sweepStructure(t target, steps int) (stepsLeft int) {
	st, revealed := s.getMutableStructure(t), false
	for ; steps > 0 && st.nextDue() <= s.now; steps-- {
		if t.isWatched() {
			s.publishNextSweep(&t, st)
		}
		revealed = st.sweepOne() || revealed
	}
	s.updateAccounting(t.space, st)
	if revealed {
		s.readyQueues.add(t.space, st)
	}
	return steps
}

// expiryEntry is an entry in a schedule, which orders targets by when they next need a sweep.
type expiryEntry[T any] struct {
	due    int64
	target T
}

// newSchedule breaks ties with compare, so that the order depends only on the current state.
func newSchedule[T any](compare func(a, b T) int) *btree.BTreeG[expiryEntry[T]] {
	return newTree(func(a, b expiryEntry[T]) bool {
		if a.due != b.due {
			return a.due < b.due
		}
		return compare(a.target, b.target) < 0
	})
}

func getFirstDue[T any](schedule *btree.BTreeG[expiryEntry[T]]) int64 {
	if first, ok := schedule.Min(); ok {
		return first.due
	}
	return noDeadline
}

// rescheduleEntry moves an entry from *scheduledDue to due, either of which may be noDeadline.
func rescheduleEntry[T any](schedule *btree.BTreeG[expiryEntry[T]], target T, scheduledDue *int64, due int64) (moved bool) {
	if *scheduledDue == due {
		return false
	}
	if due != noDeadline {
		schedule.Set(expiryEntry[T]{due, target})
	}
	schedule.Delete(expiryEntry[T]{*scheduledDue, target})
	*scheduledDue = due
	return true
}
