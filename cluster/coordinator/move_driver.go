package coordinator

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/cluster/mover"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const stepRetryDelay = 100 * time.Millisecond

// moveDriver takes the layout's moves through their steps while this replica leads.
//
// It runs a step only once the layout has the move at that step, and logs the next step only if the layout still
// does. The groups apply each step once, and ignore those of earlier moves. So a new leader continues from the layout
// alone, and a deposed one does no harm.
type moveDriver struct {
	*Coordinator
	tasks   map[uint32]*moveTask // By partition.
	results chan *moveTask
	wg      sync.WaitGroup
}

// moveTask is one attempt at one step of a move.
type moveTask struct {
	move   *peerv1.Layout_Move
	cancel context.CancelFunc
	err    error // Set before the task is sent to results.
}

func newMoveDriver(c *Coordinator) *moveDriver {
	return &moveDriver{Coordinator: c, tasks: map[uint32]*moveTask{}, results: make(chan *moveTask)}
}

func (d *moveDriver) run(ctx context.Context) {
	defer d.wg.Wait()
	for ctx.Err() == nil {
		leaderChanged := d.Changed()
		d.reconcileTasks(ctx)
		var tick <-chan time.Time
		if d.isLeader() && (!d.isInitialized() || len(d.state.Layout().Moves) > 0) {
			tick = time.After(leaderTaskInterval)
		}
		select {
		case task := <-d.results:
			d.logResults(d.collectResults(task))
		case <-d.layoutChanged:
		case <-leaderChanged:
		case <-tick:
		case <-ctx.Done():
		}
	}
}

// reconcileTasks starts a task for each move that has none, and cancels those whose step is no longer the layout's.
func (d *moveDriver) reconcileTasks(ctx context.Context) {
	var layout *peerv1.Layout
	if d.isServing() {
		if w := d.buildClusterState(nil); !w.NeedsOwnerVerification() {
			layout = w.Layout
		}
	}
	if len(layout.GetMoves()) > 0 && d.holds.isOverdue() {
		d.logSteps(planner.ClusterState.AbortMoves, layout.Moves)
		layout = d.state.Layout()
	}
	for partition, task := range d.tasks {
		if move := layout.FindMove(partition); move.GetId() != task.move.Id || move.Step != task.move.Step {
			task.cancel()
		}
	}
	for _, move := range layout.GetMoves() {
		if d.tasks[move.Partition] != nil {
			continue
		}
		taskCtx, cancel := context.WithCancel(ctx)
		task := &moveTask{move: move, cancel: cancel}
		d.tasks[move.Partition] = task
		d.wg.Go(func() {
			defer cancel()
			task.err = d.runStep(taskCtx, layout, move)
			select {
			case d.results <- task:
			case <-ctx.Done():
			}
		})
	}
}

// collectResults returns first and the other tasks that have ended, so that one entry logs them all.
func (d *moveDriver) collectResults(first *moveTask) []*moveTask {
	for tasks := []*moveTask{first}; ; {
		select {
		case task := <-d.results:
			tasks = append(tasks, task)
		default:
			return tasks
		}
	}
}

// logResults advances the moves whose steps have succeeded, and aborts the others unless they are committed. The
// step of a move that stays where it is runs again.
func (d *moveDriver) logResults(tasks []*moveTask) {
	var succeeded, failed []*peerv1.Layout_Move
	for _, task := range tasks {
		delete(d.tasks, task.move.Partition)
		if task.err == nil {
			succeeded = append(succeeded, task.move)
		} else if !errors.Is(task.err, context.Canceled) {
			d.cfg.Logger.Warn("a step of a move has failed", "partition", task.move.Partition, "step", task.move.Step, "error", task.err)
			d.holds.delayBalancer()
			failed = append(failed, task.move)
		}
	}
	d.logSteps(planner.ClusterState.AdvanceMoves, succeeded)
	d.logSteps(planner.ClusterState.AbortMoves, failed)
}

func (d *moveDriver) logSteps(plan func(planner.ClusterState, []*peerv1.Layout_Move) *planner.Step, moves []*peerv1.Layout_Move) {
	for len(moves) > 0 && d.isServing() {
		w := d.buildClusterState(nil)
		step := plan(w, moves)
		if step == nil || w.NeedsOwnerVerification() {
			return
		}
		if err := d.commitStep(step); err == nil || pb.ErrorFrom(err).Cause != pb.Cause_VERSION_MISMATCH {
			return
		}
	}
}

