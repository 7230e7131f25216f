package coordinator

import (
	"context"
	"maps"
	"sync"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// HoldDuration is how long a hold on moves lasts unless it is renewed.
	HoldDuration = 10 * time.Second
	// maxHoldWait is how long a hold waits for the moves in progress, before those that are not committed are aborted.
	maxHoldWait = 5 * time.Second
	// balancerDelay is how long the balancer waits after a failed step, or for an operator's move to start.
	balancerDelay = time.Second
)

// moveHolds keeps moves from starting. Only the leader has it, in memory, so it is no guarantee: a holder compares
// Layout.ReshapeRevision before and after its work.
type moveHolds struct {
	mu    sync.Mutex
	holds map[uint64]moveHold // By token.
	// balancerResumesAt delays the balancer's moves, and not an operator's.
	balancerResumesAt time.Time
}

type moveHold struct{ startedAt, expiresAt time.Time }

func (h *moveHolds) updateHold(request *peerv1.MoveHold) {
	h.mu.Lock()
	defer h.mu.Unlock()
	hold, isHeld := h.holds[request.Token]
	if request.Release {
		delete(h.holds, request.Token)
		return
	} else if !isHeld {
		hold.startedAt = time.Now()
	}
	hold.expiresAt = time.Now().Add(HoldDuration)
	h.holds[request.Token] = hold
}

// findLongestHold returns the age of the oldest hold, and whether there is one.
func (h *moveHolds) findLongestHold() (age time.Duration, isHeld bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.holds, func(_ uint64, hold moveHold) bool { return time.Now().After(hold.expiresAt) })
	for _, hold := range h.holds {
		age = max(age, time.Since(hold.startedAt))
	}
	return age, len(h.holds) > 0
}

func (h *moveHolds) isOverdue() bool {
	age, _ := h.findLongestHold()
	return age > maxHoldWait
}

func (h *moveHolds) delayBalancer() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.balancerResumesAt = time.Now().Add(balancerDelay)
}

func (h *moveHolds) isBalancerDelayed() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Now().Before(h.balancerResumesAt)
}

func (s *peerService) HoldMoves(ctx context.Context, request *peerv1.MoveHold) (*peerv1.Layout, error) {
	if s.isLeader() || request.Release {
		s.holds.updateHold(request)
	}
	return s.GetLayout(ctx, nil)
}
