package state

import (
	"slices"

	"google.golang.org/protobuf/proto"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Storage is the scope under which the coordinator keeps a universe's data stores, so that their
// quota is divided, and their data erased, as that of a memory scope is. No caller can name it.
const Storage = pb.Scope_TEST + 1

// ListSpaces returns a universe's LIVE and TEST spaces and then, if the cluster has data stores, theirs.
func ListSpaces(layout *peerv1.Layout, universe int64) []peerv1.Space {
	spaces := []peerv1.Space{{Universe: universe, Scope: pb.Scope_LIVE}, {Universe: universe, Scope: pb.Scope_TEST}}
	if layout.Upgraded() {
		spaces = append(spaces, peerv1.Space{Universe: universe, Scope: Storage})
	}
	return spaces
}

// ListGroups returns the groups that hold a scope, in the order of its ledger.
func ListGroups(layout *peerv1.Layout, scope pb.Scope) []*peerv1.Layout_Group {
	if scope == Storage {
		return layout.GetDurableGroups()
	}
	return layout.GetMemoryGroups()
}

// FindGroupIndex returns a group's index in a scope's ledger, or -1 if it holds none of that scope.
func FindGroupIndex(layout *peerv1.Layout, scope pb.Scope, id string) int {
	return slices.IndexFunc(ListGroups(layout, scope), func(g *peerv1.Layout_Group) bool { return g.Id == id })
}

// ConvertToLedgerIndex converts the scope of an Op and a group's index in the layout to the scope and index that
// ledgers use.
func ConvertToLedgerIndex(layout *peerv1.Layout, scope pb.Scope, index int) (pb.Scope, int) {
	if layout.IsDurable(index) {
		return Storage, index - layout.FirstDurableIndex()
	}
	return scope, index
}

// ConvertToLayoutIndex is the inverse of ConvertToLedgerIndex.
func ConvertToLayoutIndex(layout *peerv1.Layout, scope pb.Scope, ledgerIndex int) (pb.Scope, int) {
	if scope == Storage {
		return pb.Scope_LIVE, layout.FirstDurableIndex() + ledgerIndex
	}
	return scope, ledgerIndex
}

// GetQuotaBytes returns a scope's quota, whether or not the limits are on.
func GetQuotaBytes(u *pb.Universe, scope pb.Scope) int64 {
	if scope == Storage {
		return u.StorageQuotaBytes
	}
	return u.Quota(scope).MemoryBytes
}

// GetQuotaName returns the name of the quota of scope, for error messages.
func GetQuotaName(scope pb.Scope) string {
	if scope == Storage {
		return "storage limit"
	}
	return "memory quota"
}

// applyLayout makes a layout the current one. The first that has durable groups gives each universe its
// Storage. Until then the machine does to the byte what one of format 1 does, so that a log of that
// format replays to the same state.
func (m *Machine) applyLayout(generation uint64, layout *peerv1.Layout) {
	m.s.Layout = layout
	if !layout.Upgraded() {
		return
	}
	m.s.Format = snapshotFormat
	for id, u := range m.universes {
		if !u.hasStorage() {
			m.addSpaces(generation, id)
			m.publishUniverse(u, proto.CloneOf(u.Universe))
		}
	}
	m.resizeLedgers(generation)
}

func (u *universe) hasStorage() bool { return len(u.Spaces) > int(Storage) }

// updateStorageQuota fills in the data stores' values.
func (u *universe) updateStorageQuota(next *pb.Universe, limits *pb.Limits) {
	if !u.hasStorage() {
		next.LifetimeUsers = 0
		return
	}
	next.ConcurrentUsers = next.Users + next.ReportedUsers
	next.StorageQuotaBytes = limits.StorageQuotaFor(next.LifetimeUsers)
}
