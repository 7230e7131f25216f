package model

import (
	"cmp"
	"math"
	"slices"
)

type message struct {
	value    string
	priority float64
	deadline deadline
	delivery delivery
	lease    lease // Zero while the message is visible.
	// maybeLeased is set if a Read with an unknown outcome may hide the message, or may have released it.
	maybeLeased bool
}

// lease is one Read's invisibility window on the messages that it returned.
type lease struct {
	readID   string
	deadline deadline
}

func (m message) isHidden() bool { return m.lease != lease{} }

func (m message) mayBeExpired(s step) bool { return m.deadline.mayHavePassed(s) }

func (m message) mustBeVisible(s step) bool {
	return !m.isHidden() && !m.maybeLeased && !m.mayBeExpired(s)
}

func (m message) mayBeVisible(s step) bool { return !m.isHidden() || m.lease.deadline.mayHavePassed(s) }

func (m message) matchesItem(s step, item Item) bool {
	_, ok := m.deadline.narrowRange(s, item.ExpiresAtMs)
	return ok && item.Value == m.value && item.Rank == m.priority
}

// queue is the state of a queue, in order of delivery. Its methods do not modify memory that it shares.
//
// A wide ClockBound can leave dozens of deadlines undecided, too many to try each outcome. So a
// deadline that may have passed stays in the state until a response shows that it has.
type queue []message

func (q queue) equal(other queue) bool { return slices.Equal(q, other) }

func (q queue) getSuccessors(s step) []queue {
	q = q.withoutMessages(func(m message) bool { return m.deadline.hasPassed(s) })
	q = q.endLeases(func(l lease) bool { return l.deadline.hasPassed(s) })
	switch {
	case s.Input.Verb == Add:
		return keepIf(q.applyAdd(s))
	case s.Input.Verb == Read && s.Output.Unknown:
		return []queue{q.applyUnknownRead(s)}
	case s.Input.Verb == Read:
		return keepIf(q.applyRead(s))
	case s.Input.Verb == Discard:
		return q.applyDiscard(s)
	default:
		return keepIf(q, s.Input.Verb == Size && q.mayHaveSize(s))
	}
}

func (q queue) applyAdd(s step) (queue, bool) {
	m, ok := message{value: s.Input.Value, priority: s.Input.Rank, deadline: s.newDeadline(), delivery: s.delivery}, true
	if !s.Output.Unknown {
		m.deadline, ok = m.deadline.narrowRange(s, s.Output.ExpiresAtMs)
	}
	isReordered := func(ahead message) bool { return ahead.priority == m.priority && m.delivery.isBefore(ahead.delivery) }
	return slices.Concat(q, queue{m}).sortMessages(), ok && !slices.ContainsFunc(q, isReordered)
}

func (q queue) applyRead(s step) (queue, bool) {
	in, items := s.Input, s.Output.Items
	if len(items) > in.Count || in.AllOrNothing && len(items) < in.Count {
		return q, len(items) == 0 && q.countMessages(s, message.mustBeVisible) < in.Count
	}
	for _, m := range q {
		if m.isHidden() && m.mayBeVisible(s) && slices.ContainsFunc(items, func(item Item) bool { return m.matchesItem(s, item) }) {
			q = q.endLeases(func(l lease) bool { return l == m.lease })
		}
	}
	var next queue
	matched := 0
	for _, m := range q {
		switch {
		case m.isHidden() || matched == in.Count:
		case matched < len(items) && m.matchesItem(s, items[matched]):
			m.lease, m.maybeLeased = lease{s.Output.ReadID, s.newDeadline()}, false
			matched++
		case m.maybeLeased:
		case m.mayBeExpired(s):
			continue // The read skipped it, so it has expired.
		default:
			return q, false
		}
		next = append(next, m)
	}
	return next.sortMessages(), matched == len(items)
}

// applyUnknownRead marks each message that the read can have hidden.
func (q queue) applyUnknownRead(s step) queue {
	q = slices.Clone(q)
	for i, remaining := 0, s.Input.Count; i < len(q) && remaining > 0; i++ {
		if q[i].mustBeVisible(s) {
			remaining--
		}
		q[i].maybeLeased = q[i].mayBeVisible(s)
	}
	return q
}

// applyDiscard removes nothing if the read's invisibility window has ended.
func (q queue) applyDiscard(s step) []queue {
	isLeased := func(m message) bool { return m.lease.readID == s.Input.ReadID }
	states := []queue{q.withoutMessages(isLeased)}
	if i := slices.IndexFunc(q, isLeased); i >= 0 && q[i].mayBeVisible(s) {
		states = append(states, q.endLeases(func(l lease) bool { return l == q[i].lease }))
	}
	return states
}

func (q queue) mayHaveSize(s step) bool {
	minSize, maxSize := len(q)-q.countMessages(s, message.mayBeExpired), len(q)
	if s.Input.OnlyVisible {
		minSize, maxSize = q.countMessages(s, message.mustBeVisible), q.countMessages(s, message.mayBeVisible)
	}
	return minSize <= s.Output.Size && s.Output.Size <= maxSize
}

func (q queue) countMessages(s step, predicate func(message, step) bool) (count int) {
	for _, m := range q {
		if predicate(m, s) {
			count++
		}
	}
	return count
}

func (q queue) withoutMessages(predicate func(message) bool) queue {
	return slices.DeleteFunc(slices.Clone(q), predicate)
}

func (q queue) endLeases(predicate func(lease) bool) queue {
	q = slices.Clone(q)
	for i, m := range q {
		if m.isHidden() && predicate(m.lease) {
			q[i].lease = lease{}
		}
	}
	return q
}

// sortMessages sorts q in place. Messages that are hidden with no deadline go last, by value, so that
// states which differ only in their order are one state.
func (q queue) sortMessages() queue {
	getSortKey := func(m message) (float64, string) {
		if m.lease.deadline == noDeadline {
			return math.Inf(1), m.value
		}
		return -m.priority, ""
	}
	slices.SortStableFunc(q, func(a, b message) int {
		aRank, aValue := getSortKey(a)
		bRank, bValue := getSortKey(b)
		return cmp.Or(cmp.Compare(aRank, bRank), cmp.Compare(aValue, bValue))
	})
	return q
}
