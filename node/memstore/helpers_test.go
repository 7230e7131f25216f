package memstore

import (
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	startMs int64 = 1_800_000_000_000
	second  int64 = 1000
	hour          = 3600 * second
)

// fixture is a store at the epoch, in which universe 0 has no quota.
type fixture struct {
	*Store
	t testing.TB
}

func newFixture(t testing.TB) fixture {
	f := fixture{New(), t}
	f.Advance(startMs)
	f.mustRunOp(newGrantOp(math.MaxInt64))
	return f
}

func (f fixture) runOp(op *peerv1.Op) *peerv1.Result {
	if op.Writes() {
		return f.Apply(op)
	}
	return f.Read(op, f.now)
}

func (f fixture) mustRunOp(op *peerv1.Op) *peerv1.Result {
	result := f.runOp(op)
	if result.Code != peerv1.Code_OK {
		f.t.Helper()
		f.t.Fatalf("%v: got %v", op, result)
	}
	return result
}

func (f fixture) requireCode(code peerv1.Code, op *peerv1.Op) {
	f.t.Helper()
	require.Equal(f.t, code.String(), f.runOp(op).Code.String())
}

func (f fixture) cloneViaSnapshot() fixture {
	fresh := fixture{New(), f.t}
	require.NoError(f.t, fresh.Restore(bytes.NewReader(f.encodeSnapshot())))
	return fresh
}

func (f fixture) encodeSnapshot() []byte {
	var buffer bytes.Buffer
	n, err := f.Snapshot().WriteTo(&buffer)
	require.NoError(f.t, err)
	require.EqualValues(f.t, buffer.Len(), n)
	return buffer.Bytes()
}

func newGrantOp(bytes int64) *peerv1.Op {
	return &peerv1.Op{Verb: peerv1.Verb_GRANT, Generation: 1, AllowanceBytes: bytes}
}

func newOp(kind pb.Kind, verb peerv1.Verb, key string) *peerv1.Op {
	return &peerv1.Op{Verb: verb, Kind: kind, Name: "s", Key: key, Count: 200}
}

func newPutOp(kind pb.Kind, key, value string, ttlMs int64) *peerv1.Op {
	op := newOp(kind, peerv1.Verb_SET, key)
	if kind == pb.Kind_QUEUE {
		op.Verb, op.Key = peerv1.Verb_ADD, ""
	}
	op.Value, op.TtlMs = value, ttlMs
	return op
}

func newAddOp(value string) *peerv1.Op { return newPutOp(pb.Kind_QUEUE, "", value, hour) }

func newTakeOp(count int32, hideMs int64) *peerv1.Op {
	return &peerv1.Op{Verb: peerv1.Verb_TAKE, Kind: pb.Kind_QUEUE, Name: "s", Count: count, TtlMs: hideMs}
}

func newDiscardOp(readID string) *peerv1.Op { return newOp(pb.Kind_QUEUE, peerv1.Verb_DISCARD, readID) }

// newListOp returns the Op that pages through a kind of structure.
func newListOp(kind pb.Kind) *peerv1.Op {
	return newOp(kind, [...]peerv1.Verb{peerv1.Verb_SCAN, peerv1.Verb_RANGE, peerv1.Verb_PEEK}[kind], "")
}

// mergeOps returns op with the fields that are set in changes.
func mergeOps(op, changes *peerv1.Op) *peerv1.Op {
	op = proto.CloneOf(op)
	proto.Merge(op, changes)
	return op
}

func newNumberKey(n float64) *pb.SortKey { return &pb.SortKey{Key: &pb.SortKey_Number{Number: n}} }
func newTextKey(s string) *pb.SortKey    { return &pb.SortKey{Key: &pb.SortKey_Text{Text: s}} }

func listKeys(r *peerv1.Result) (keys []string) {
	for _, item := range r.Items {
		keys = append(keys, item.Key)
	}
	return keys
}

func listValues(r *peerv1.Result) (values []string) {
	for _, item := range r.Items {
		values = append(values, item.Value)
	}
	return values
}

func requireEqualResults(t require.TestingT, expected, actual *peerv1.Result) {
	if !proto.Equal(expected, actual) {
		require.Failf(t, "results differ", "expected %v\ngot  %v", expected, actual)
	}
}

func forEachKind(t *testing.T, test func(f fixture, kind pb.Kind)) {
	for kind := range pb.Kind(kindCount) {
		t.Run(kind.String(), func(t *testing.T) { test(newFixture(t), kind) })
	}
}
