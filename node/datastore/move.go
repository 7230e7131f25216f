package datastore

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// A partition's keys lie among the others in every phase, so listings and backups skip those of a partition
// that is being imported or deleted. Store records and the history's size count all keys that are present.

// deletionSteps is how many keys BeginEntry examines for partitions that are DELETING. Replicas must agree on it.
const deletionSteps = 2048

// Ownership returns which partitions the store has, as of the entry that is being applied.
func (s *Store) Ownership() *ownership.Table { return s.ownership.Load() }

func (v *view) readOwnership() *ownership.Table {
	stored, state := v.getValue([]byte{byte(ownershipSection)}, nil), new(peerv1.Ownership)
	if stored == nil {
		return nil
	}
	if err := state.UnmarshalVT(stored); err != nil {
		v.recordError(fmt.Errorf("%w: the ownership: %w", errCorrupt, err))
	}
	return ownership.NewTable(state)
}

func (s *Store) applyMove(op *peerv1.Op) *peerv1.Result {
	s.serials.RaiseEpoch(op.Move.GetSerialEpoch())
	previous := s.Ownership()
	edit := ownership.NewEdit(previous, true)
	if op.Move.GetAction() == peerv1.MoveStep_FREEZE && s.hasUnpropagatedStore(op.Partition) {
		return previous.NewStepResult(op.Partition) // The role of home moves only while every group agrees with it.
	}
	if op.Move.GetAction() == peerv1.MoveStep_BEGIN_IMPORT && mayHaveStaleStores(previous, op.Move.Id) {
		return previous.NewStepResult(op.Partition)
	}
	storesChunk := edit.ApplyStep(op)
	if storesChunk && op.NoGrowth && !op.Move.SourceIsFull && !op.Move.Chunk.IsLast {
		return newResult(peerv1.Code_NO_CAPACITY)
	}
	s.commitOwnership(edit, op.Move.GetGeneration())
	if op.Move.GetAction() == peerv1.MoveStep_BEGIN_IMPORT && len(edit.Changes) > 0 && isEmpty(previous) {
		s.dropStoreRecords()
	}
	if storesChunk && !s.importChunk(op.Partition, op.Move.Chunk) {
		edit = ownership.NewEdit(s.Ownership(), true)
		edit.FailImport(op.Partition)
		s.commitOwnership(edit, 0)
	}
	return s.Ownership().NewStepResult(op.Partition)
}

// isEmpty reports whether a group is known to have no partition in any phase.
func isEmpty(owned *ownership.Table) bool {
	return owned != nil && !slices.ContainsFunc(owned.GetState().Partitions, func(p *peerv1.Ownership_Partition) bool { return p.Phase != peerv1.Ownership_ABSENT })
}

// mayHaveStaleStores reports whether a group serves no partition, and still has keys from a move other than moveID. It is
// not told of deletions and undeletions then, and its records of stores can be dropped only once it is empty.
func mayHaveStaleStores(owned *ownership.Table, moveID uint64) bool {
	partitions := owned.GetState().Partitions
	return !slices.ContainsFunc(partitions, func(p *peerv1.Ownership_Partition) bool { return p.Phase.IsServed() }) &&
		slices.ContainsFunc(partitions, func(p *peerv1.Ownership_Partition) bool {
			return p.Phase != peerv1.Ownership_ABSENT && p.MoveId != moveID
		})
}

// dropStoreRecords is for a group without partitions. It has not been told of deletions and undeletions.
func (s *Store) dropStoreRecords() {
	if s.saveStores(); s.findFirstKey(latestSection.keyRange()) == nil {
		s.deletePrefix([]byte{byte(storeSection)})
	}
}

