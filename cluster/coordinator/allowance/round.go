package allowance

import (
	"maps"
	"slices"

	"github.com/playshard/playshard/cluster/coordinator/state"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// round is one pass over a space's account.
type round struct {
	*Allocator
	space    peerv1.Space
	account  state.Account
	granted  map[int]int64 // The allowances that groups have confirmed in this round.
	full     bool          // A waiter was told that the quota is full.
	deferred []*waiter     // They wait for the next round.
}

// run completes or defers every waiter. justGranted has the grants of the previous round: a request that they cover was sent
// before its grant arrived, and only needs a retry.
func (r *round) run(waiters []*waiter, justGranted map[int]int64) {
	err := r.loadAccount()
	if err == nil && len(r.account.MovedGroups) > 0 {
		justGranted = nil
		if r.account.FindTransit() == 0 {
			err = r.recallMovedGroups()
		}
	}
	if err == nil {
		err = r.reconcileAllowances()
	}
	var open []*waiter
	for _, t := range waiters {
		switch req := t.request; {
		case req == nil:
			t.complete(nil, err)
		case err != nil:
			r.completeWaiters([]*waiter{t}, err)
		case int(req.Group) >= len(r.account.HeldBytes), coversRequest(justGranted, req), coversRequest(r.granted, req):
			t.complete(&peerv1.AllowanceResponse{}, nil) // The retry of a write to a retired group finds the new owner.
		case r.account.IsExcluded(int(req.Group)) && r.mayDefer(t):
			r.deferred = append(r.deferred, t)
		case r.account.IsExcluded(int(req.Group)):
			t.complete(nil, r.newUnreachableError())
		default:
			open = append(open, t)
		}
	}
	if len(open) > 0 {
		r.serveRequests(open)
	}
}

func coversRequest(granted map[int]int64, req *peerv1.AllowanceRequest) bool {
	return req.Bytes+req.GrowthBytes <= granted[int(req.Group)]
}

func (r *round) reconcileAllowances() error {
	switch {
	case isOvercommitted(r.account), len(r.account.InvalidatedGroups) > 0:
		return r.redistributeQuota(r.listGroups(), nil)
	case computeIdleBytes(r.account) > 0:
		return r.commitPlan(planIdleGrants(r.account))
	default:
		return nil
	}
}

// serveRequests serves requests out of the reserve if it can, and otherwise out of what other groups hold.
func (r *round) serveRequests(waiters []*waiter) {
	if p := planRaise(r.account, collectRequests(waiters)); p != nil {
		r.completeWaiters(waiters, r.commitPlan(p))
		return
	}
	// A usage poll makes each group delete its expired items. Unlike a recall, it logs nothing and blocks no
	// write, so a quota that stays full costs little.
	usage := r.sendToEach(r.listGroups(), func(int) *peerv1.Op {
		return &peerv1.Op{Verb: peerv1.Verb_USAGE}
	})
	// The quota may have risen meanwhile. After any change of the ledger, as by a move, usage may be wrong.
	var err error
	generation := r.account.Generation
	if r.account, err = r.log.Account(r.space); err != nil || r.account.Generation != generation {
		r.completeWaiters(waiters, err)
		return
	}
	if waiters = slices.DeleteFunc(waiters, func(t *waiter) bool { return r.tryDecide(t, usage) }); len(waiters) > 0 {
		r.completeWaiters(waiters, r.redistributeQuota(slices.Collect(maps.Keys(usage)), collectRequests(waiters)))
	}
}

// tryDecide completes t and reports true, unless redistributing the quota would satisfy its request.
func (r *round) tryDecide(t *waiter, usage Usage) bool {
	req, quota := t.request, r.account.QuotaBytes
	own, reached := usage[int(req.Group)]
	// GrowthBytes was computed when the group used req.Bytes. If it has grown since, the growth may be smaller
	// now.
	atLeast := usage.Total() - max(0, own-req.Bytes)
	atMost := usage.Total()
	for group, held := range r.account.HeldBytes {
		if _, ok := usage[group]; !ok {
			atMost += held
		}
	}
	switch {
	case atLeast+req.GrowthBytes > quota:
		r.full = true
		t.complete(&peerv1.AllowanceResponse{Full: true, UsedBytes: atLeast, QuotaBytes: quota}, nil)
	case usage.Total()+req.GrowthBytes > quota:
		t.complete(&peerv1.AllowanceResponse{}, nil)
	case !reached || atMost+req.GrowthBytes > quota:
		t.complete(nil, r.newUnreachableError())
	default:
		return false
	}
	return true
}

// redistributeQuota recalls the allowances of groups, and divides the freed bytes.
func (r *round) redistributeQuota(groups []int, requests []*peerv1.AllowanceRequest) error {
	clear(r.granted)
	recalled := r.sendToEach(groups, r.newRecall)
	if len(recalled) == 0 {
		return r.newUnreachableError()
	}
	return r.commitPlan(planRedistribution(r.account, recalled, requests))
}

func (r *round) newRecall(int) *peerv1.Op {
	return &peerv1.Op{Verb: peerv1.Verb_RECALL, Generation: r.account.Generation}
}

// commitPlan logs a plan and then grants it. A grant that is lost is made again when its group asks.
func (r *round) commitPlan(p *plan) error {
	ledger, err := r.log.SetLedger(p.Ledger)
	if err != nil {
		return err
	}
	r.account.Ledger = ledger
	confirmed := r.sendToEach(p.groupsToGrant, func(group int) *peerv1.Op {
		return &peerv1.Op{Verb: peerv1.Verb_GRANT, Generation: ledger.Generation, AllowanceBytes: ledger.AllowanceBytes[group]}
	})
	for group := range confirmed {
		r.granted[group] = ledger.AllowanceBytes[group]
	}
	return nil
}

// completeWaiters ends a round that tried to raise allowances. Whether or not it succeeded, the writes retry.
func (r *round) completeWaiters(waiters []*waiter, err error) {
	if err != nil && pb.ErrorFrom(err).Cause == pb.Cause_VERSION_MISMATCH {
		err = nil // The account changed under this round, and the next one will see how.
	}
	for _, t := range waiters {
		if err != nil {
			t.complete(nil, err)
		} else {
			t.complete(&peerv1.AllowanceResponse{}, nil)
		}
	}
}

func (r *round) newUnreachableError() error {
	return pb.Unavailablef("part of the %s of universe %d is held by a group that cannot be reached", state.GetQuotaName(r.space.Scope), r.space.Universe)
}

func (r *round) listGroups() []int { return ListIndexes(len(r.account.HeldBytes)) }

// ListIndexes returns the integers from 0 to groups-1.
func ListIndexes(groups int) []int {
	indexes := make([]int, groups)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

func collectRequests(waiters []*waiter) []*peerv1.AllowanceRequest {
	requests := make([]*peerv1.AllowanceRequest, len(waiters))
	for i, t := range waiters {
		requests[i] = t.request
	}
	return requests
}
