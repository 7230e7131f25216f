package datastore

import (
	"fmt"
	"maps"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/playshard/playshard/node/dedup"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

var (
	modelKeys   = []string{"a", "a\x00", "b"}
	modelValues = []string{"1", `"text"`, newRandomValue(1000), newRandomValue(2 * maxInlineBytes)}
)

// modelChecker feeds the same entries to a model, a group, and a replica that is restarted and rebuilt.
type modelChecker struct {
	model          model
	group, replica *group
	sent           []*peerv1.Op
	results        []*peerv1.Result
}

func TestGroupsMatchModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &modelChecker{model: model{now: startMs, keys: map[string]*modelKey{}, scores: map[string]int64{}}, group: newGroup(t), replica: newGroup(t)}
		t.Repeat(map[string]func(*rapid.T){
			"write": m.checkWrites, "write more": m.checkWrites, "retry": m.retryWrite, "wait": m.advanceTime, "read": func(t *rapid.T) { m.compareWithModel(t, m.group) },
			"restart":  func(*rapid.T) { m.replica.reloadStore() },
			"snapshot": m.installSnapshot,
			"flush":    func(t *rapid.T) { require.NoError(t, m.replica.db.Flush()) },
		})
		require.True(t, maps.Equal(m.group.dumpKeys(allKeys), m.replica.dumpKeys(allKeys)), "the replicas differ")
		m.compareWithModel(t, m.replica)
		m.compareWithModel(t, m.group.cloneViaBackup())
	})
}

func drawFrom[T any](t *rapid.T, label string, choices ...T) T {
	return choices[rapid.IntRange(0, len(choices)-1).Draw(t, label)]
}

func (m *modelChecker) commitEntry(t *rapid.T, ops ...*peerv1.Op) []*peerv1.Result {
	results := m.group.commitEntry(ops...)
	for i, replicaResult := range m.replica.commitEntry(ops...) {
		requireProtoEqual(t, results[i], replicaResult)
	}
	return results
}

func (m *modelChecker) drawWrite(t *rapid.T) (op *peerv1.Op, value string) {
	key, version := drawFrom(t, "key", modelKeys...), ""
	if kept := m.model.listVersions(key); len(kept) > 0 {
		version = drawFrom(t, "version", kept...).Version
	}
	value, number := drawFrom(t, "value", modelValues...), rapid.Int64Range(-2, 2).Draw(t, "number")
	op = drawFrom(t, "write", newSetOp(key, value), newRemoveOp(key), newSetOp(key, value), newIncrementOp(key, number), withVersion(newSetOp(key, value), version),
		withVersion(newEntryOp(peerv1.DataOp_REMOVE_VERSION, key), version), newStoreOp(peerv1.DataOp_SNAPSHOT),
		newOrderedOp(peerv1.DataOp_SET, key, number), newOrderedOp(peerv1.DataOp_INCREMENT, key, number), newOrderedOp(peerv1.DataOp_REMOVE, key, 0),
		newStoreOp(peerv1.DataOp_UNDELETE_STORE), newStoreOp(peerv1.DataOp_DELETE_STORE), newStoreOp(peerv1.DataOp_UNDELETE_STORE))
	if op.Data.Action != peerv1.DataOp_SET {
		value = ""
	}
	return m.group.withID(op, uint64(len(m.sent)+1)), value
}

func (m *modelChecker) checkWrites(t *rapid.T) {
	var expected []peerv1.Code
	for range rapid.IntRange(1, 6).Draw(t, "writes") {
		op, value := m.drawWrite(t)
		m.sent, expected = append(m.sent, op), append(expected, m.model.applyWrite(op, value))
	}
	results := m.commitEntry(t, m.sent[len(m.results):]...)
	require.Equal(t, expected, mapSlice(results, (*peerv1.Result).GetCode))
	m.results = append(m.results, results...)
}

func (m *modelChecker) retryWrite(t *rapid.T) {
	if len(m.sent) == 0 {
		return
	}
	i := len(m.sent) - 1 - rapid.IntRange(0, len(m.sent)-1).Draw(t, "back")
	switch {
	case m.sent[i].FirstAttemptMs < m.model.now-dedup.RetentionMs:
		require.Equal(t, peerv1.Code_STALE, m.commitEntry(t, m.sent[i])[0].Code)
	default:
		requireProtoEqual(t, m.results[i], m.commitEntry(t, m.sent[i])[0])
	}
}

func (m *modelChecker) advanceTime(t *rapid.T) {
	m.model.advanceTime(m.model.now + drawFrom[int64](t, "wait", 1, hourMs, dedup.RetentionMs, dayMs, retentionMs/2, retentionMs-1, retentionMs))
	m.group.clock, m.replica.clock = m.model.now, m.model.now
	m.commitEntry(t)
}

// installSnapshot gives the replica's Store, which has been in use, a copy of the group's keys.
func (m *modelChecker) installSnapshot(t *rapid.T) {
	require.NoError(t, m.replica.db.DeleteRange(allKeys.start, allKeys.end, pebble.NoSync))
	for key, value := range m.group.dumpKeys(allKeys) {
		require.NoError(t, m.replica.db.Set([]byte(key), []byte(value), pebble.NoSync))
	}
	require.NoError(t, m.replica.Load(m.replica.db))
}

func (m *modelChecker) compareWithModel(t *rapid.T, g *group) {
	require.Equal(t, m.model.computeUsedBytes(), g.getUsedBytes())
	g.getHistoryBytes()
	require.Equal(t, m.model.listSortedScores(), mapSlice(g.readAllPages(newOrderedOp(peerv1.DataOp_LIST, "", 0), 2).OrderedEntries,
		func(e *pb.OrderedEntry) string { return fmt.Sprint(e.Key, e.Value) }))
	state := g.runOp(newStoreOp(peerv1.DataOp_GET_STORE)).Data.GetState()
	require.Equal(t, m.model.purgeAt, state.GetStore().GetExpiresAtMs())
	require.EqualValues(t, len(m.model.listEntries()), state.GetKeys())
	if m.model.purgeAt != 0 {
		g.requireCode(codeStoreDeleted, newGetOp("a"))
		return
	}
	require.Equal(t, mapSlice(m.model.listEntries(), getPath), mapSlice(g.readAllPages(newStoreOp(peerv1.DataOp_LIST), 2).Entries, getPath))
	for _, key := range modelKeys {
		requireProtoEqual(t, m.model.getLatest(key), g.runOp(newGetOp(key)).Data.Entry)
		kept := m.model.listVersions(key)
		require.Equal(t, mapSlice(kept, func(v *modelVersion) string { return v.Version }), g.listVersionIDs(key))
		for i, v := range kept {
			requireProtoEqual(t, v.Entry, g.runOp(withVersion(newGetOp(key), v.Version)).Data.Entry)
			if i == len(kept)-1 || kept[i+1].UpdatedAtMs > v.UpdatedAtMs {
				requireProtoEqual(t, v.Entry, g.runOp(withData(newGetOp(key), &peerv1.DataOp{AtMs: v.UpdatedAtMs})).Data.Entry)
			}
		}
	}
}
