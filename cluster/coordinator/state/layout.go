package state

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// setLayout accepts a layout that was derived from the current one.
func (m *Machine) setLayout(generation uint64, next *peerv1.Layout) Outcome {
	if next.Revision != m.s.Layout.Revision+1 {
		return newConflictOutcome("the layout has changed")
	}
	if next.ReshapeRevision != m.s.Layout.ReshapeRevision {
		if blocker := m.findReshapeBlocker(); blocker != "" {
			return newConflictOutcome(blocker)
		}
	}
	for _, g := range m.s.Layout.StoreGroups() {
		if g.NeedsRepair() && next.FindGroup(g.Id).GetPhase() == peerv1.Layout_SERVING {
			// It may have lost removals, and so hold more than it did, or have received a grant to a retired group.
			m.invalidateAllowance(generation, g.Id)
		}
	}
	m.commitMoves(generation, next)
	m.applyLayout(generation, next)
	m.s.DirectoryVersion = max(m.s.DirectoryVersion+1, next.MinDirectoryVersion)
	return Outcome{}
}

// invalidateAllowance marks the allowance of group id in every ledger, so that the allocator recalls it and grants
// it again.
func (m *Machine) invalidateAllowance(generation uint64, id string) {
	for _, u := range m.universes {
		for _, space := range u.Spaces {
			group := FindGroupIndex(m.s.Layout, space.Ledger.Scope, id)
			if group < 0 {
				continue
			}
			space.Ledger = proto.CloneOf(space.Ledger)
			space.Ledger.Generation = generation
			if !slices.Contains(space.Ledger.InvalidatedGroups, uint32(group)) {
				space.Ledger.InvalidatedGroups = append(space.Ledger.InvalidatedGroups, uint32(group))
			}
		}
	}
}

// applyRecovery applies the first command of a recovered coordinator. If the log ends before the nodes' directory,
// or is empty, that directory replaces the state.
func (m *Machine) applyRecovery(index uint64, directory *peerv1.Directory) {
	from := directory.Layout
	if m.s.Layout.GetCoordinator().GetEpoch() >= from.Coordinator.Epoch {
		return
	}
	generation := peerv1.CombineWithEpoch(from.Coordinator.Epoch, index)
	if m.s.DirectoryVersion < directory.RescuedVersion {
		m.s.Keys, m.s.Restore = directory.Keys, directory.Restore
		m.applyLayout(generation, from)
		m.replaceUniverses(generation, directory.Universes)
		m.mergeDeletions(directory.Deletions)
	}
	layout := proto.CloneOf(m.s.Layout)
	layout.Revision, layout.Coordinator = from.Revision+1, proto.CloneOf(from.Coordinator)
	layout.Coordinator.Phase, layout.Coordinator.Revision = peerv1.Layout_SERVING, layout.Revision
	layout.RescuedRevisions = from.RescuedRevisions
	for _, g := range from.StoreGroups() {
		layout.RaiseSerialEpochs(g.SerialEpoch)
	}
	for _, loss := range from.Losses {
		if !slices.ContainsFunc(layout.Losses, func(known *pb.Loss) bool { return proto.Equal(known, loss) }) && loss.Group == from.Coordinator.Id {
			layout.Losses = append(layout.Losses, loss)
		}
	}
	m.s.Layout, m.s.DirectoryVersion = layout, directory.Version+1
	for _, g := range layout.StoreGroups() {
		m.invalidateAllowance(generation, g.Id)
	}
}

func (m *Machine) replaceUniverses(generation uint64, universes []*pb.Universe) {
	for _, id := range slices.Sorted(maps.Keys(m.universes)) {
		if !slices.ContainsFunc(universes, func(u *pb.Universe) bool { return u.Id == id }) {
			m.deleteUniverse(generation, id)
		}
	}
	for _, u := range universes {
		// A deletion that this log never saw finish would erase the universe that came after it.
		m.s.Deletions = slices.DeleteFunc(m.s.Deletions, func(f *peerv1.FlushRecord) bool { return f.Universe == u.Id })
		if m.universes[u.Id] == nil {
			m.addUniverse(generation, u.Id)
		}
		m.universes[u.Id].Meter = nil // The directory has been charged for minutes that this log has not.
		m.publishUniverse(m.universes[u.Id], u)
	}
}
