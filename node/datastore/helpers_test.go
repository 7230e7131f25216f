package datastore

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/node/pebbleutil"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	universe       = 1
	largeAllowance = 1 << 40

	codeOK       = peerv1.Code_OK
	codeNotFound = peerv1.Code_NOT_FOUND
)

var startMs = time.Date(2026, 1, 10, 8, 0, 0, 0, time.UTC).UnixMilli()

type tester interface {
	require.TestingT
	Helper()
	Cleanup(func())
}

// group is a Store on a database in memory, with a clock that the test moves.
type group struct {
	*Store
	t     tester
	db    *pebble.DB
	clock int64
	// source is zero for the entries of format 2. steppedMs is the part of clock that the monotonic time lacks.
	source    uint64
	steppedMs int64
}

func newEmptyGroup(t tester) *group {
	db, err := pebble.Open("", &pebble.Options{
		FS: vfs.NewMem(), DisableWAL: true, FormatMajorVersion: pebble.FormatTableFormatV6,
		Logger: pebbleutil.NewLogger(slog.New(slog.DiscardHandler)),
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return &group{Store: New(), t: t, db: db, clock: startMs}
}

func newGroup(t tester) *group {
	g := newEmptyGroup(t)
	g.runOp(newGrantOp(1, largeAllowance))
	return g
}

// commitEntry commits one entry. Like a replica, it decodes the Ops from memory that is then reused.
func (g *group) commitEntry(ops ...*peerv1.Op) (results []*peerv1.Result) {
	g.t.Helper()
	entry := g.db.NewIndexedBatch()
	defer entry.Close()
	require.NoError(g.t, g.BeginEntry(entry, g.readStamp()))
	for _, op := range ops {
		encoded, err := op.MarshalVT()
		require.NoError(g.t, err)
		var logged peerv1.Op
		require.NoError(g.t, logged.UnmarshalVTUnsafe(encoded))
		result, err := g.Apply(entry, &logged)
		require.NoError(g.t, err)
		clear(encoded)
		require.NoError(g.t, Unpack(result.Data))
		results = append(results, result)
	}
	require.NoError(g.t, g.Finish(entry))
	require.NoError(g.t, entry.Commit(pebble.NoSync))
	return results
}

func (g *group) readOnce(op *peerv1.Op) *peerv1.Result {
	g.t.Helper()
	result, err := g.Read(g.db, op, g.clock)
	require.NoError(g.t, err)
	require.NoError(g.t, Unpack(result.Data))
	return result
}

// runOp runs an Op as a leader does.
func (g *group) runOp(op *peerv1.Op) *peerv1.Result {
	g.t.Helper()
	if op.Writes() {
		return g.commitEntry(op)[0]
	}
	result := g.readOnce(op)
	for rounds := 0; result.Code == peerv1.Code_SWEEPING; rounds++ {
		require.Less(g.t, rounds, 100, "the read still returns SWEEPING")
		g.commitEntry()
		result = g.readOnce(op)
	}
	return result
}

func (g *group) requireCode(code peerv1.Code, op *peerv1.Op) *peerv1.DataResult {
	g.t.Helper()
	result := g.runOp(op)
	require.Equal(g.t, code, result.Code, "%v", result.Error)
	return result.Data
}

// setEntry sets a key, and returns the version.
func (g *group) setEntry(key, value string) string {
	g.t.Helper()
	return g.requireCode(codeOK, newSetOp(key, value)).Entry.Version
}

// advanceTime lets time pass with no entries but those that NextDue asks for.
func (g *group) advanceTime(ms int64) {
	g.clock += ms
	for due := g.NextDue(); due != 0 && due <= g.clock; due = g.NextDue() {
		g.commitEntry()
	}
}

// reloadStore discards all state that is not stored in the keys.
func (g *group) reloadStore() {
	g.Store = New()
	require.NoError(g.t, g.Load(g.db))
}

func (g *group) getUsedBytes() int64 { return g.Usage()[peerv1.Space{Universe: universe}] }

func (g *group) dumpKeys(keys keyRange) map[string]string {
	all, v := map[string]string{}, view{reader: g.db}
	for key, value := range v.scanRange(keys, false) {
		all[string(key)] = string(value)
	}
	require.NoError(g.t, v.err)
	return all
}

var allKeys = keyRange{[]byte{0}, []byte{0xff}}

// requireNoData checks that nothing is left but the counters and the universe's generations.
func (g *group) requireNoData() {
	g.t.Helper()
	for key := range g.dumpKeys(allKeys) {
		require.Contains(g.t, []section{spaceSection, countersSection}, section(key[0]), "key %q", key)
	}
	require.Zero(g.t, g.NextDue())
	require.Empty(g.t, g.Usage())
}

// readAllPages follows a listing to its end.
func (g *group) readAllPages(op *peerv1.Op, count int32) (all *peerv1.DataResult) {
	g.t.Helper()
	all, op = new(peerv1.DataResult), op.CloneVT()
	for op.Count = count; ; {
		page := g.requireCode(codeOK, op)
		require.LessOrEqual(g.t, len(page.Entries)+len(page.OrderedEntries)+len(page.Stores), int(count))
		op.Data.After, page.Last = page.Last, nil
		if proto.Merge(all, page); op.Data.After == nil {
			return all
		}
	}
}

// listVersionIDs returns the ids of a key's versions, oldest first.
func (g *group) listVersionIDs(key string) []string {
	return mapSlice(g.readAllPages(newEntryOp(peerv1.DataOp_LIST_VERSIONS, key), 2).Entries, (*pb.Entry).GetVersion)
}

func mapSlice[From, To any](list []From, f func(From) To) (mapped []To) {
	for _, item := range list {
		mapped = append(mapped, f(item))
	}
	return mapped
}

func getPath(e *pb.Entry) string { return e.Scope + "/" + e.Key }

func getStoreName(s *peerv1.StoreState) string { return s.Store.Name }

func newGrantOp(generation uint64, bytes int64) *peerv1.Op {
	return &peerv1.Op{Verb: peerv1.Verb_GRANT, Universe: universe, Generation: generation, AllowanceBytes: bytes}
}

func newEntryOp(action peerv1.DataOp_Action, key string) *peerv1.Op {
	op := &peerv1.Op{
		Verb: peerv1.Verb_DATA_WRITE, Universe: universe, Kind: pb.Kind_DATA_STORE, Name: "players", Key: key,
		Data: &peerv1.DataOp{Action: action, Scope: "global"},
	}
	if action >= peerv1.DataOp_GET {
		op.Verb = peerv1.Verb_DATA_READ
	}
	return op
}

func newStoreOp(action peerv1.DataOp_Action) *peerv1.Op {
	op := newEntryOp(action, "")
	op.Data.Scope = ""
	return op
}

func newGetOp(key string) *peerv1.Op { return newEntryOp(peerv1.DataOp_GET, key) }

func newRemoveOp(key string) *peerv1.Op { return newEntryOp(peerv1.DataOp_REMOVE, key) }

func newSetOp(key, value string) *peerv1.Op {
	return withData(newEntryOp(peerv1.DataOp_SET, key), &peerv1.DataOp{PackedValue: Pack(value), ValueBytes: int64(len(value))})
}

func newIncrementOp(key string, by int64) *peerv1.Op {
	return withData(newEntryOp(peerv1.DataOp_INCREMENT, key), &peerv1.DataOp{Number: by})
}

func withVersion(op *peerv1.Op, version string) *peerv1.Op {
	return withData(op, &peerv1.DataOp{Version: version})
}

func newOrderedOp(action peerv1.DataOp_Action, key string, number int64) *peerv1.Op {
	op := withData(newEntryOp(action, key), &peerv1.DataOp{Number: number})
	op.Kind = pb.Kind_ORDERED_DATA_STORE
	return op
}

func withData(op *peerv1.Op, more *peerv1.DataOp) *peerv1.Op {
	op = op.CloneVT()
	proto.Merge(op.Data, more)
	return op
}

func withStore(store string, op *peerv1.Op) *peerv1.Op {
	op = op.CloneVT()
	op.Name = store
	return op
}

func (g *group) withID(op *peerv1.Op, sequence uint64) *peerv1.Op {
	op = op.CloneVT()
	op.Client, op.Sequence, op.FirstAttemptMs = 7, sequence, g.clock
	return op
}

// newRandomValue returns a JSON string of this length that hardly compresses.
func newRandomValue(length int) string {
	random := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{byte(length)}).Read(random)
	return `"` + base64.StdEncoding.EncodeToString(random)[:length-2] + `"`
}

func requireProtoEqual(t tester, expected, actual proto.Message) {
	t.Helper()
	if !proto.Equal(expected, actual) {
		require.Fail(t, fmt.Sprintf("expected %.600s\ngot  %.600s", fmt.Sprint(expected), fmt.Sprint(actual)))
	}
}
