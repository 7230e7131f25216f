package state

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newBeginStep(backupID string, attempt uint64) *peerv1.RestoreChange {
	record := &peerv1.RestoreRecord{BackupId: backupID, Attempt: attempt, Universes: []int64{7, 8}}
	return &peerv1.RestoreChange{Attempt: attempt, Step: &peerv1.RestoreChange_Begin{Begin: record}}
}

func newCreateStep(attempt uint64, universe int64) *peerv1.RestoreChange {
	return &peerv1.RestoreChange{Attempt: attempt, Step: &peerv1.RestoreChange_CreateUniverse{CreateUniverse: &pb.CreateUniverseRequest{Universe: universe}}}
}

func newFinishStep(attempt uint64) *peerv1.RestoreChange {
	keys := []*peerv1.StoredKey{newKey("root", false, 0), newKey("saved", false, 0)}
	return &peerv1.RestoreChange{Attempt: attempt, Step: &peerv1.RestoreChange_Finish_{Finish: &peerv1.RestoreChange_Finish{Keys: keys}}}
}

func TestRestoreStepsAreIdempotentAndFenced(t *testing.T) {
	r := newFixture(t)
	r.mustApply(newBeginStep("a", 5))
	assert.ErrorContains(t, r.applyChange(newBeginStep("b", 6)).Err, "another backup is unfinished")
	r.mustApply(newBeginStep("a", 6))
	for _, stale := range []*peerv1.RestoreChange{newCreateStep(5, 7), newFinishStep(5)} {
		assert.Equal(t, NewRestoreSupersededError().Message, r.applyChange(stale).Err.GetMessage())
	}
	for _, step := range []*peerv1.RestoreChange{newCreateStep(6, 7), newCreateStep(6, 7), newBeginStep("a", 6)} {
		r.mustApply(step)
		r.reloadFromSnapshot()
		require.NotNil(t, r.Universe(7))
		require.Equal(t, []int64{7, 8}, r.Directory().Restore.GetUniverses())
	}
	for range 2 {
		r.mustApply(newFinishStep(6))
		assert.Nil(t, r.Directory().Restore)
		require.Len(t, r.Directory().Keys, 2)
		assert.True(t, r.Directory().Keys[0].Key.Admin, "the cluster's own key is kept")
	}
}

func TestDeletingItsUniversesEndsARestore(t *testing.T) {
	r := newFixture(t)
	r.prunesKeys = true
	for _, step := range []*peerv1.RestoreChange{newBeginStep("a", 5), newCreateStep(5, 7), newCreateStep(5, 8)} {
		r.mustApply(step)
	}
	r.mustApply(&pb.DeleteUniverseRequest{Universe: 7})
	assert.Equal(t, []int64{8}, r.Directory().Restore.GetUniverses())
	assert.NotNil(t, r.applyChange(newFinishStep(5)).Err)
	r.mustApply(&pb.DeleteUniverseRequest{Universe: 8})
	assert.Nil(t, r.Directory().Restore)
}

func TestDelayedBeginOfAFinishedRestoreDeletesNothing(t *testing.T) {
	r := newFixture(t)
	for _, step := range []*peerv1.RestoreChange{newBeginStep("a", 5), newCreateStep(5, 7), newFinishStep(5)} {
		r.mustApply(step)
	}
	r.reloadFromSnapshot()
	r.mustApply(newBeginStep("a", 5))
	assert.NotNil(t, r.Universe(7))
	assert.Nil(t, r.Directory().Restore)
}
