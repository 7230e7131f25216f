package planner

import (
	"cmp"
	"fmt"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Shape says how a cluster's data is divided.
type Shape struct {
	Partitions int
	// MemoryGroups and DurableGroups default to what the number of nodes calls for.
	MemoryGroups, DurableGroups int
}

// NewInitialLayout returns the layout of a new cluster. It needs at least one node.
//
// Groups are assigned round-robin to the nodes in order of name, the memory groups first, because they have the
// most load. Each has its further replicas on the nodes after its preferred leader.
func NewInitialLayout(clusterID, coordinatorID string, nodes []*peerv1.Layout_Node, shape Shape) *peerv1.Layout {
	nodes = slices.SortedFunc(slices.Values(nodes), func(a, b *peerv1.Layout_Node) int { return cmp.Compare(a.Name, b.Name) })
	shape.MemoryGroups = memoryKind.computeGroupCount(shape.MemoryGroups, len(nodes), shape.Partitions)
	layout := &peerv1.Layout{
		ClusterId: clusterID, Members: nodes, Coordinator: placeGroup(coordinatorID, nodes, shape.MemoryGroups),
		PartitionGroups: assignPartitions(shape.Partitions, shape.MemoryGroups),
	}
	for _, n := range nodes {
		layout.Nodes = append(layout.Nodes, n.Name)
	}
	for i := range shape.MemoryGroups {
		layout.MemoryGroups = append(layout.MemoryGroups, placeGroup(fmt.Sprintf("memory-%d", i), nodes, i))
	}
	addDurableGroups(layout, nodes, shape.DurableGroups)
	return layout
}

// addDurableGroups spaces the groups evenly over the nodes, starting after the coordinator's, so that as few groups
// as possible share a disk.
func addDurableGroups(layout *peerv1.Layout, nodes []*peerv1.Layout_Node, groups int) {
	partitions := len(layout.PartitionGroups)
	groups = durableKind.computeGroupCount(groups, len(nodes), partitions)
	for i := range groups {
		g := placeGroup(fmt.Sprintf("durable-%d", i), nodes, len(layout.MemoryGroups)+ReplicasPerGroup+i*len(nodes)/groups)
		g.FirstReplicas, g.Revision = g.CloneVT().Replicas, layout.Revision
		layout.DurableGroups = append(layout.DurableGroups, g)
	}
	layout.DurablePartitionGroups = assignPartitions(partitions, groups)
}

func placeGroup(id string, nodes []*peerv1.Layout_Node, first int) *peerv1.Layout_Group {
	g := &peerv1.Layout_Group{Id: id, PreferredLeader: nodes[first%len(nodes)].Name}
	for i := range min(ReplicasPerGroup, len(nodes)) {
		n := nodes[(first+i)%len(nodes)]
		g.Replicas = append(g.Replicas, &peerv1.Layout_Replica{Node: n.Name, Incarnation: n.Incarnation})
	}
	return g
}

// assignPartitions assigns each group a contiguous range of partitions.
func assignPartitions(partitions, groups int) []uint32 {
	table := make([]uint32, partitions)
	for partition := range table {
		table[partition] = uint32(partition * groups / partitions)
	}
	return table
}

// migrateFormat1 gives durable groups to a cluster that was created without them. It waits until every member that
// may host one is available.
func (d layoutBuilder) migrateFormat1() string {
	hosts := filterSlice(d.Layout.Members, func(n *peerv1.Layout_Node) bool { return d.shouldHostReplicas(n.Name) })
	if d.Layout.Upgraded() || len(hosts) == 0 || len(d.listAvailableNodes()) < len(hosts) {
		return ""
	}
	addDurableGroups(d.Layout, hosts, d.computeGroupTarget(durableKind, len(hosts)))
	return "the cluster was created with data format 1, and gets its durable groups"
}

func (w ClusterState) isDurable(g *peerv1.Layout_Group) bool {
	return slices.Contains(w.Layout.DurableGroups, g)
}

// listPeerGroups returns the groups whose load g is balanced against. For the coordinator, those are the memory
// groups.
func (w ClusterState) listPeerGroups(g *peerv1.Layout_Group) []*peerv1.Layout_Group {
	if w.isDurable(g) {
		return w.Layout.DurableGroups
	}
	return w.Layout.MemoryGroups
}
