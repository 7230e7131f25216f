package planner

import (
	"cmp"
	"fmt"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// A drain copies at most one replica of largeCopyBytes or more for every nodesPerCopy nodes at a time, because
// concurrent copies take the processors and disks that calls need.
const (
	largeCopyBytes = 8 << 20
	nodesPerCopy   = 4
)

// finishMove records a membership change that the leader of g has committed.
func (d layoutBuilder) finishMove(g *peerv1.Layout_Group) string {
	if !g.Moving() || !d.getReport(g, d.FindLeader(g)).GetMembersReconciled() {
		return ""
	}
	g.Replicas = filterSlice(g.Replicas, func(r *peerv1.Layout_Replica) bool { return r.Role != peerv1.Layout_LEAVING })
	for _, r := range g.Replicas {
		r.Role = peerv1.Layout_VOTER
	}
	g.Revision = d.Layout.Revision
	return fmt.Sprintf("%s is now on %v", g.Id, g.Nodes())
}

// removeFailedReplica marks a replica as leaving if it can never vote again, or is joining and will not catch up.
func (d layoutBuilder) removeFailedReplica(g *peerv1.Layout_Group) string {
	if g.Phase != peerv1.Layout_SERVING || !d.hasLeaderWithQuorum(g) {
		return ""
	}
	for _, r := range g.Replicas {
		switch health := d.getHealth(g, r); {
		case r.Role == peerv1.Layout_LEAVING:
		case health == lost:
			return d.markLeaving(g, r, "its log is lost")
		case health == suspect:
			return d.markLeaving(g, r, "its machine went down")
		case r.Role == peerv1.Layout_JOINING && health == unreported && (!d.shouldHostReplicas(r.Node) || d.Stalled[g.Id]):
			return d.markLeaving(g, r, "it is not going to catch up")
		}
	}
	return ""
}

func (d layoutBuilder) markLeaving(g *peerv1.Layout_Group, r *peerv1.Layout_Replica, reason string) string {
	r.Role, g.Revision = peerv1.Layout_LEAVING, d.Layout.Revision
	if successors := filterSlice(d.filterByHealth(g, running), isVoter); g.PreferredLeader == r.Node && len(successors) > 0 {
		g.PreferredLeader = slices.MinFunc(successors, func(a, b *peerv1.Layout_Replica) int {
			return cmp.Or(compareTrueFirst(d.shouldHostReplicas(a.Node), d.shouldHostReplicas(b.Node)), cmp.Compare(countPreferredLeaders(d.listPeerGroups(g), a.Node), countPreferredLeaders(d.listPeerGroups(g), b.Node)))
		}).Node
	}
	return fmt.Sprintf("%s removes its replica on %s: %s", g.Id, r.Node, reason)
}

// removeExtraReplica marks the least useful replica of g as leaving, if g has too many or its node is down and
// being removed.
func (d layoutBuilder) removeExtraReplica(g *peerv1.Layout_Group) string {
	if len(g.Replicas) <= ReplicasPerGroup && !slices.ContainsFunc(g.Nodes(), d.isDownAndRemoving) || !d.isStable(g) || d.hasPendingReport(g) {
		return ""
	}
	r := slices.MinFunc(g.Replicas, func(a, b *peerv1.Layout_Replica) int {
		return cmp.Or(
			compareTrueFirst(d.isDownAndRemoving(a.Node), d.isDownAndRemoving(b.Node)),
			compareTrueFirst(!d.shouldHostReplicas(a.Node), !d.shouldHostReplicas(b.Node)),
			compareTrueFirst(d.getHealth(g, a) == unreported, d.getHealth(g, b) == unreported),
			d.compareLoad(g, b.Node, a.Node),
			compareTrueFirst(a.Node != g.PreferredLeader, b.Node != g.PreferredLeader),
		)
	})
	others := filterSlice(d.filterByHealth(g, running), func(other *peerv1.Layout_Replica) bool { return other != r })
	switch {
	case 2*len(others) <= len(g.Replicas)-1:
		return ""
	case len(g.Replicas) > ReplicasPerGroup:
		return d.markLeaving(g, r, "it has one too many")
	case d.isDownAndRemoving(r.Node) && len(d.listSpareNodes(g)) == 0:
		return d.markLeaving(g, r, "the node is being removed")
	}
	return ""
}

// hasPendingReport reports whether a node that is up has not yet reported on its replica of g.
func (w ClusterState) hasPendingReport(g *peerv1.Layout_Group) bool {
	return slices.ContainsFunc(w.filterByHealth(g, unreported), func(r *peerv1.Layout_Replica) bool { return w.Reports[r.Node] != nil })
}

// addMissingReplica adds a replica if g has fewer than ReplicasPerGroup on nodes that should host replicas.
func (d layoutBuilder) addMissingReplica(g *peerv1.Layout_Group) string {
	if len(g.Replicas) > ReplicasPerGroup || countMatches(g.Nodes(), d.shouldHostReplicas) >= ReplicasPerGroup || !d.isStable(g) {
		return ""
	}
	spares := d.listSpareNodes(g)
	if len(spares) == 0 || d.mustDelayCopy(g) {
		return ""
	}
	return d.addReplica(g, slices.MinFunc(spares, func(a, b string) int { return d.compareLoad(g, a, b) }))
}

// mustDelayCopy reports whether another replica of g has to wait for the copies in progress. A group that lacks a
// running replica never waits.
func (w ClusterState) mustDelayCopy(g *peerv1.Layout_Group) bool {
	isLarge := func(g *peerv1.Layout_Group) bool {
		size := w.findFootprint(g)
		return size.memoryBytes+size.diskBytes >= largeCopyBytes
	}
	copyCount := countMatches(w.Layout.StoreGroups(), func(other *peerv1.Layout_Group) bool {
		return slices.ContainsFunc(other.Replicas, func(r *peerv1.Layout_Replica) bool { return r.Role == peerv1.Layout_JOINING }) &&
			isLarge(other) && w.FindLeader(other) != "" // A copy without a leader makes no progress.
	})
	return isLarge(g) && copyCount >= max(1, len(w.Layout.Nodes)/nodesPerCopy) && len(w.filterByHealth(g, running)) >= ReplicasPerGroup
}

func (d layoutBuilder) addReplica(g *peerv1.Layout_Group, node string) string {
	g.Replicas, g.Revision = append(g.Replicas, d.newReplica(node, peerv1.Layout_JOINING)), d.Layout.Revision
	return fmt.Sprintf("%s gets a replica on %s", g.Id, node)
}

// balanceReplicas starts a move that equalizes the replica counts; removeExtraReplica completes it. The move
// copies data and is not urgent, so it waits for isClusterStable, and takes the smallest group that will do.
func (d layoutBuilder) balanceReplicas() string {
	if len(d.Layout.Moves) > 0 || !d.isClusterStable() {
		return ""
	}
	for _, groups := range [][]*peerv1.Layout_Group{d.Layout.MemoryGroups, d.Layout.DurableGroups, {d.Layout.Coordinator}} {
		counts := countReplicasByNode(groups)
		if slices.Contains(groups, d.Layout.Coordinator) {
			counts = countReplicasByNode(d.Layout.Groups())
		}
		if g, node := d.findWidestGap(groups, counts); g != nil {
			return d.addReplica(g, node)
		}
	}
	return ""
}

// findWidestGap returns a group, and a spare node that has at least two replicas fewer than one of the group's nodes.
// It considers only the smallest groups that have such a node.
func (w ClusterState) findWidestGap(groups []*peerv1.Layout_Group, replicaCounts map[string]int) (best *peerv1.Layout_Group, to string) {
	compareSize := func(a, b *peerv1.Layout_Group) int {
		return cmp.Compare(w.findFootprint(a).getSizeClass(), w.findFootprint(b).getSizeClass())
	}
	nodes, maxGap := w.listAvailableNodes(), 1
	for _, g := range slices.SortedStableFunc(slices.Values(groups), compareSize) {
		if best != nil && compareSize(g, best) > 0 {
			break
		}
		highestCount := 0
		for _, r := range g.Replicas {
			highestCount = max(highestCount, replicaCounts[r.Node])
		}
		for _, node := range nodes {
			if gap := highestCount - replicaCounts[node]; gap > maxGap && len(w.filterSpareNodes(g, []string{node})) > 0 {
				best, to, maxGap = g, node, gap
			}
		}
	}
	return best, to
}

func countReplicasByNode(groups []*peerv1.Layout_Group) map[string]int {
	counts := map[string]int{}
	for _, g := range groups {
		for _, r := range g.Replicas {
			if r.Role != peerv1.Layout_LEAVING {
				counts[r.Node]++
			}
		}
	}
	return counts
}

// isClusterStable reports whether every group is stable, with all of its replicas running and no extra one.
func (w ClusterState) isClusterStable() bool {
	return !slices.ContainsFunc(w.Layout.Groups(), func(g *peerv1.Layout_Group) bool {
		return !w.isStable(g) || len(g.Replicas) > ReplicasPerGroup || len(w.filterByHealth(g, running)) < len(g.Replicas)
	})
}

// countReplicas counts the replicas on node that affect the placement of g. Memory groups and durable groups use
// different resources, so each kind is balanced independently.
func (w ClusterState) countReplicas(g *peerv1.Layout_Group, node string) int {
	if g != w.Layout.Coordinator {
		return countMatches(w.listPeerGroups(g), func(other *peerv1.Layout_Group) bool { return retainsReplica(other, node) })
	}
	return countMatches(w.Layout.Groups(), func(other *peerv1.Layout_Group) bool { return retainsReplica(other, node) })
}

func retainsReplica(g *peerv1.Layout_Group, node string) bool {
	r := g.FindReplica(node)
	return r != nil && r.Role != peerv1.Layout_LEAVING
}

func (w ClusterState) compareLoad(g *peerv1.Layout_Group, a, b string) int {
	all := w.Layout.Coordinator
	return cmp.Or(cmp.Compare(w.countReplicas(g, a), w.countReplicas(g, b)), cmp.Compare(w.countReplicas(all, a), w.countReplicas(all, b)))
}

func compareTrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
