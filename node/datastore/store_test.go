package datastore

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/dedup"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestAllowanceBoundsTheCompressedLatestVersions(t *testing.T) {
	g := newEmptyGroup(t)
	requireProtoEqual(t, &peerv1.Result{Code: peerv1.Code_NO_ALLOWANCE, GrowthBytes: 5}, g.runOp(newSetOp("k", "123")))
	g.runOp(newGrantOp(2, 2000))
	g.runOp(newGrantOp(1, 0)) // Late.
	g.setEntry("long", `"`+strings.Repeat("a", 1<<20)+`"`)
	long := g.getUsedBytes()
	require.Less(t, long, int64(1000))

	g.setEntry("k", newRandomValue(1000))
	g.clock += hourMs
	g.setEntry("k", newRandomValue(999))
	require.EqualValues(t, long+1001, g.getUsedBytes(), "the replaced version is not counted")
	requireProtoEqual(t, &peerv1.Result{Code: peerv1.Code_NO_ALLOWANCE, Bytes: long + 1001, GrowthBytes: 1002}, g.runOp(newSetOp("j", newRandomValue(1000))))
	g.requireCode(codeNotFound, newGetOp("j"))

	full := newSetOp("k", newRandomValue(1000))
	full.NoGrowth = true
	g.requireCode(peerv1.Code_NO_CAPACITY, full)
	require.Equal(t, long+1001, g.runOp(&peerv1.Op{Verb: peerv1.Verb_RECALL, Universe: universe, Generation: 3}).Bytes)
	g.requireCode(peerv1.Code_NO_ALLOWANCE, newOrderedOp(peerv1.DataOp_SET, "k", 1))
	g.setEntry("k", "1")
	g.requireCode(codeOK, newRemoveOp("k"))
	require.Equal(t, long, g.runOp(&peerv1.Op{Verb: peerv1.Verb_USAGE, Universe: universe}).Bytes)
}

func TestNewEpochRepeatsNoVersionAndNeedsAGrant(t *testing.T) {
	lost, recovered := newGroup(t), newGroup(t)
	recovered.runOp(&peerv1.Op{Verb: peerv1.Verb_BEGIN_EPOCH, Generation: 1})
	recovered.reloadStore()
	require.EqualValues(t, 1, recovered.Epoch())
	recovered.requireCode(peerv1.Code_NO_ALLOWANCE, newSetOp("k", "1"))
	recovered.runOp(newGrantOp(2, largeAllowance))
	require.NotEqual(t, lost.setEntry("k", "1"), recovered.setEntry("k", "1"), "though their clocks agree")
	score := newOrderedOp(peerv1.DataOp_SET, "k", 1)
	require.Less(t, lost.requireCode(codeOK, score).Ordered.Version, recovered.requireCode(codeOK, score).Ordered.Version)
}

func TestFlushErasesOneUniverseOnce(t *testing.T) {
	g := newGroup(t)
	elsewhere := func(op *peerv1.Op) *peerv1.Op { op.Universe++; return op }
	flush := func() *peerv1.Op { return &peerv1.Op{Verb: peerv1.Verb_FLUSH, Universe: universe, Generation: 5} }
	g.commitEntry(elsewhere(newGrantOp(1, largeAllowance)), elsewhere(newSetOp("k", "2")))
	g.commitEntry(newSetOp("k", newRandomValue(9000)), newRemoveOp("k"), newOrderedOp(peerv1.DataOp_SET, "k", 1), newSharedStoreOp(peerv1.DataOp_DELETE_STORE), flush())
	require.Empty(t, g.ListUnpropagated())
	require.Equal(t, "2", g.requireCode(codeOK, elsewhere(newGetOp("k"))).Entry.Value)
	g.runOp(elsewhere(flush()))
	g.requireNoData()

	g.setEntry("k", "3")
	g.runOp(flush())
	g.requireCode(codeOK, newGetOp("k"))
}

func TestRetriedRemoveGetsTheSameValueAfterARestart(t *testing.T) {
	for _, length := range []int{100, pb.MaxDataValueBytes} {
		g, value := newGroup(t), newRandomValue(length)
		version := g.setEntry("k", value)
		retried := g.withID(newRemoveOp("k"), 1)
		first := g.runOp(retried)
		require.True(t, first.Data.Entry.Value == value)
		require.Less(t, len(fmt.Sprint(g.dumpKeys(sessionSection.keyRange()))), 300, "the value is not stored twice")

		g.setEntry("k", "2")
		g.requireCode(codeOK, withVersion(newEntryOp(peerv1.DataOp_REMOVE_VERSION, "k"), version))
		g.advanceTime(dedup.RetentionMs)
		g.reloadStore()
		requireProtoEqual(t, first, g.runOp(retried))
		require.Equal(t, "2", g.requireCode(codeOK, newGetOp("k")).Entry.Value)

		g.advanceTime(dedup.IdleMs)
		g.requireCode(peerv1.Code_STALE, retried)
		require.Empty(t, g.dumpKeys(sessionSection.keyRange()))
		require.Empty(t, g.dumpKeys(bodySection.keyRange()))
	}
}

