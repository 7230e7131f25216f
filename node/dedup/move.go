package dedup

import (
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Codec converts the results that move with a partition.
type Codec[T any] struct {
	// GetTag returns the Tag that a result was stored with.
	GetTag func(result *T) uint32
	Encode func(result *T, moved *peerv1.MovedSession_Outcome)
	// Decode keeps no part of moved, and reports whether it is valid.
	Decode func(moved *peerv1.MovedSession_Outcome) (result T, ok bool)
}

// Tag returns what a state machine stores with the result of op, so that the result moves with its partition. It
// is zero for entries of formats 1 and 2, whose results go with every partition.
func (t *Table[T]) Tag(op *peerv1.Op) uint32 {
	if !t.IsMonotonic {
		return 0
	}
	return op.Partition + 1
}

// visitBytes is what a session, outcome or Retired counts for in a chunk, even one that is skipped.
const visitBytes = 32

type writeID struct {
	session  ID
	sequence uint64
}

// Export is the progress of copying what makes one partition's writes safe to retry: its outcomes, every
// client's floor, and the Retired records. It scans the table once, and then sends what has changed.
type Export struct {
	tag                             uint32
	next                            writeID // Where the current scan continues.
	hasSentSessions, hasSentRetired bool
	changed                         map[writeID]struct{}
}

// NewExport returns the Export of a partition.
func NewExport(partition uint32) *Export {
	return &Export{tag: partition + 1, changed: map[writeID]struct{}{}}
}

// MarkChanged must be called for each write to the partition that has an id.
func (e *Export) MarkChanged(op *peerv1.Op) {
	e.changed[writeID{ID{op.Universe, op.Client}, op.Sequence}] = struct{}{}
}

// CountChanges returns how many outcomes are to be sent again.
func (e *Export) CountChanges() int { return len(e.changed) }

// IsScanned reports whether only changes remain.
func (e *Export) IsScanned() bool { return e.hasSentRetired }

// FillChunk adds what remains of e to chunk, and subtracts its size from budgetBytes, until that is used up.
func (t *Table[T]) FillChunk(e *Export, codec Codec[T], chunk *peerv1.MoveChunk, budgetBytes *int) {
	chunk.DroppedUpToMs = t.DroppedUpTo
	if !e.hasSentSessions {
		t.scanSessions(e, codec, chunk, budgetBytes)
	}
	if e.hasSentSessions && !e.hasSentRetired { // A session that was dropped before its turn is among these.
		t.scanRetired(e, chunk, budgetBytes)
	}
	sessions := map[ID]*peerv1.MovedSession{}
	for id := range e.changed {
		if *budgetBytes <= 0 {
			return
		}
		delete(e.changed, id)
		entry, found := t.Find(id.session)
		if !found {
			entry = Entry[T]{ID: id.session, Session: &Session[T]{LastWrite: t.Now}}
		}
		moved := sessions[id.session]
		if moved == nil {
			moved = t.newMovedSession(entry)
			sessions[id.session], chunk.Sessions = moved, append(chunk.Sessions, moved)
		}
		*budgetBytes -= visitBytes
		if index, found := entry.Search(id.sequence); found {
			*budgetBytes -= t.appendOutcome(moved, codec, &entry.Outcomes()[index])
		} else if id.sequence > entry.Floor { // The target may have one that has been dropped since.
			moved.Outcomes = append(moved.Outcomes, &peerv1.MovedSession_Outcome{Sequence: id.sequence})
		}
	}
}

func (t *Table[T]) scanSessions(e *Export, codec Codec[T], chunk *peerv1.MoveChunk, budgetBytes *int) {
	start := e.next
	e.next, e.hasSentSessions = writeID{}, true
	t.byID.Ascend(Entry[T]{ID: start.session}, func(entry Entry[T]) bool {
		moved, outcomes := t.newMovedSession(entry), entry.Outcomes()
		if entry.ID == start.session {
			index, _ := entry.Search(start.sequence)
			outcomes = outcomes[index:]
		}
		if *budgetBytes <= 0 {
			e.next, e.hasSentSessions = writeID{session: entry.ID}, false
			if entry.ID == start.session {
				e.next = start
			}
			return false
		}
		for i := range outcomes {
			o := &outcomes[i]
			if *budgetBytes <= 0 {
				e.next, e.hasSentSessions = writeID{entry.ID, o.Sequence}, false
				break
			}
			*budgetBytes -= visitBytes
			if tag := codec.GetTag(&o.Result); o.Sequence > entry.Floor && (tag == e.tag || tag == 0) {
				*budgetBytes -= t.appendOutcome(moved, codec, o)
			}
		}
		if *budgetBytes -= visitBytes; entry.Floor > 0 || len(moved.Outcomes) > 0 {
			chunk.Sessions = append(chunk.Sessions, moved)
		}
		return e.hasSentSessions
	})
}

func (t *Table[T]) scanRetired(e *Export, chunk *peerv1.MoveChunk, budgetBytes *int) {
	e.hasSentRetired = true
	t.retired.byID.Ascend(Retired{ID: e.next.session}, func(r Retired) bool {
		if *budgetBytes <= 0 {
			e.next.session, e.hasSentRetired = r.ID, false
			return false
		}
		*budgetBytes -= visitBytes
		chunk.Retired = append(chunk.Retired, &peerv1.MovedRetired{
			Universe: r.ID.Universe, Client: r.ID.Client, Sequence: r.Sequence, FirstAttemptMs: r.FirstAttemptMs, AgeMs: t.Now - r.RetiredAt,
		})
		return true
	})
}

func (t *Table[T]) newMovedSession(entry Entry[T]) *peerv1.MovedSession {
	return &peerv1.MovedSession{
		Universe: entry.ID.Universe, Client: entry.ID.Client, Floor: entry.Floor,
		IdleMs: t.Now - entry.LastWrite, LatestFirstAttemptMs: entry.LatestFirstAttempt,
	}
}

func (t *Table[T]) appendOutcome(session *peerv1.MovedSession, codec Codec[T], o *Outcome[T]) (sizeBytes int) {
	moved := &peerv1.MovedSession_Outcome{Sequence: o.Sequence, KeepForMs: o.KeepUntil - t.Now}
	if codec.Encode(&o.Result, moved); len(moved.Result) == 0 {
		moved.Result = emptyResult
	}
	session.Outcomes = append(session.Outcomes, moved)
	return len(moved.Result)
}

// emptyResult encodes a Result whose code is OK explicitly, since no bytes at all mean no outcome.
var emptyResult = []byte{0x10, 0x00}

// ImportChunk merges a chunk's sessions into the table, and reports whether they are valid. They are facts
// about clients, so they may stay if the move is aborted.
func (t *Table[T]) ImportChunk(codec Codec[T], chunk *peerv1.MoveChunk) bool {
	t.DroppedUpTo = max(t.DroppedUpTo, chunk.DroppedUpToMs)
	for _, moved := range chunk.Sessions {
		id := ID{moved.Universe, moved.Client}
		_, existed := t.Find(id)
		c := t.getMutableSession(id)
		if lastWrite := t.Now - moved.IdleMs; !existed || lastWrite > c.LastWrite {
			c.LastWrite = lastWrite
		}
		c.Floor, c.LatestFirstAttempt = max(c.Floor, moved.Floor), max(c.LatestFirstAttempt, moved.LatestFirstAttemptMs)
		t.notifyChange(id, 0)
		for _, o := range moved.Outcomes {
			if !t.importOutcome(id, c, codec, o) {
				return false
			}
		}
		t.dropObsoleteOutcomes(id, c)
	}
	for _, moved := range chunk.Retired {
		t.mergeRetired(Retired{ID{moved.Universe, moved.Client}, moved.Sequence, moved.FirstAttemptMs, t.Now - moved.AgeMs})
	}
	return true
}

func (t *Table[T]) importOutcome(id ID, c *Session[T], codec Codec[T], moved *peerv1.MovedSession_Outcome) bool {
	index, seen := c.Search(moved.Sequence)
	t.notifyChange(id, moved.Sequence)
	if len(moved.Result) == 0 {
		if seen {
			t.releaseResult(c.usage, &c.Outcomes()[index].Result)
			c.buffer = slices.Delete(c.buffer, c.start+index, c.start+index+1)
		}
		return true
	}
	result, ok := codec.Decode(moved)
	if ok && (!seen || codec.GetTag(&result) != 0) { // One without a tag may be a copy of this group's own.
		slot := Slot[T]{t, c, index, seen, moved.Sequence, t.Now + moved.KeepForMs}
		slot.StoreResult(result)
	}
	return ok
}
