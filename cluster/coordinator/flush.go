package coordinator

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/playshard/playshard/cluster/coordinator/state"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (c *controlService) Flush(_ context.Context, req *pb.FlushRequest) (*pb.Operation, error) {
	if err := checkSpace(req.Universe, req.Scope); err != nil {
		return nil, err
	}
	start := &pb.FlushRequest{Universe: req.Universe, Scope: req.Scope}
	outcome, err := c.proposeCommand(&peerv1.Command{Change: &peerv1.Command_StartFlush{StartFlush: start}})
	if err != nil {
		return nil, err
	}
	c.flusher.startFlush(outcome.Flush)
	return newOperation(outcome.Flush), nil
}

func (c *controlService) GetOperation(_ context.Context, req *pb.GetOperationRequest) (*pb.Operation, error) {
	if err := checkSpace(req.Universe, req.Scope); err != nil {
		return nil, err
	}
	if err := c.commitBarrier(); err != nil {
		return nil, err
	}
	if c.state.Universe(req.Universe) == nil {
		return nil, pb.NoUniverse(req.Universe)
	}
	if generation, err := strconv.ParseUint(req.Id, 10, 64); err == nil {
		flush := c.state.FindFlush(peerv1.Space{Universe: req.Universe, Scope: req.Scope}, generation)
		if flush != nil && newOperation(flush).Id == req.Id {
			return newOperation(flush), nil
		}
	}
	return nil, pb.Errorf(pb.Status_NoItemFound, pb.Cause_NO_CAUSE,
		"scope %s of universe %d has no operation with the id %.64q", req.Scope, req.Universe, req.Id)
}

func newOperation(flush *peerv1.FlushRecord) *pb.Operation {
	return &pb.Operation{Id: strconv.FormatUint(flush.Generation, 10), Done: flush.DoneAtMs != 0}
}

// flusher executes committed flushes. A group applies each generation once, so this leader or the next can restart
// an interrupted flush.
type flusher struct {
	groups  storeGroups
	propose func(*peerv1.Command) (state.Outcome, error)
	tasks   *concurrency.Tasks

	mu         sync.Mutex
	inProgress map[peerv1.Space]bool
}

func newFlusher(groups storeGroups, propose func(*peerv1.Command) (state.Outcome, error)) *flusher {
	return &flusher{groups: groups, propose: propose, tasks: concurrency.NewTasks(), inProgress: map[peerv1.Space]bool{}}
}

func (f *flusher) close() { f.tasks.Close() }

// startFlush makes one attempt at a flush in the background, unless its space has one in progress.
func (f *flusher) startFlush(flush *peerv1.FlushRecord) {
	space := peerv1.Space{Universe: flush.Universe, Scope: flush.Scope}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.inProgress[space] {
		return
	}
	f.inProgress[space] = f.tasks.TryGo(func() {
		if f.eraseSpace(space, flush) {
			// If this fails the flush stays running, and is attempted again.
			_, _ = f.propose(&peerv1.Command{Change: &peerv1.Command_FinishFlush{FinishFlush: flush}})
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.inProgress, space)
	})
}

func (f *flusher) eraseSpace(space peerv1.Space, flush *peerv1.FlushRecord) bool {
	// No move starts while a flush runs, so the partitions stay where they are once those in progress have ended.
	layout := f.groups.state.Layout()
	if slices.ContainsFunc(layout.Moves, func(move *peerv1.Layout_Move) bool {
		return layout.IsDurable(int(move.Partition)) == (space.Scope == state.Storage)
	}) {
		return false
	}
	if flush.Deletion {
		// Recall the allowances first, so that a router with a stale directory cannot write after the flush, and
		// leave data for a later universe with this id.
		if !f.groups.sendToAll(f.tasks.Context(), space, peerv1.Verb_RECALL, flush.Generation) {
			return false
		}
	}
	return f.groups.sendToAll(f.tasks.Context(), space, peerv1.Verb_FLUSH, flush.Generation)
}
