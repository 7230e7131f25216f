package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/dispatch"
	"github.com/playshard/playshard/router/routing"
)

// propagationInterval is how often a leader checks for store states that other groups have not adopted.
const propagationInterval = time.Second

// runStep waits for one step of the call. A group that lacks the store gives no result and no error.
func (d *dataCall) runStep(op *peerv1.Op) (*peerv1.DataResult, *pb.Error) {
	result := d.session.sender.Run(d.ctx, op)
	if result.Code == peerv1.Code_NO_STORE {
		return nil, nil
	}
	return result.Data, convertResultToError(op, result)
}

// runOnAllGroups runs an idempotent Op on every durable group. The group of op.Partition is first, and is the only
// one that bills it.
func (d *dataCall) runOnAllGroups(op *peerv1.Op) ([]*peerv1.DataResult, *pb.Error) {
	var results []*peerv1.DataResult
	planOps := func(table *routing.Table) []*peerv1.Op { return copyToGroups(table.DurableSets, op) }
	for _, result := range d.session.sender.RunOnGroups(d.ctx, planOps) {
		if result.Code == peerv1.Code_NO_STORE {
			results = append(results, nil)
		} else if err := convertResultToError(op, result); err != nil {
			return nil, err
		} else {
			results = append(results, result.Data)
		}
	}
	return results, nil
}

// copyToGroups returns a copy of op for each group's set of partitions. The copy for the group of op.Partition is
// first, and the others are free.
func copyToGroups(sets [][]uint32, op *peerv1.Op) (copies []*peerv1.Op) {
	for _, partitions := range sets {
		step := op.CloneVT()
		if step.Partitions = partitions; slices.Contains(partitions, op.Partition) {
			copies = slices.Insert(copies, 0, step)
		} else {
			step.Partition, step.Billing = partitions[0], peerv1.Op_FREE
			copies = append(copies, step)
		}
	}
	return copies
}

// newStep returns a further Op of the call. One that is billed pays for the call.
func (d *dataCall) newStep(verb peerv1.Verb, action peerv1.DataOp_Action, billed bool) *peerv1.Op {
	op := newStoreOp(d.table, verb, d.op.Universe, d.op.Name, &peerv1.DataOp{Action: action})
	if billed {
		op.Billing, op.Data.Budget = peerv1.Op_PLAIN, d.data.Budget
	}
	return op
}

// findStore returns the call's store, or nil if there is none.
func (d *dataCall) findStore(billed bool) (*pb.Store, *pb.Error) {
	results, err := d.runOnAllGroups(d.newStep(peerv1.Verb_DATA_READ, peerv1.DataOp_GET_STORE, billed))
	var parts []*peerv1.StoreState
	for _, result := range results {
		if result != nil {
			parts = append(parts, result.State)
		}
	}
	if merged := mergeStoreStates(parts); len(merged) > 0 {
		return merged[0].Store, nil
	}
	return nil, err
}

func (d *dataCall) requireStore() *pb.Error {
	store, err := d.findStore(false)
	if store == nil && err == nil {
		return newNoStoreError(d.op.Name)
	}
	return err
}

// newStoreOp returns a free Op for a standard store's home group.
func newStoreOp(table *routing.Table, verb peerv1.Verb, universe int64, store string, data *peerv1.DataOp) *peerv1.Op {
	op := &peerv1.Op{Verb: verb, Billing: peerv1.Op_FREE, Universe: universe, Kind: pb.Kind_DATA_STORE, Name: store, Data: data}
	op.Partition = table.FindPartition(op, "")
	return op
}

// mergeStoreStates adds up what the groups know of each store, which must be in order of name. The latest
// revision says whether a store is deleted, and one that has been purged is left out.
func mergeStoreStates(parts []*peerv1.StoreState) (merged []*peerv1.StoreState) {
	for len(parts) > 0 {
		sum := parts[0]
		for parts = parts[1:]; len(parts) > 0 && parts[0].Store.Name == sum.Store.Name; parts = parts[1:] {
			part, store := parts[0], sum.Store
			sum.Keys, sum.Bytes = sum.Keys+part.Keys, sum.Bytes+part.Bytes
			store.CreatedAtMs = min(cmp.Or(store.CreatedAtMs, part.Store.CreatedAtMs), cmp.Or(part.Store.CreatedAtMs, store.CreatedAtMs))
			store.UpdatedAtMs = max(store.UpdatedAtMs, part.Store.UpdatedAtMs)
			if part.Revision > sum.Revision {
				sum.Revision, sum.Purged, store.ExpiresAtMs = part.Revision, part.Purged, part.Store.ExpiresAtMs
			}
		}
		if !sum.Purged {
			merged = append(merged, sum)
		}
	}
	return merged
}

