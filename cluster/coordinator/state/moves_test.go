package state

import (
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (r *fixture) tryLayoutChange(change func(*peerv1.Layout)) *pb.Error {
	next := r.Layout().CloneVT()
	next.Revision++
	change(next)
	return r.applyChange(next).Err
}

func beginMove(layout *peerv1.Layout) {
	layout.Moves, layout.ReshapeRevision = []*peerv1.Layout_Move{{Id: layout.Revision, Source: 0, Target: 2}}, layout.Revision
}

func TestMovesExcludeFlushesAndRestores(t *testing.T) {
	r := newFixture(t)
	r.mustApply(&pb.CreateUniverseRequest{Universe: 1})
	flush := r.mustApply(&pb.FlushRequest{Universe: 1}).Flush
	require.Contains(t, r.tryLayoutChange(beginMove).Message, "a flush")
	r.mustApply(flush)

	begin := &peerv1.RestoreChange{Attempt: 7, Step: &peerv1.RestoreChange_Begin{Begin: &peerv1.RestoreRecord{Attempt: 7}}}
	r.mustApply(begin)
	require.Contains(t, r.tryLayoutChange(beginMove).Message, "a restore")
	r.mustApply(&peerv1.RestoreChange{Attempt: 7, Step: &peerv1.RestoreChange_Abandon{Abandon: &peerv1.Ack{}}})

	require.Nil(t, r.tryLayoutChange(beginMove))
	require.True(t, r.applyChange(begin).Err.Retryable())
}

func TestCommitOfMoveInvalidatesEarlierLedgers(t *testing.T) {
	r := newFixture(t)
	r.mustApply(&pb.CreateUniverseRequest{Universe: 1})
	require.Nil(t, r.tryLayoutChange(beginMove))
	before, _ := r.Account(live)
	require.Nil(t, r.tryLayoutChange(func(layout *peerv1.Layout) { layout.Moves[0].Step = peerv1.Layout_Move_ACTIVATING }))
	after, _ := r.Account(live)
	require.Equal(t, []uint32{0, 2}, after.MovedGroups)
	require.Equal(t, after.Generation, r.Layout().Moves[0].Generation)
	require.NotNil(t, r.applyChange(before.Ledger).Err)

	require.Nil(t, r.tryLayoutChange(func(layout *peerv1.Layout) { layout.Moves = nil }))
	require.Contains(t, r.tryLayoutChange(beginMove).Message, "allowances")
}
