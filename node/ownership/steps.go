package ownership

import (
	"bytes"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Change is one partition's change of phase. The state machine adjusts its data to each, in order.
type Change struct {
	Partition uint32
	From, To  peerv1.Ownership_Phase
}

// Edit derives the next Table from the current one.
type Edit struct {
	Changes []Change

	base  *Table
	state *peerv1.Ownership
	// isDurable means that the partitions are the data stores', and that deleting one takes many entries.
	isDurable bool
}

// NewEdit starts an edit of t, which stays as it is.
func NewEdit(t *Table, isDurable bool) *Edit {
	old := t.GetState()
	return &Edit{base: t, isDurable: isDurable, state: &peerv1.Ownership{
		Explicit: old.Explicit, Partitions: slices.Clone(old.Partitions), FenceId: old.FenceId,
		PartitionCount: old.PartitionCount, DeletionCursor: old.DeletionCursor,
	}}
}

// BuildTable ends the edit.
func (e *Edit) BuildTable() *Table {
	if !e.state.Explicit {
		return nil
	}
	t := NewTable(e.state)
	if e.base != nil && slices.Equal(*t.served, *e.base.served) {
		t.served = e.base.served
	}
	return t
}

// editPartition returns a record, created if needed, that no Table shares.
func (e *Edit) editPartition(partition uint32) *peerv1.Ownership_Partition {
	index, found := e.state.SearchPartition(partition)
	if found {
		e.state.Partitions[index] = e.state.Partitions[index].CloneVT()
	} else {
		e.state.Partitions = slices.Insert(e.state.Partitions, index, &peerv1.Ownership_Partition{Partition: partition})
	}
	return e.state.Partitions[index]
}

func (e *Edit) setPhase(p *peerv1.Ownership_Partition, phase peerv1.Ownership_Phase) {
	if p.Phase != phase {
		e.Changes = append(e.Changes, Change{p.Partition, p.Phase, phase})
		p.Phase = phase
	}
}

func (e *Edit) deletePartition(p *peerv1.Ownership_Partition) {
	if e.isDurable {
		e.setPhase(p, peerv1.Ownership_DELETING)
	} else {
		e.setPhase(p, peerv1.Ownership_ABSENT)
	}
}

// ApplyStep applies a MOVE, and reports whether it is an IMPORT whose chunk the state machine must store.
func (e *Edit) ApplyStep(op *peerv1.Op) (storesChunk bool) {
	step := op.Move
	if step.GetAction() == peerv1.MoveStep_NO_ACTION || step.Id <= e.state.FenceId {
		return false
	}
	if !e.state.Explicit {
		if step.PartitionCount == 0 { // An IMPORT or a FREEZE, at a group that has lost the steps before it.
			return false
		}
		e.makeExplicit(step)
	}
	if step.Action == peerv1.MoveStep_SET_OWNERSHIP {
		e.setOwnership(step)
		return false
	}
	p := e.editPartition(op.Partition)
	switch {
	case step.Id > p.MoveId:
		e.beginMove(p, step)
	case step.Id == p.MoveId:
		return e.continueMove(p, step)
	}
	return false
}

// makeExplicit records what the group has served so far. A group that is re-formed may have lost all of its
// steps, and then holds partitions that have since moved away.
func (e *Edit) makeExplicit(step *peerv1.MoveStep) {
	e.state.Explicit, e.state.PartitionCount = true, step.PartitionCount
	partitions := step.OwnedPartitions
	if step.Action == peerv1.MoveStep_SET_OWNERSHIP {
		partitions = e.listAllPartitions()
	}
	for _, partition := range partitions {
		e.editPartition(partition).Phase = peerv1.Ownership_SERVING
	}
}

func (e *Edit) listAllPartitions() []uint32 {
	partitions := make([]uint32, e.state.PartitionCount)
	for i := range partitions {
		if partitions[i] = uint32(i); e.isDurable {
			partitions[i] += e.state.PartitionCount
		}
	}
	return partitions
}

// beginMove applies the first step of a move that the group sees. It never changes FROZEN or IMPORTED, whose
// own move may have been committed.
func (e *Edit) beginMove(p *peerv1.Ownership_Partition, step *peerv1.MoveStep) {
	switch action := step.Action; {
	case action == peerv1.MoveStep_BEGIN_EXPORT && p.Phase.IsServed():
		e.setPhase(p, peerv1.Ownership_EXPORTING)
	case action == peerv1.MoveStep_BEGIN_IMPORT && p.Phase == peerv1.Ownership_ABSENT:
		e.setPhase(p, peerv1.Ownership_IMPORTING)
	case action == peerv1.MoveStep_ABORT && p.Phase != peerv1.Ownership_FROZEN && p.Phase != peerv1.Ownership_IMPORTED:
		e.abortMove(p)
	default:
		return
	}
	p.MoveId, p.Session, p.NextChunkIndex = step.Id, step.Session, 0
}

func (e *Edit) continueMove(p *peerv1.Ownership_Partition, step *peerv1.MoveStep) (storesChunk bool) {
	switch action := step.Action; {
	case action == peerv1.MoveStep_IMPORT && p.Phase == peerv1.Ownership_IMPORTING:
		if step.Chunk == nil || step.Chunk.Index != p.NextChunkIndex || p.NextChunkIndex > 0 && step.Session != p.Session {
			return false
		}
		if p.Session, p.NextChunkIndex = step.Session, p.NextChunkIndex+1; step.Chunk.IsLast {
			e.setPhase(p, peerv1.Ownership_IMPORTED)
		}
		return true
	case action == peerv1.MoveStep_FREEZE && p.Phase == peerv1.Ownership_EXPORTING && step.Session == p.Session:
		e.setPhase(p, peerv1.Ownership_FROZEN)
	case action == peerv1.MoveStep_ACTIVATE && p.Phase == peerv1.Ownership_IMPORTED:
		e.setPhase(p, peerv1.Ownership_SERVING)
	case action == peerv1.MoveStep_RELEASE && p.Phase == peerv1.Ownership_FROZEN:
		e.deletePartition(p)
	case action == peerv1.MoveStep_ABORT:
		e.abortMove(p)
	}
	return false
}

func (e *Edit) abortMove(p *peerv1.Ownership_Partition) {
	switch p.Phase {
	case peerv1.Ownership_EXPORTING, peerv1.Ownership_FROZEN:
		e.setPhase(p, peerv1.Ownership_SERVING)
	case peerv1.Ownership_IMPORTING, peerv1.Ownership_IMPORTED:
		e.deletePartition(p)
	}
}

func (e *Edit) setOwnership(step *peerv1.MoveStep) {
	e.state.FenceId = step.Id
	for _, partition := range e.listAllPartitions() {
		_, isOwned := slices.BinarySearch(step.OwnedPartitions, partition)
		p := e.editPartition(partition)
		if p.MoveId > step.Id {
			continue
		}
		if p.Phase == peerv1.Ownership_IMPORTING || !isOwned && p.Phase != peerv1.Ownership_ABSENT {
			e.deletePartition(p)
		}
		if p.Phase == peerv1.Ownership_DELETING {
			p.ServeAfterDeletion = isOwned
		} else if isOwned {
			e.setPhase(p, peerv1.Ownership_SERVING)
		}
	}
}

// FailImport deletes the copy of a partition, which the group has found to be wrong. It must not have been
// acknowledged as complete.
func (e *Edit) FailImport(partition uint32) { e.deletePartition(e.editPartition(partition)) }

// FailImports is FailImport for every partition that is IMPORTING.
func (e *Edit) FailImports() {
	for _, p := range e.state.Partitions {
		if p.Phase == peerv1.Ownership_IMPORTING {
			e.FailImport(p.Partition)
		}
	}
}

// IsDeleting reports whether any partition is DELETING.
func (t *Table) IsDeleting() bool { return t != nil && t.isDeleting }

// ContinueDeletion returns the cursor of the scan that deletes keys, and the partitions that it deletes. With
// no cursor a scan begins, and covers all that are DELETING.
func (e *Edit) ContinueDeletion() (cursor []byte, partitions map[uint32]bool) {
	partitions = map[uint32]bool{}
	for _, p := range e.state.Partitions {
		if p.Phase == peerv1.Ownership_DELETING && (p.InDeletionScan || len(e.state.DeletionCursor) == 0) {
			e.editPartition(p.Partition).InDeletionScan, partitions[p.Partition] = true, true
		}
	}
	return e.state.DeletionCursor, partitions
}

// AdvanceDeletion records how far the scan has come. An empty cursor ends it.
func (e *Edit) AdvanceDeletion(cursor []byte) {
	if e.state.DeletionCursor = bytes.Clone(cursor); len(cursor) > 0 {
		return
	}
	for _, p := range e.state.Partitions {
		if p.InDeletionScan {
			p = e.editPartition(p.Partition)
			if e.setPhase(p, peerv1.Ownership_ABSENT); p.ServeAfterDeletion {
				e.setPhase(p, peerv1.Ownership_SERVING)
			}
			p.InDeletionScan, p.ServeAfterDeletion = false, false
		}
	}
}
