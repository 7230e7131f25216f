package allowance

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (w *fixture) setMoves(moves ...*peerv1.Layout_Move) {
	layout := w.machine.Layout().CloneVT()
	layout.Revision, layout.Moves = layout.Revision+1, moves
	require.Nil(w.t, w.applyCommand(&peerv1.Command{Change: &peerv1.Command_SetLayout{SetLayout: layout}}).Err)
}

func TestMovedGroupsGetNoMoreThanTheirSumUntilEachIsRecalled(t *testing.T) {
	w := newFixture(t, 1000)
	allocator := New(w, w)
	allocator.transitTimeout = 0
	defer allocator.Close()
	stored, err := w.writeItem(allocator, 0, "moved", 600)
	require.NoError(t, err)
	require.True(t, stored)

	w.setMoves(&peerv1.Layout_Move{Id: 1, Source: 0, Target: 1, Step: peerv1.Layout_Move_ACTIVATING})
	_, err = w.writeItem(allocator, 0, "k", 390)
	require.True(t, pb.ErrorFrom(err).Retryable(), "a group in transit gets no grant")

	// The target has the bytes and is down, so the source's usage says nothing about the quota.
	w.runOp(1, &peerv1.Op{Verb: peerv1.Verb_GRANT, Generation: w.getAccount().Generation, AllowanceBytes: 600})
	require.Nil(t, w.trySet(1, "moved", 600))
	w.removeItem(0, "moved")
	w.runOp(0, &peerv1.Op{Verb: peerv1.Verb_RECALL, Generation: w.getAccount().Generation}) // As a release does.
	w.down[1] = true
	w.setMoves()
	stored, _ = w.writeItem(allocator, 0, "k", 401)
	require.False(t, stored)
	require.Equal(t, []uint32{1}, w.getAccount().MovedGroups)

	w.down[1] = false
	for size, expected := range map[int64]bool{400: true, 401: false} {
		stored, err = w.writeItem(allocator, 0, "k", size)
		require.NoError(t, err)
		require.Equal(t, expected, stored, size)
	}
	require.Empty(t, w.getAccount().MovedGroups)
}

func TestWriteToMovedGroupWaitsForSlowMove(t *testing.T) {
	for moveDuration, expected := range map[time.Duration]bool{3 * transitTimeout: true, 5 * transitTimeout: false} {
		synctest.Test(t, func(t *testing.T) {
			w := newFixture(t, 1000)
			allocator := New(w, w)
			defer allocator.Close()
			w.setMoves(&peerv1.Layout_Move{Id: 1, Source: 0, Target: 1, Step: peerv1.Layout_Move_ACTIVATING})
			stored := make(chan bool, 1)
			go func() {
				_, err := w.writeItem(allocator, 0, "k", 100)
				stored <- err == nil
			}()
			synctest.Wait()

			startedAt := time.Now()
			_, err := w.writeItem(allocator, 2, "k", 100)
			require.NoError(t, err)
			assert.Less(t, time.Since(startedAt), transitTimeout+time.Second, "a group that the move does not involve")

			time.Sleep(moveDuration - time.Since(startedAt))
			w.setMoves()
			assert.Equal(t, expected, <-stored, moveDuration)
		})
	}
}
