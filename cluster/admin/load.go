package admin

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/cluster/coordinator/state"
	"github.com/playshard/playshard/node/datastore"
	"github.com/playshard/playshard/proto/partition"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxLoads bounds the batches of one part that are in progress.
const maxLoads = 16

// destination is one group's share of a space.
type destination struct {
	space peerv1.Space
	group uint32
}

// loadItems stores one part. Its items of a queue are in one batch, and parts are loaded sequentially, so their
// order is kept.
func (r *restoreAttempt) loadItems(ctx context.Context, items *pb.BackupItems) (expired int64, err error) {
	var skipped atomic.Int64
	loads, ctx := errgroup.WithContext(ctx)
	loads.SetLimit(maxLoads)
	batches := batches{}
	batches.addRuns(r.layout, items.Runs)
	batches.addRecords(r.layout, items.Data)
	for to, op := range batches {
		loads.Go(func() error {
			op.Generation = r.attempt
			result, err := r.writeToGroup(ctx, to.group, op)
			skipped.Add(result.GetSize())
			return err
		})
	}
	err = loads.Wait()
	return skipped.Load(), err
}

// batches has the LOAD ops of one part. Each item's partition is computed again, because this cluster may have
// other partitions and groups than the old one.
type batches map[destination]*peerv1.Op

func (b batches) getOrCreateOp(space peerv1.Space, group uint32) *peerv1.Op {
	to := destination{space, group}
	if b[to] == nil {
		b[to] = &peerv1.Op{Verb: peerv1.Verb_LOAD, Universe: space.Universe, Scope: space.Scope}
	}
	return b[to]
}

func (b batches) addRuns(layout *peerv1.Layout, runs []*pb.BackupItems_Run) {
	groups := layout.PartitionGroups
	for _, run := range runs {
		verb := peerv1.Verb_SET
		if run.Kind == pb.Kind_QUEUE {
			verb = peerv1.Verb_ADD
		}
		for _, item := range run.Items {
			op := &peerv1.Op{
				Verb: verb, Kind: run.Kind, Name: run.Name, Partition: partition.Of(len(groups), run.Universe, run.Scope, run.Kind, run.Name, item.Key),
				Key: item.Key, Value: item.Value, SortKey: item.SortKey, Priority: item.Priority, TtlMs: item.ExpiresAtMs,
			}
			load := b.getOrCreateOp(peerv1.Space{Universe: run.Universe, Scope: run.Scope}, groups[op.Partition])
			load.Batch = append(load.Batch, op)
		}
	}
}

func (b batches) addRecords(layout *peerv1.Layout, records []*pb.DataRecord) {
	groups := layout.PartitionTable()
	for _, record := range records {
		load := b.getOrCreateOp(peerv1.Space{Universe: record.Universe}, groups[datastore.PartitionOf(len(layout.PartitionGroups), record)])
		if load.Data == nil {
			load.Data = &peerv1.DataOp{Shared: len(layout.DurableGroups) > 1}
		}
		load.Data.Records = append(load.Data.Records, record)
	}
}

// writeToAllGroups runs a copy of op on each store group.
func (r *restoreAttempt) writeToAllGroups(ctx context.Context, op *peerv1.Op) error {
	for _, group := range r.layout.StoreGroupIndexes() {
		if _, err := r.writeToGroup(ctx, uint32(group), op.CloneVT()); err != nil {
			return err
		}
	}
	return nil
}

// writeToGroup runs op once, however often it has to be sent, and outside the request limits.
func (r *restoreAttempt) writeToGroup(ctx context.Context, group uint32, op *peerv1.Op) (result *peerv1.Result, err error) {
	writeID := r.ids.Begin(int(group))
	defer r.ids.End(writeID)
	op.Client, op.Sequence, op.Floor, op.FirstAttemptMs = writeID.Client, writeID.Sequence, writeID.Floor, r.Now().UnixMilli()
	op.Group, op.Billing = &group, peerv1.Op_FREE
	err = retryStep(ctx, func(ctx context.Context) error {
		switch result = r.Dispatcher.Run(ctx, op); result.Code {
		case peerv1.Code_OK:
			return nil
		case peerv1.Code_REJECTED:
			return result.Error
		case peerv1.Code_NO_ALLOWANCE:
			return r.requestAllowance(ctx, group, op, result)
		case peerv1.Code_ABANDONED:
			return state.NewRestoreSupersededError()
		default:
			return pb.Errorf(pb.Status_InternalError, pb.Cause_NO_CAUSE, "group %s returned code %s", r.layout.StoreGroup(int(group)).Id, result.Code)
		}
	})
	return result, err
}

// requestAllowance returns an error that has the write tried again, unless the quota is full.
func (r *restoreAttempt) requestAllowance(ctx context.Context, group uint32, op *peerv1.Op, need *peerv1.Result) error {
	decision, err := peerv1.NewCoordinatorClient(r.Coordinator).RequestAllowance(ctx, &peerv1.AllowanceRequest{
		Universe: op.Universe, Scope: op.Scope, Group: group, Bytes: need.Bytes, GrowthBytes: need.GrowthBytes,
	})
	switch {
	case err != nil:
		return err
	case decision.Full:
		return pb.Errorf(pb.Status_TotalMemoryOverLimit, pb.Cause_UNIVERSE_MEMORY, "the limits of universe %d were turned on during the restore", op.Universe)
	default:
		return pb.Unavailablef("group %s has yet to be granted an allowance for universe %d", r.layout.StoreGroup(int(group)).Id, op.Universe)
	}
}
