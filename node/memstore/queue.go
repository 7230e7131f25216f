package memstore

import (
	"cmp"
	"iter"

	"github.com/tidwall/btree"
)

// message is a queue's item. It never changes: hiding or revealing one makes a copy.
type message struct {
	priority float64
	serial   uint64
	deadline int64
	value    string
	lease    readLease // Zero while the message is visible.
}

// readLease is one read's lease on the messages that it took.
type readLease struct {
	until  int64
	serial uint64
	// firstUntil is the time that the read's id encodes, once an extension has replaced it. Else zero.
	firstUntil int64
}

func (h readLease) extendedTo(until int64) readLease {
	return readLease{until: until, serial: h.serial, firstUntil: cmp.Or(h.firstUntil, h.until)}
}

func (m *message) expiry() int64 { return m.deadline }

func (m *message) withLease(h readLease) *message {
	held := *m
	held.lease = h
	return &held
}

func deliveredBefore(a, b *message) bool {
	if a.priority != b.priority {
		return a.priority > b.priority
	}
	return a.serial < b.serial
}

func expiresBefore(a, b *message) bool {
	if a.deadline != b.deadline {
		return a.deadline < b.deadline
	}
	return a.serial < b.serial
}

func revealedBefore(a, b *message) bool {
	switch {
	case a.lease.until != b.lease.until:
		return a.lease.until < b.lease.until
	case a.lease.serial != b.lease.serial:
		return a.lease.serial < b.lease.serial
	default:
		return a.serial < b.serial
	}
}

func addedBefore(a, b *message) bool { return a.serial < b.serial }

func readBefore(a, b *message) bool {
	if a.lease.serial != b.lease.serial {
		return a.lease.serial < b.lease.serial
	}
	return a.serial < b.serial
}

type queue struct {
	visible, hidden *btree.BTreeG[*message] // In order of delivery.
	byLease         *btree.BTreeG[*message] // The hidden ones; a read's messages lie together.
	extended        *btree.BTreeG[*message] // Those whose read was extended, by read.
	// These two have all messages. The leases seen here may be out of date.
	byDeadline, bySerial *btree.BTreeG[*message]
	size                 int64
	changes              changeSet
}

func newQueue() *queue {
	return &queue{
		visible:    newTree(deliveredBefore),
		hidden:     newTree(deliveredBefore),
		byLease:    newTree(revealedBefore),
		extended:   newTree(readBefore),
		byDeadline: newTree(expiresBefore),
		bySerial:   newTree(addedBefore),
	}
}

func (q *queue) count() int     { return q.byDeadline.Len() }
func (q *queue) bytes() int64   { return q.size }
func (q *queue) nextDue() int64 { return min(q.nextExpiry(), q.nextReveal()) }

func (q *queue) nextExpiry() int64 {
	if m, ok := q.byDeadline.Min(); ok {
		return m.deadline
	}
	return noDeadline
}

func (q *queue) nextReveal() int64 {
	if m, ok := q.byLease.Min(); ok {
		return m.lease.until
	}
	return noDeadline
}

func (q *queue) sweepOne() (revealed bool) {
	if q.nextReveal() < q.nextExpiry() {
		m, _ := q.byLease.Min()
		q.revealMessage(m)
		return true
	}
	m, _ := q.byDeadline.Min()
	q.delete(m)
	return false
}

// cloneForWrite copies only the two trees that a snapshot reads.
func (q *queue) cloneForWrite() contents {
	fork := *q
	fork.visible, fork.hidden = q.visible.Copy(), q.hidden.Copy()
	return &fork
}

// insert uses Load, which is quick at the end of a tree, where most messages go.
func (q *queue) insert(m *message) {
	q.size += int64(len(m.value))
	q.byDeadline.Load(m)
	q.bySerial.Load(m)
	q.indexVisibility(m)
}

func (q *queue) setChangeSet(changes changeSet) { q.changes = changes }

func (q *queue) markChanged(m *message) {
	if q.changes != nil {
		q.changes[itemID{serial: m.serial}] = struct{}{}
	}
}

