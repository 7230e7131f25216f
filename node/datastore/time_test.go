package datastore

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/grouptime"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// newSteppingGroup returns a group of format 2 that has been upgraded, and whose clock can step.
func newSteppingGroup(t *testing.T) *group {
	g := newGroup(t)
	g.source = 1
	g.commitEntry()
	return g
}

// stepClock moves the cluster time, and not the monotonic time.
func (g *group) stepClock(ms int64) {
	g.clock, g.steppedMs = g.clock+ms, g.steppedMs+ms
	g.commitEntry()
}

func (g *group) readStamp() grouptime.Stamp {
	return grouptime.Stamp{NowMs: g.clock, Source: g.source, MonotonicMs: g.clock - g.steppedMs - startMs}
}

func TestStepHoldTimeSurvivesRestart(t *testing.T) {
	g := newSteppingGroup(t)
	version := g.setEntry("k", "1")
	g.requireCode(codeOK, newRemoveOp("k"))
	g.stepClock(365 * dayMs)
	g.advanceTime(hourMs / 2)
	g.reloadStore()
	g.source++
	g.commitEntry()
	g.advanceTime(hourMs/2 - 1)
	g.requireCode(codeOK, withVersion(newGetOp("k"), version))
	g.advanceTime(1)
	g.requireCode(codeNotFound, withVersion(newGetOp("k"), version))
}

func TestKeyDatedInTheFutureStillKeepsAVersionEachHour(t *testing.T) {
	g := newSteppingGroup(t)
	g.stepClock(365 * dayMs)
	expected := []string{g.setEntry("k", "0")}
	g.stepClock(-365 * dayMs)
	for range 3 {
		g.setEntry("k", "1")
		expected = append(expected, g.setEntry("k", "2"))
		g.advanceTime(hourMs)
	}
	require.Equal(t, expected, g.listVersionIDs("k"))
	require.True(t, slices.IsSorted(expected))
}

func TestSnapshotDatedInTheFutureDoesNotBlockTheNext(t *testing.T) {
	g := newSteppingGroup(t)
	takeSnapshot := func() bool { return g.requireCode(codeOK, newStoreOp(peerv1.DataOp_SNAPSHOT)).Snapshot.Taken }
	g.stepClock(365 * dayMs)
	require.True(t, takeSnapshot())
	g.stepClock(-365 * dayMs)
	require.True(t, takeSnapshot())
	require.False(t, takeSnapshot())
}

func TestRetiredClientSurvivesARestart(t *testing.T) {
	g := newSteppingGroup(t)
	op := newIncrementOp("k", 1)
	op.Client, op.Sequence, op.FirstAttemptMs = 7, 1, g.clock
	g.requireCode(codeOK, op)
	g.advanceTime(hourMs)
	g.stepClock(-hourMs)
	g.reloadStore()
	g.requireCode(peerv1.Code_STALE, op)
	op.Sequence++
	g.requireCode(codeOK, op)
}
