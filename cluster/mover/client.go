// Package mover moves a partition's data between two groups. Client has the steps, which the coordinator's leader
// calls in order, and Source runs the copy on the leader of the source group.
package mover

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// deletionPollInterval is how often BEGIN_IMPORT is repeated while a durable group deletes the keys of earlier moves.
	deletionPollInterval = 20 * time.Millisecond
	// opTimeout ends a copy, which has no deadline of its own, if a node accepts one of its Ops and never responds.
	opTimeout = 30 * time.Second
)

// ErrNotApplied means that a group responded, and that its state does not allow the step. Repeating the step
// cannot succeed. After any other error the outcome is unknown, and the step may be repeated.
var ErrNotApplied = errors.New("the step of the move was not applied")

// Runner sends an Op to the leader of its group.
type Runner interface {
	Run(ctx context.Context, op *peerv1.Op) *peerv1.Result
}

// Client sends the steps of moves. Each step is idempotent, and takes the current layout.
type Client struct{ Runner Runner }

// Copy copies the partition to the target while the source serves it, and returns once the target has nearly
// caught up. It calls onProgress, which may be nil, about twice a second. After any error, abort the move.
func (c Client) Copy(ctx context.Context, layout *peerv1.Layout, move *peerv1.Layout_Move, onProgress func(copiedBytes int64)) error {
	for {
		state, err := c.runStep(ctx, newStepOp(layout, move, move.Target, peerv1.MoveStep_BEGIN_IMPORT))
		if err != nil {
			return err
		}
		if state.GetPhase() != peerv1.Ownership_DELETING && state.GetPhase() != peerv1.Ownership_ABSENT || state.GetMoveId() >= move.Id {
			break
		}
		if !concurrency.Sleep(ctx, deletionPollInterval) {
			return ctx.Err()
		}
	}
	for {
		result, err := c.runOp(ctx, newTransferOp(layout, move, peerv1.MoveStep_COPY))
		if err != nil {
			return err
		}
		if onProgress != nil {
			onProgress(result.Bytes)
		}
		if !result.Found {
			return nil
		}
	}
}

// Freeze stops the source from serving the partition, and completes the target's copy on a majority of its disks.
// Only after it has succeeded may the move be committed. After any error, abort the move.
func (c Client) Freeze(ctx context.Context, layout *peerv1.Layout, move *peerv1.Layout_Move) error {
	_, err := c.runOp(ctx, newTransferOp(layout, move, peerv1.MoveStep_FINISH))
	return err
}

// Activate makes the target of a committed move serve the partition.
func (c Client) Activate(ctx context.Context, layout *peerv1.Layout, move *peerv1.Layout_Move) error {
	return c.requirePhase(ctx, newStepOp(layout, move, move.Target, peerv1.MoveStep_ACTIVATE), peerv1.Ownership_SERVING)
}

// Release makes the source delete the partition. Call it only after Activate has succeeded. A durable group
// deletes the keys in the background.
func (c Client) Release(ctx context.Context, layout *peerv1.Layout, move *peerv1.Layout_Move) error {
	return c.requirePhase(ctx, newStepOp(layout, move, move.Source, peerv1.MoveStep_RELEASE), peerv1.Ownership_ABSENT)
}

// AbortSource makes the source serve the partition again. Call it only once the move can never be committed.
func (c Client) AbortSource(ctx context.Context, layout *peerv1.Layout, move *peerv1.Layout_Move) error {
	return c.requirePhase(ctx, newStepOp(layout, move, move.Source, peerv1.MoveStep_ABORT), peerv1.Ownership_SERVING)
}

// AbortTarget makes the target delete its copy. Call it only once the move can never be committed.
func (c Client) AbortTarget(ctx context.Context, layout *peerv1.Layout, move *peerv1.Layout_Move) error {
	return c.requirePhase(ctx, newStepOp(layout, move, move.Target, peerv1.MoveStep_ABORT), peerv1.Ownership_ABSENT)
}

// SetOwnership makes a new or re-formed group serve exactly its partitions in layout, and delete all others. The
// group then ignores the steps of every move up to fenceID. A call with a fenceID that it has seen changes nothing.
func (c Client) SetOwnership(ctx context.Context, layout *peerv1.Layout, group int, fenceID uint64) error {
	_, err := c.runOp(ctx, newStepOp(layout, &peerv1.Layout_Move{Id: fenceID}, uint32(group), peerv1.MoveStep_SET_OWNERSHIP))
	return err
}

// GetOwnership reads which partitions a group has.
func (c Client) GetOwnership(ctx context.Context, group int) (*peerv1.Ownership, error) {
	result, err := c.runOp(ctx, &peerv1.Op{Verb: peerv1.Verb_OWNERSHIP, Billing: peerv1.Op_FREE, Group: new(uint32(group))})
	return result.GetOwnership(), err
}

// requirePhase runs a step, and checks the partition's phase afterwards. DELETING counts as ABSENT.
func (c Client) requirePhase(ctx context.Context, op *peerv1.Op, expected peerv1.Ownership_Phase) error {
	state, err := c.runStep(ctx, op)
	if err != nil || state.GetPhase() == expected || state.GetPhase() == peerv1.Ownership_DELETING && expected == peerv1.Ownership_ABSENT {
		return err
	}
	return newNotAppliedError(op, state)
}

func newNotAppliedError(op *peerv1.Op, state *peerv1.Ownership_Partition) error {
	return fmt.Errorf("%w: after %v of move %d, partition %d is %v in group %d, where its latest move is %d",
		ErrNotApplied, op.Move.Action, op.Move.Id, op.Partition, state.GetPhase(), op.GetGroup(), state.GetMoveId())
}

// runStep returns the partition's state after a step, or nil if the group has no record of it.
func (c Client) runStep(ctx context.Context, op *peerv1.Op) (*peerv1.Ownership_Partition, error) {
	result, err := c.runOp(ctx, op)
	return result.GetOwnership().FindPartition(op.Partition), err
}

func (c Client) runOp(ctx context.Context, op *peerv1.Op) (*peerv1.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, opTimeout)
	defer cancel()
	result := c.Runner.Run(ctx, op)
	switch {
	case result.Code == peerv1.Code_OK:
		return result, nil
	case result.Error != nil:
		return nil, fmt.Errorf("%v %v of partition %d in group %d: %w", op.Verb, op.Move.GetAction(), op.Partition, op.GetGroup(), result.Error)
	default:
		return nil, fmt.Errorf("%v %v of partition %d in group %d returned %v", op.Verb, op.Move.GetAction(), op.Partition, op.GetGroup(), result.Code)
	}
}

func newStepOp(layout *peerv1.Layout, move *peerv1.Layout_Move, group uint32, action peerv1.MoveStep_Action) *peerv1.Op {
	return &peerv1.Op{
		Verb: peerv1.Verb_MOVE, Billing: peerv1.Op_FREE, Group: &group, Partition: move.Partition,
		Move: &peerv1.MoveStep{
			Action: action, Id: move.Id, Generation: move.Generation, SerialEpoch: layout.StoreGroup(int(group)).GetMaxSerialEpoch(),
			OwnedPartitions: layout.ListPartitions(int(group)), PartitionCount: uint32(len(layout.PartitionGroups)),
		},
	}
}

func newTransferOp(layout *peerv1.Layout, move *peerv1.Layout_Move, action peerv1.MoveStep_Action) *peerv1.Op {
	op := newStepOp(layout, move, move.Source, action)
	op.Verb, op.Move.Target = peerv1.Verb_TRANSFER, move.Target
	return op
}
