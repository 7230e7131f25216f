package state

import (
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// FindReshapeBlocker says why no move may begin and no group be added or retired, or returns "".
//
// A flush or a restore visits the groups one by one, so it would miss a partition that moved meanwhile.
func (m *Machine) FindReshapeBlocker() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.findReshapeBlocker()
}

func (m *Machine) findReshapeBlocker() string {
	switch {
	case len(m.s.Layout.GetMoves()) > 0:
		return "other partitions are moving"
	case m.s.Restore != nil:
		return "a restore is unfinished"
	case len(m.listRunningFlushes()) > 0:
		return "a flush or the deletion of a universe is running"
	}
	for _, u := range m.universes {
		if slices.ContainsFunc(u.Spaces, func(space *peerv1.SpaceRecord) bool { return len(space.Ledger.MovedGroups) > 0 }) {
			return "the allowances are being divided again after a move"
		}
	}
	return ""
}

// commitMoves gives generation to each move that next commits, and marks its groups in every ledger.
func (m *Machine) commitMoves(generation uint64, next *peerv1.Layout) {
	committed := slices.DeleteFunc(slices.Clone(next.Moves), func(move *peerv1.Layout_Move) bool { return !move.IsCommitted() || move.Generation != 0 })
	for _, move := range committed {
		move.Generation = generation
	}
	m.markMovedGroups(generation, committed)
}

func (m *Machine) markMovedGroups(generation uint64, moves []*peerv1.Layout_Move) {
	movedGroups := map[bool][]uint32{} // Ledger indexes, by whether they are durable.
	for _, move := range moves {
		for _, index := range []uint32{move.Source, move.Target} {
			scope, group := ConvertToLedgerIndex(m.s.Layout, 0, int(index))
			movedGroups[scope == Storage] = append(movedGroups[scope == Storage], uint32(group))
		}
	}
	for _, u := range m.universes {
		for _, space := range u.Spaces {
			if groups := movedGroups[space.Ledger.Scope == Storage]; len(groups) > 0 {
				ledger := space.Ledger.CloneVT()
				ledger.Generation = generation
				ledger.MovedGroups = slices.Compact(slices.Sorted(slices.Values(append(ledger.MovedGroups, groups...))))
				space.Ledger = ledger
			}
		}
	}
}

// resizeLedgers gives each ledger one entry for each group of its scope. A new group holds nothing, and neither
// does a retired one.
func (m *Machine) resizeLedgers(generation uint64) {
	for _, u := range m.universes {
		for _, space := range u.Spaces {
			groupCount := len(ListGroups(m.s.Layout, space.Ledger.Scope))
			if groupCount == len(space.Ledger.HeldBytes) {
				continue
			}
			ledger, padding := space.Ledger.CloneVT(), make([]int64, groupCount)
			isRetired := func(group uint32) bool { return int(group) >= groupCount }
			ledger.Generation = generation
			ledger.HeldBytes = append(ledger.HeldBytes, padding...)[:groupCount]
			ledger.AllowanceBytes = append(ledger.AllowanceBytes, padding...)[:groupCount]
			ledger.InvalidatedGroups = slices.DeleteFunc(ledger.InvalidatedGroups, isRetired)
			ledger.MovedGroups = slices.DeleteFunc(ledger.MovedGroups, isRetired)
			space.Ledger = ledger
		}
	}
}
