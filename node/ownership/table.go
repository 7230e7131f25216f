// Package ownership is the part of a group's state that says which partitions it serves, and how far each of
// their moves has come. Memory groups and durable groups share it, so both fence the steps of a move alike.
//
// On the source a partition goes from SERVING through EXPORTING and FROZEN to ABSENT, and on the target from
// ABSENT through IMPORTING and IMPORTED to SERVING. The target reaches IMPORTED only by a chunk that was read
// from a FROZEN source, and a FROZEN source serves again only once the coordinator has decided that the
// target never will. At most one group therefore serves a partition.
package ownership

import (
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Table is a group's ownership at one point of its log. It is immutable. The nil Table is that of a group
// which has taken no step, and which serves whatever is routed to it: every layout agrees on its partitions.
type Table struct {
	state  *peerv1.Ownership
	phases []peerv1.Ownership_Phase // By partition.
	// served is shared by consecutive tables for as long as it does not change.
	served     *[]uint32
	isDeleting bool
}

// NewTable returns the table of a stored state, which it takes over.
func NewTable(state *peerv1.Ownership) *Table {
	t := &Table{state: state, served: new([]uint32)}
	if count := len(state.Partitions); count > 0 {
		t.phases = make([]peerv1.Ownership_Phase, state.Partitions[count-1].Partition+1)
	}
	for _, p := range state.Partitions {
		t.phases[p.Partition], t.isDeleting = p.Phase, t.isDeleting || p.Phase == peerv1.Ownership_DELETING
		if p.Phase.IsServed() {
			*t.served = append(*t.served, p.Partition)
		}
	}
	return t
}

// GetState returns what NewTable takes. The caller must not change it.
func (t *Table) GetState() *peerv1.Ownership {
	if t == nil {
		return &peerv1.Ownership{}
	}
	return t.state
}

// GetPhase returns the phase of a partition.
func (t *Table) GetPhase(partition uint32) peerv1.Ownership_Phase {
	switch {
	case t == nil:
		return peerv1.Ownership_SERVING
	case partition < uint32(len(t.phases)):
		return t.phases[partition]
	default:
		return peerv1.Ownership_ABSENT
	}
}

// Serves reports whether the group serves a partition.
func (t *Table) Serves(partition uint32) bool { return t.GetPhase(partition).IsServed() }

// HasSameServed reports whether the served partitions have not changed between an earlier table and t.
func (t *Table) HasSameServed(earlier *Table) bool {
	return t == earlier || t != nil && earlier != nil && t.served == earlier.served
}

// Accepts reports whether the group serves all that op addresses. Otherwise its result is WRONG_GROUP.
func (t *Table) Accepts(op *peerv1.Op) bool {
	switch {
	case t == nil:
		return true
	case len(op.Partitions) > 0:
		return slices.Equal(op.Partitions, *t.served)
	case op.Group != nil || isGroupVerb(op.Verb):
		return true
	}
	for partition := op.Partition; partition <= max(op.Partition, op.LastPartition); partition++ {
		if !t.Serves(partition) {
			return false
		}
	}
	return true
}

func isGroupVerb(verb peerv1.Verb) bool {
	switch verb {
	case peerv1.Verb_GRANT, peerv1.Verb_RECALL, peerv1.Verb_FLUSH, peerv1.Verb_USAGE, peerv1.Verb_BEGIN_EPOCH, peerv1.Verb_UNWATCH,
		peerv1.Verb_BEGIN_RESTORE, peerv1.Verb_END_RESTORE, peerv1.Verb_RESTORING, peerv1.Verb_MOVE, peerv1.Verb_OWNERSHIP:
		return true
	default:
		return false
	}
}

// NewStepResult returns the Result of a step on a partition, which has that partition's record alone.
func (t *Table) NewStepResult(partition uint32) *peerv1.Result {
	state := &peerv1.Ownership{Explicit: t != nil}
	if p := t.GetState().FindPartition(partition); p != nil {
		state.Partitions = []*peerv1.Ownership_Partition{p}
	}
	return &peerv1.Result{Ownership: state}
}

// IsExporting reports whether the partition is being copied from this group by the attempt in step.
func (t *Table) IsExporting(partition uint32, step *peerv1.MoveStep) bool {
	p := t.GetState().FindPartition(partition)
	return (p.GetPhase() == peerv1.Ownership_EXPORTING || p.GetPhase() == peerv1.Ownership_FROZEN) && p.MoveId == step.Id && p.Session == step.Session
}