func TestWritesApplyOnceAndFloorDropsTheirResults(t *testing.T) {
	g := newGroup(t)
	const writes = 5 * chunkLength
	var ops []*peerv1.Op
	for sequence := uint64(writes); sequence > 0; sequence-- {
		ops = append(ops, g.withID(newIncrementOp("n", 1), sequence))
	}
	first := g.commitEntry(ops...)
	g.reloadStore()
	for i, again := range g.commitEntry(ops...) {
		requireProtoEqual(t, first[i], again)
	}
	for sequence := uint64(writes + 1); sequence <= writes+2; sequence++ {
		op := g.withID(newIncrementOp("n", 1), sequence)
		op.Floor = writes
		g.runOp(op)
	}
	require.Len(t, g.dumpKeys(sessionSection.keyRange()), 2)
	g.reloadStore()
	g.requireCode(peerv1.Code_STALE, ops[0])
	require.Equal(t, fmt.Sprint(writes+2), g.requireCode(codeOK, newGetOp("n")).Entry.Value)
}

func TestWriteIDIsReusableWithoutStoreCondition(t *testing.T) {
	g := newGroup(t)
	g.requireCode(peerv1.Code_NO_STORE, g.withID(withData(newSetOp("k", "1"), &peerv1.DataOp{StoreMustExist: true}), 1))
	g.requireCode(codeOK, g.withID(newSetOp("k", "1"), 1))
	g.requireCode(codeOK, withData(newSetOp("j", "1"), &peerv1.DataOp{StoreMustExist: true}))
}

func TestMemoryStoreOpsAreRejected(t *testing.T) {
	g := newGroup(t)
	g.setEntry("k", "1")
	for _, op := range []*peerv1.Op{
		{Verb: peerv1.Verb_SET}, {Verb: peerv1.Verb_GET}, {Verb: peerv1.Verb_DATA_WRITE}, {Verb: peerv1.Verb_DATA_READ},
		{Verb: peerv1.Verb_FLUSH, Universe: universe, Scope: pb.Scope_TEST, Generation: 1},
	} {
		g.requireCode(peerv1.Code_REJECTED, op)
	}
	g.requireCode(codeOK, newGetOp("k"))
}

func TestCorruptionIsReportedAsError(t *testing.T) {
	g := newGroup(t)
	g.setEntry("k", newRandomValue(9000))
	for key := range g.dumpKeys(bodySection.keyRange()) {
		require.NoError(t, g.db.Delete([]byte(key), pebble.NoSync))
	}
	_, err := g.Read(g.db, newGetOp("k"), g.clock)
	require.ErrorIs(t, err, errCorrupt)

	require.NoError(t, g.db.Set(getAddress(newGetOp("k")).latestKey(), []byte{0, 1}, pebble.NoSync))
	g.reloadStore() // So that the set has to read what it replaces.
	entry := g.db.NewIndexedBatch()
	defer entry.Close()
	require.NoError(t, g.Advance(entry, g.clock))
	_, err = g.Apply(entry, newSetOp("k", "1"))
	require.ErrorIs(t, err, errCorrupt)
}

func TestPackedValuesRoundTrip(t *testing.T) {
	for _, length := range []int{2, minPackBytes, minZstdBytes - 1, minZstdBytes, pb.MaxDataValueBytes} {
		for _, value := range []string{newRandomValue(length), `"` + strings.Repeat("<", length-2) + `"`} {
			result := &peerv1.DataResult{PackedValue: Pack(value), Entry: &pb.Entry{ValueBytes: int64(length)}}
			require.LessOrEqual(t, len(result.PackedValue), length+1)
			wrong := &peerv1.DataResult{PackedValue: result.PackedValue, Entry: &pb.Entry{ValueBytes: int64(length - 1)}}
			require.ErrorIs(t, Unpack(wrong), errLength)
			require.NoError(t, Unpack(result))
			require.True(t, result.Entry.Value == value)
		}
	}
}

func TestNewerFormatIsRejected(t *testing.T) {
	g := newGroup(t)
	require.NoError(t, g.db.Set([]byte{byte(countersSection)}, appendInts(nil, formatVersion+1), pebble.NoSync))
	require.EqualError(t, New().Load(g.db), "the data stores have format 2, and this build of Playshard reads format 1")
}
