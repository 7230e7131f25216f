package reconciler

import (
	"context"

	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/node/storegroup"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Replica is this node's running replica of a group.
type Replica struct {
	*replica.Replica
	GroupID string
	Self    replica.ID
	Epoch   uint64
	// Store is nil for the coordinator.
	Store      *storegroup.Group
	storeIndex int

	// TransferLeadership makes another node the leader, and sends it the state that a leader keeps in memory.
	TransferLeadership func(ctx context.Context, to string) error
	// SetServing lets the router use the group for all calls or, if isServing is false, only for repairs.
	SetServing func(isServing bool)
	// ListMoves describes the moves in progress. Only the coordinator has it.
	ListMoves func() []*pb.ClusterStatus_Move
	// Stop closes the replica, and the services that were started with it.
	Stop func() error
}

// GetLeaderTerm is Leading, with a term that also increases across epochs.
func (r *Replica) GetLeaderTerm() (term uint64, isLeader bool) {
	term, isLeader = r.Leading()
	return peerv1.CombineWithEpoch(r.Epoch, term), isLeader
}

// ListReplicas returns the running replicas.
func (r *Reconciler) ListReplicas() (replicas []*Replica) {
	for _, c := range r.controllers() {
		if running := c.running.Load(); running != nil {
			replicas = append(replicas, running)
		}
	}
	return replicas
}

// ListStoreGroups returns the running replicas of memory and durable groups, by index in the layout.
func (r *Reconciler) ListStoreGroups() map[int]*storegroup.Group {
	groups := map[int]*storegroup.Group{}
	for _, running := range r.ListReplicas() {
		if running.Store != nil {
			groups[running.storeIndex] = running.Store
		}
	}
	return groups
}
