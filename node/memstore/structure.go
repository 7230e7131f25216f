package memstore

import (
	"cmp"
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// structure is a sorted map, a queue, or a hash map's share of one partition. It exists only
// while it has items.
type structure struct {
	contents
	id            structureKey
	partition     *partition
	cowGeneration uint64
	// The values in the space's schedule and totals.
	scheduledDue, accountedBytes, accountedHeapBytes int64
}

// contents is a structure's items, expired ones included.
type contents interface {
	count() int
	bytes() int64
	nextExpiry() int64
	// nextDue is when an item next expires or becomes visible.
	nextDue() int64
	// sweepOne expires or reveals that item, and reports whether it revealed it.
	sweepOne() (revealed bool)
	// cloneForWrite returns a copy to write to. The original stays valid only for encode.
	cloneForWrite() contents
	// setChangeSet makes later changes add their items to a set.
	setChangeSet(changeSet)
	encode(*encoder)
}

func (st *structure) asMap() *itemMap { return st.contents.(*itemMap) }
func (st *structure) asQueue() *queue { return st.contents.(*queue) }

type structureKey struct {
	partition uint32
	kind      pb.Kind
	name      string
}

func compareStructures(a, b structureKey) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), strings.Compare(a.name, b.name), cmp.Compare(a.partition, b.partition))
}

// target is the structure that an Op addresses. The space and the structure are nil if they do not exist.
type target struct {
	id        structureKey
	space     *space
	structure *structure
}

// lookupCache is a direct-mapped cache of structures, which saves most Ops a search. Code that removes or
// replaces a structure must clear its entry.
type lookupCache [512]target

// getEntry tells names apart by their length and last byte, where the shards of one structure differ.
func (s *lookupCache) getEntry(id structureKey) *target {
	nameHash := uint32(5 * len(id.name))
	if id.name != "" {
		nameHash += uint32(id.name[len(id.name)-1])
	}
	return &s[(id.partition+64*nameHash)%uint32(len(s))]
}

func (s *Store) findTarget(op *peerv1.Op, kind pb.Kind) (t target) {
	s.fillTarget(&t, op, kind)
	return t
}

func (s *Store) fillTarget(t *target, op *peerv1.Op, kind pb.Kind) {
	id := structureKey{op.Partition, kind, op.Name}
	last := s.lookupCache.getEntry(id)
	if last.structure != nil && last.id == id && last.space.id == op.Space() {
		*t = *last
		return
	}
	t.id, t.space = id, s.spaces[op.Space()]
	if t.structure = t.space.findStructure(id); t.structure != nil {
		*last = target{t.structure.id, t.space, t.structure}
	}
}

// getMutableStructure returns the target's structure, created if needed, and safe to change. The space must exist. Call
// updateAccounting after the change.
func (s *Store) getMutableStructure(t target) *structure {
	st := t.structure
	if st == nil || st.cowGeneration != s.cowGeneration {
		st = s.replaceStructure(t)
	}
	if len(s.exports) > 0 {
		s.trackChanges(t.space, st)
	}
	return st
}

// replaceStructure stores a copy of the target's structure that no snapshot shares, or a new one.
func (s *Store) replaceStructure(t target) *structure {
	st := new(structure)
	if t.structure != nil {
		*st = *t.structure
		st.contents = st.cloneForWrite()
	} else {
		st.id, st.contents, st.scheduledDue = t.id, newContents(t.id.kind), noDeadline
		st.id.name = strings.Clone(t.id.name)
	}
	st.cowGeneration = s.cowGeneration
	t.space.putStructure(st)
	*s.lookupCache.getEntry(st.id) = target{}
	return st
}

func newContents(kind pb.Kind) contents {
	if kind == pb.Kind_QUEUE {
		return newQueue()
	}
	return newItemMap(kind)
}

// updateAccounting updates the space's usage and the schedules after st has changed.
func (s *Store) updateAccounting(sp *space, st *structure) {
	phase, growth := s.ownership.GetPhase(st.id.partition), st.bytes()-st.accountedBytes
	if phase.IsCounted() {
		sp.used += growth
	}
	st.accountedBytes += growth
	st.partition.bytes += growth
	heapBytes := st.estimateHeapBytes()
	sp.heapBytes += heapBytes - st.accountedHeapBytes
	st.partition.heapBytes += heapBytes - st.accountedHeapBytes
	st.accountedHeapBytes = heapBytes
	s.scheduleStructure(sp, st, phase)
	if len(s.exports) > 0 {
		s.untrackChanges(sp, st)
	}
	if st.count() == 0 {
		sp.dropStructure(st.id)
		*s.lookupCache.getEntry(st.id) = target{}
	}
}

// scheduleStructure updates the schedules for a structure whose partition is in phase.
func (s *Store) scheduleStructure(sp *space, st *structure, phase peerv1.Ownership_Phase) {
	due := int64(noDeadline)
	if phase.IsServed() {
		due = st.nextDue()
	}
	if rescheduleEntry(sp.schedule, st.id, &st.scheduledDue, due) {
		rescheduleEntry(s.schedule, sp, &sp.scheduledDue, getFirstDue(sp.schedule))
	}
}

func (s *Store) readSize(op *peerv1.Op, at readTime) *peerv1.Result {
	if op.Kind == pb.Kind_QUEUE && op.ExcludeInvisible {
		return s.countVisible(op, at)
	}
	switch st := s.findTarget(op, op.Kind).structure; {
	case st == nil:
		return newResult(peerv1.Code_OK)
	case st.nextExpiry() <= at.now:
		return newResult(peerv1.Code_SWEEPING)
	default:
		return &peerv1.Result{Size: int64(st.count())}
	}
}
