package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	maxMembers = 256
	maxRemoved = 256
)

// admitNode updates the members for a node that is new, has a new incarnation, or was marked dead and is up again.
func (d layoutBuilder) admitNode() string {
	for _, name := range slices.Sorted(maps.Keys(d.Reports)) {
		incarnation := d.Reports[name].Incarnation
		switch n := d.Layout.FindMember(name); {
		case n == nil && len(d.Layout.Members) < maxMembers:
			d.Layout.Members = append(d.Layout.Members, &peerv1.Layout_Node{Name: name, Incarnation: incarnation})
			slices.SortFunc(d.Layout.Members, func(a, b *peerv1.Layout_Node) int { return cmp.Compare(a.Name, b.Name) })
			return fmt.Sprintf("node %s joins", name)
		case n != nil && n.Incarnation != incarnation:
			n.Incarnation, n.Dead = incarnation, false
			return fmt.Sprintf("node %s is back with another data directory", name)
		case n.GetDead():
			n.Dead = false
			return fmt.Sprintf("node %s is back", name)
		}
	}
	return ""
}

func (d layoutBuilder) markNodeDead() string {
	for _, n := range d.Layout.Members {
		if d.Overdue[n.Name] && d.Reports[n.Name] == nil && !n.Dead {
			n.Dead = true
			return fmt.Sprintf("node %s has been down for the grace period", n.Name)
		}
	}
	return ""
}

// finishNodeRemoval ends the removal of a node that has no replicas left.
func (d layoutBuilder) finishNodeRemoval() string {
	for i, n := range d.Layout.Members {
		if n.Intent == peerv1.Layout_REMOVE && len(d.ListGroupsOn(n.Name)) == 0 {
			d.Layout.Members = slices.Delete(d.Layout.Members, i, i+1)
			d.Layout.Removed = takeLast(append(d.Layout.Removed, n), maxRemoved)
			return fmt.Sprintf("node %s is removed", n.Name)
		}
	}
	return ""
}

// ListGroupsOn returns the groups that have a replica on a node.
func (w ClusterState) ListGroupsOn(node string) []*peerv1.Layout_Group {
	return filterSlice(w.Layout.Groups(), func(g *peerv1.Layout_Group) bool { return g.FindReplica(node) != nil })
}

// shouldHostReplicas reports whether node is a member that is not dead, draining or being removed.
func (w ClusterState) shouldHostReplicas(node string) bool {
	n := w.Layout.FindMember(node)
	return n != nil && n.Intent == peerv1.Layout_KEEP && !n.Dead
}

// listAvailableNodes returns the nodes that can be given a replica now.
func (w ClusterState) listAvailableNodes() (nodes []string) {
	for _, n := range w.Layout.Members {
		if report := w.Reports[n.Name]; w.shouldHostReplicas(n.Name) && report.GetAcceptsLeadership() && report.Incarnation == n.Incarnation {
			nodes = append(nodes, n.Name)
		}
	}
	return nodes
}

// listSpareNodes returns the available nodes that have no replica of a group, and have the capacity for one.
func (w ClusterState) listSpareNodes(g *peerv1.Layout_Group) []string {
	return w.filterSpareNodes(g, w.listAvailableNodes())
}

func (w ClusterState) filterSpareNodes(g *peerv1.Layout_Group, nodes []string) []string {
	nodes = filterSlice(nodes, func(node string) bool { return g.FindReplica(node) == nil })
	if g == w.Layout.Coordinator {
		return nodes
	}
	return w.filterByCapacity(g, nodes)
}

// SetIntent returns a step that records the operator's intent for node, or an error if a group would be left with
// too few replicas. The step is nil if there is nothing to record.
func (w ClusterState) SetIntent(node string, intent peerv1.Layout_Intent) (*Step, *pb.Error) {
	d := w.newBuilder()
	n := d.Layout.FindMember(node)
	removed := slices.ContainsFunc(d.Layout.Removed, func(n *peerv1.Layout_Node) bool { return n.Name == node })
	switch {
	case n == nil && removed && intent == peerv1.Layout_REMOVE, n != nil && n.Intent == intent:
		return nil, nil
	case n == nil:
		return nil, pb.Errorf(pb.Status_NoItemFound, pb.Cause_NO_CAUSE, "the cluster has no node named %.64q", node)
	}
	if n.Intent = intent; intent != peerv1.Layout_KEEP {
		for _, g := range d.ListGroupsOn(node) {
			if err := d.checkNodeCanLeave(g, n); err != nil {
				return nil, err
			}
		}
	}
	return d.buildStep(fmt.Sprintf("the operator's intent for node %s is %s", node, intent)), nil
}

// checkNodeCanLeave fails if the replica of g on n cannot be replaced. A node that is down adds no redundancy, so
// it may be removed without a spare node.
func (w ClusterState) checkNodeCanLeave(g *peerv1.Layout_Group, n *peerv1.Layout_Node) *pb.Error {
	staying, spares := countMatches(g.Nodes(), w.shouldHostReplicas), len(w.listSpareNodes(g))
	switch {
	case w.Reports[n.Name] == nil && w.FindLeader(g) == "":
		return pb.Invalidf("node %s has a replica of %s, which has no leader to take it out; see `playshard status`", n.Name, g.Id)
	case w.isDownAndRemoving(n.Name):
		return nil
	case staying+spares < min(ReplicasPerGroup, len(g.Replicas)):
		return pb.Invalidf("no spare node is up and has the capacity for the replica of %s from node %s; add a node first", g.Id, n.Name)
	}
	return nil
}

// isDownAndRemoving reports whether a node is down and being removed.
func (w ClusterState) isDownAndRemoving(node string) bool {
	return w.Layout.FindMember(node).GetIntent() == peerv1.Layout_REMOVE && w.Reports[node] == nil
}
