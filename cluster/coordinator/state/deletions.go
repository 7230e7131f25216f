package state

import (
	"maps"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// listLastDeletions returns the directory's copy of the deletions, from which a coordinator that has lost the end
// of its log restores them. A log of format 1 replays without them.
func (m *Machine) listLastDeletions() (deletions []*peerv1.Directory_Deletion) {
	if !m.s.Layout.Upgraded() {
		return nil
	}
	last := map[int64]*peerv1.Directory_Deletion{}
	for _, flush := range slices.Concat(m.s.PastDeletions, m.s.Deletions) {
		if flush.Generation > last[flush.Universe].GetGeneration() {
			last[flush.Universe] = &peerv1.Directory_Deletion{Universe: flush.Universe, Generation: flush.Generation}
		}
		if d := last[flush.Universe]; flush.Scope == Storage && flush.Generation == d.GetGeneration() {
			d.Storage = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(last)) {
		deletions = append(deletions, last[id])
	}
	return deletions
}

// mergeDeletions adds the deletions that the log lacks. Each keeps its generation and its scopes, so only a group
// that has missed it too erases anything. A deletion whose universe id is in use again had finished.
func (m *Machine) mergeDeletions(deletions []*peerv1.Directory_Deletion) {
	known := map[peerv1.Space]uint64{}
	for _, flush := range slices.Concat(m.s.PastDeletions, m.s.Deletions) {
		space := peerv1.Space{Universe: flush.Universe, Scope: flush.Scope}
		known[space] = max(known[space], flush.Generation)
	}
	for _, d := range deletions {
		for scope := pb.Scope_LIVE; scope < Storage || scope == Storage && d.Storage; scope++ {
			if known[peerv1.Space{Universe: d.Universe, Scope: scope}] >= d.Generation {
				continue
			}
			flush := &peerv1.FlushRecord{Universe: d.Universe, Scope: scope, Generation: d.Generation, Deletion: true}
			m.s.Deletions = append(m.s.Deletions, flush)
			if m.universes[d.Universe] != nil {
				m.finishDeletion(flush)
			}
		}
	}
}
