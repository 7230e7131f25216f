package admin

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// holdRenewInterval is short, because a new leader of the coordinator knows of no hold.
	holdRenewInterval = time.Second
	holdPollInterval  = 20 * time.Millisecond
	// holdTimeout is above the time after which the coordinator aborts the moves that a hold waits for.
	holdTimeout = 15 * time.Second
)

// holdMoves keeps partitions from starting to move until release is called, and waits for the moves in progress and
// for the new groups. The caller must call release after an error too.
//
// A hold can lapse, so the caller must also check that the layout's ReshapeRevision has not changed during its work.
func (s *service) holdMoves(ctx context.Context) (release func(), err error) {
	coordinator, hold := peerv1.NewCoordinatorClient(s.Coordinator), &peerv1.MoveHold{Token: rand.Uint64()}
	ctx, cancel := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for concurrency.Sleep(ctx, holdRenewInterval) {
			_, _ = coordinator.HoldMoves(ctx, hold) // The next renewal is the retry.
		}
	})
	release = sync.OnceFunc(func() {
		cancel()
		renewer.Wait()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), holdRenewInterval)
		defer cancel()
		_, _ = coordinator.HoldMoves(ctx, &peerv1.MoveHold{Token: hold.Token, Release: true}) // Otherwise it expires.
	})
	for deadline := time.Now().Add(holdTimeout); ; {
		layout, err := coordinator.HoldMoves(ctx, hold)
		if err != nil || !isReshaping(layout) {
			return release, err
		}
		if time.Now().After(deadline) || !concurrency.Sleep(ctx, holdPollInterval) {
			return release, newReshapingError()
		}
	}
}

// isReshaping reports whether a partition is moving, or a new group does not serve yet.
func isReshaping(layout *peerv1.Layout) bool {
	return len(layout.Moves) > 0 || slices.ContainsFunc(layout.StoreGroups(), func(g *peerv1.Layout_Group) bool { return g.Phase == peerv1.Layout_STARTING })
}

// hasReshaped reports whether a partition may have moved, or the groups have changed, at any time between two layouts.
func hasReshaped(before, after *peerv1.Layout) bool {
	return isReshaping(before) || before.ReshapeRevision != after.ReshapeRevision
}

func newReshapingError() *pb.Error {
	return pb.Unavailablef("partitions are moving between groups, and did not stop in time; see `playshard status`")
}
