package planner

import (
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// replicaHealth is what is known of a replica in the layout.
type replicaHealth int

const (
	unreported replicaHealth = iota // Its node is down, or has yet to act on the group's revision.
	running                         // It has all that it acknowledged, as has one that is stopped.
	stopped
	suspect // It can be read, but may lack its unsynced tail.
	lost
)

// getReport returns the report of node on g, or nil unless node has applied the revision of g.
func (w ClusterState) getReport(g *peerv1.Layout_Group, node string) *peerv1.ReplicaReport {
	if report := w.Reports[node].GetReplicas()[g.Id]; report != nil && report.Revision == g.Revision {
		return report
	}
	return nil
}

// isCurrent reports whether a node had the layout when it made report.
func (w ClusterState) isCurrent(report *peerv1.NodeReport) bool {
	return report.LayoutRevision+w.unpublishedRevisions >= w.Layout.Revision
}

func (w ClusterState) getHealth(g *peerv1.Layout_Group, r *peerv1.Layout_Replica) replicaHealth {
	switch report := w.getReport(g, r.Node); {
	case report == nil:
		return unreported
	case report.Incarnation != r.Incarnation:
		return lost
	case report.Condition == peerv1.ReplicaReport_RUNNING:
		return running
	case report.Condition == peerv1.ReplicaReport_STOPPED:
		return stopped
	case report.Condition == peerv1.ReplicaReport_SUSPECT:
		return suspect
	}
	return lost
}

// filterByHealth returns the replicas whose health is one of those given.
func (w ClusterState) filterByHealth(g *peerv1.Layout_Group, healths ...replicaHealth) []*peerv1.Layout_Replica {
	return filterSlice(g.Replicas, func(r *peerv1.Layout_Replica) bool { return slices.Contains(healths, w.getHealth(g, r)) })
}

// FindLeader returns the node that reports that it leads g in the highest term, or "".
func (w ClusterState) FindLeader(g *peerv1.Layout_Group) (leader string) {
	latest := peerv1.CombineWithEpoch(g.Epoch, 0)
	for _, r := range g.Replicas {
		if term := w.Reports[r.Node].GetLeaderTerms()[g.Id]; term > latest {
			leader, latest = r.Node, term
		}
	}
	return leader
}

// hasLeaderWithQuorum reports whether g has a leader, and a majority of that leader's voters run. A leader
// continues to report that it leads for a short time after it has lost its quorum.
func (w ClusterState) hasLeaderWithQuorum(g *peerv1.Layout_Group) bool {
	voters := w.getReport(g, w.FindLeader(g)).GetVoters()
	live := countMatches(w.filterByHealth(g, running), func(r *peerv1.Layout_Replica) bool { return slices.Contains(voters, r.Incarnation) })
	return 2*live > len(voters)
}

// isStable reports whether a group serves, has no move in progress, and has lost no replica.
func (w ClusterState) isStable(g *peerv1.Layout_Group) bool {
	return g.Phase == peerv1.Layout_SERVING && w.hasLeaderWithQuorum(g) && !g.Moving() && len(w.filterByHealth(g, suspect, lost)) == 0
}

// countVoters returns the number of voters in subset, and the number of replicas outside it. A joining or leaving
// replica may or may not have a vote, so it counts only outside subset, which is the worst case.
func countVoters(g *peerv1.Layout_Group, subset []*peerv1.Layout_Replica) (inSubset, others int) {
	return countMatches(subset, isVoter), len(g.Replicas) - len(subset)
}

func isVoter(r *peerv1.Layout_Replica) bool { return r.Role == peerv1.Layout_VOTER }

// isMajority reports whether subset is certain to be a majority of the voters.
func isMajority(g *peerv1.Layout_Group, subset []*peerv1.Layout_Replica) bool {
	inSubset, others := countVoters(g, subset)
	return inSubset > others
}

// intersectsEveryQuorum reports whether every majority of the voters is certain to include a replica of subset.
// Each committed entry has then reached one of those, and none can be committed without them.
func intersectsEveryQuorum(g *peerv1.Layout_Group, subset []*peerv1.Layout_Replica) bool {
	inSubset, others := countVoters(g, subset)
	return len(subset) > 0 && inSubset >= others
}
