// Package dedup makes a state machine's writes safe to send again. It keeps each client's results above an
// acknowledged floor, so that a copy of a write gets the first one's result, and it rejects a copy whose
// result it may no longer have. It counts what each universe keeps, and rejects new writes of a universe
// that has used its part of the budget in the Op.
package dedup

import (
	"cmp"
	"iter"
	"math"
	"time"

	"github.com/tidwall/btree"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// RetentionMs is how far a write's first attempt may lie from the cluster time.
	RetentionMs = int64(peerv1.WriteRetention / time.Millisecond)
	// IdleMs outlasts any copy of a write that has been applied: that write's first attempt lay at
	// most RetentionMs ahead, and its copies are accepted for RetentionMs more.
	IdleMs = 2*RetentionMs + 1

	maxOversized = 128
)

// Clock is the part of a Table that belongs to no session.
type Clock struct {
	// Now is the time by which outcomes age. It never goes back.
	Now int64
	// Stamp is the cluster time of the current entry.
	Stamp int64
	// IsMonotonic is set once AdvanceBy has been called. Now then counts only time that has passed, so a step
	// of the cluster time drops no outcome. Until then, Now is the highest Stamp.
	IsMonotonic bool
	// DroppedUpTo is at least the first attempt of any write whose outcome was dropped for its age.
	DroppedUpTo int64
}

// Table holds a group's sessions, whose results are of type T. It is not safe for concurrent use.
type Table[T any] struct {
	Clock
	// OnChange, if set, is called for each session and outcome that may be about to change. It is for a
	// state machine that stores the table incrementally. Sequence 0 represents the session alone.
	OnChange func(id ID, sequence uint64)
	// OnRetiredChange, if set, is called for each Retired that has been changed or dropped.
	OnRetiredChange func(id ID)

	cowGeneration uint64 // The number of copies taken. A session with a lower cowGeneration is shared with one.
	byID          *btree.BTreeG[Entry[T]]
	// schedule orders the sessions by their next idle check. Writes do not touch it.
	schedule *btree.BTreeG[idleCheck]
	// edited is the session that getMutableSession last returned, unless it has been dropped or shared since.
	edited  Entry[T]
	retired retiredSet

	measure         Measure[T]
	usageByUniverse map[int64]*usage
	totalBytes      int64
	// oversized is a ring of the only sessions that may keep spare capacity, which usage does not count.
	oversized     [maxOversized]ID
	nextOversized int
}

// Entry is a session in its table.
type Entry[T any] struct {
	ID ID
	// Due is when Advance next checks whether it is idle.
	Due int64
	*Session[T]
}

type idleCheck struct {
	due int64
	id  ID
}

// NewTable returns a table without sessions.
func NewTable[T any](measure Measure[T]) Table[T] {
	options := btree.Options{NoLocks: true}
	return Table[T]{
		measure: measure, usageByUniverse: map[int64]*usage{}, retired: newRetiredSet(),
		byID: btree.NewBTreeGOptions(func(a, b Entry[T]) bool { return a.ID.Compare(b.ID) < 0 }, options),
		schedule: btree.NewBTreeGOptions(func(a, b idleCheck) bool {
			return cmp.Or(cmp.Compare(a.due, b.due), a.id.Compare(b.id)) < 0
		}, options),
	}
}

// AdvanceBy starts a log entry of the cluster time nowMs, which comes elapsedMs after the last. It checks
// no more than steps sessions that may be idle.
func (t *Table[T]) AdvanceBy(elapsedMs, nowMs int64, steps int) {
	t.Now, t.Stamp, t.IsMonotonic = t.Now+elapsedMs, nowMs, true
	t.dropIdleSessions(steps)
}

// Advance is AdvanceBy for an entry of format 1 or 2.
func (t *Table[T]) Advance(nowMs int64, steps int) {
	t.Now, t.Stamp = max(t.Now, nowMs), nowMs
	t.dropIdleSessions(steps)
}

func (t *Table[T]) dropIdleSessions(steps int) {
	for ; steps > 0; steps-- {
		if first, ok := t.schedule.Min(); !ok || first.due > t.Now {
			return
		}
		first, _ := t.schedule.PopMin()
		entry, _ := t.Find(first.id)
		t.notifyChange(entry.ID, 0)
		if entry.Due = entry.LastWrite + IdleMs; entry.Due > t.Now {
			t.indexSession(entry)
			continue
		}
		t.byID.Delete(entry)
		t.releaseSession(entry)
		t.edited = Entry[T]{}
		t.DroppedUpTo = max(t.DroppedUpTo, entry.LatestFirstAttempt)
		lastSequence := entry.Floor
		for _, o := range entry.Outcomes() {
			t.notifyChange(entry.ID, o.Sequence)
			lastSequence = max(lastSequence, o.Sequence)
		}
		t.retireOutcomes(entry.ID, entry.Session, lastSequence)
	}
}