// runStep returns context.Canceled if ctx ends first. It retries the steps that cannot be aborted.
func (d *moveDriver) runStep(ctx context.Context, layout *peerv1.Layout, move *peerv1.Layout_Move) (err error) {
	// A node that accepts a step and never responds must not keep it from its group's next leader.
	stepCtx, cancel := context.WithTimeout(ctx, groupTimeout)
	defer cancel()
	switch move.Step {
	case peerv1.Layout_Move_COPYING:
		defer d.progress.Delete(move.Partition)
		err = d.mover.Copy(ctx, layout, move, func(copiedBytes int64) { d.progress.Store(move.Partition, copiedBytes) })
	case peerv1.Layout_Move_FREEZING:
		err = d.mover.Freeze(stepCtx, layout, move)
	case peerv1.Layout_Move_ACTIVATING:
		err = d.activateTarget(stepCtx, layout, move)
	case peerv1.Layout_Move_RELEASING:
		// The nodes save the new owner first, so that a coordinator that is re-formed from their directories knows it.
		d.publisher.publishAndWait(ctx)
		releaseCtx, cancel := context.WithTimeout(ctx, groupTimeout)
		defer cancel()
		err = d.repairIfNotApplied(ctx, move.Source, d.mover.Release(releaseCtx, layout, move))
	case peerv1.Layout_Move_ABORTING:
		var targetErr error
		var wg sync.WaitGroup
		wg.Go(func() { targetErr = d.repairIfNotApplied(ctx, move.Target, d.mover.AbortTarget(stepCtx, layout, move)) })
		err = d.repairIfNotApplied(ctx, move.Source, d.mover.AbortSource(stepCtx, layout, move))
		wg.Wait()
		err = errors.Join(err, targetErr)
	}
	if err != nil && (move.IsCommitted() || move.Step == peerv1.Layout_Move_ABORTING) {
		concurrency.Sleep(ctx, stepRetryDelay)
	}
	if err != nil && ctx.Err() != nil {
		return context.Canceled
	}
	return err
}

// activateTarget gives the partition back to the source if the target has lost its copy.
func (d *moveDriver) activateTarget(ctx context.Context, layout *peerv1.Layout, move *peerv1.Layout_Move) error {
	err := d.mover.Activate(ctx, layout, move)
	if !errors.Is(err, mover.ErrNotApplied) {
		return err
	}
	w := d.buildClusterState(nil)
	ownership, readErr := d.mover.GetOwnership(ctx, int(move.Target))
	if readErr != nil {
		return errors.Join(err, readErr)
	}
	if step := w.RevertLostMoves(int(move.Target), ownership); step != nil {
		return errors.Join(err, d.commitStep(step))
	}
	return d.repairIfNotApplied(ctx, move.Target, err)
}

// repairIfNotApplied has a group repaired if stepErr shows that its state disagrees with the layout, as after a
// rollback of its data directories. It returns stepErr.
func (d *moveDriver) repairIfNotApplied(ctx context.Context, index uint32, stepErr error) error {
	if !errors.Is(stepErr, mover.ErrNotApplied) || ctx.Err() != nil {
		return stepErr
	}
	if step := d.buildClusterState(nil).RequireRepair(int(index)); step != nil {
		return errors.Join(stepErr, d.commitStep(step))
	}
	return stepErr
}

// ListMoves describes the moves in progress. Only the leader knows how much they have copied.
func (c *Coordinator) ListMoves() []*pb.ClusterStatus_Move {
	return c.addMoveProgress(planner.ClusterState{Layout: c.state.Layout()}.DescribeMoves())
}

func (c *Coordinator) addMoveProgress(moves []*pb.ClusterStatus_Move) []*pb.ClusterStatus_Move {
	for _, move := range moves {
		if copiedBytes, ok := c.progress.Load(move.Partition); ok {
			move.CopiedBytes = min(copiedBytes.(int64), move.Bytes)
		}
	}
	return moves
}
