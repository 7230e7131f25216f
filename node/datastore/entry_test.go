package datastore

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestEntryHasRobloxVersionLayoutAndIsReplacedWhole(t *testing.T) {
	g := newGroup(t)
	g.runOp(withData(newSetOp("k", "7"), &peerv1.DataOp{UserIds: []int64{9, -1}, Metadata: `{"a":1}`}))
	requireProtoEqual(t, &pb.Entry{
		Scope: "global", Key: "k", Value: "7", ValueBytes: 1, UserIds: []int64{9, -1}, Metadata: `{"a":1}`,
		Version: "08DE501E40D30000.0000000001.08DE501E40D30000.01", CreatedAtMs: startMs, UpdatedAtMs: startMs,
	}, g.requireCode(codeOK, newGetOp("k")).Entry)

	g.clock++
	expected := &pb.Entry{
		Scope: "global", Key: "k", Value: "10", ValueBytes: 2,
		Version: "08DE501E40D30000.0000000002.08DE501E40D32710.01", CreatedAtMs: startMs, UpdatedAtMs: startMs + 1,
	}
	requireProtoEqual(t, expected, g.requireCode(codeOK, newIncrementOp("k", 3)).Entry)
	requireProtoEqual(t, expected, g.requireCode(codeOK, newGetOp("k")).Entry)
	g.requireCode(codeNotFound, withVersion(newGetOp("k"), strings.ToLower(expected.Version)))

	capped := newGetOp("k")
	capped.MaxBytes = 1
	require.Empty(t, g.requireCode(codeOK, capped).Entry.Value)
}

func TestWriteConditionsDependOnEntryState(t *testing.T) {
	const mismatch, exists = peerv1.Code_VERSION_MISMATCH, peerv1.Code_EXISTS
	const latest, stale = "latest", "08DE501E40D30000.0000000009.08DE501E40D30000.01"
	for name, row := range map[string]struct {
		op                    *peerv1.Op
		absent, live, removed peerv1.Code
	}{
		"set":                  {newSetOp("k", "2"), codeOK, codeOK, codeOK},
		"create":               {withData(newSetOp("k", "2"), &peerv1.DataOp{MustNotExist: true}), codeOK, exists, codeOK},
		"update":               {withData(newSetOp("k", "2"), &peerv1.DataOp{MustExist: true}), codeNotFound, codeOK, codeNotFound},
		"update with the etag": {withData(newSetOp("k", "2"), &peerv1.DataOp{MustExist: true, Version: latest}), codeNotFound, codeOK, codeOK},
		"update, stale":        {withData(newSetOp("k", "2"), &peerv1.DataOp{MustExist: true, Version: stale}), codeNotFound, mismatch, codeNotFound},
		"set with the etag":    {withVersion(newSetOp("k", "2"), latest), mismatch, codeOK, codeOK},
		"set, stale":           {withVersion(newSetOp("k", "2"), stale), mismatch, mismatch, mismatch},
		"remove":               {newRemoveOp("k"), codeNotFound, codeOK, codeNotFound},
		"remove with the etag": {withVersion(newRemoveOp("k"), latest), codeNotFound, codeOK, codeNotFound},
		"remove, stale":        {withVersion(newRemoveOp("k"), stale), codeNotFound, mismatch, codeNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGroup(t)
			for i, expected := range []peerv1.Code{row.absent, row.live, row.removed} {
				store := fmt.Sprint(i)
				g.commitEntry([]*peerv1.Op{withStore(store, newSetOp("k", "1")), withStore(store, newRemoveOp("k"))}[:i]...)
				op, before := withStore(store, row.op), g.runOp(withStore(store, newGetOp("k")))
				if op.Data.Version == latest && i > 0 {
					op.Data.Version = before.Data.Entry.Version
				}
				if g.requireCode(expected, op); expected != codeOK {
					requireProtoEqual(t, before, g.runOp(withStore(store, newGetOp("k"))))
				}
			}
		})
	}
}

func TestIncrementParsesIntegersAndDetectsOverflow(t *testing.T) {
	g := newGroup(t)
	for _, row := range []struct {
		stored   string
		by       int64
		clamp    bool
		expected string
	}{
		{"5", -7, false, "-2"},
		{"5.0", 1, false, "6"},
		{"1.2e1", 0, false, "12"},
		{"9007199254740993.0", 0, false, "9007199254740993"},
		{"1e18", 1, false, "1000000000000000001"},
		{"-0.0E999999999", 1, false, "1"},
		{"1.00000000000000000001", 1, false, "NOT_A_NUMBER"},
		{"1e-999999", 1, false, "NOT_A_NUMBER"},
		{"1e19", 1, false, "NOT_A_NUMBER"},
		{"9007199254740993", 1, false, "9007199254740994"},
		{"9223372036854775806", 1, false, "9223372036854775807"},
		{"9223372036854775807", 1, false, "OVERFLOW"},
		{"-1", math.MinInt64, false, "OVERFLOW"},
		{"9007199254740992", 1, true, "9007199254740992"},
		{"1", math.MaxInt64, true, "9007199254740992"},
		{"-1", math.MinInt64, true, "-9007199254740992"},
		{"1.5", 1, false, "NOT_A_NUMBER"},
		{"1e999", 1, false, "NOT_A_NUMBER"},
		{"9223372036854775808", -1, false, "NOT_A_NUMBER"},
		{`"1"`, 1, false, "NOT_A_NUMBER"},
		{"true", 1, false, "NOT_A_NUMBER"},
		{newRandomValue(9000), 1, false, "NOT_A_NUMBER"},
	} {
		g.setEntry("k", row.stored)
		result := g.runOp(withData(newIncrementOp("k", row.by), &peerv1.DataOp{Clamp: row.clamp}))
		if after := g.requireCode(codeOK, newGetOp("k")).Entry.Value; result.Code == codeOK {
			require.Equal(t, row.expected, after)
		} else {
			require.Equal(t, []string{row.expected, row.stored}, []string{result.Code.String(), after})
		}
	}
}

