package datastore

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// getHistoryBytes also checks the running count against the keys.
func (g *group) getHistoryBytes() int64 {
	g.t.Helper()
	actual := g.runOp(newStoreOp(peerv1.DataOp_HISTORY_USAGE)).Bytes
	reloaded := New()
	require.NoError(g.t, reloaded.Load(g.db))
	require.Equal(g.t, reloaded.history.bytes[universe], actual)
	return actual
}

func withHistoryLimit(op *peerv1.Op, maxBytes int64) *peerv1.Op {
	return withData(op, &peerv1.DataOp{MaxHistoryBytes: maxBytes})
}

func TestHistoryOverLimitRejectsOnlyGrowth(t *testing.T) {
	const maxBytes = 10_000
	g, large := newGroup(t), newRandomValue(2*maxBytes)
	g.setEntry("live", "12")
	g.setEntry("removable", "1")
	removedVersion := g.requireCode(codeOK, withHistoryLimit(newSetOp("k", large), maxBytes)).Entry.Version
	g.requireCode(codeOK, withHistoryLimit(newRemoveOp("k"), maxBytes))
	require.Greater(t, g.getHistoryBytes(), int64(maxBytes))

	rejected := g.withID(newSetOp("k", "1"), 1)
	for _, op := range []*peerv1.Op{rejected, newSetOp("new", "1"), newIncrementOp("new", 1), newSetOp("live", "123")} {
		g.requireCode(peerv1.Code_HISTORY_FULL, withHistoryLimit(op, maxBytes))
	}
	for _, op := range []*peerv1.Op{newSetOp("live", "34"), newRemoveOp("removable"), newOrderedOp(peerv1.DataOp_SET, "k", 1)} {
		g.requireCode(codeOK, withHistoryLimit(op, maxBytes))
	}
	require.Equal(t, large, g.requireCode(codeOK, withVersion(newGetOp("k"), removedVersion)).Entry.Value)
	g.advanceTime(hourMs / 60)
	g.requireCode(codeOK, withHistoryLimit(rejected, 100*maxBytes)) // The rejection was not remembered under the write id.

	g.advanceTime(hourMs)
	g.requireCode(peerv1.Code_HISTORY_FULL, withHistoryLimit(newSetOp("live", "56"), maxBytes))
	g.advanceTime(retentionMs)
	require.Zero(t, g.getHistoryBytes())
}

func TestFullDiskRejectsOverwriteThatKeepsVersion(t *testing.T) {
	g := newGroup(t)
	g.setEntry("k", "12")
	overwrite := newSetOp("k", "34")
	overwrite.NoGrowth = true
	g.requireCode(codeOK, withHistoryLimit(overwrite, 1))
	g.advanceTime(hourMs)
	g.requireCode(peerv1.Code_NO_CAPACITY, withHistoryLimit(overwrite, 1))
	g.requireCode(codeOK, overwrite) // A log of format 2 has no limit, and replays as it first ran.
}

func TestPurgeDestroysOnlyVersionsReplacedBeforeItsTime(t *testing.T) {
	const keyCount = purgePageVersions + 10
	g := newGroup(t)
	writeAll := func(value string) {
		var ops []*peerv1.Op
		for index := range keyCount {
			ops = append(ops, newSetOp(fmt.Sprint(index), value))
		}
		g.commitEntry(append(ops, newSetOp("large", newRandomValue(3*maxInlineBytes)))...)
		g.advanceTime(hourMs)
	}
	purge := func(beforeMs *int64) (versionCount, purgedBytes int64) {
		for op := withData(newStoreOp(peerv1.DataOp_PURGE_VERSIONS), &peerv1.DataOp{Max: beforeMs}); ; {
			result := g.runOp(op)
			versionCount, purgedBytes = versionCount+result.Size, purgedBytes+result.Bytes
			if op.Data.After = result.Data.Last; op.Data.After == nil {
				return versionCount, purgedBytes
			}
		}
	}
	writeAll("1")
	writeAll("2")
	cutoffMs := g.clock
	writeAll("3")
	versions, initialBytes := g.listVersionIDs("7"), g.getHistoryBytes()

	versionCount, purgedBytes := purge(&cutoffMs)
	require.EqualValues(t, keyCount+1, versionCount)
	require.Equal(t, initialBytes-purgedBytes, g.getHistoryBytes())
	require.Equal(t, versions[1:], g.listVersionIDs("7"))

	purge(nil)
	require.Zero(t, g.getHistoryBytes())
	require.Equal(t, versions[2:], g.listVersionIDs("7"))
	require.Empty(t, g.dumpKeys(dueSection.keyRange()))
	require.Len(t, g.dumpKeys(bodySection.keyRange()), 1)
}

func TestHistoryUsageEndsWithItsStoreOrUniverse(t *testing.T) {
	g := newGroup(t)
	for _, name := range []string{"a", "b"} {
		g.commitEntry(withStore(name, newSetOp("k", "1")), withStore(name, newRemoveOp("k")))
	}
	initialBytes := g.getHistoryBytes()
	g.reloadStore()
	require.Equal(t, initialBytes, g.getHistoryBytes())
	purged := &peerv1.StoreState{Revision: 1 << 40, Purged: true}
	g.requireCode(codeOK, withStore("a", withData(newStoreOp(peerv1.DataOp_ADOPT_STORE_STATE), &peerv1.DataOp{State: purged})))
	require.Equal(t, initialBytes/2, g.getHistoryBytes())
	g.runOp(&peerv1.Op{Verb: peerv1.Verb_FLUSH, Universe: universe, Generation: 1})
	require.Zero(t, g.getHistoryBytes())
}
