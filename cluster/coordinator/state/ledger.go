package state

import (
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// unlimitedBytes is the quota while it is not enforced. Sums of its shares cannot overflow.
const unlimitedBytes = 1 << 60

// Account is a space's quota and how it is divided.
type Account struct {
	*peerv1.Ledger
	QuotaBytes int64
	layout     *peerv1.Layout
}

// FindTransit returns the id of a committed move that has yet to end, or 0. Until it ends, both of its groups may
// count the partition's bytes.
func (a Account) FindTransit() uint64 {
	for _, move := range a.layout.GetMoves() {
		if move.IsCommitted() && a.layout.IsDurable(int(move.Partition)) == (a.Scope == Storage) {
			return move.Id
		}
	}
	return 0
}

// IsExcluded reports whether the allocator must treat a group as unreachable: its entry in the ledger is not a
// bound on that group alone, or the group is new and may have no leader yet.
func (a Account) IsExcluded(group int) bool {
	return slices.Contains(a.MovedGroups, uint32(group)) || ListGroups(a.layout, a.Scope)[group].Phase == peerv1.Layout_STARTING
}

// Space returns the space that the account belongs to.
func (a Account) Space() peerv1.Space {
	return peerv1.Space{Universe: a.Universe, Scope: a.Scope}
}

// Reserve returns QuotaBytes - sum(HeldBytes). It is negative after the quota has fallen below what the groups
// hold.
func (a Account) Reserve() int64 {
	reserve := a.QuotaBytes
	for _, held := range a.HeldBytes {
		reserve -= held
	}
	return reserve
}

func (u *universe) getAccount(layout *peerv1.Layout, scope pb.Scope) Account {
	account := Account{Ledger: u.Spaces[scope].Ledger, QuotaBytes: GetQuotaBytes(u.Universe, scope), layout: layout}
	if !IsQuotaEnforced(u.Universe, scope) {
		account.QuotaBytes = unlimitedBytes
	}
	return account
}

// Account returns a space's account, if its universe exists.
func (m *Machine) Account(space peerv1.Space) (Account, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	u := m.universes[space.Universe]
	if u == nil {
		return Account{}, false
	}
	return u.getAccount(m.s.Layout, space.Scope), true
}

// ListAccounts returns the account of every space, in no order.
func (m *Machine) ListAccounts() []Account {
	m.mu.Lock()
	defer m.mu.Unlock()
	accounts := make([]Account, 0, int(Storage+1)*len(m.universes))
	for _, u := range m.universes {
		for scope := range u.Spaces {
			accounts = append(accounts, u.getAccount(m.s.Layout, pb.Scope(scope)))
		}
	}
	return accounts
}

// setLedger accepts a ledger that was derived from the current one, unless it raises an allowance while the groups
// hold more than the quota.
func (m *Machine) setLedger(index uint64, next *peerv1.Ledger) Outcome {
	u := m.universes[next.Universe]
	if u == nil {
		return Outcome{Err: pb.NoUniverse(next.Universe)}
	}
	current := u.getAccount(m.s.Layout, next.Scope)
	if next.Generation != current.Generation {
		return newConflictOutcome("the ledger has changed")
	}
	if (Account{Ledger: next, QuotaBytes: current.QuotaBytes}).Reserve() < 0 {
		for group, allowance := range next.AllowanceBytes {
			if allowance > current.AllowanceBytes[group] {
				return newConflictOutcome("the quota has fallen")
			}
		}
	}
	next.Generation = index
	u.Spaces[next.Scope].Ledger = next
	return Outcome{Ledger: next}
}

func newConflictOutcome(reason string) Outcome {
	return Outcome{Err: pb.Errorf(pb.Status_DataUpdateConflict, pb.Cause_VERSION_MISMATCH, "%s", reason)}
}