// setStoreDeletion deletes or undeletes a store. Its home group decides, and the others then follow.
func (d *dataCall) setStoreDeletion() *pb.Error {
	d.runSteps(func() (*pb.DataReply, *pb.Error) {
		store, err := d.findStore(true)
		if store == nil {
			return nil, cmp.Or(err, newNoStoreError(d.op.Name))
		}
		op := d.op.CloneVT()
		op.Billing, op.Data.Shared, op.Data.AtMs = peerv1.Op_FREE, len(d.table.DurableSets) > 1, store.ExpiresAtMs
		decision, err := d.runStep(op)
		if err != nil || decision == nil { // It may have expired since it was found.
			return nil, cmp.Or(err, newNoStoreError(d.op.Name))
		}
		store.ExpiresAtMs = decision.State.Store.ExpiresAtMs
		return &pb.DataReply{Response: &pb.DataReply_Store{Store: store}}, d.service.propagateStoreState(d.ctx, decision.State)
	})
	return nil
}

// propagateStoreState makes every other group adopt state from the store's home group, and then marks it as
// propagated there.
func (s *Service) propagateStoreState(ctx context.Context, state *peerv1.StoreState) *pb.Error {
	if !state.Unpropagated {
		return nil
	}
	return s.runRemainingSteps(ctx, func(table *routing.Table) []*peerv1.Op {
		op := newStoreOp(table, peerv1.Verb_DATA_WRITE, state.Universe, state.Store.Name, &peerv1.DataOp{Action: peerv1.DataOp_ADOPT_STORE_STATE, State: state})
		steps := copyToGroups(table.DurableSets, op)
		steps[0].Data.Action = peerv1.DataOp_MARK_STORE_PROPAGATED
		return append(steps[1:], steps[0])
	})
}

// runRemainingSteps runs the remaining steps of a write that has begun, so a failure has an unknown outcome.
func (s *Service) runRemainingSteps(ctx context.Context, planOps func(*routing.Table) []*peerv1.Op) *pb.Error {
	for _, result := range s.cfg.Dispatcher.NewSender(dispatch.RetryTimeout).RunOnGroups(ctx, planOps) {
		if err := convertResultToError(&peerv1.Op{Verb: peerv1.Verb_DATA_WRITE, Data: &peerv1.DataOp{}}, result); err != nil {
			err.OutcomeUnknown = true
			return err
		}
	}
	return nil
}

// RunStorePropagation propagates the store states that no call is propagating: after a purge, or after an
// interrupted call. It returns when the node stops.
func (s *Service) RunStorePropagation() {
	for concurrency.Sleep(s.cfg.Tasks.Context(), propagationInterval) {
		table := s.cfg.Routes.Table()
		for _, partitions := range table.DurableSets {
			index := int(table.GroupOf[partitions[0]])
			group, hosted := s.cfg.Routes.GetGroup(index).(routing.DurableGroup)
			if !hosted || !s.cfg.Routes.IsLeader(index) {
				continue
			}
			for _, state := range group.ListUnpropagated() {
				if err := s.propagateStoreState(s.cfg.Tasks.Context(), state); err != nil {
					s.cfg.Logger.Debug("cannot tell every group of a data store's deletion yet", "error", err)
					break
				}
			}
		}
	}
}

// takeSnapshot lets one group decide whether today's snapshot exists, and its time. The other groups keep every
// version until they receive that time. They receive it in both cases, so that a call completes an interrupted
// one.
func (d *dataCall) takeSnapshot() *pb.Error {
	d.runSteps(func() (*pb.DataReply, *pb.Error) {
		op := d.op.CloneVT()
		if _, err := d.runOnAllGroups(d.newStep(peerv1.Verb_DATA_WRITE, peerv1.DataOp_HOLD_VERSIONS, true)); err != nil {
			return nil, err
		}
		op.Billing = peerv1.Op_FREE
		first, err := d.runStep(op)
		if err != nil {
			return nil, err
		}
		followerOp := d.newStep(peerv1.Verb_DATA_WRITE, peerv1.DataOp_SNAPSHOT, false)
		followerOp.Data.AtMs = first.Snapshot.LatestAtMs
		planOps := func(table *routing.Table) []*peerv1.Op { return copyToGroups(table.DurableSets, followerOp) }
		return &pb.DataReply{Response: &pb.DataReply_Snapshot{Snapshot: first.Snapshot}}, d.service.runRemainingSteps(d.ctx, planOps)
	})
	return nil
}
