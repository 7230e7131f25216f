package dispatch_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/dispatch"
	"github.com/playshard/playshard/router/routertest"
	"github.com/playshard/playshard/router/routing"
)

func newAdd(f *routertest.Fixture) *peerv1.Op {
	op := &peerv1.Op{Verb: peerv1.Verb_ADD, Universe: routertest.Universe, Kind: pb.Kind_QUEUE, Name: "q", Value: "1", TtlMs: 60_000, Client: 1, Sequence: 1}
	f.Dispatcher.DateWrite(op)
	return op
}

func TestRetriedWriteAppliesOnce(t *testing.T) {
	f := routertest.New(t, nil)
	f.Group.Failures = []peerv1.Code{peerv1.Code_NOT_LEADER, peerv1.Code_INTERRUPTED, peerv1.Code_INTERRUPTED}
	require.Equal(t, peerv1.Code_OK, f.Dispatcher.Run(t.Context(), newAdd(f)).Code)
	assert.Equal(t, 4, f.Group.SubmitCount)
	size := f.Dispatcher.Run(t.Context(), &peerv1.Op{Verb: peerv1.Verb_SIZE, Universe: routertest.Universe, Kind: pb.Kind_QUEUE, Name: "q"})
	assert.EqualValues(t, 1, size.Size)
}

func TestOutcomeIsUnknownOnlyAfterInterruption(t *testing.T) {
	for code, expected := range map[peerv1.Code]bool{peerv1.Code_NOT_LEADER: false, peerv1.Code_INTERRUPTED: true} {
		f := routertest.New(t, nil)
		f.Group.Failures = []peerv1.Code{code}
		err := f.Dispatcher.NewSender(0).Run(t.Context(), newAdd(f)).Error
		assert.Equal(t, pb.Cause_UNAVAILABLE, err.GetCause(), code)
		assert.Equal(t, expected, err.GetOutcomeUnknown(), code)
	}
}

func TestWriteIsDatedAgainAfterALongElection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, startTime := routertest.New(t, nil), time.Now()
		f.Group.Failures = append(slices.Repeat([]peerv1.Code{peerv1.Code_NOT_LEADER}, 130), peerv1.Code_STALE)
		require.Equal(t, peerv1.Code_OK, f.Dispatcher.Run(t.Context(), newAdd(f)).Code)
		assert.Greater(t, time.Since(startTime), 3*time.Second)
	})
}

func TestWriteIsNotSentBeforeTheClusterTimeIsKnown(t *testing.T) {
	f, tasks := routertest.New(t, nil), concurrency.NewInlineTasks()
	defer tasks.Close()
	unsetClock := clustertime.New(time.Now, clustertime.SystemMonotonic)
	d := dispatch.New(dispatch.Config{Node: routertest.Node, Routes: f.Routes, Admission: f.Admission, Clock: unsetClock, Tasks: tasks})
	defer d.Close()
	op := newAdd(f)
	d.DateWrite(op)
	err := d.NewSender(0).Run(t.Context(), op).Error
	assert.Contains(t, err.GetMessage(), "cluster time")
	assert.True(t, err.Retryable() && !err.OutcomeUnknown)
	assert.Zero(t, f.Group.SubmitCount)
}

func TestCallIsHeldFreeOfChargeWhileItsPartitionMoves(t *testing.T) {
	f := routertest.New(t, nil)
	f.Group.Failures = []peerv1.Code{peerv1.Code_WRONG_GROUP, peerv1.Code_WRONG_GROUP}
	require.Equal(t, peerv1.Code_OK, f.Dispatcher.Run(t.Context(), newAdd(f)).Code)
	assert.EqualValues(t, 1, f.SpentUnits)

	defer f.Admission.PausePartition(0)()
	err := f.Dispatcher.NewSender(0).Run(t.Context(), newAdd(f)).Error
	assert.Contains(t, err.GetMessage(), "partition 0 has been moving")
	assert.True(t, err.Retryable() && !err.OutcomeUnknown)
}

func TestRunOnGroupsStartsOverAndBillsOnce(t *testing.T) {
	f := routertest.New(t, nil)
	f.Group.Failures = []peerv1.Code{peerv1.Code_OK, peerv1.Code_WRONG_GROUP}
	results := f.Dispatcher.NewSender(dispatch.RetryTimeout).RunOnGroups(t.Context(), func(table *routing.Table) []*peerv1.Op {
		billed := &peerv1.Op{Verb: peerv1.Verb_SIZE, Universe: routertest.Universe, Partitions: table.MemorySets[0]}
		free := billed.CloneVT()
		free.Billing = peerv1.Op_FREE
		return []*peerv1.Op{billed, free}
	})
	require.Len(t, results, 2)
	assert.Equal(t, []int64{4, 1}, []int64{int64(f.Group.SubmitCount), f.SpentUnits})
}

func TestGatherResultsKeepsOrderOfOps(t *testing.T) {
	var pending []func()
	var ids []uint64
	dispatch.GatherResults([]*peerv1.Op{{Id: 1}, {Id: 2}}, func(op *peerv1.Op, done func(*peerv1.Result)) {
		pending = append(pending, func() { done(&peerv1.Result{Id: op.Id}) })
	}, func(results []*peerv1.Result) { ids = []uint64{results[0].Id, results[1].Id} })
	pending[1]()
	assert.Empty(t, ids)
	pending[0]()
	assert.Equal(t, []uint64{1, 2}, ids)
}