// NextDue returns the earliest cluster time at which an entry has work, or math.MaxInt64.
func (t *Table[T]) NextDue() int64 {
	if first, ok := t.schedule.Min(); ok {
		return first.due - t.getClockOffset()
	}
	return math.MaxInt64
}

// getClockOffset returns how far Now is ahead of the cluster time that first attempts are compared with.
func (t *Table[T]) getClockOffset() int64 {
	if t.IsMonotonic {
		return t.Now - t.Stamp
	}
	return 0
}

// Slot is the position of one write's outcome. It is valid until the table next changes.
type Slot[T any] struct {
	table     *Table[T]
	session   *Session[T]
	index     int
	seen      bool
	sequence  uint64
	keepUntil int64
}

// Admit finds the slot of a write that has an id, or returns the result of a write that must not be
// applied: STALE, or a retryable rejection if its universe may keep no more outcomes.
func (t *Table[T]) Admit(op *peerv1.Op) (slot Slot[T], rejection *peerv1.Result) {
	if !t.isWithinRetention(op) {
		return slot, &peerv1.Result{Code: peerv1.Code_STALE}
	}
	id := ID{op.Universe, op.Client}
	if rejection = t.checkBudget(op); rejection != nil {
		if _, found := t.Find(id); !found {
			return slot, rejection
		}
	}
	c := t.getMutableSession(id)
	t.dropObsoleteOutcomes(id, c)
	t.notifyChange(id, op.Sequence)
	if op.Sequence <= c.Floor || !t.isWithinRetention(op) { // Its own outcome may just have been dropped.
		return slot, &peerv1.Result{Code: peerv1.Code_STALE}
	}
	c.Floor = max(c.Floor, op.Floor)
	if rejection != nil { // What this write acknowledges may free enough.
		t.dropObsoleteOutcomes(id, c)
		rejection = t.checkBudget(op)
	}
	index, seen := c.Search(op.Sequence)
	if !seen && t.wasRetired(id, op.Sequence, op.FirstAttemptMs) {
		return slot, &peerv1.Result{Code: peerv1.Code_STALE}
	}
	if rejection != nil && !seen {
		return slot, rejection
	}
	c.LastWrite = t.Now
	if isReusable := op.RouterDated && op.Floor == 0; !isReusable { // An idempotency key may be used again, and is never retired.
		c.LatestFirstAttempt = max(c.LatestFirstAttempt, op.FirstAttemptMs)
	}
	return Slot[T]{t, c, index, seen, op.Sequence, max(op.FirstAttemptMs+t.getClockOffset(), t.Now) + RetentionMs}, nil
}

// GetEarlierResult returns the result for an earlier copy of the write, or nil if there was none.
func (s *Slot[T]) GetEarlierResult() *T {
	if !s.seen {
		return nil
	}
	return &s.session.Outcomes()[s.index].Result
}

// StoreResult sets the result for later copies of the write. Call it at most once.
func (s *Slot[T]) StoreResult(result T) {
	if s.seen {
		o := &s.session.Outcomes()[s.index]
		s.table.releaseResult(s.session.usage, &o.Result)
		o.KeepUntil, o.Result = max(o.KeepUntil, s.keepUntil), result
	} else {
		s.session.insert(s.index, Outcome[T]{s.sequence, s.keepUntil, result})
	}
	s.table.chargeResult(s.session.usage, &s.session.Outcomes()[s.index].Result)
}

// IsFinal reports whether a later copy of a write must get this same code.
func IsFinal(code peerv1.Code) bool { return code < peerv1.Code_NO_ALLOWANCE }

// isWithinRetention reports whether op's first attempt is recent enough for an earlier copy to be remembered.
func (t *Table[T]) isWithinRetention(op *peerv1.Op) bool {
	if t.IsMonotonic {
		return isWithinRetentionOf(op.FirstAttemptMs, t.Stamp)
	}
	return isWithinRetentionOf(op.FirstAttemptMs, t.Now) || isWithinRetentionOf(op.FirstAttemptMs, t.Stamp) && op.FirstAttemptMs > t.DroppedUpTo
}

