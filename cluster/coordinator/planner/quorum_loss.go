package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const maxLosses = 64

// The extents describe what a recovery may lose.
const (
	extentNone    = "nothing"
	extentTail    = "writes of about the last second before the machines went down"
	extentBehind  = "every write that had not reached the source"
	extentDamaged = "every write that is not in the readable part of the source's files"
	// extentMovedIn follows extentBehind or extentDamaged once partitions may have moved.
	extentMovedIn = ", and all of any partition that moved to the group after that point"
	// The source of this loss is the node whose replica has the writes.
	extentRollback = "writes that only the source's quarantined replica has, because a data directory was rolled back"
	extentAll      = "all of the group's data"
	// Every node has the directory, so the coordinator can be rebuilt without a log.
	extentCoordinator = "player counts, flush operations, and changes to universes and keys that no remaining node heard of"
)

// lacksQuorum reports whether g has no leader, and too few running replicas to be certain to elect one.
func (w ClusterState) lacksQuorum(g *peerv1.Layout_Group) bool {
	return !w.hasLeaderWithQuorum(g) && !isMajority(g, w.filterByHealth(g, running))
}

// isRecoverable reports whether the readable replicas together have every acknowledged entry, except for their
// unsynced tails.
func (w ClusterState) isRecoverable(g *peerv1.Layout_Group) bool {
	return intersectsEveryQuorum(g, w.filterByHealth(g, running, stopped, suspect))
}

// canRecoverAutomatically reports whether the planner may recover g without an operator. Only a memory group's
// durability guarantee allows that. An unreported replica may have what a minority lost in a power failure, so g
// continues without one only if that loses nothing, or if at least half of its replicas are known to have lost
// power.
func (w ClusterState) canRecoverAutomatically(g *peerv1.Layout_Group) bool {
	canSkipUnreported := len(w.filterByHealth(g, unreported)) == 0 || intersectsEveryQuorum(g, w.filterByHealth(g, running, stopped)) || intersectsEveryQuorum(g, w.filterByHealth(g, suspect))
	return g != w.Layout.Coordinator && !w.isDurable(g) && w.isRecoverable(g) && canSkipUnreported
}

// isDoneWaiting reports whether every replica of g has reported, or the wait has timed out.
func (w ClusterState) isDoneWaiting(g *peerv1.Layout_Group) bool {
	return len(w.filterByHealth(g, unreported)) == 0 || w.Stalled[g.Id]
}

// IsWaitingForReport reports whether an unreported replica blocks g. The timeout of ClusterState.Stalled starts
// then.
func (w ClusterState) IsWaitingForReport(g *peerv1.Layout_Group) bool {
	return slices.ContainsFunc(w.filterByHealth(g, unreported), func(r *peerv1.Layout_Replica) bool {
		return r.Role == peerv1.Layout_JOINING || g.Frozen() || w.lacksQuorum(g) && len(w.filterByHealth(g, suspect, lost)) > 0
	})
}

// freezeGroup stops a memory group that has permanently lost its quorum. If the logs were compared while the
// replicas ran, one that returned could give the old epoch a quorum, and it could commit more entries.
func (d layoutBuilder) freezeGroup(g *peerv1.Layout_Group) string {
	if g.Frozen() || len(d.filterByHealth(g, suspect, lost)) == 0 || !d.lacksQuorum(g) || !d.isDoneWaiting(g) || !d.canRecoverAutomatically(g) {
		return ""
	}
	d.setPhase(g, peerv1.Layout_FROZEN)
	return g.Id + " has lost its majority, and stops to be re-formed"
}

// recoverFrozenGroup starts a frozen group's next epoch. It waits for every node that is up, however long that
// takes to read its log: the slowest may be the one that has lost nothing.
func (d layoutBuilder) recoverFrozenGroup(g *peerv1.Layout_Group) string {
	ready := g.Phase == peerv1.Layout_FROZEN && d.isDoneWaiting(g) && !d.hasPendingReport(g) && d.canRecoverAutomatically(g) ||
		g.Phase == peerv1.Layout_FORCED && d.HaveAllReported(g) && len(d.listAvailableNodes()) > 0
	if !ready {
		return ""
	}
	return d.forceNewConfiguration(g)
}

