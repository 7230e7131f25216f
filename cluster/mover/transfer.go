package mover

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/ownership"
	"github.com/playshard/playshard/node/storegroup"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// chunkBytes is small enough that reading or applying a chunk delays other calls by about a millisecond.
	chunkBytes = 256 << 10
	// copyDuration is how long one COPY works before it reports its progress.
	copyDuration = 500 * time.Millisecond
	// maxCatchUpChunks is how many chunks of changes, beyond the number of chunks in the scan, are sent before
	// a partition is frozen although its writes outpace the copy.
	maxCatchUpChunks = 64

	// freezeTimeout bounds the pause of a partition whose target does not respond. The driver has given up by then.
	freezeTimeout = 3 * time.Second
	// A durable group declines to freeze the home of a store until its state has been propagated.
	freezeAttempts   = 20
	freezeRetryDelay = 100 * time.Millisecond
)

var errNotCopied = errors.New("this leader has not copied the partition")

// transfer is one attempt to copy a partition to its target.
type transfer struct {
	source    *Source
	partition uint32
	begin     *peerv1.MoveStep // The BEGIN_EXPORT.

	mu     sync.Mutex
	export storegroup.Export
	// err ends the attempt, since a chunk may have been read and not stored.
	err                             error
	isScanned, isCopied, isComplete bool
	nextChunkIndex                  uint64
	catchUpChunksLeft               int
	copiedBytes                     int64
	// targetLeader is the node that took the last chunk, or empty for this one.
	targetLeader string
}

func (t *transfer) runAction(ctx context.Context, action peerv1.MoveStep_Action) error {
	switch {
	case action == peerv1.MoveStep_COPY:
		return t.copyChunks(ctx)
	case !t.isCopied:
		return errNotCopied
	default:
		return t.finishTransfer(ctx)
	}
}

// copyChunks sends chunks for copyDuration, or until the target has nearly caught up.
func (t *transfer) copyChunks(ctx context.Context) (err error) {
	if t.export == nil {
		if _, err := t.runLocalStep(ctx, t.begin); err != nil {
			return err
		}
		if t.export, err = t.source.group.BeginExport(t.partition, t.begin); err != nil {
			return err
		}
		t.catchUpChunksLeft = maxCatchUpChunks
	}
	for deadline := time.Now().Add(copyDuration); !t.isCopied && time.Now().Before(deadline); {
		progress, err := t.sendPacedChunk(ctx)
		if err != nil {
			return err
		}
		if progress == ownership.Scanning {
			t.catchUpChunksLeft++
		} else {
			t.catchUpChunksLeft--
			t.isCopied = progress == ownership.CaughtUp || t.catchUpChunksLeft == 0
		}
	}
	return nil
}

// sendPacedChunk pauses after a chunk of the scan for as long as the chunk took, so it slows down when either group is
// busy. Chunks of changes are not paced, because they must outrun the writes.
func (t *transfer) sendPacedChunk(ctx context.Context) (progress ownership.Progress, err error) {
	if t.isScanned {
		return t.sendChunk(ctx, false, false)
	}
	t.source.scanMu.Lock()
	defer t.source.scanMu.Unlock()
	startTime := time.Now()
	progress, err = t.sendChunk(ctx, false, false)
	if t.isScanned = progress != ownership.Scanning; err == nil && !t.isScanned {
		concurrency.Sleep(ctx, min(time.Since(startTime), copyDuration)) // An election at one target must not stall the other moves again.
	}
	return progress, err
}

// finishTransfer does all that it can before it freezes the partition, because callers wait from then on.
func (t *transfer) finishTransfer(ctx context.Context) error {
	for range freezeAttempts {
		if _, err := t.sendChunk(ctx, false, true); err != nil { // The last chunk's fsync then has little to write.
			return err
		}
		for range maxCatchUpChunks {
			progress, err := t.sendChunk(ctx, false, false)
			if err != nil {
				return err
			}
			if progress == ownership.CaughtUp {
				break
			}
		}
		if err := t.freezeAndComplete(ctx); err != nil || t.isComplete {
			return err
		}
		concurrency.Sleep(ctx, freezeRetryDelay)
	}
	return fmt.Errorf("the group has declined %d times to freeze the partition", freezeAttempts)
}