func isWithinRetentionOf(at, now int64) bool { return now-RetentionMs <= at && at <= now+RetentionMs }

// getMutableSession returns a session, created if needed, that no copy of the table shares.
func (t *Table[T]) getMutableSession(id ID) *Session[T] {
	if t.edited.Session != nil && t.edited.ID == id {
		return t.edited.Session
	}
	entry, found := t.Find(id)
	switch {
	case !found:
		entry = Entry[T]{id, t.Now + IdleMs, new(Session[T])}
		t.Add(entry)
	case entry.cowGeneration != t.cowGeneration:
		entry = t.replaceWithClone(entry)
	}
	t.edited = entry
	return entry.Session
}

// replaceWithClone gives entry a session that no copy of the table shares, and that has no spare capacity.
func (t *Table[T]) replaceWithClone(entry Entry[T]) Entry[T] {
	clone := *entry.Session
	clone.cowGeneration, clone.buffer, clone.start, clone.oversized = t.cowGeneration, append([]Outcome[T](nil), entry.Outcomes()...), 0, false
	entry.Session = &clone
	t.byID.Set(entry)
	return entry
}

// markOversized lets the session that is being edited keep its spare capacity, and shrinks the
// session that was marked longest ago.
func (t *Table[T]) markOversized(id ID, c *Session[T]) {
	if oldest, found := t.Find(t.oversized[t.nextOversized]); found && oldest.ID != id && oldest.oversized {
		t.replaceWithClone(oldest)
	}
	c.oversized, t.oversized[t.nextOversized] = true, id
	t.nextOversized = (t.nextOversized + 1) % maxOversized
}

// dropObsoleteOutcomes drops the leading outcomes that no copy can request any more.
func (t *Table[T]) dropObsoleteOutcomes(id ID, c *Session[T]) {
	for ; c.start < len(c.buffer); c.start++ {
		o := &c.buffer[c.start]
		if o.Sequence > c.Floor {
			if o.KeepUntil >= t.Now {
				break
			}
			t.DroppedUpTo = max(t.DroppedUpTo, min(o.KeepUntil-RetentionMs, c.LatestFirstAttempt))
			t.retireOutcomes(id, c, o.Sequence)
		}
		t.notifyChange(id, o.Sequence)
		t.releaseResult(c.usage, &o.Result)
		*o = Outcome[T]{}
	}
	if c.compact(); !c.oversized && c.hasSpareCapacity() {
		t.markOversized(id, c)
	}
}

func (t *Table[T]) notifyChange(id ID, sequence uint64) {
	if t.OnChange != nil {
		t.OnChange(id, sequence)
	}
}

// Find returns a session for reading.
func (t *Table[T]) Find(id ID) (entry Entry[T], found bool) { return t.byID.Get(Entry[T]{ID: id}) }

// Add inserts a session that has no outcomes yet, and reports whether its id is new.
func (t *Table[T]) Add(entry Entry[T]) bool {
	entry.cowGeneration, entry.usage = t.cowGeneration, t.chargeSession(entry.ID.Universe)
	return t.indexSession(entry)
}

// Append adds a stored outcome to a session that was passed to Add, and reports whether it follows the others.
func (t *Table[T]) Append(c *Session[T], o Outcome[T]) bool {
	index, _ := c.Search(o.Sequence)
	c.buffer = append(c.buffer, o)
	t.chargeResult(c.usage, &c.buffer[len(c.buffer)-1].Result)
	return index == len(c.Outcomes())-1
}

func (t *Table[T]) indexSession(entry Entry[T]) (isNew bool) {
	_, repeated := t.byID.Set(entry)
	t.edited = Entry[T]{}
	t.schedule.Set(idleCheck{entry.Due, entry.ID})
	return !repeated
}

// All yields the sessions in an order that depends only on the current state.
func (t *Table[T]) All() iter.Seq[Entry[T]] {
	return func(yield func(Entry[T]) bool) {
		t.schedule.Scan(func(v idleCheck) bool {
			entry, _ := t.Find(v.id)
			return yield(entry)
		})
	}
}

// Copy returns, in constant time, a table that another goroutine may read while this one changes.
func (t *Table[T]) Copy() Table[T] {
	t.cowGeneration, t.edited = t.cowGeneration+1, Entry[T]{}
	return Table[T]{Clock: t.Clock, byID: t.byID.Copy(), schedule: t.schedule.Copy(), retired: t.retired.copy()}
}
