package dispatch

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// RetryTimeout is how long an Op looks for a leader. It covers several elections.
	RetryTimeout = 10 * time.Second

	// redateTimeout covers the time in which the nodes follow a step of the cluster time, one by one.
	redateTimeout = 3 * time.Second

	minBackoff = 2 * time.Millisecond
	maxBackoff = 50 * time.Millisecond
	// maxMoveBackoff is lower, because a partition is frozen for less time than an election takes.
	maxMoveBackoff = 10 * time.Millisecond
)

// Sender sends Ops with retries, until a leader responds or retryTimeout has passed.
type Sender struct {
	dispatcher   *Dispatcher
	retryTimeout time.Duration
}

// Run is Dispatcher.Run with the sender's timeout.
func (s Sender) Run(ctx context.Context, op *peerv1.Op) *peerv1.Result {
	results := make(chan *peerv1.Result, 1)
	writes := op.Writes()
	s.Send(ctx, op, func(result *peerv1.Result) { results <- result })
	var err *pb.Error
	select {
	case result := <-results:
		return result
	case <-ctx.Done():
		err = pb.Unavailablef("the call to partition %d was cancelled: %v", op.Partition, ctx.Err())
	case <-s.dispatcher.cfg.Tasks.Context().Done():
		err = NewStoppingError()
	}
	err.OutcomeUnknown = writes
	return peerv1.NewRejectedResult(err)
}

// Send is Run without the wait. done must not block. The result names the leader if that is another node.
func (s Sender) Send(ctx context.Context, op *peerv1.Op, done func(*peerv1.Result)) {
	s.dispatcher.SendOnce(op, func(result *peerv1.Result) {
		if NeedsRetry(op, result) {
			s.dispatcher.cfg.Tasks.Go(func() { done(s.Retry(ctx, op, result)) })
		} else {
			done(result)
		}
	})
}

// GatherResults starts each of one or more Ops, and calls done with their results in order.
func GatherResults(ops []*peerv1.Op, start func(*peerv1.Op, func(*peerv1.Result)), done func([]*peerv1.Result)) {
	results := make([]*peerv1.Result, len(ops))
	var resultCount atomic.Int64
	for i, op := range ops {
		start(op, func(result *peerv1.Result) {
			results[i] = result
			if resultCount.Add(1) == int64(len(ops)) {
				done(results)
			}
		})
	}
}

func hasMissedLeader(result *peerv1.Result) bool {
	return result.Code == peerv1.Code_NOT_LEADER || result.Code == peerv1.Code_INTERRUPTED
}

// NeedsRetry reports whether op missed its leader or its group, or was timestamped by a clock that disagreed with the
// leader's. An Op that has partitions cannot follow a move: its sender must plan it again.
func NeedsRetry(op *peerv1.Op, result *peerv1.Result) bool {
	return hasMissedLeader(result) || result.Code == peerv1.Code_STALE && op.RouterDated ||
		result.Code == peerv1.Code_WRONG_GROUP && len(op.Partitions) == 0
}

// Retry sends op until a leader responds. Its write id makes that safe.
func (s Sender) Retry(ctx context.Context, op *peerv1.Op, result *peerv1.Result) *peerv1.Result {
	d, startTime := s.dispatcher, time.Now()
	results := make(chan *peerv1.Result, 1)
	interrupted, table, hint, staleSince := false, d.cfg.Routes.Table(), "", startTime
	for backoff := (concurrency.Backoff{Min: minBackoff, Max: maxBackoff}); NeedsRetry(op, result); {
		interrupted = interrupted || result.Code == peerv1.Code_INTERRUPTED
		if result.Code != peerv1.Code_STALE {
			staleSince = time.Now()
		} else if interrupted || time.Since(staleSince) > redateTimeout {
			break
		}
		delay := backoff.NextDelay()
		if result.Code == peerv1.Code_WRONG_GROUP {
			delay = min(delay, maxMoveBackoff)
			op.LastPartition = min(op.LastPartition, op.Partition) // The rest of a scan's run may be elsewhere.
		}
		// Every other attempt follows the last node's hint. That node may know of a move that this one does not.
		if hint == "" && result.Code == peerv1.Code_NOT_LEADER {
			hint = result.Leader
		} else {
			hint = ""
		}
		if !d.waitToRetry(ctx, delay, table) || time.Since(startTime) > s.retryTimeout {
			result = peerv1.NewRejectedResult(newTimeoutError(op, result.Code, time.Since(startTime).Round(time.Millisecond)))
			break
		}
		if op.RouterDated && !interrupted { // No copy has been applied, so this is equivalent to a first attempt.
			d.DateWrite(op)
		}
		table = d.cfg.Routes.Table()
		d.sendVia(op, hint, func(result *peerv1.Result) { results <- result })
		select {
		case result = <-results:
		case <-d.cfg.Tasks.Context().Done():
			result, interrupted = peerv1.NewRejectedResult(NewStoppingError()), true
		}
	}
	// Any other result came from the log, and so holds for every copy of the write.
	if interrupted && op.Writes() && (result.Code == peerv1.Code_REJECTED || result.Code == peerv1.Code_STALE) {
		if result.Code == peerv1.Code_STALE {
			result.Error = NewStaleWriteError()
		}
		result.Code, result.Error = peerv1.Code_REJECTED, result.Error.CloneVT() // One rejection may serve many calls.
		result.Error.OutcomeUnknown = true
	}
	return result
}

func newTimeoutError(op *peerv1.Op, lastCode peerv1.Code, elapsed time.Duration) *pb.Error {
	switch {
	case lastCode == peerv1.Code_WRONG_GROUP:
		return pb.Unavailablef("partition %d has been moving between groups for %s; see `playshard status`", op.Partition, elapsed)
	case isUndated(op):
		return pb.Unavailablef("this node has not learned the cluster time in %s; it needs a majority of the nodes", elapsed)
	case op.Group != nil:
		return pb.Unavailablef("this node found no leader of the group with index %d in %s", *op.Group, elapsed)
	default:
		return pb.Unavailablef("this node found no leader of partition %d in %s", op.Partition, elapsed)
	}
}
