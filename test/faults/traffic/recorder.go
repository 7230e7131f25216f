package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/model"
)

const timeFormat = "15:04:05.000"

// recorder sends requests and records their results.
type recorder struct {
	serial atomic.Int64

	mu      sync.Mutex
	history model.History
	stats   Stats
	// unaudited has the objects that have been written since their last audit.
	unaudited map[model.Object]bool
	// nodeFullUntil is the last time at which a request may have started and be rejected with NODE_FULL.
	nodeFullUntil time.Duration
}

func newRecorder() *recorder {
	return &recorder{
		history:   model.History{Start: time.Now(), Objects: map[model.Object][]model.Op{}, Watches: map[model.Object]model.Watch{}},
		stats:     Stats{Coverage: map[string]int{}},
		unaudited: map[model.Object]bool{}, nodeFullUntil: -1,
	}
}

// newValue returns a value, or a name, that is unique in the run.
func (r *recorder) newValue() string { return strconv.FormatInt(r.serial.Add(1), 10) }

func (r *recorder) getElapsed() time.Duration { return time.Since(r.history.Start) }

// SetClockBound records that cluster time obeys bound from now on. It overwrites bound.From.
func (r *recorder) SetClockBound(bound model.ClockBound) {
	r.mu.Lock()
	defer r.mu.Unlock()
	bound.From = r.getElapsed()
	r.history.ClockBounds = append(r.history.ClockBounds, bound)
}

// AllowNodeFull accepts NODE_FULL for the requests that start before disallow is called.
func (r *recorder) AllowNodeFull() (disallow func()) {
	setLimit := func(until time.Duration) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.nodeFullUntil = until
	}
	setLimit(math.MaxInt64)
	return func() { setLimit(r.getElapsed()) }
}

// request is a call that is about to be sent: one input, or a batch.
type request struct {
	sender  sender
	caller  int
	object  model.Object
	inputs  []model.Input
	writeID *pb.WriteId // Nil unless the caller supplies its own.
	isAudit bool
}

func (r request) usesGoClient() bool {
	g, _ := r.sender.(grpcSender)
	_, ok := g.driver.(*client.Client)
	return ok
}

// addKey returns the object that a call on key belongs to.
func addKey(object model.Object, key string) model.Object {
	if object.Kind == model.HashMap {
		object.Key = key
	}
	return object
}

// executeRequest returns a result for each input, with an error if it had no response. A conflict is a response.
func (r *recorder) executeRequest(ctx context.Context, req request) []result {
	called := r.getElapsed()
	results := req.sender.sendRequest(ctx, req)
	returned := r.getElapsed()

	r.mu.Lock()
	defer r.mu.Unlock()
	for i, in := range req.inputs {
		results[i] = classifyResult(in, results[i])
		out, object := results[i].output, addKey(req.object, in.Key)
		if results[i].err == nil || out.Unknown {
			r.history.Objects[object] = append(r.history.Objects[object], model.Op{Caller: req.caller, Input: in, Output: out, Call: called, Return: returned})
			if !req.isAudit {
				r.unaudited[object] = true
			}
		}
		if results[i].err == nil {
			r.stats.countResponse(req, in, out)
		} else {
			results[i].err = fmt.Errorf("%s of %s at %s: %w", in.Verb, object, time.Now().Format(timeFormat), results[i].err)
			r.countFailure(req, called, results[i])
		}
	}
	return results
}

// classifyResult turns a conflict into a response, and marks a failure that may have had an effect.
func classifyResult(in model.Input, r result) result {
	failure, _ := errors.AsType[*pb.Error](r.err)
	switch {
	case r.err == nil:
	case failure.GetStatus() == pb.Status_DataUpdateConflict && !failure.OutcomeUnknown:
		r.output.Conflict, r.err = true, nil
	default:
		// The Go client abandons a failed queue read, which may hide items until then.
		r.output = model.Output{Unknown: in.Verb == model.Read ||
			in.Verb.IsWrite() && (failure.GetOutcomeUnknown() || errors.Is(r.err, client.ErrOutcomeUnknown))}
	}
	return r
}

func (r *recorder) countFailure(req request, called time.Duration, failed result) {
	if failed.output.Unknown {
		r.stats.Unknown++
	} else {
		r.stats.Failed++
	}
	failure, _ := errors.AsType[*pb.Error](failed.err)
	if failure.GetCause() == pb.Cause_NODE_FULL && called <= r.nodeFullUntil {
		r.stats.NodeFull++
		return
	}
	if failure.GetCause() == pb.Cause_STALE_WRITE && failed.output.Unknown && r.hasLargeStepSince(called) {
		return // A retry would need a new write id, and could then apply twice.
	}
	if req.usesGoClient() {
		r.stats.countClientError(failed.err)
	}
	if failure != nil && !failure.Retryable() {
		r.stats.FirstRejection = cmp.Or(r.stats.FirstRejection, failed.err)
	}
}

// hasLargeStepSince reports whether all clocks may have stepped by enough to make a write id stale.
func (r *recorder) hasLargeStepSince(since time.Duration) bool {
	for _, bound := range slices.Backward(r.history.ClockBounds) {
		if max(bound.StepForward, bound.StepBack) > time.Minute {
			return true
		}
		if bound.From <= since {
			break
		}
	}
	return false
}

// GetFirstError returns the Stats' FirstRejection or FirstClientError so far.
func (r *recorder) GetFirstError() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.stats.FirstRejection, r.stats.FirstClientError)
}
