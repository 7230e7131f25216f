package memstore

import (
	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// The structures of a partition stay in their spaces in every phase. Only a served partition's are in the
// schedules, so a frozen partition and a copy never change by expiry.

// Ownership returns which partitions the store has.
func (s *Store) Ownership() *ownership.Table { return s.ownership }

// MeasurePartitions returns the estimated heap bytes of each served partition that holds any.
func (s *Store) MeasurePartitions() map[uint32]int64 {
	sizes := map[uint32]int64{}
	for _, sp := range s.spaces {
		for number, p := range sp.partitions {
			if s.ownership.GetPhase(number).IsCounted() {
				sizes[number] += p.heapBytes
			}
		}
	}
	return sizes
}

func (s *Store) applyMove(op *peerv1.Op) *peerv1.Result {
	s.serials.RaiseEpoch(op.Move.GetSerialEpoch())
	edit := ownership.NewEdit(s.ownership, false)
	if edit.ApplyStep(op) {
		if op.NoGrowth && !op.Move.SourceIsFull && !op.Move.Chunk.IsLast {
			return newResult(peerv1.Code_NO_CAPACITY)
		}
		if !s.importChunk(op.Partition, op.Move.Chunk) {
			edit.FailImport(op.Partition)
		}
	}
	s.commitOwnership(edit, op.Move.GetGeneration())
	return s.ownership.NewStepResult(op.Partition)
}

// commitOwnership adjusts the data to an edit. Grants up to generation become invalid if a partition leaves.
func (s *Store) commitOwnership(edit *ownership.Edit, generation uint64) {
	previous := s.ownership
	s.ownership, s.lookupCache = edit.BuildTable(), lookupCache{}
	for _, change := range edit.Changes {
		for _, sp := range s.spaces {
			s.changePhase(sp, change, generation)
		}
		switch {
		case change.To.IsServed() && !change.From.IsCounted():
			s.joinFeeds(change.Partition)
		case change.From.IsCounted() && !change.To.IsCounted():
			s.leaveFeeds(change.Partition, change.From == peerv1.Ownership_FROZEN)
		case change.To == peerv1.Ownership_FROZEN:
			s.freezeFeeds(change.Partition)
		}
		if change.To != peerv1.Ownership_FROZEN {
			s.endExport(change.Partition)
		}
		if change.To != peerv1.Ownership_IMPORTED {
			delete(s.importedFeeds, change.Partition)
		}
	}
	if !s.ownership.HasSameServed(previous) {
		s.feedEvents = append(s.feedEvents, FeedEvent{Ownership: s.ownership})
	}
}

func (s *Store) changePhase(sp *space, change ownership.Change, generation uint64) {
	p := sp.partitions[change.Partition]
	var bytes int64
	if p != nil {
		bytes = p.bytes
	}
	sp.used += sp.allowance.MoveWithPartition(change.From.IsCounted(), change.To.IsCounted(), bytes, generation)
	if p == nil {
		return
	}
	if change.From.IsServed() != change.To.IsServed() {
		for st := range p.iterateStructures {
			s.scheduleStructure(sp, st, change.To)
		}
	}
	if change.To == peerv1.Ownership_ABSENT {
		sp.heapBytes -= p.heapBytes
		delete(sp.partitions, change.Partition)
	}
}

// interruptMoves is for a change that no chunk can carry. It ends every copy that is incomplete.
func (s *Store) interruptMoves() {
	s.EndExports()
	if s.ownership != nil {
		edit := ownership.NewEdit(s.ownership, false)
		edit.FailImports()
		s.commitOwnership(edit, 0)
	}
}

func (s *state) encodeOwnership(e *encoder) {
	if s.ownership == nil {
		return
	}
	encoded, _ := s.ownership.GetState().MarshalVT() // Generated encoders cannot fail.
	e.beginEntry(tagOwnership)
	e.writeString(string(encoded))
	for _, p := range s.ownership.GetState().Partitions {
		for _, feeds := range s.importedFeeds[p.Partition] {
			e.beginEntry(tagImportedFeeds)
			e.writeUint(uint64(p.Partition))
			e.writeString(feeds)
		}
	}
}

func (l *loader) loadOwnership() {
	state := new(peerv1.Ownership)
	if l.requireValid(state.UnmarshalVT(l.readBytes()) == nil && l.space == nil, "the ownership is invalid, or follows a space") {
		l.store.ownership = ownership.NewTable(state)
	}
}

func (l *loader) loadImportedFeeds() {
	partition := uint32(l.readUint())
	l.store.importedFeeds[partition] = append(l.store.importedFeeds[partition], l.readString())
}
