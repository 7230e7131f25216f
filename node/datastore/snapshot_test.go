package datastore

import (
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func TestHoldKeepsVersionsUntilTheSnapshotComes(t *testing.T) {
	g := newGroup(t)
	before := g.setEntry("k", "1")
	g.requireCode(codeOK, newStoreOp(peerv1.DataOp_HOLD_VERSIONS))
	inForce := g.setEntry("k", "2")
	at := g.clock
	g.advanceTime(1)
	g.reloadStore()
	racing := g.setEntry("k", "3")
	g.requireCode(codeOK, withData(newStoreOp(peerv1.DataOp_SNAPSHOT), &peerv1.DataOp{AtMs: at}))
	g.setEntry("k", "4")
	latest := g.setEntry("k", "5")
	require.Equal(t, []string{before, inForce, racing, latest}, g.listVersionIDs("k"))
	require.Equal(t, "2", g.requireCode(codeOK, withData(newGetOp("k"), &peerv1.DataOp{AtMs: at})).Entry.Value)
}

func TestHoldEndsIfNoSnapshotComes(t *testing.T) {
	g := newGroup(t)
	g.setEntry("k", "1")
	g.requireCode(codeOK, newStoreOp(peerv1.DataOp_HOLD_VERSIONS))
	g.advanceTime(holdMs)
	latest := g.setEntry("k", "2")
	require.Equal(t, []string{latest}, g.listVersionIDs("k"))
}
