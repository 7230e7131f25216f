package memstore

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newLoadOp(attempt uint64) *peerv1.Op {
	return &peerv1.Op{Verb: peerv1.Verb_LOAD, Universe: 1, Generation: attempt, Batch: []*peerv1.Op{
		{Verb: peerv1.Verb_SET, Name: "m", Key: "k", Value: "12", TtlMs: 5000},
		{Verb: peerv1.Verb_ADD, Kind: pb.Kind_QUEUE, Name: "q", Value: "345", TtlMs: 5000},
		{Verb: peerv1.Verb_SET, Name: "m", Key: "x", Value: "6", TtlMs: 1000},
	}}
}

func newRestoringStore(allowance int64) *Store {
	s := New()
	s.Advance(1000)
	s.Apply(&peerv1.Op{Verb: peerv1.Verb_GRANT, Universe: 1, Generation: 1, AllowanceBytes: allowance})
	s.Apply(&peerv1.Op{Verb: peerv1.Verb_BEGIN_RESTORE, Key: "backup", Generation: 5 << EpochShift})
	return s
}

func TestLoadIsAtomicAndRequiresCurrentAttempt(t *testing.T) {
	s := newRestoringStore(5)
	assert.Equal(t, peerv1.Code_NO_ALLOWANCE, s.Apply(newLoadOp(5<<EpochShift)).Code)
	assert.Empty(t, s.Usage())

	var snapshot bytes.Buffer
	_, err := newRestoringStore(100).Snapshot().WriteTo(&snapshot)
	require.NoError(t, err)
	require.NoError(t, s.Restore(&snapshot))
	assert.Equal(t, "backup", s.Read(&peerv1.Op{Verb: peerv1.Verb_RESTORING}, 0).Key)
	assert.Equal(t, peerv1.Code_ABANDONED, s.Apply(newLoadOp(7)).Code)
	assert.EqualValues(t, 1, s.Apply(newLoadOp(5<<EpochShift)).Size, "one had expired")
	assert.EqualValues(t, 6, s.Usage()[peerv1.Space{Universe: 1}])
}

func TestEpochAfterRestoreRaisesVersions(t *testing.T) {
	s := newRestoringStore(100)
	for range 2 {
		s.Apply(&peerv1.Op{Verb: peerv1.Verb_BEGIN_EPOCH, Generation: 1})
		assert.EqualValues(t, 6<<EpochShift, s.serials.Last)
	}
}

func TestAuditRecountsItems(t *testing.T) {
	s := newRestoringStore(100)
	s.Apply(newLoadOp(5 << EpochShift))
	s.spaces[peerv1.Space{Universe: 1}].used++
	audit := s.Snapshot().(Snapshot).RecountUsage()[0]
	assert.Equal(t, []int64{2, 7, 6}, []int64{audit.Items, audit.UsedBytes, audit.RecountedBytes})
}