// freezeAndComplete leaves the transfer incomplete if the group declines to freeze.
func (t *transfer) freezeAndComplete(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, freezeTimeout)
	defer cancel()
	defer t.source.admission.PausePartition(t.partition)()
	state, err := t.runLocalStep(ctx, &peerv1.MoveStep{Action: peerv1.MoveStep_FREEZE, Id: t.begin.Id, Session: t.begin.Session})
	if err != nil || state.GetPhase() != peerv1.Ownership_FROZEN {
		return err
	}
	for progress := ownership.CatchingUp; progress != ownership.CaughtUp; {
		if progress, err = t.sendChunk(ctx, true, false); err != nil {
			return err
		}
	}
	if t.targetLeader != "" {
		if err := t.source.admission.TransferPartition(ctx, t.partition, t.targetLeader); err != nil {
			return err
		}
	}
	t.isComplete = true
	return nil
}

// runLocalStep returns the partition's record after a step, which must still be of this attempt.
func (t *transfer) runLocalStep(ctx context.Context, step *peerv1.MoveStep) (*peerv1.Ownership_Partition, error) {
	op := &peerv1.Op{Verb: peerv1.Verb_MOVE, Partition: t.partition, Move: step}
	state, err := Client{t.source.group}.runStep(ctx, op)
	if err == nil && (state.GetMoveId() != step.Id || state.GetSession() != step.Session) {
		err = newNotAppliedError(op, state)
	}
	return state, err
}

// sendChunk reads the next chunk, and waits until the target has applied it.
func (t *transfer) sendChunk(ctx context.Context, isFrozen, needsFsync bool) (ownership.Progress, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	chunk, progress, err := t.export.ReadChunk(ctx, chunkBytes, isFrozen)
	if err != nil {
		return 0, err
	}
	if isFrozen && progress == ownership.CaughtUp && !chunk.IsLast {
		return 0, ownership.ErrExportEnded
	}
	if needsFsync = needsFsync || chunk.IsLast; !needsFsync && isEmptyChunk(chunk) {
		return progress, nil
	}
	chunk.Index = t.nextChunkIndex
	op := &peerv1.Op{
		Verb: peerv1.Verb_MOVE, Billing: peerv1.Op_FREE, Group: &t.begin.Target, Partition: t.partition,
		Move: &peerv1.MoveStep{
			Action: peerv1.MoveStep_IMPORT, Id: t.begin.Id, Session: t.begin.Session, Chunk: chunk, Fsync: needsFsync,
			SourceIsFull: t.source.group.ResourcePressure().Resource != peerv1.ResourcePressure_NO_PRESSURE,
		},
	}
	result, err := t.source.client.runOp(ctx, op)
	if err != nil {
		return 0, err
	}
	state, expectedPhase := result.Ownership.FindPartition(t.partition), peerv1.Ownership_IMPORTING
	if chunk.IsLast {
		expectedPhase = peerv1.Ownership_IMPORTED
	}
	if state.GetPhase() != expectedPhase || state.MoveId != t.begin.Id || state.Session != t.begin.Session || state.NextChunkIndex != chunk.Index+1 {
		return 0, newNotAppliedError(op, state)
	}
	t.nextChunkIndex, t.copiedBytes, t.targetLeader = state.NextChunkIndex, t.copiedBytes+int64(chunk.SizeVT()), result.Leader
	return progress, nil
}

func isEmptyChunk(chunk *peerv1.MoveChunk) bool {
	return len(chunk.Structures)+len(chunk.Keys)+len(chunk.Stores)+len(chunk.Sessions)+len(chunk.Retired)+len(chunk.Histories) == 0
}
