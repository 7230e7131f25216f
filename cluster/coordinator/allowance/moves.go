package allowance

import (
	"slices"
	"time"

	"github.com/playshard/playshard/cluster/coordinator/state"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// transitTimeout covers an election. After it a round serves the groups that the moves do not involve.
	transitTimeout      = 2 * time.Second
	transitPollInterval = 2 * time.Millisecond
	// maxTransitTimeouts bounds the wait of the groups that the moves involve. It ends before a write's own 10 s.
	maxTransitTimeouts = 4
)

// loadAccount reads the account, once the committed moves have ended or transitTimeout has passed.
func (r *round) loadAccount() (err error) {
	for deadline := time.Now().Add(r.transitTimeout); ; {
		r.account, err = r.log.Account(r.space)
		moveID := r.account.FindTransit()
		if err != nil || moveID == 0 || moveID == r.overdueMoveID.Load() {
			return err
		}
		if !time.Now().Before(deadline) || !concurrency.Sleep(r.ctx, transitPollInterval) {
			r.overdueMoveID.Store(moveID)
			return nil
		}
	}
}

// mayDefer reports whether a waiter whose group is excluded may still get a grant when the committed moves end.
func (r *round) mayDefer(t *waiter) bool {
	return r.account.FindTransit() != 0 && r.ctx.Err() == nil && time.Since(t.queuedAt) < maxTransitTimeouts*r.transitTimeout
}

// sendToEach is Groups.SendToEach without the groups that the account excludes.
func (r *round) sendToEach(groups []int, makeOp func(group int) *peerv1.Op) Usage {
	return r.groups.SendToEach(r.ctx, r.space, slices.DeleteFunc(slices.Clone(groups), r.account.IsExcluded), makeOp)
}

// recallMovedGroups makes the ledger a bound on each moved group again, and grants new allowances.
func (r *round) recallMovedGroups() error {
	var groups []int
	for _, group := range r.account.MovedGroups {
		groups = append(groups, int(group))
	}
	recalled := r.groups.SendToEach(r.ctx, r.space, groups, r.newRecall)
	if len(recalled) == 0 {
		return nil
	}
	return r.commitPlan(planRedistribution(separateMovedGroups(r.account, recalled), recalled, nil))
}

// separateMovedGroups takes the recalled groups out of MovedGroups. All that the moved groups held beyond the
// usage of those stays with the others, because any of them may have it.
func separateMovedGroups(account state.Account, recalled Usage) state.Account {
	account.Ledger = account.CloneVT()
	remainingBytes := -recalled.Total()
	for _, group := range account.MovedGroups {
		remainingBytes += account.HeldBytes[group]
		account.HeldBytes[group], account.AllowanceBytes[group] = 0, 0
	}
	account.MovedGroups = slices.DeleteFunc(account.MovedGroups, func(group uint32) bool {
		_, isRecalled := recalled[int(group)]
		return isRecalled
	})
	if len(account.MovedGroups) > 0 {
		account.HeldBytes[account.MovedGroups[0]] = max(0, remainingBytes)
	}
	return account
}
