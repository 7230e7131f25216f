package admission_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/admission"
	"github.com/playshard/playshard/router/routertest"
)

func newOp(verb peerv1.Verb, billing peerv1.Op_Billing) *peerv1.Op {
	return &peerv1.Op{Verb: verb, Billing: billing, Universe: routertest.Universe, Kind: pb.Kind_HASH_MAP, Name: "m", Key: "k", Value: "1", TtlMs: 3_600_000}
}

func executeOp(f *routertest.Fixture, op *peerv1.Op) (result *peerv1.Result) {
	f.Admission.Execute(op, func(r *peerv1.Result) { result = r })
	return result
}

func TestPartitionLimitRejectsUntilWindowExpires(t *testing.T) {
	f := routertest.New(t, &pb.Limits{PartitionUnits: new(int64(3))})
	for range 3 {
		require.Equal(t, peerv1.Code_OK, executeOp(f, newOp(peerv1.Verb_SET, peerv1.Op_PLAIN)).Code)
	}
	assert.Equal(t, pb.Cause_PARTITION_UNITS, executeOp(f, newOp(peerv1.Verb_SET, peerv1.Op_PLAIN)).Error.GetCause())
	assert.Equal(t, peerv1.Code_OK, executeOp(f, newOp(peerv1.Verb_GET, peerv1.Op_FREE)).Code)
	assert.Equal(t, []int{3, 1, 4}, []int{int(f.SpentUnits), f.ThrottledCount, f.Group.SubmitCount})

	f.AdvanceClock(62 * time.Second)
	assert.Equal(t, peerv1.Code_OK, executeOp(f, newOp(peerv1.Verb_SET, peerv1.Op_PLAIN)).Code)
}

func TestUpdateReadPaysForOneCommit(t *testing.T) {
	f := routertest.New(t, nil)
	assert.EqualValues(t, 2, executeOp(f, newOp(peerv1.Verb_GET, peerv1.Op_UPDATE_READ)).Units)
	assert.EqualValues(t, 0, executeOp(f, newOp(peerv1.Verb_SET, peerv1.Op_PREPAID)).Units)
	assert.EqualValues(t, 1, executeOp(f, newOp(peerv1.Verb_SET, peerv1.Op_PREPAID)).Units)
}

func TestUnservedOpIsRefunded(t *testing.T) {
	f := routertest.New(t, &pb.Limits{PartitionUnits: new(int64(1))})
	f.Group.Failures = []peerv1.Code{peerv1.Code_NOT_LEADER}
	assert.Equal(t, peerv1.Code_NOT_LEADER, executeOp(f, newOp(peerv1.Verb_SET, peerv1.Op_PLAIN)).Code)
	assert.Equal(t, peerv1.Code_OK, executeOp(f, newOp(peerv1.Verb_SET, peerv1.Op_PLAIN)).Code)
}

func TestReadBatchServesGetsWithoutSubmit(t *testing.T) {
	f := routertest.New(t, nil)
	executeOp(f, newOp(peerv1.Verb_SET, peerv1.Op_PLAIN))
	var batch admission.ReadBatch
	var values []string
	for range 2 {
		batch.Add(f.Admission, newOp(peerv1.Verb_GET, peerv1.Op_PLAIN), new(peerv1.GetResultBuffer), func(r *peerv1.Result) { values = append(values, r.Items[0].Value) })
	}
	assert.Empty(t, values)
	batch.Serve()
	assert.Equal(t, []string{"1", "1"}, values)
	assert.Equal(t, 1, f.Group.SubmitCount)
}
