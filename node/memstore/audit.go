package memstore

import (
	"iter"
	"maps"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// StructureID is the structure that an item is in.
type StructureID struct {
	Space peerv1.Space
	Kind  pb.Kind
	Name  string
}

// LastVersion returns a number that no version so far exceeds.
func (s Snapshot) LastVersion() uint64 { return s.serials.Last }

// RecountUsage counts each space's bytes again from its items, those that are not yet swept included.
func (s Snapshot) RecountUsage() []*peerv1.ReplicaSummary_Space {
	var audits []*peerv1.ReplicaSummary_Space
	for _, id := range slices.SortedFunc(maps.Keys(s.spaces), compareSpaces) {
		sp := s.spaces[id]
		audit := &peerv1.ReplicaSummary_Space{Universe: id.Universe, Scope: id.Scope, AllowanceBytes: sp.allowance.Bytes, UsedBytes: sp.used}
		for st := range s.iterateCounted(sp) {
			items, bytes := st.recountItems()
			audit.Items += items
			audit.RecountedBytes += bytes
		}
		audits = append(audits, audit)
	}
	return audits
}

func (st *structure) recountItems() (items, bytes int64) {
	if st.id.kind == pb.Kind_QUEUE {
		for m := range st.asQueue().iterateAfter(nil) {
			items, bytes = items+1, bytes+int64(len(m.value))
		}
		return items, bytes
	}
	for r := range st.asMap().table.iterateAfter("") {
		items, bytes = items+1, bytes+r.size()
	}
	return items, bytes
}

// Items yields what RecountUsage counts, without versions or ids. A queue's items come in order of
// delivery, the hidden ones among the rest.
func (s Snapshot) Items() iter.Seq2[StructureID, *pb.Item] {
	return func(yield func(StructureID, *pb.Item) bool) {
		for _, id := range slices.SortedFunc(maps.Keys(s.spaces), compareSpaces) {
			for st := range s.iterateCounted(s.spaces[id]) {
				for item := range st.yieldItems {
					s.convertItem(item)
					if !yield(StructureID{Space: id, Kind: st.id.kind, Name: st.id.name}, item) {
						return
					}
				}
			}
		}
	}
}

func (st *structure) yieldItems(yield func(*pb.Item) bool) {
	if st.id.kind == pb.Kind_QUEUE {
		for m := range st.asQueue().iterateAfter(nil) {
			if !yield(&pb.Item{Value: m.value, Priority: m.priority, ExpiresAtMs: m.deadline}) {
				return
			}
		}
		return
	}
	for r := range st.asMap().table.iterateAfter("") {
		item := r.toItem()
		if item.Version = 0; !yield(item) {
			return
		}
	}
}

// iterateStructures yields them by partition, kind and name.
func (sp *space) iterateStructures() iter.Seq[*structure] {
	return func(yield func(*structure) bool) {
		for _, number := range slices.Sorted(maps.Keys(sp.partitions)) {
			for st := range sp.partitions[number].iterateStructures {
				if !yield(st) {
					return
				}
			}
		}
	}
}

// iterateCounted is iterateStructures without the partitions that are being imported.
func (s Snapshot) iterateCounted(sp *space) iter.Seq[*structure] {
	return func(yield func(*structure) bool) {
		for st := range sp.iterateStructures() {
			if s.ownership.GetPhase(st.id.partition).IsCounted() && !yield(st) {
				return
			}
		}
	}
}
