package memstore

import (
	"maps"
	"slices"

	"github.com/playshard/playshard/node/dedup"
	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// movedItemBytes is what an item or a structure counts for in a chunk, beyond its strings.
const movedItemBytes = 48

// Export reads a partition in chunks while the store is in use. It scans the items once, and then reads again
// those that have changed since it began. It belongs to one replica, and is no part of the state. Like the
// store, it is not safe for concurrent use.
type Export struct {
	store     *Store // Nil once it has ended.
	partition uint32
	shiftMs   int64
	sessions  *dedup.Export

	// The scan continues in spaces[0], at the structure next, after the item lastItem.
	spaces   []peerv1.Space
	next     structureKey
	lastItem itemID

	changed     map[StructureID]changeSet
	changeCount int // Of the items in changed.
}

// itemID is a map's key, or the serial of a queue's message.
type itemID struct {
	key    string
	serial uint64
}

// changeSet collects the items of a structure that change. The nil set collects nothing.
type changeSet map[itemID]struct{}

// BeginExport starts the copy that step has begun in the log, in place of any other of that partition.
func (s *Store) BeginExport(partition uint32, step *peerv1.MoveStep) (*Export, error) {
	if !s.ownership.IsExporting(partition, step) {
		return nil, ownership.ErrExportEnded
	}
	s.endExport(partition)
	s.exports[partition] = &Export{
		store: s, partition: partition, shiftMs: s.shift.TotalMs, sessions: dedup.NewExport(partition),
		spaces: slices.SortedFunc(maps.Keys(s.spaces), compareSpaces), changed: map[StructureID]changeSet{},
	}
	return s.exports[partition], nil
}

func (s *Store) endExport(partition uint32) {
	if e := s.exports[partition]; e != nil {
		*e = Export{}
		delete(s.exports, partition)
	}
}

// EndExports ends every Export. Call it before the store is replaced.
func (s *Store) EndExports() {
	for partition := range s.exports {
		s.endExport(partition)
	}
}

// trackChanges makes a structure that is about to change report its items, if its partition is being copied.
func (s *Store) trackChanges(sp *space, st *structure) {
	e := s.exports[st.id.partition]
	if e == nil {
		return
	}
	id := StructureID{sp.id, st.id.kind, st.id.name}
	if e.changed[id] == nil {
		e.changed[id] = changeSet{}
	}
	e.changeCount -= len(e.changed[id])
	st.setChangeSet(e.changed[id])
}

// untrackChanges follows the change.
func (s *Store) untrackChanges(sp *space, st *structure) {
	if e := s.exports[st.id.partition]; e != nil {
		st.setChangeSet(nil)
		e.changeCount += len(e.changed[StructureID{sp.id, st.id.kind, st.id.name}])
		s.endExportIfTooLarge(e)
	}
}

// markResultChanged must be called for each write that has an id, while any partition is being copied.
func (s *Store) markResultChanged(op *peerv1.Op) {
	if e := s.exports[op.Partition]; e != nil {
		e.sessions.MarkChanged(op)
		s.endExportIfTooLarge(e)
	}
}

func (s *Store) endExportIfTooLarge(e *Export) {
	if e.changeCount+e.sessions.CountChanges() > ownership.MaxChanges {
		s.endExport(e.partition)
	}
}

// ReadChunk returns about maxBytes of what remains.
func (e *Export) ReadChunk(maxBytes int) (*peerv1.MoveChunk, ownership.Progress, error) {
	s := e.store
	if s == nil || s.shift.TotalMs != e.shiftMs { // Earlier chunks would have deadlines of another time.
		return nil, 0, ownership.ErrExportEnded
	}
	chunk := &peerv1.MoveChunk{LastSerial: s.serials.Last, NowMs: s.now - e.shiftMs, ShiftMs: e.shiftMs}
	for len(e.spaces) > 0 && maxBytes > 0 {
		e.scanStructure(chunk, &maxBytes)
	}
	if len(e.spaces) > 0 {
		return chunk, ownership.Scanning, nil
	}
	s.sessions.FillChunk(e.sessions, outcomeCodec, chunk, &maxBytes)
	e.readChanges(chunk, &maxBytes)
	switch {
	case !e.sessions.IsScanned():
		return chunk, ownership.Scanning, nil
	case len(e.changed) > 0 || e.sessions.CountChanges() > 0:
		return chunk, ownership.CatchingUp, nil
	default:
		return chunk, ownership.CaughtUp, nil
	}
}

// CompleteChunk makes chunk the last one if the partition is frozen. ReadChunk must just have returned it with
// CaughtUp.
func (e *Export) CompleteChunk(chunk *peerv1.MoveChunk) {
	if chunk.IsLast = e.store.ownership.GetPhase(e.partition) == peerv1.Ownership_FROZEN; chunk.IsLast {
		chunk.Feeds = e.store.exportFeeds(e.partition)
	}
}

// scanStructure adds the next items of one structure to chunk, or moves on to the next space.
func (e *Export) scanStructure(chunk *peerv1.MoveChunk, budgetBytes *int) {
	st := e.store.spaces[e.spaces[0]].partitions[e.partition].findFirstFrom(e.next.kind, e.next.name)
	if st == nil {
		e.spaces, e.next, e.lastItem = e.spaces[1:], structureKey{}, itemID{}
		return
	}
	if st.id != e.next {
		e.next, e.lastItem = st.id, itemID{}
	}
	moved, isComplete := appendStructure(chunk, StructureID{e.spaces[0], st.id.kind, st.id.name}, budgetBytes), true
	addItem := func(item *peerv1.MovedStructure_Item) bool {
		if isComplete = *budgetBytes > 0 || len(moved.Items) == 0; isComplete {
			appendItem(moved, item, budgetBytes)
			e.lastItem = itemID{item.Key, item.Serial}
		}
		return isComplete
	}
	if st.id.kind == pb.Kind_QUEUE {
		q := st.asQueue()
		q.bySerial.Ascend(&message{serial: e.lastItem.serial + 1}, func(m *message) bool { return addItem(q.findMessage(m.serial).toMoved()) })
	} else {
		st.asMap().table.iterateAfter(e.lastItem.key)(func(r record) bool { return addItem(r.toMoved()) })
	}
	if isComplete {
		e.next.name, e.lastItem = e.next.name+"\x00", itemID{}
	}
}

// findFirstFrom returns the first structure at or after (kind, name), or nil. p may be nil.
func (p *partition) findFirstFrom(kind pb.Kind, name string) (first *structure) {
	for ; p != nil && int(kind) < kindCount && first == nil; kind, name = kind+1, "" {
		p.structures[kind].Ascend(name, func(_ string, st *structure) bool {
			first = st
			return false
		})
	}
	return first
}

func (e *Export) readChanges(chunk *peerv1.MoveChunk, budgetBytes *int) {
	for id, changes := range e.changed {
		if *budgetBytes <= 0 {
			return
		}
		st := e.store.spaces[id.Space].findStructure(structureKey{e.partition, id.Kind, id.Name})
		moved := appendStructure(chunk, id, budgetBytes)
		for item := range changes {
			appendItem(moved, st.readMovedItem(item), budgetBytes)
			delete(changes, item)
			if e.changeCount--; *budgetBytes <= 0 {
				break
			}
		}
		if len(changes) == 0 {
			delete(e.changed, id)
		}
	}
}

// readMovedItem returns an item, or its removal. st may be nil.
func (st *structure) readMovedItem(id itemID) *peerv1.MovedStructure_Item {
	switch {
	case st == nil:
	case st.id.kind == pb.Kind_QUEUE:
		if m := st.asQueue().findMessage(id.serial); m != nil {
			return m.toMoved()
		}
	default:
		if slot := st.asMap().table.find(id.key); slot.found {
			return st.asMap().table.getRecord(slot).toMoved()
		}
	}
	return &peerv1.MovedStructure_Item{Key: id.key, Serial: id.serial, Removed: true}
}

func appendStructure(chunk *peerv1.MoveChunk, id StructureID, budgetBytes *int) *peerv1.MovedStructure {
	moved := &peerv1.MovedStructure{Universe: id.Space.Universe, Scope: id.Space.Scope, Kind: id.Kind, Name: id.Name}
	chunk.Structures = append(chunk.Structures, moved)
	*budgetBytes -= movedItemBytes + len(id.Name)
	return moved
}

func appendItem(moved *peerv1.MovedStructure, item *peerv1.MovedStructure_Item, budgetBytes *int) {
	moved.Items = append(moved.Items, item)
	*budgetBytes -= movedItemBytes + len(item.Key) + len(item.SortKey) + len(item.Value)
}

func (r record) toMoved() *peerv1.MovedStructure_Item {
	key, sort, value := r.decodeFields()
	return &peerv1.MovedStructure_Item{Key: key, SortKey: []byte(sort), Value: value, Serial: r.version(), Deadline: r.deadline}
}

func (m *message) toMoved() *peerv1.MovedStructure_Item {
	return &peerv1.MovedStructure_Item{
		Value: m.value, Serial: m.serial, Deadline: m.deadline, Priority: m.priority,
		LeaseUntil: m.lease.until, LeaseSerial: m.lease.serial, LeaseFirstUntil: m.lease.firstUntil,
	}
}
