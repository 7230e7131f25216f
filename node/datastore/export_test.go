package datastore

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/fencing"
	"github.com/playshard/playshard/proto/partition"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const attempt = 5 << fencing.EpochShift

// exportRecords checks the records against the audit.
func (g *group) exportRecords() (all []*pb.DataRecord) {
	const maxBytes = 1000
	for after, more := []byte(nil), true; more; more = after != nil {
		page, last, err := Export(g.db, after, maxBytes)
		require.NoError(g.t, err)
		require.True(g.t, len(page) == 1 || (&pb.BackupItems{Data: page}).SizeVT() <= maxBytes)
		for _, r := range page {
			require.NoError(g.t, CheckRecord(r))
		}
		all, after = append(all, page...), last
	}
	spaces, _, err := RecountUsage(g.db)
	require.NoError(g.t, err)
	require.EqualValues(g.t, len(all), spaces[0].Items)
	require.Equal(g.t, []int64{g.getUsedBytes(), g.getUsedBytes()}, []int64{spaces[0].UsedBytes, spaces[0].RecountedBytes})
	return all
}

func newRestoreOp(verb peerv1.Verb, records ...*pb.DataRecord) *peerv1.Op {
	return &peerv1.Op{Verb: verb, Universe: universe, Key: "backup", Generation: attempt, Data: &peerv1.DataOp{Records: records}}
}

// cloneViaBackup loads a backup into a new group, backwards and twice.
func (g *group) cloneViaBackup() *group {
	records, to := g.exportRecords(), newGroup(g.t)
	slices.Reverse(records)
	to.clock = g.clock
	load := newRestoreOp(peerv1.Verb_LOAD, records...)
	for _, result := range to.commitEntry(newRestoreOp(peerv1.Verb_BEGIN_RESTORE), load, load, newRestoreOp(peerv1.Verb_END_RESTORE)) {
		require.Equal(g.t, codeOK, result.Code)
	}
	return to
}

func TestRestoredKeyKeepsVersionOrderWhenClockIsBehind(t *testing.T) {
	g := newGroup(t)
	saved := g.setEntry("k", "1")
	g.clock -= dayMs
	to := g.cloneViaBackup()
	next := to.setEntry("k", "2")
	require.Equal(t, []string{saved, next}, to.listVersionIDs("k"))
}

func TestLoadIsFencedAndAllOrNothing(t *testing.T) {
	g, to := newGroup(t), newEmptyGroup(t)
	g.commitEntry(newSetOp("k", "1"), newSetOp("gone", "1"), newRemoveOp("gone"), newOrderedOp(peerv1.DataOp_SET, "k", 1), newStoreOp(peerv1.DataOp_DELETE_STORE))
	load := newRestoreOp(peerv1.Verb_LOAD, g.exportRecords()...)
	to.clock += retentionMs
	to.requireCode(peerv1.Code_ABANDONED, load)
	to.commitEntry(newRestoreOp(peerv1.Verb_BEGIN_RESTORE), newGrantOp(1, g.getUsedBytes()-1))
	to.requireCode(peerv1.Code_NO_ALLOWANCE, load)
	to.requireNoData()

	to.runOp(newGrantOp(2, g.getUsedBytes()))
	require.EqualValues(t, 2, to.runOp(load).Size, "the tombstone and what it replaced have expired")
	to.advanceTime(hourMs)
	to.reloadStore()
	require.Equal(t, "backup", to.runOp(&peerv1.Op{Verb: peerv1.Verb_RESTORING}).Key)
	require.Equal(t, g.getUsedBytes(), to.getUsedBytes(), "a purge now would miss the records that are still to come")
	to.requireCode(codeOK, newRestoreOp(peerv1.Verb_END_RESTORE))
	to.advanceTime(purgeDelayMs)
	to.requireCode(codeNoStore, newStoreOp(peerv1.DataOp_GET_STORE))
}

func TestRecordPartitionMatchesCallPartition(t *testing.T) {
	g := newGroup(t)
	g.commitEntry(newSetOp("k", "1"), newOrderedOp(peerv1.DataOp_SET, "k", 1))
	require.Equal(t, []uint32{
		partition.OfData(64, universe, pb.Kind_DATA_STORE, "players", "global", "k"),
		partition.OfData(64, universe, pb.Kind_DATA_STORE, "players", "", ""),
		partition.OfData(64, universe, pb.Kind_ORDERED_DATA_STORE, "players", "", ""),
	}, mapSlice(g.exportRecords(), func(r *pb.DataRecord) uint32 { return PartitionOf(64, r) }))
}

func TestCheckRecordNamesTheProblem(t *testing.T) {
	g := newGroup(t)
	g.setEntry("k", "12")
	for problem, invalidate := range map[string]func(*pb.DataRecord){
		"names no store":      func(r *pb.DataRecord) { r.Store = "" },
		"without a slash":     func(r *pb.DataRecord) { r.Scope = "a/b" },
		"it is empty":         func(r *pb.DataRecord) { r.Content = nil },
		"about a whole store": func(r *pb.DataRecord) { r.Content = &pb.DataRecord_About{About: &pb.Store{}} },
		"version is zero":     func(r *pb.DataRecord) { r.Content = &pb.DataRecord_Ordered{Ordered: &pb.OrderedEntry{}} },
		"not a version id":    func(r *pb.DataRecord) { r.GetVersion().Id = versionLayout },
		"need an expiry":      func(r *pb.DataRecord) { r.GetVersion().Replaced = true },
		"not a JSON object":   func(r *pb.DataRecord) { r.GetVersion().Metadata = "[]" },
		"compression 9":       func(r *pb.DataRecord) { r.GetVersion().PackedValue[0] = 9 },
		"the length":          func(r *pb.DataRecord) { r.GetVersion().ValueBytes = 1 << 40 },
		"is not JSON":         func(r *pb.DataRecord) { r.GetVersion().PackedValue[1] = '{' },
	} {
		r := g.exportRecords()[0]
		invalidate(r)
		require.ErrorContains(t, CheckRecord(r), problem)
	}
}

func TestAbandonedRestoreStopsDelayingPurges(t *testing.T) {
	g := newGroup(t)
	g.commitEntry(newSetOp("k", "1"), newStoreOp(peerv1.DataOp_DELETE_STORE))
	g.clock += retentionMs - hourMs
	g.runOp(newRestoreOp(peerv1.Verb_BEGIN_RESTORE))
	g.advanceTime(restoreTimeoutMs - 1)
	g.requireCode(codeOK, newRestoreOp(peerv1.Verb_LOAD))
	g.reloadStore()
	g.advanceTime(restoreTimeoutMs - 1)
	require.NotZero(t, g.getUsedBytes())
	g.advanceTime(purgeDelayMs)
	require.Zero(t, g.getUsedBytes())
}
