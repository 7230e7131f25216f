package allowance

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/cluster/coordinator/state"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Usage is each group's bytes in use. A group that did not respond is absent.
type Usage map[int]int64

// Total returns the sum over the groups that responded.
func (u Usage) Total() (total int64) {
	for _, bytes := range u {
		total += bytes
	}
	return total
}

// plan is the next ledger, and the groups that must be sent their allowance once it is committed.
type plan struct {
	state.Account
	groupsToGrant []int
}

func newPlan(account state.Account) *plan {
	account.Ledger = proto.CloneOf(account.Ledger)
	return &plan{Account: account}
}

// grantBytes adds bytes to HeldBytes[group], and sets AllowanceBytes[group] to the sum. Invariant:
// AllowanceBytes[group] <= HeldBytes[group].
func (p *plan) grantBytes(group int, bytes int64) {
	p.HeldBytes[group] += bytes
	p.AllowanceBytes[group] = p.HeldBytes[group]
	if !slices.Contains(p.groupsToGrant, group) {
		p.groupsToGrant = append(p.groupsToGrant, group)
	}
}

// computeShare returns one group's part of the spare bytes. One more part stays in reserve, so that a busy group
// can get more without a recall from the others.
func computeShare(spare int64, groups int) int64 {
	return spare / int64(groups+1)
}

// planRaise serves requests from the reserve. It returns nil if the reserve is too small.
func planRaise(account state.Account, requests []*peerv1.AllowanceRequest) *plan {
	p := newPlan(account)
	for _, req := range requests {
		p.grantBytes(int(req.Group), max(0, req.Bytes+req.GrowthBytes-p.HeldBytes[req.Group]))
	}
	if p.Reserve() < 0 {
		return nil
	}
	step := min(p.Reserve()/int64(len(p.groupsToGrant)), computeShare(p.QuotaBytes, len(p.HeldBytes))/2)
	for _, group := range p.groupsToGrant {
		if p.HeldBytes[group] > account.HeldBytes[group] {
			p.grantBytes(group, step)
		}
	}
	return p
}

// planRedistribution divides the quota again among the recalled groups: first to the requests that fit, in order,
// and then evenly. While usage exceeds the quota, their allowances are 0.
func planRedistribution(account state.Account, recalled Usage, requests []*peerv1.AllowanceRequest) *plan {
	p := newPlan(account)
	for group, used := range recalled {
		p.HeldBytes[group], p.AllowanceBytes[group] = used, 0
		p.InvalidatedGroups = slices.DeleteFunc(p.InvalidatedGroups, func(invalidated uint32) bool { return int(invalidated) == group })
	}
	if p.Reserve() < 0 {
		return p
	}
	for _, req := range requests {
		if _, ok := recalled[int(req.Group)]; ok && req.GrowthBytes <= p.Reserve() {
			p.grantBytes(int(req.Group), req.GrowthBytes)
		}
	}
	each := computeShare(p.Reserve(), len(recalled))
	for group := range recalled {
		p.grantBytes(group, each)
	}
	return p
}

// isOvercommitted reports whether the quota has fallen so far that some group could grow past it.
func isOvercommitted(account state.Account) bool {
	return account.Reserve() < 0 && slices.Max(account.AllowanceBytes) > 0
}

// computeIdleBytes returns how much more each group should have, once the reserve is well above its
// share: in a new universe, or after the quota has risen.
func computeIdleBytes(account state.Account) int64 {
	groups := len(account.HeldBytes)
	excess := account.Reserve() - computeShare(account.QuotaBytes, groups)
	if excess <= account.QuotaBytes/8 {
		return 0
	}
	return excess / int64(groups)
}

// planIdleGrants distributes the idle bytes evenly.
func planIdleGrants(account state.Account) *plan {
	p, each := newPlan(account), computeIdleBytes(account)
	for group := range p.HeldBytes {
		p.grantBytes(group, each)
	}
	return p
}

// NeedsReconciliation reports whether the allowances of account must still be adjusted to a change of its quota,
// to the loss of a log, or to a move.
func NeedsReconciliation(account state.Account) bool {
	return len(account.InvalidatedGroups)+len(account.MovedGroups) > 0 || isOvercommitted(account) || computeIdleBytes(account) > 0
}
