package datastore

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestNamesAndPathsSortAsBytes(t *testing.T) {
	g := newGroup(t)
	names := []string{"a", "a\x00", "a\x00\x01", "a\x01", "a.", "a0", "b", "é"}
	var paths []string
	for _, name := range names {
		g.commitEntry(withStore(name, newSetOp("k", "1")), withStore(name, newOrderedOp(peerv1.DataOp_SET, "k", 1)), withStore(name, newOrderedOp(peerv1.DataOp_SET, "j", 1)))
		g.runOp(withStore("a", withData(newSetOp("/k", "1"), &peerv1.DataOp{Scope: name})))
		paths = append(paths, name+"//k")
	}
	for _, list := range []*peerv1.Op{newStoreOp(peerv1.DataOp_LIST_STORES), newOrderedOp(peerv1.DataOp_LIST_STORES, "", 0)} {
		require.Equal(t, names, mapSlice(g.readAllPages(list, 1).Stores, getStoreName))
		require.Equal(t, names[1:3], mapSlice(g.readAllPages(withData(list, &peerv1.DataOp{Prefix: "a\x00"}), 1).Stores, getStoreName))
	}
	keys := func(options *peerv1.DataOp) []string {
		return mapSlice(g.readAllPages(withStore("a", withData(newStoreOp(peerv1.DataOp_LIST), options)), 2).Entries, getPath)
	}
	require.Equal(t, slices.Sorted(slices.Values(append(paths, "global/k"))), keys(&peerv1.DataOp{}))
	require.Equal(t, []string{"a//k"}, keys(&peerv1.DataOp{Prefix: "a/"}))
	require.Equal(t, []string{"a//k"}, keys(&peerv1.DataOp{Scope: "a", Prefix: "/"}))
	require.Empty(t, keys(&peerv1.DataOp{Scope: "a", After: []byte("z")}))
}

func TestListingSkipsBoundedNumberOfRemovedKeys(t *testing.T) {
	g := newGroup(t)
	for i := range 5 {
		g.commitEntry(newSetOp(fmt.Sprint(i), "1"), newRemoveOp(fmt.Sprint(i)))
	}
	g.setEntry("live", "1")
	list := withData(newEntryOp(peerv1.DataOp_LIST, ""), &peerv1.DataOp{ExcludeDeleted: true})
	bounded := withData(list, &peerv1.DataOp{MaxSkipped: 3})
	requireProtoEqual(t, &peerv1.Result{Data: &peerv1.DataResult{Last: []byte("global/2")}}, g.runOp(bounded))
	require.Len(t, g.readAllPages(bounded, 1).Entries, 1)
	require.Len(t, g.requireCode(codeOK, list).Entries, 1)
	require.Empty(t, g.requireCode(codeOK, withStore("unknown", list)).Entries)
}

func TestVersionsAreListedBetweenInclusiveTimes(t *testing.T) {
	g := newGroup(t)
	var versions []string
	for range 4 {
		versions = append(versions, g.setEntry("k", "1"))
		g.setEntry("k\x00", "1")
		g.clock += hourMs
	}
	list := func(options *peerv1.DataOp) []string {
		return mapSlice(g.readAllPages(withData(newEntryOp(peerv1.DataOp_LIST_VERSIONS, "k"), options), 1).Entries, (*pb.Entry).GetVersion)
	}
	require.Equal(t, versions[1:3], list(&peerv1.DataOp{Min: new(startMs + hourMs), Max: new(startMs + 2*hourMs)}))
	require.Empty(t, list(&peerv1.DataOp{Min: new(startMs + 1), Max: new(startMs + hourMs - 1)}))
	slices.Reverse(versions)
	require.Equal(t, versions, list(&peerv1.DataOp{Descending: true, Min: new(int64(math.MinInt64)), Max: new(int64(math.MaxInt64))}))
}

