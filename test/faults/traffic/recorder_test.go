package traffic

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/model"
)

type failingDriver struct{ err error }

func (f failingDriver) Do(context.Context, *pb.Call) (*pb.Reply, error) { return nil, f.err }

var testObject = model.Object{Kind: model.SortedMap, Name: "m"}

func executeFailing(t *testing.T, r *recorder, err error, inputs ...model.Input) []result {
	return r.executeRequest(t.Context(), request{sender: grpcSender{failingDriver{err}}, object: testObject, inputs: inputs})
}

func TestRecorderClassifiesFailures(t *testing.T) {
	errUnknown := &pb.Error{Status: pb.Status_InternalError, Cause: pb.Cause_UNAVAILABLE, OutcomeUnknown: true}
	get, set := []model.Input{{Verb: model.Get}}, []model.Input{{Verb: model.Set}}
	for name, c := range map[string]struct {
		inputs      []model.Input
		err         error
		expected    []model.Output
		isRejection bool
	}{
		"a write with an unknown outcome": {set, errUnknown, []model.Output{{Unknown: true}}, false},
		"a batch with an unknown outcome": {append(set, set...), errUnknown, []model.Output{{Unknown: true}, {Unknown: true}}, false},
		"a write that was not applied":    {set, pb.Unavailablef("down"), nil, false},
		"a read":                          {get, errUnknown, nil, false},
		"a conflict":                      {set, &pb.Error{Status: pb.Status_DataUpdateConflict}, []model.Output{{Conflict: true}}, false},
		"a rejection":                     {get, pb.NoUniverse(Universe), nil, true},
	} {
		r := newRecorder()
		executeFailing(t, r, c.err, c.inputs...)
		var actual []model.Output
		for _, op := range r.history.Objects[testObject] {
			actual = append(actual, op.Output)
		}
		require.Equal(t, c.expected, actual, name)
		require.Equal(t, c.isRejection, r.stats.FirstRejection != nil, name)
	}
}

func TestRecorderAcceptsNodeFullOnlyDuringDiskFault(t *testing.T) {
	r, errFull := newRecorder(), pb.Errorf(pb.Status_InternalError, pb.Cause_NODE_FULL, "full")
	disallow := r.AllowNodeFull()
	executeFailing(t, r, errFull, model.Input{Verb: model.Set})
	require.NoError(t, r.stats.FirstRejection)

	disallow()
	r.nodeFullUntil-- // The next request may start within the clock's resolution.
	executeFailing(t, r, errFull, model.Input{Verb: model.Set})
	require.ErrorIs(t, r.stats.FirstRejection, errFull)
}

func TestRecorderAcceptsStaleWriteOnlyWithUnknownOutcomeDuringClockStep(t *testing.T) {
	step, steady := model.ClockBound{StepForward: time.Hour}, model.ClockBound{}
	for name, c := range map[string]struct {
		bounds                []model.ClockBound
		isUnknown, isAccepted bool
	}{
		"during a step":        {[]model.ClockBound{step}, true, true},
		"with a known outcome": {[]model.ClockBound{step}, false, false},
		"after a step":         {[]model.ClockBound{step, steady}, true, false},
	} {
		r := newRecorder()
		r.history.ClockBounds = c.bounds
		executeFailing(t, r, &pb.Error{Cause: pb.Cause_STALE_WRITE, OutcomeUnknown: c.isUnknown}, model.Input{Verb: model.Set})
		require.Equal(t, c.isAccepted, r.GetFirstError() == nil, name)
	}
}

func TestCheckCoverageRequiresEveryKindOfResponse(t *testing.T) {
	for _, missing := range []string{
		"queue discard", "hash-map conflict", "sorted-map increment", "lock renew", "lock conflict", "data-store set", "ordered-store range",
		"REST data-store", "batch hash-map set", "watch queue",
	} {
		stats := Stats{Coverage: map[string]int{}}
		for _, name := range getRequiredCoverage() {
			stats.Coverage[name] = 10
		}
		require.NoError(t, stats.CheckCoverage(10))
		stats.Coverage[missing]--
		require.ErrorContains(t, stats.CheckCoverage(10), missing)
	}
}

func TestConflictDoesNotCountAsSuccess(t *testing.T) {
	r := newRecorder()
	results := executeFailing(t, r, &pb.Error{Status: pb.Status_DataUpdateConflict}, model.Input{Verb: model.Set})
	require.NoError(t, results[0].err)
	require.Equal(t, map[string]int{"sorted-map conflict": 1}, r.stats.Coverage)
}
