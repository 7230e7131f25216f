package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

// retryingCall is the state of one call across its attempts.
type retryingCall struct {
	client  *Client
	request                 // A copy, because a pointer would move the caller's to the heap.
	closing <-chan struct{} // Nil for an abandon, which outlasts the start of Close.

	currentID wire.WriteID
	wait      queueWait
	// outcomeUnknown is set once some attempt of the write may have been applied.
	outcomeUnknown bool
	retries        retryState
}

// beginWrite gives the call a new write id.
func (d *retryingCall) beginWrite() {
	if d.read != nil && d.read.WaitMs != 0 {
		d.currentID = d.client.ids.BeginWaiting()
	} else {
		d.currentID = d.client.ids.Begin(d.group)
	}
	*d.writeID = d.client.buildWriteID(d.currentID)
}

func (c *Client) buildWriteID(t wire.WriteID) *pb.WriteId {
	return &pb.WriteId{Client: t.Client, Sequence: t.Sequence, Floor: t.Floor, FirstAttemptMs: c.nodes.clock.estimateNowMs()}
}

func (d *retryingCall) sendWithRetries(ctx context.Context) (*pb.Reply, error) {
	d.retries = newRetryState()
	var last *pb.Error
	for {
		if err := d.checkInterrupted(ctx, last); err != nil {
			return nil, err
		}
		if d.read != nil {
			d.prepareRead()
		}
		reply, failure := d.sendAttempt(ctx)
		if reply != nil {
			return reply, nil
		}
		if failure == nil || isClosed(d.closing) {
			continue // The interruption is reported above.
		}
		last = failure
		if !d.waitToRetry(ctx, failure) {
			failure.OutcomeUnknown = d.outcomeUnknown && !isRecordedOutcome(failure)
			return nil, newError(failure)
		}
	}
}

// sendAttempt sends one attempt. It returns neither a reply nor an error if the caller stopped waiting.
func (d *retryingCall) sendAttempt(ctx context.Context) (*pb.Reply, *pb.Error) {
	var closing <-chan struct{}
	if d.read != nil {
		closing = d.closing // Close ends other calls by closing their pipe.
	}
	e := d.client.nodes.selectEndpoint(d.group)
	reply, err := e.roundTrip(ctx, d.call, closing)
	if err != nil {
		d.outcomeUnknown = d.outcomeUnknown || d.writeID != nil && !errors.Is(err, wire.ErrNotSent)
		if errors.Is(err, errInterrupted) {
			return nil, nil
		}
		e.markDown()
		return nil, convertStreamError(err)
	}
	if reply.GetError().GetCause() == pb.Cause_UNAVAILABLE {
		d.client.nodes.failOver(e, d.group)
	} else if reply.Leader != "" && !d.multiPartition {
		d.client.nodes.recordLeader(e, d.group, reply.Leader)
	}
	if meter := getMeter(ctx); meter != nil {
		meter.addUnits(reply.Units())
	}
	if failure := reply.GetError(); failure != nil {
		d.outcomeUnknown = d.outcomeUnknown || d.writeID != nil && failure.OutcomeUnknown
		return nil, failure
	}
	return reply, nil
}

// convertStreamError returns a new Error, since every call on the stream shares err. Any stream failure other than
// a rejection is retryable.
func convertStreamError(err error) *pb.Error {
	e := pb.ErrorFrom(err)
	if e.Status == pb.Status_InternalError {
		return pb.Unavailablef("%s", e.Message)
	}
	return pb.Errorf(e.Status, e.Cause, "%s", e.Message)
}

// waitToRetry reports whether to make another attempt after failure, and if so, sleeps until it is due.
func (d *retryingCall) waitToRetry(ctx context.Context, failure *pb.Error) bool {
	var minDelay time.Duration
	switch {
	case failure.Retryable():
	case failure.Cause == pb.Cause_STALE_WRITE && d.writeID != nil && !d.outcomeUnknown:
		// Our estimate of the cluster's time was wrong, and the reply has corrected it.
		d.client.ids.End(d.currentID)
		d.beginWrite()
		if d.retries.tryImmediateRetry() { // The cluster has not failed, so the first time is no retry.
			return true
		}
	case failure.Cause == pb.Cause_STALE_WRITE && d.wait.totalMs != 0:
		// The same, but each attempt of a waiting read has its own timestamp, so it can keep its id.
	case failure.Throttled() && d.outcomeUnknown:
		// Only an admitted attempt can return the outcome of the earlier one.
		minDelay = time.Duration(failure.RetryAfterMs) * time.Millisecond
	default:
		return false
	}
	if d.wait.wasWaiting(d.retries) {
		d.retries = newRetryState()
	}
	delay, ok := d.retries.nextDelay(d.client.cfg.RetryFor, minDelay)
	if ok {
		sleepInterruptibly(ctx, d.closing, delay)
	}
	return ok
}

// isRecordedOutcome reports whether the group recorded failure under the write id, so that it is the outcome of
// every attempt.
func isRecordedOutcome(failure *pb.Error) bool {
	switch failure.Status {
	case pb.Status_NoItemFound, pb.Status_DataUpdateConflict, pb.Status_KeyNotFound, pb.Status_ValueNotAllowed,
		pb.Status_DataStructureItemsOverLimit, pb.Status_DataStructureMemoryOverLimit:
		return !failure.OutcomeUnknown
	case pb.Status_InvalidRequest:
		return failure.Cause == pb.Cause_NOT_A_NUMBER || failure.Cause == pb.Cause_OVERFLOW
	default:
		return false
	}
}

// checkInterrupted returns the call's error if ctx has ended or the client is closing.
func (d *retryingCall) checkInterrupted(ctx context.Context, last *pb.Error) error {
	err := checkInterrupted(ctx, d.closing)
	if err == nil {
		return nil
	}
	if last != nil {
		err = fmt.Errorf("%w, after %s", err, last.Error())
	}
	if d.outcomeUnknown && d.read == nil { // A queue read is abandoned instead.
		err = fmt.Errorf("%w (%w)", err, ErrOutcomeUnknown)
	}
	return err
}
