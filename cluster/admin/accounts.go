package admin

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/cluster/coordinator/state"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// usageTotals is the store groups' values, and the coordinator's from before and after they were taken.
type usageTotals struct {
	before, after *peerv1.CoordinatorState
	groups        []*peerv1.ReplicaSummary // In the order of Layout.StoreGroups.
}

func (b usageTotals) checkAccounts() (accounts []*pb.CheckReport_Account, problems []string) {
	layout := b.after.Layout
	shares := map[peerv1.Space][]*peerv1.ReplicaSummary_Space{}
	indexes := layout.StoreGroupIndexes()
	for i, group := range b.groups {
		index := indexes[i]
		for _, share := range group.Spaces {
			scope, ledgerIndex := state.ConvertToLedgerIndex(layout, share.Scope, index)
			space := peerv1.Space{Universe: share.Universe, Scope: scope}
			if shares[space] == nil {
				shares[space] = make([]*peerv1.ReplicaSummary_Space, len(state.ListGroups(layout, scope)))
			}
			shares[space][ledgerIndex] = share
			if share.UsedBytes > 0 && !isKnownUniverse(b.before, share.Universe) && !isKnownUniverse(b.after, share.Universe) {
				problems = append(problems, fmt.Sprintf("%s holds %d bytes of universe %d, which does not exist", layout.StoreGroup(index).Id, share.UsedBytes, share.Universe))
			}
		}
	}
	for _, universe := range slices.Sorted(maps.Keys(b.after.Universes)) {
		for _, space := range state.ListSpaces(layout, universe) {
			account, violations := b.checkAccount(space, shares[space])
			accounts, problems = append(accounts, account), append(problems, violations...)
		}
	}
	return accounts, problems
}

func formatScope(scope pb.Scope) string {
	if scope == state.Storage {
		return "data stores"
	}
	return scope.String()
}

// isKnownUniverse reports whether a universe exists, or is still being erased.
func isKnownUniverse(s *peerv1.CoordinatorState, universe int64) bool {
	return s.Universes[universe] != nil || slices.ContainsFunc(s.Deletions, func(f *peerv1.FlushRecord) bool { return f.Universe == universe })
}

// checkAccount allows use beyond a quota that has fallen, as long as no group may grow.
func (b usageTotals) checkAccount(space peerv1.Space, shares []*peerv1.ReplicaSummary_Space) (account *pb.CheckReport_Account, problems []string) {
	record, earlier := b.after.Universes[space.Universe], b.before.Universes[space.Universe]
	ledger := record.Spaces[space.Scope].Ledger
	account = &pb.CheckReport_Account{
		Universe: space.Universe, Scope: space.Scope, QuotaBytes: state.GetQuotaBytes(record.Universe, space.Scope),
		Changing: int(space.Scope) >= len(earlier.GetSpaces()) || !proto.Equal(ledger, earlier.Spaces[space.Scope].Ledger) || len(ledger.MovedGroups) > 0,
	}
	var maxTotalBytes int64 // What the groups could grow to.
	for index, share := range shares {
		account.Items += share.GetItems()
		account.UsedBytes += share.GetUsedBytes()
		maxBytes := max(share.GetUsedBytes(), share.GetAllowanceBytes())
		maxTotalBytes += maxBytes
		if !account.Changing && (maxBytes > ledger.HeldBytes[index] || share.GetAllowanceBytes() > ledger.AllowanceBytes[index]) {
			problems = append(problems, fmt.Sprintf("%s uses %d bytes of universe %d (%s) and is allowed %d, and the ledger has it hold %d and allows it %d",
				state.ListGroups(b.after.Layout, space.Scope)[index].Id, share.UsedBytes, space.Universe, formatScope(space.Scope),
				share.AllowanceBytes, ledger.HeldBytes[index], ledger.AllowanceBytes[index]))
		}
	}
	if !account.Changing && state.IsQuotaEnforced(record.Universe, space.Scope) && maxTotalBytes > max(account.QuotaBytes, account.UsedBytes) {
		problems = append(problems, fmt.Sprintf("universe %d (%s) is allowed to grow to %d bytes, and its quota is %d",
			space.Universe, formatScope(space.Scope), maxTotalBytes, account.QuotaBytes))
	}
	return account, problems
}