func (q *queue) indexVisibility(m *message) {
	q.markChanged(m)
	if m.lease == (readLease{}) {
		q.visible.Load(m)
		return
	}
	q.hidden.Load(m)
	q.byLease.Load(m)
	if m.lease.firstUntil != 0 {
		q.extended.Load(m)
	}
}

func (q *queue) unindexVisibility(m *message) {
	held := deleteMessage(q.hidden, m)
	if held == nil {
		deleteMessage(q.visible, m)
		return
	}
	deleteMessage(q.byLease, held)
	if held.lease.firstUntil != 0 {
		deleteMessage(q.extended, held)
	}
}

// deleteMessage returns the tree's copy of m, or nil. It is quick at the start of a tree, where most messages leave.
func deleteMessage(tree *btree.BTreeG[*message], m *message) (deleted *message) {
	if first, ok := tree.Min(); ok && first.serial == m.serial {
		deleted, _ = tree.PopMin()
	} else if ok {
		deleted, _ = tree.Delete(m)
	}
	return deleted
}

func (q *queue) delete(m *message) {
	q.markChanged(m)
	q.size -= int64(len(m.value))
	deleteMessage(q.byDeadline, m)
	deleteMessage(q.bySerial, m)
	q.unindexVisibility(m)
}

func (q *queue) hideMessage(m *message, h readLease) {
	deleteMessage(q.visible, m)
	q.indexVisibility(m.withLease(h))
}

func (q *queue) revealMessage(m *message) { q.replaceLease(m, readLease{}) }

func (q *queue) replaceLease(m *message, h readLease) {
	q.unindexVisibility(m)
	q.indexVisibility(m.withLease(h))
}

// findMessage returns a message with its current lease, or nil.
func (q *queue) findMessage(serial uint64) *message {
	m, ok := q.bySerial.Get(&message{serial: serial})
	if !ok {
		return nil
	}
	if held, ok := q.hidden.Get(m); ok {
		return held
	}
	m, _ = q.visible.Get(m)
	return m
}

// resolveLease returns the lease that a read id encodes, with any extension applied.
func (q *queue) resolveLease(h readLease) readLease {
	q.extended.Ascend(&message{lease: h}, func(m *message) bool {
		if m.lease.serial == h.serial && m.lease.firstUntil == h.until {
			h = m.lease
		}
		return false
	})
	return h
}

// listLeasedMessages returns the messages that a read still hides.
func (q *queue) listLeasedMessages(h readLease) []*message {
	const usualCount = 16
	held := make([]*message, 0, usualCount)
	q.byLease.Ascend(&message{lease: h}, func(m *message) bool {
		if m.lease == h {
			held = append(held, m)
		}
		return m.lease == h
	})
	return held
}

// visibleChangesBy reports whether a sweep up to now could alter the set of visible messages.
func (q *queue) visibleChangesBy(now int64) bool {
	changes, skipped := q.nextReveal() <= now, 0
	q.byDeadline.Scan(func(m *message) bool {
		if changes || m.deadline > now {
			return false
		}
		_, visible := q.visible.Get(m)
		skipped++
		changes = visible || skipped > maxSkips
		return true
	})
	return changes
}

// iterateAfter yields the visible and hidden messages that follow last, or all of them if last is nil.
func (q *queue) iterateAfter(last *message) iter.Seq[*message] {
	return func(yield func(*message) bool) {
		visible, hidden := newCursorAfter(q.visible, last), newCursorAfter(q.hidden, last)
		for visible.ok || hidden.ok {
			first := visible
			if !visible.ok || hidden.ok && deliveredBefore(hidden.Item(), visible.Item()) {
				first = hidden
			}
			if !yield(first.Item()) {
				return
			}
			first.ok = first.Next()
		}
	}
}

type cursor struct {
	btree.IterG[*message]
	ok bool
}

func newCursorAfter(tree *btree.BTreeG[*message], last *message) *cursor {
	c := &cursor{IterG: tree.Iter()}
	if last == nil {
		c.ok = c.First()
	} else {
		c.ok = c.Seek(&message{priority: last.priority, serial: last.serial + 1})
	}
	return c
}