// HaveAllReported reports whether every member that is up has acted on a group's revision.
func (w ClusterState) HaveAllReported(g *peerv1.Layout_Group) bool {
	return !slices.ContainsFunc(w.Layout.Members, func(n *peerv1.Layout_Node) bool {
		return w.Reports[n.Name] != nil && w.getReport(g, n.Name) == nil
	})
}

// forceNewConfiguration makes the most advanced replica the only one, under a new incarnation and epoch.
func (d layoutBuilder) forceNewConfiguration(g *peerv1.Layout_Group) string {
	source := d.selectSource(g)
	extent, node := d.describeLoss(g, source), source
	if source == "" {
		node = slices.MinFunc(d.listCandidateHosts(), func(a, b string) int { return d.compareLoad(g, a, b) })
	}
	initialMember := d.newReplica(node, peerv1.Layout_VOTER)
	g.Source, g.Founder = d.getReport(g, source).GetIncarnation(), initialMember.Incarnation
	g.Replicas, g.PreferredLeader = []*peerv1.Layout_Replica{initialMember}, node
	if g != d.Layout.Coordinator {
		g.SerialEpoch = g.GetMaxSerialEpoch() + 1
	}
	g.Epoch++
	d.setPhase(g, peerv1.Layout_REPAIRING)
	if extent != extentNone {
		d.recordLoss(g, source, extent)
	}
	return fmt.Sprintf("%s is re-formed on %s under epoch %d, and may have lost %s", g.Id, node, g.Epoch, extent)
}

// listCandidateHosts returns the nodes that an empty group could start on. Without a coordinator no node is
// available, so it then returns all that are up.
func (w ClusterState) listCandidateHosts() []string {
	if nodes := w.listAvailableNodes(); len(nodes) > 0 {
		return nodes
	}
	return slices.Sorted(maps.Keys(w.Reports))
}

// IsRecovering reports whether g does not serve, or was recovered and has no second voter yet. Until then the
// other nodes keep their replicas of the previous epoch, in case the only voter is lost as well.
func IsRecovering(g *peerv1.Layout_Group) bool {
	return g.Phase != peerv1.Layout_SERVING || g.Epoch > 0 && len(g.Replicas) > 0 && countMatches(g.Replicas, isVoter) < 2
}

// selectSource returns the node with the most advanced replica that can be read, or "". A replica that is still
// empty comes after any of the previous epoch.
func (w ClusterState) selectSource(g *peerv1.Layout_Group) string {
	var nodes []string
	for _, r := range w.filterByHealth(g, running, stopped, suspect) {
		nodes = append(nodes, r.Node)
	}
	for _, r := range w.filterByHealth(g, lost) {
		if !w.isRecoverable(g) && w.getReport(g, r.Node).Condition == peerv1.ReplicaReport_DAMAGED {
			nodes = append(nodes, r.Node)
		}
	}
	if !slices.ContainsFunc(nodes, func(node string) bool { return w.getReport(g, node).LastIndex > 0 }) {
		nodes = filterSlice(slices.Sorted(maps.Keys(w.Reports)), func(node string) bool {
			return w.getReport(g, node).GetCondition() != peerv1.ReplicaReport_NONE
		})
	}
	if len(nodes) == 0 {
		return ""
	}
	return slices.MaxFunc(nodes, func(x, y string) int {
		a, b := w.getReport(g, x), w.getReport(g, y)
		return cmp.Or(compareTrueFirst(b.LastIndex > 0, a.LastIndex > 0),
			cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.LastTerm, b.LastTerm), cmp.Compare(a.LastIndex, b.LastIndex),
			compareTrueFirst(y == g.PreferredLeader, x == g.PreferredLeader))
	})
}

func (w ClusterState) describeLoss(g *peerv1.Layout_Group, source string) string {
	var suffix string
	if w.Layout.ReshapeRevision != 0 {
		suffix = extentMovedIn
	}
	switch {
	case intersectsEveryQuorum(g, w.filterByHealth(g, running, stopped)):
		return extentNone
	case g == w.Layout.Coordinator:
		return extentCoordinator
	case w.isRecoverable(g):
		return extentTail
	case w.getReport(g, source).GetCondition() == peerv1.ReplicaReport_DAMAGED:
		return extentDamaged + suffix
	case source != "":
		return extentBehind + suffix
	}
	return extentAll
}
