package routing

import (
	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Group is this node's replica of a memory group or a durable one.
type Group interface {
	// Submit runs op if this node leads, and calls done exactly once. done does not block.
	Submit(op *peerv1.Op, done func(*peerv1.Result))
	// GetAll fills in the item of each GET, or leaves it empty if there is none. It reports false
	// unless it could serve them all at once.
	GetAll(ops []*peerv1.Op, into []*peerv1.GetResultBuffer) bool
	// Leader names the node that this replica considers the leader, if any.
	Leader() string
	Leading() (term uint64, ok bool)
}

// DurableGroup is this node's replica of a durable group, as SetGroup takes it.
type DurableGroup struct {
	Group
	// ListUnpropagated returns the states of the group's stores that other groups may not have adopted.
	ListUnpropagated func() []*peerv1.StoreState
}

// GetOwnership returns which partitions a replica has, or nil if it cannot tell or has taken part in no move.
func GetOwnership(group Group) *ownership.Table {
	if durable, ok := group.(DurableGroup); ok {
		group = durable.Group
	}
	if movable, ok := group.(interface{ Ownership() *ownership.Table }); ok {
		return movable.Ownership()
	}
	return nil
}

// FindGroup returns the index of the group that op is for.
func (t *Table) FindGroup(op *peerv1.Op) int {
	if op.Group != nil {
		return int(*op.Group)
	}
	return int(t.GroupOf[op.Partition])
}