func TestOrderedPagesBreakTiesByKeyAndDescendInExactReverse(t *testing.T) {
	g := newGroup(t)
	for key, value := range map[string]int64{"least": math.MinInt64, "m": -1, "z": 0, "a": 5, "b": 5, "c": 5, "most": math.MaxInt64} {
		g.commitEntry(newOrderedOp(peerv1.DataOp_SET, key, 3), newOrderedOp(peerv1.DataOp_SET, key, value))
	}
	g.runOp(withData(newOrderedOp(peerv1.DataOp_SET, "other", 5), &peerv1.DataOp{Scope: "global2"}))
	for expected, bounds := range map[string]*peerv1.DataOp{
		"[least m z a b c most]": {},
		"[m z a b c]":            {Min: new(int64(-1)), Max: new(int64(5))},
		"[most]":                 {Min: new(int64(math.MaxInt64)), Max: new(int64(math.MaxInt64))},
		"[least m]":              {Max: new(int64(-1))},
		"[]":                     {Min: new(int64(1)), Max: new(int64(4))},
	} {
		list := withData(newOrderedOp(peerv1.DataOp_LIST, "", 0), bounds)
		require.Equal(t, expected, fmt.Sprint(mapSlice(g.readAllPages(list, 2).OrderedEntries, (*pb.OrderedEntry).GetKey)))
		reversed := mapSlice(g.readAllPages(withData(list, &peerv1.DataOp{Descending: true}), 2).OrderedEntries, (*pb.OrderedEntry).GetKey)
		slices.Reverse(reversed)
		require.Equal(t, expected, fmt.Sprint(reversed))
	}
}

func TestOrderedWritesCheckConditions(t *testing.T) {
	g := newGroup(t)
	ifVersion := func(version uint64) *peerv1.Op {
		return withData(newOrderedOp(peerv1.DataOp_SET, "k", math.MaxInt64), &peerv1.DataOp{OrderedVersion: &version})
	}
	g.requireCode(codeNotFound, withData(newOrderedOp(peerv1.DataOp_SET, "k", 1), &peerv1.DataOp{MustExist: true}))
	g.requireCode(peerv1.Code_VERSION_MISMATCH, ifVersion(1))
	first := g.requireCode(codeOK, ifVersion(0)).Ordered
	g.requireCode(peerv1.Code_EXISTS, ifVersion(0))
	second := g.requireCode(codeOK, ifVersion(first.Version)).Ordered
	requireProtoEqual(t, second, g.requireCode(peerv1.Code_VERSION_MISMATCH, ifVersion(first.Version)).Ordered)
	g.requireCode(peerv1.Code_OVERFLOW, newOrderedOp(peerv1.DataOp_INCREMENT, "k", 1))
	require.EqualValues(t, len("k")+8, g.getUsedBytes())

	batch := withData(newOrderedOp(peerv1.DataOp_BATCH_GET, "", 0), &peerv1.DataOp{Keys: []string{"absent", "k"}})
	requireProtoEqual(t, &peerv1.DataResult{OrderedEntries: []*pb.OrderedEntry{second}}, g.requireCode(codeOK, batch))
	g.requireCode(codeNotFound, newGetOp("k"))
	requireProtoEqual(t, second, g.requireCode(codeOK, newOrderedOp(peerv1.DataOp_REMOVE, "k", 0)).Ordered)
	g.requireCode(codeNotFound, newOrderedOp(peerv1.DataOp_REMOVE, "k", 0))
	g.requireNoData()
}

func TestMalformedCursorsAreRejected(t *testing.T) {
	g := newGroup(t)
	for _, list := range []*peerv1.Op{newOrderedOp(peerv1.DataOp_LIST, "", 0), newEntryOp(peerv1.DataOp_LIST_VERSIONS, "k")} {
		require.Equal(t, pb.Status_InvalidExclusiveStartKey, g.runOp(withData(list, &peerv1.DataOp{After: []byte("x")})).Error.GetStatus())
	}
}