// commitOwnership adjusts the usage to an edit. Grants up to generation become invalid if a partition leaves.
func (s *Store) commitOwnership(edit *ownership.Edit, generation uint64) {
	owned := edit.BuildTable()
	if owned == nil {
		return
	}
	if count := int(owned.GetState().PartitionCount); count != s.partitionCount {
		s.partitionCount = count
		s.loadPartitionUsage()
	}
	for _, change := range edit.Changes {
		if change.From.IsCounted() != change.To.IsCounted() {
			for universe := range s.spaces {
				sp, bytes := s.editSpace(universe), s.usage[usageKey{universe, change.Partition}].latestBytes
				sp.used += sp.allowance.MoveWithPartition(change.From.IsCounted(), change.To.IsCounted(), bytes, generation)
			}
		}
		if change.To != peerv1.Ownership_FROZEN {
			s.endExport(change.Partition)
		}
	}
	encoded, err := owned.GetState().MarshalVT()
	s.recordError(err)
	s.setKey([]byte{byte(ownershipSection)}, encoded)
	s.ownership.Store(owned)
}

// interruptMoves is for a change that no chunk can carry. It ends every copy that is incomplete.
func (s *Store) interruptMoves() {
	s.endExports()
	edit := ownership.NewEdit(s.Ownership(), true)
	if edit.FailImports(); len(edit.Changes) > 0 {
		s.commitOwnership(edit, 0)
	}
}

// hasUnpropagatedStore reports whether a partition is the home of a store whose state other groups may lack.
func (s *Store) hasUnpropagatedStore(partition uint32) bool {
	s.saveStores()
	for key := range s.scanRange(unpropagatedIndex.keyRange(), false) {
		if s.findHome(parseKey(key).storeID) == partition {
			return true
		}
	}
	return false
}

// continueDeletion deletes some of the keys of the partitions that are DELETING.
func (s *Store) continueDeletion() {
	if !s.Ownership().IsDeleting() {
		return
	}
	edit := ownership.NewEdit(s.Ownership(), true)
	cursor, partitions := edit.ContinueDeletion()
	steps := deletionSteps
	// An iterator does not see what its batch gains after it was opened.
	edit.AdvanceDeletion(s.scanMovableKeys(cursor, func(key []byte, _ *pebble.Iterator) bool {
		switch {
		case !partitions[s.findPartition(key)]:
		case section(key[0]) == storeSection:
			s.dropHomeRole(s.loadStoreRecord(parseKey(key).storeID))
		default:
			s.replaceKey(key, nil)
		}
		steps--
		return steps > 0
	}))
	s.commitOwnership(edit, 0)
}

// dropHomeRole leaves the record as any other group has it.
func (s *Store) dropHomeRole(st *storeRecord) {
	if st.purged {
		s.setExpiry(st, 0)
	} else if st.isDeleted() {
		st.due = 0
	}
	st.unpropagated, st.purged, st.changed = false, false, true
}

// movableSections have the keys that belong to partitions, in the order in which they are copied and deleted. A
// store's record comes before its keys, and a body before its version. The indexes follow from these keys.
var movableSections = []section{storeSection, bodySection, latestSection, orderedSection, pastSection}

// scanMovableKeys visits the keys after a cursor, without reading their values, until visit returns false. It returns
// the next cursor, which is nil at the end.
func (v *view) scanMovableKeys(cursor []byte, visit func(key []byte, it *pebble.Iterator) bool) (next []byte) {
	sections := movableSections
	if len(cursor) > 0 {
		sections = sections[slices.Index(sections, section(cursor[0])):]
	}
	for _, in := range sections {
		keys := in.keyRange()
		if keys.contains(cursor) {
			keys = keys.remainingAfter(cursor, false)
		}
		it, err := v.reader.NewIter(&pebble.IterOptions{LowerBound: keys.start, UpperBound: keys.end})
		if v.recordError(err); err != nil {
			return nil
		}
		for more := it.First(); more && next == nil; more = it.Next() {
			if !visit(it.Key(), it) {
				next = bytes.Clone(it.Key())
			}
		}
		if v.recordError(it.Close()); next != nil {
			break
		}
	}
	return next
}
