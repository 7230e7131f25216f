package datastore

import (
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const codeStoreDeleted, codeNoStore = peerv1.Code_STORE_DELETED, peerv1.Code_NO_STORE

func newSharedStoreOp(action peerv1.DataOp_Action) *peerv1.Op {
	return withData(newStoreOp(action), &peerv1.DataOp{Shared: true})
}

func newStateOp(action peerv1.DataOp_Action, state *peerv1.StoreState) *peerv1.Op {
	return withStore(state.Store.Name, withData(newStoreOp(action), &peerv1.DataOp{State: state}))
}

// propagateStoreState propagates a home's decisions to another group, as the router does.
func propagateStoreState(home, other *group) {
	for _, state := range home.ListUnpropagated() {
		other.requireCode(codeOK, newStateOp(peerv1.DataOp_ADOPT_STORE_STATE, state))
		home.requireCode(codeOK, newStateOp(peerv1.DataOp_MARK_STORE_PROPAGATED, state))
	}
}

func TestDeletedStoreRejectsCallsAndIsPurged(t *testing.T) {
	g := newGroup(t)
	g.requireCode(codeNoStore, newStoreOp(peerv1.DataOp_DELETE_STORE))
	g.commitEntry(newSetOp("k", newRandomValue(9000)), newRemoveOp("k"), newSetOp("k", "1"), withStore("players2", newSetOp("k", "1")))
	used := g.getUsedBytes()
	require.Equal(t, startMs+retentionMs, g.requireCode(codeOK, newStoreOp(peerv1.DataOp_DELETE_STORE)).State.Store.ExpiresAtMs)
	g.advanceTime(retentionMs - 1)
	g.reloadStore()
	require.Equal(t, startMs+retentionMs, g.requireCode(codeOK, newStoreOp(peerv1.DataOp_DELETE_STORE)).State.Store.ExpiresAtMs)
	for _, op := range []*peerv1.Op{newGetOp("k"), newSetOp("k", "2"), newRemoveOp("k"), newEntryOp(peerv1.DataOp_LIST, ""), newEntryOp(peerv1.DataOp_LIST_VERSIONS, "k")} {
		g.requireCode(codeStoreDeleted, op)
	}
	g.requireCode(codeNotFound, newOrderedOp(peerv1.DataOp_GET, "k", 0))
	require.Equal(t, used, g.getUsedBytes())
	require.Len(t, g.readAllPages(newStoreOp(peerv1.DataOp_LIST_STORES), 9).Stores, 2)
	require.Len(t, g.readAllPages(withData(newStoreOp(peerv1.DataOp_LIST_STORES), &peerv1.DataOp{ExcludeDeleted: true}), 9).Stores, 1)

	g.requireCode(codeOK, newStoreOp(peerv1.DataOp_UNDELETE_STORE))
	g.advanceTime(retentionMs)
	require.Equal(t, "1", g.requireCode(codeOK, newGetOp("k")).Entry.Value)

	g.runOp(newStoreOp(peerv1.DataOp_DELETE_STORE))
	g.clock += retentionMs
	g.requireCode(codeNotFound, newGetOp("k"))
	g.requireCode(codeNoStore, newStoreOp(peerv1.DataOp_UNDELETE_STORE))
	require.Equal(t, used/2, g.getUsedBytes())
	g.setEntry("new", "1")
	require.Equal(t, g.clock, g.requireCode(codeOK, newStoreOp(peerv1.DataOp_GET_STORE)).State.Store.CreatedAtMs)
	require.Empty(t, g.ListUnpropagated())
}

func TestInterruptedUndeleteLosesNothing(t *testing.T) {
	home, other := newGroup(t), newGroup(t)
	other.setEntry("k", "1")
	deletion := home.requireCode(codeOK, newSharedStoreOp(peerv1.DataOp_DELETE_STORE)).State
	propagateStoreState(home, other)
	require.Empty(t, home.ListUnpropagated())
	home.requireCode(codeOK, newSharedStoreOp(peerv1.DataOp_UNDELETE_STORE))
	home.runOp(newStateOp(peerv1.DataOp_MARK_STORE_PROPAGATED, deletion)) // Late.

	home.advanceTime(2 * retentionMs)
	other.advanceTime(2 * retentionMs)
	home.reloadStore()
	other.requireCode(codeStoreDeleted, newGetOp("k"))
	propagateStoreState(home, other)
	other.runOp(newStateOp(peerv1.DataOp_ADOPT_STORE_STATE, deletion)) // Late.
	require.Equal(t, "1", other.requireCode(codeOK, newGetOp("k")).Entry.Value)
}

func TestHomeReservesNameUntilEveryGroupHasPurged(t *testing.T) {
	home, other := newGroup(t), newGroup(t)
	home.setEntry("j", "1")
	other.setEntry("k", newRandomValue(9000))
	home.runOp(newSharedStoreOp(peerv1.DataOp_DELETE_STORE))
	home.advanceTime(retentionMs)
	purge := home.ListUnpropagated()[0]
	require.True(t, purge.Purged)
	home.requireCode(codeNoStore, newSharedStoreOp(peerv1.DataOp_UNDELETE_STORE))
	home.requireCode(codeStoreDeleted, newSetOp("j", "2"))

	propagateStoreState(home, other)
	home.requireCode(codeNoStore, newStoreOp(peerv1.DataOp_GET_STORE))
	other.requireCode(codeNotFound, newGetOp("k"))
	require.Zero(t, other.getUsedBytes())
	other.setEntry("k", "3")
	other.runOp(newStateOp(peerv1.DataOp_ADOPT_STORE_STATE, purge)) // Late.
	other.requireCode(codeOK, newGetOp("k"))
	home.advanceTime(emptyRecordTTLMs)
	home.requireNoData()
}

func TestUndeleteCanBeRepeatedAtAHomeWithoutKeys(t *testing.T) {
	home, other := newGroup(t), newGroup(t)
	other.setEntry("k", "1")
	expiry := home.requireCode(codeOK, newSharedStoreOp(peerv1.DataOp_DELETE_STORE)).State.Store.ExpiresAtMs
	undelete := withData(newSharedStoreOp(peerv1.DataOp_UNDELETE_STORE), &peerv1.DataOp{AtMs: expiry})
	propagateStoreState(home, other)
	home.requireCode(codeOK, undelete)
	home.requireCode(codeOK, undelete)
	propagateStoreState(home, other)
	home.requireCode(codeOK, undelete)
	home.advanceTime(retentionMs)
	home.requireCode(codeOK, undelete) // The last is still unpropagated.
	propagateStoreState(home, other)
	other.requireCode(codeOK, newGetOp("k"))
}

func TestUndeleteFailsForStorePurgedAfterLookup(t *testing.T) {
	home, other := newGroup(t), newGroup(t)
	other.setEntry("k", "1")
	expiry := home.requireCode(codeOK, newSharedStoreOp(peerv1.DataOp_DELETE_STORE)).State.Store.ExpiresAtMs
	home.advanceTime(retentionMs)
	home.requireCode(codeNoStore, newSharedStoreOp(peerv1.DataOp_DELETE_STORE)) // A new revision would purge the others twice.
	propagateStoreState(home, other)
	home.requireCode(codeNoStore, withData(newSharedStoreOp(peerv1.DataOp_UNDELETE_STORE), &peerv1.DataOp{AtMs: expiry}))
}

func TestLateCopyOfRejectedWriteIsRejected(t *testing.T) {
	g := newGroup(t)
	intoNone := g.withID(withData(newSetOp("k", "late"), &peerv1.DataOp{StoreMustExist: true}), 1)
	intoDeleted := g.withID(newSetOp("k", "late"), 2)
	g.requireCode(codeNoStore, intoNone)
	g.commitEntry(newSetOp("k", "1"), newStoreOp(peerv1.DataOp_DELETE_STORE))
	g.requireCode(codeStoreDeleted, intoDeleted)
	g.requireCode(codeOK, newStoreOp(peerv1.DataOp_UNDELETE_STORE))
	g.reloadStore()
	g.requireCode(codeNoStore, intoNone)
	g.requireCode(codeStoreDeleted, intoDeleted)
	require.Equal(t, "1", g.requireCode(codeOK, newGetOp("k")).Entry.Value)

	waived := g.requireCode(codeOK, g.withID(newSetOp("k", "2"), 1))
	requireProtoEqual(t, waived, g.requireCode(codeOK, intoNone))
}
