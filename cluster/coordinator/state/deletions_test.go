package state

import (
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestRecoveredCoordinatorMergesMissedDeletions(t *testing.T) {
	complete, behind := newFixture(t), newFixture(t)
	deleteAndErase := func(id int64) {
		complete.mustApply(&pb.DeleteUniverseRequest{Universe: id})
		for _, flush := range complete.ListRunningFlushes() {
			complete.mustApply(flush)
		}
	}
	for _, r := range []*fixture{complete, behind} {
		r.mustApply(&pb.CreateUniverseRequest{Universe: 1})
		r.mustApply(&pb.CreateUniverseRequest{Universe: 2})
	}
	deleteAndErase(1) // Before there were data stores, so it must never reach them.
	complete.mustApply(&pb.CreateUniverseRequest{Universe: 1})
	require.Empty(t, complete.Directory().Deletions)
	complete.addDurableGroups()
	deleteAndErase(2)
	complete.mustApply(&pb.CreateUniverseRequest{Universe: 2})
	complete.mustApply(&pb.CreateUniverseRequest{Universe: 3})
	complete.mustApply(&pb.DeleteUniverseRequest{Universe: 3})

	directory := complete.Directory().CloneVT()
	directory.RescuedVersion = directory.Version
	directory.Layout.Coordinator = &peerv1.Layout_Group{Id: "coordinator", Epoch: 1}
	behind.mustApply(&peerv1.Command_RecoverQuorum{RecoverQuorum: directory})

	description := func(flushes []*peerv1.FlushRecord) (description [][3]uint64) {
		for _, f := range flushes {
			description = append(description, [3]uint64{uint64(f.Universe), uint64(f.Scope), f.Generation})
		}
		return description
	}
	require.Len(t, complete.ListLatestFlushes(), 2+3+3)
	require.ElementsMatch(t, description(complete.ListLatestFlushes()), description(behind.ListLatestFlushes()))
	require.ElementsMatch(t, description(complete.ListRunningFlushes()), description(behind.ListRunningFlushes()))
}