func TestReplacedVersionIsKeptPerHourSnapshotAndRemoval(t *testing.T) {
	g := newGroup(t)
	lost := g.setEntry("k", newRandomValue(9000))
	g.clock += hourMs - 1
	lastOfHour := g.setEntry("k", "2")
	g.requireCode(codeNotFound, withVersion(newGetOp("k"), lost))
	require.Empty(t, g.dumpKeys(bodySection.keyRange()))
	g.clock++
	beforeSnapshot := g.setEntry("k", "3")
	requireProtoEqual(t, &pb.SnapshotResponse{Taken: true, LatestAtMs: g.clock}, g.requireCode(codeOK, newStoreOp(peerv1.DataOp_SNAPSHOT)).Snapshot)
	g.setEntry("k", "4")
	g.clock++
	requireProtoEqual(t, &pb.SnapshotResponse{LatestAtMs: g.clock - 1}, g.requireCode(codeOK, newStoreOp(peerv1.DataOp_SNAPSHOT)).Snapshot)
	g.setEntry("k", "5")
	removed := g.setEntry("k", "6")
	g.runOp(newRemoveOp("k"))
	tombstone := g.requireCode(codeNotFound, newGetOp("k")).Entry.Version
	revived := g.setEntry("k", "7")

	require.Equal(t, []string{lastOfHour, beforeSnapshot, removed, tombstone, revived}, g.listVersionIDs("k"))
	require.Equal(t, startMs, g.requireCode(codeOK, newGetOp("k")).Entry.CreatedAtMs)
	require.Equal(t, "2", g.requireCode(codeOK, withData(newGetOp("k"), &peerv1.DataOp{AtMs: startMs + hourMs - 1})).Entry.Value)
	g.requireCode(codeNotFound, withData(newGetOp("k"), &peerv1.DataOp{AtMs: startMs + hourMs - 2}))
	g.requireCode(codeNotFound, withVersion(newGetOp("k"), tombstone))

	g.clock = (startMs/dayMs + 1) * dayMs
	require.True(t, g.requireCode(codeOK, newStoreOp(peerv1.DataOp_SNAPSHOT)).Snapshot.Taken, "the next UTC day, less than 24 hours on")
}

func TestVersionsExpireThirtyDaysAfterTheyWereReplaced(t *testing.T) {
	g := newGroup(t)
	old := g.setEntry("k", newRandomValue(9000))
	g.clock += 100 * dayMs
	latest := g.setEntry("k", "2")
	g.advanceTime(retentionMs - 1)
	require.Equal(t, newRandomValue(9000), g.requireCode(codeOK, withVersion(newGetOp("k"), old)).Entry.Value)

	g.clock++
	require.Equal(t, peerv1.Code_SWEEPING, g.readOnce(withVersion(newGetOp("k"), old)).Code, "expiry is a logged fact")
	require.Equal(t, codeOK, g.readOnce(newGetOp("k")).Code)
	require.Equal(t, []string{latest}, g.listVersionIDs("k"))
	g.clock -= hourMs
	g.requireCode(codeNotFound, withVersion(newGetOp("k"), old))

	g.runOp(newRemoveOp("k"))
	g.advanceTime(retentionMs + hourMs)
	require.Nil(t, g.requireCode(codeNotFound, newGetOp("k")).Entry)
	g.requireCode(peerv1.Code_NO_STORE, newStoreOp(peerv1.DataOp_GET_STORE))
	g.advanceTime(emptyRecordTTLMs)
	g.requireNoData()
}

func TestBacklogIsSweptInBoundedStepsAndHiddenMeanwhile(t *testing.T) {
	g := newGroup(t)
	var ops []*peerv1.Op
	for i := range 2 * sweepSteps {
		ops = append(ops, newSetOp(fmt.Sprintf("%04d", i), "1"), newRemoveOp(fmt.Sprintf("%04d", i)))
	}
	last := ops[len(ops)-1].Key
	g.commitEntry(append(ops, newSetOp("live", "1"))...)
	g.clock += retentionMs
	g.commitEntry()
	require.Len(t, g.dumpKeys(dueSection.keyRange()), 3*sweepSteps)
	require.Equal(t, g.clock, g.NextDue())
	require.Equal(t, []string{"global/live"}, mapSlice(g.readAllPages(newStoreOp(peerv1.DataOp_LIST), 10).Entries, getPath))

	again := g.requireCode(codeOK, newSetOp(last, "2")).Entry
	require.Equal(t, g.clock, again.CreatedAtMs)
	require.Equal(t, []string{again.Version}, g.listVersionIDs(last))
	g.advanceTime(0)
	require.EqualValues(t, 2, g.requireCode(codeOK, newStoreOp(peerv1.DataOp_GET_STORE)).State.Keys)
}

func TestRemovingTheCurrentVersionLeavesNoTombstoneAndRepeatsNoID(t *testing.T) {
	g := newGroup(t)
	first := g.setEntry("k", newRandomValue(9000))
	destroy := withVersion(newEntryOp(peerv1.DataOp_REMOVE_VERSION, "k"), first)
	g.requireCode(codeOK, destroy)
	g.requireCode(codeNotFound, destroy)
	require.Nil(t, g.requireCode(codeNotFound, newGetOp("k")).Entry)
	require.Empty(t, g.readAllPages(newStoreOp(peerv1.DataOp_LIST), 10).Entries)
	require.Zero(t, g.getUsedBytes())
	require.NotEqual(t, first, g.setEntry("k", "1"))
}
