package planner

import (
	"cmp"
	"fmt"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const minMemoryGroups = 3

// groupKind is the memory groups or the durable ones. Each kind is counted and balanced independently.
type groupKind string

const (
	memoryKind  groupKind = "memory"
	durableKind groupKind = "durable"
)

// listGroups returns the address of the layout's list, so that a caller may add or remove a group.
func (k groupKind) listGroups(layout *peerv1.Layout) *[]*peerv1.Layout_Group {
	if k == durableKind {
		return &layout.DurableGroups
	}
	return &layout.MemoryGroups
}

// getFirstIndex returns the index of the kind's first group, which is also its first partition.
func (k groupKind) getFirstIndex(layout *peerv1.Layout) int {
	if k == durableKind {
		return layout.FirstDurableIndex()
	}
	return 0
}

// getConfiguredCount returns the node's --memory-groups or --durable-groups, or 0.
func (k groupKind) getConfiguredCount(n *peerv1.Layout_Node) int {
	if k == durableKind {
		return int(n.DurableGroups)
	}
	return int(n.MemoryGroups)
}

// computeGroupCount returns how many groups nodeCount nodes should have. configuredCount overrides it, unless it is 0.
func (k groupKind) computeGroupCount(configuredCount, nodeCount, partitionCount int) int {
	count := max(nodeCount, minMemoryGroups)
	if k == durableKind && nodeCount <= ReplicasPerGroup {
		count = 1 // Every node has all the data anyway, and one log shares its fsyncs.
	}
	return min(cmp.Or(configuredCount, count), partitionCount)
}

// computeGroupTarget returns how many groups of a kind the cluster should have with nodeCount nodes. The highest
// count that a member is configured with overrides the default.
func (w ClusterState) computeGroupTarget(kind groupKind, nodeCount int) int {
	configuredCount := 0
	for _, n := range w.Layout.Members {
		configuredCount = max(configuredCount, kind.getConfiguredCount(n))
	}
	return kind.computeGroupCount(configuredCount, nodeCount, len(w.Layout.PartitionGroups))
}

// countRetainedGroups returns how many of a kind's groups stay. The others, which come last, are to be retired.
// A node that is down or drained still counts, so that an outage or maintenance moves no partition.
func (w ClusterState) countRetainedGroups(kind groupKind) int {
	nodeCount := countMatches(w.Layout.Members, func(n *peerv1.Layout_Node) bool { return n.Intent != peerv1.Layout_REMOVE })
	return min(len(*kind.listGroups(w.Layout)), w.computeGroupTarget(kind, nodeCount))
}

// recordGroupCounts copies the members' configured group counts into the layout, where they last while a node is down.
func (d layoutBuilder) recordGroupCounts() (reason string) {
	for _, n := range d.Layout.Members {
		if report := d.Reports[n.Name]; report != nil && (n.MemoryGroups != report.MemoryGroups || n.DurableGroups != report.DurableGroups) {
			n.MemoryGroups, n.DurableGroups = report.MemoryGroups, report.DurableGroups
			reason = "the nodes' configured group counts have changed"
		}
	}
	return reason
}

// mayReshape reports whether the balancer may add or retire a group, or start moves.
func (w ClusterState) mayReshape() bool {
	return w.Layout.Upgraded() && !w.Layout.BalancerPaused && w.ReshapeBlocker == "" && len(w.Layout.Moves) == 0 &&
		!w.NeedsOwnerVerification() && w.isClusterStable()
}

// addGroups adds the empty groups that the available nodes should have. startMoves then fills them.
func (d layoutBuilder) addGroups() string {
	nodes, added := d.listAvailableNodes(), []string{}
	if len(nodes) == 0 || !d.mayReshape() {
		return ""
	}
	for _, kind := range []groupKind{memoryKind, durableKind} {
		for groups := kind.listGroups(d.Layout); len(*groups) < d.computeGroupTarget(kind, len(nodes)); {
			g := &peerv1.Layout_Group{Id: fmt.Sprintf("%s-%d", kind, len(*groups)), Phase: peerv1.Layout_STARTING, Revision: d.Layout.Revision}
			if retired := d.Layout.FindGroup(g.Id); retired != nil {
				if d.mayStillCommit(retired) {
					break
				}
				g.Epoch, g.Losses = retired.Epoch, retired.Losses
				d.Layout.RetiredGroups = filterSlice(d.Layout.RetiredGroups, func(other *peerv1.Layout_Group) bool { return other != retired })
			}
			*groups, added = append(*groups, g), append(added, g.Id)
			d.placeNewGroup(g, nodes)
		}
	}
	if len(added) == 0 {
		return ""
	}
	d.Layout.ReshapeRevision, d.Layout.Rebalancing = d.Layout.Revision, true
	return fmt.Sprintf("the groups %v are added", added)
}

// mayStillCommit reports whether a majority of a retired group's last replicas may still run. A new group with its
// id would then share the calls with it.
func (w ClusterState) mayStillCommit(retired *peerv1.Layout_Group) bool {
	return 2*countMatches(retired.FirstReplicas, func(r *peerv1.Layout_Replica) bool {
		return r.BelongsTo(w.Layout.FindMember(r.Node).GetIncarnation()) && w.getReport(retired, r.Node) == nil
	}) > len(retired.FirstReplicas)
}

// placeNewGroup gives g its replicas on the least loaded of nodes. The node that leads the fewest groups is one of
// them, and its preferred leader.
func (d layoutBuilder) placeNewGroup(g *peerv1.Layout_Group, nodes []string) {
	replicaCounts := countReplicasByNode(d.listPeerGroups(g))
	nodes = slices.SortedStableFunc(slices.Values(nodes), func(a, b string) int { return cmp.Compare(replicaCounts[a], replicaCounts[b]) })
	g.PreferredLeader = d.findLeastLoaded(g, nodes)
	followers := filterSlice(nodes, func(node string) bool { return node != g.PreferredLeader })
	for _, node := range append(followers[:min(len(followers), ReplicasPerGroup-1)], g.PreferredLeader) {
		g.Replicas = append(g.Replicas, d.newReplica(node, peerv1.Layout_VOTER))
	}
	g.FirstReplicas = g.CloneVT().Replicas
}

// retireGroups removes the surplus groups that have no partition left, from the last one down.
func (d layoutBuilder) retireGroups() string {
	if !d.mayReshape() {
		return ""
	}
	var retired []string
	for _, kind := range []groupKind{memoryKind, durableKind} {
		groups, retainedCount := kind.listGroups(d.Layout), d.countRetainedGroups(kind)
		for last := len(*groups) - 1; last >= retainedCount && len(d.Layout.ListPartitions(kind.getFirstIndex(d.Layout)+last)) == 0; last-- {
			g := (*groups)[last]
			d.Layout.RetiredGroups = append(d.Layout.RetiredGroups, &peerv1.Layout_Group{
				Id: g.Id, Revision: d.Layout.Revision, Epoch: g.Epoch, Losses: g.Losses, FirstReplicas: g.Replicas,
			})
			*groups, retired = (*groups)[:last], append(retired, g.Id)
		}
	}
	if len(retired) == 0 {
		return ""
	}
	d.Layout.ReshapeRevision = d.Layout.Revision
	return fmt.Sprintf("the groups %v are retired", retired)
}
