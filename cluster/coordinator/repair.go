package coordinator

import (
	"cmp"
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/cluster/coordinator/allowance"
	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/cluster/coordinator/state"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const parallelFlushes = 32

// repairGroup sends a new or recovered group what it may lack. It returns the step to commit next: serve, a step
// that the repair has to wait for, or nil after a failure.
func (c *Coordinator) repairGroup(ctx context.Context, w planner.ClusterState, serve *planner.Step) *planner.Step {
	index := w.Layout.FindStoreIndex(serve.Repair.Id)
	ownership := c.readOwnerships(ctx, []int{index})[index]
	if ownership == nil {
		return nil
	}
	if w.NeedsOwnerVerification() && !w.MatchesOwnership(index, ownership) {
		return nil
	}
	if revert := w.RevertLostMoves(index, ownership); revert != nil {
		return revert
	}
	if !c.repeatFlushes(ctx, serve.Repair.Id) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, groupTimeout)
	defer cancel()
	// serve commits only on this revision, and a later repair has a later one, so no delayed copy changes a group
	// that serves.
	if c.mover.SetOwnership(ctx, w.Layout, index, w.Layout.Revision) != nil {
		return nil
	}
	return serve
}

// verifyOwners returns the step that corrects the layout from the groups' own state, or nil until all can be read.
func (c *Coordinator) verifyOwners(ctx context.Context, w planner.ClusterState) *planner.Step {
	for _, g := range w.Layout.StoreGroups() {
		if w.FindLeader(g) == "" {
			return nil
		}
	}
	indexes := w.Layout.StoreGroupIndexes()
	if ownerships := c.readOwnerships(ctx, indexes); len(ownerships) == len(indexes) {
		return w.VerifyOwners(ownerships)
	}
	return nil
}

// readOwnerships returns the state of those groups that respond, by index.
func (c *Coordinator) readOwnerships(ctx context.Context, indexes []int) map[int]*peerv1.Ownership {
	ctx, cancel := context.WithTimeout(ctx, groupTimeout)
	defer cancel()
	ownerships := map[int]*peerv1.Ownership{}
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, index := range indexes {
		wg.Go(func() {
			if ownership, err := c.mover.GetOwnership(ctx, index); err == nil {
				mu.Lock()
				defer mu.Unlock()
				ownerships[index] = cmp.Or(ownership, &peerv1.Ownership{})
			}
		})
	}
	wg.Wait()
	return ownerships
}

// repeatFlushes sends the group id the flushes that it may lack, so that it has their generations before it has
// partitions. The group ignores those that it has applied.
func (c *Coordinator) repeatFlushes(ctx context.Context, id string) bool {
	flushes, ctx := errgroup.WithContext(ctx)
	flushes.SetLimit(parallelFlushes)
	for _, flush := range c.state.ListLatestFlushes() {
		group := state.FindGroupIndex(c.state.Layout(), flush.Scope, id)
		if group < 0 {
			continue
		}
		flushes.Go(func() error {
			op := func(int) *peerv1.Op { return &peerv1.Op{Verb: peerv1.Verb_FLUSH, Generation: flush.Generation} }
			var responses allowance.Usage
			if ctx.Err() == nil {
				responses = c.groups.SendToEach(ctx, peerv1.Space{Universe: flush.Universe, Scope: flush.Scope}, []int{group}, op)
			}
			if len(responses) == 0 {
				return pb.Unavailablef("group %s did not respond to a flush", id)
			}
			return nil
		})
	}
	return flushes.Wait() == nil
}
