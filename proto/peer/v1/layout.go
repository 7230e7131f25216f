package peerv1

import (
	"slices"
	"strings"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const epochShift = 40

// CombineWithEpoch turns a count that restarts with each epoch, such as a term or a log index,
// into a monotonic one.
func CombineWithEpoch(epoch, count uint64) uint64 { return epoch<<epochShift | count }

// Format is the version of what this build stores and of the peer protocol. Nodes of different
// formats reject each other's connections.
const Format = 3

// GetEpochOf returns the epoch that CombineWithEpoch was given.
func GetEpochOf(combined uint64) uint64 { return combined >> epochShift }

// Upgraded reports whether the cluster has its durable groups. One that was bootstrapped with format 1
// has none until the coordinator adds them.
func (l *Layout) Upgraded() bool { return len(l.GetDurableGroups()) > 0 }

// CheckMigrated returns a retryable error unless the cluster is Upgraded.
func (l *Layout) CheckMigrated() *pb.Error {
	if l.Upgraded() {
		return nil
	}
	return pb.Unavailablef("the cluster is migrating from data format 1, and has no data stores until each node is up, dead or removed; see `playshard status`")
}

// Groups returns the coordinator, and then the StoreGroups.
func (l *Layout) Groups() []*Layout_Group {
	return slices.Concat([]*Layout_Group{l.GetCoordinator()}, l.GetMemoryGroups(), l.GetDurableGroups())
}

// StoreGroups returns the memory groups, and then the durable ones. A position here is not an index.
func (l *Layout) StoreGroups() []*Layout_Group {
	return slices.Concat(l.GetMemoryGroups(), l.GetDurableGroups())
}

// FirstDurableIndex returns the index of the first durable group. Memory groups are indexed from 0. Neither kind
// has more groups than partitions, so adding or retiring a group changes no other group's index.
func (l *Layout) FirstDurableIndex() int { return len(l.GetPartitionGroups()) }

// IsDurable reports whether a group index, or a partition, belongs to the data stores.
func (l *Layout) IsDurable(index int) bool { return index >= l.FirstDurableIndex() }

// StoreGroupIndexes returns the index of each of StoreGroups.
func (l *Layout) StoreGroupIndexes() []int {
	indexes := make([]int, 0, len(l.GetMemoryGroups())+len(l.GetDurableGroups()))
	for i := range l.GetMemoryGroups() {
		indexes = append(indexes, i)
	}
	for i := range l.GetDurableGroups() {
		indexes = append(indexes, l.FirstDurableIndex()+i)
	}
	return indexes
}

// StoreGroup returns the group that has an index, or nil.
func (l *Layout) StoreGroup(index int) *Layout_Group {
	groups := l.GetMemoryGroups()
	if l.IsDurable(index) {
		groups, index = l.GetDurableGroups(), index-l.FirstDurableIndex()
	}
	if index < 0 || index >= len(groups) {
		return nil
	}
	return groups[index]
}

// FindStoreIndex returns the index of the memory or durable group that has an id, or -1.
func (l *Layout) FindStoreIndex(id string) int {
	hasID := func(g *Layout_Group) bool { return g.Id == id }
	if i := slices.IndexFunc(l.GetDurableGroups(), hasID); i >= 0 {
		return l.FirstDurableIndex() + i
	}
	return slices.IndexFunc(l.GetMemoryGroups(), hasID)
}

// PartitionTable returns the index of each partition's group: for the memory stores' partitions
// and then, if the cluster is Upgraded, for as many of the data stores'.
func (l *Layout) PartitionTable() []uint32 {
	table := slices.Clone(l.GetPartitionGroups())
	for _, group := range l.GetDurablePartitionGroups() {
		table = append(table, uint32(l.FirstDurableIndex())+group)
	}
	return table
}

// GetOwner is PartitionTable()[partition], without the copy.
func (l *Layout) GetOwner(partition uint32) int {
	first := l.FirstDurableIndex()
	if int(partition) < first {
		return int(l.PartitionGroups[partition])
	}
	return first + int(l.DurablePartitionGroups[int(partition)-first])
}

// SetOwner assigns a partition to the group that has an index.
func (l *Layout) SetOwner(partition uint32, index int) {
	if first := l.FirstDurableIndex(); int(partition) < first {
		l.PartitionGroups[partition] = uint32(index)
	} else {
		l.DurablePartitionGroups[int(partition)-first] = uint32(index - first)
	}
}

// ListPartitions returns, in order, the partitions of the group that has an index. It may have none.
func (l *Layout) ListPartitions(index int) (partitions []uint32) {
	for partition, owner := range l.PartitionTable() {
		if int(owner) == index {
			partitions = append(partitions, uint32(partition))
		}
	}
	return partitions
}

// FindMove returns the move of a partition, or nil.
func (l *Layout) FindMove(partition uint32) *Layout_Move {
	return findFirst(l.GetMoves(), func(m *Layout_Move) bool { return m.Partition == partition })
}

// IsCommitted reports whether the target owns the partition. The move can then no longer be aborted.
func (m *Layout_Move) IsCommitted() bool {
	return m.GetStep() == Layout_Move_ACTIVATING || m.GetStep() == Layout_Move_RELEASING
}

// FindGroup returns the group that has an id, or nil. It may be a retired one, which has no replicas.
func (l *Layout) FindGroup(id string) *Layout_Group {
	return findFirst(append(l.Groups(), l.GetRetiredGroups()...), func(g *Layout_Group) bool { return g.GetId() == id })
}

// FindMember returns the node that has a name, or nil.
func (l *Layout) FindMember(name string) *Layout_Node {
	return findFirst(l.GetMembers(), func(n *Layout_Node) bool { return n.Name == name })
}

// HasRemoved reports whether an operator has removed this incarnation of a node.
func (l *Layout) HasRemoved(name, incarnation string) bool {
	return slices.ContainsFunc(l.GetRemoved(), func(n *Layout_Node) bool { return n.Name == name && n.Incarnation == incarnation })
}

// FindReplica returns the group's replica on a node, or nil.
func (g *Layout_Group) FindReplica(node string) *Layout_Replica {
	return findFirst(g.GetReplicas(), func(r *Layout_Replica) bool { return r.Node == node })
}

// Nodes returns the nodes that have a replica.
func (g *Layout_Group) Nodes() []string {
	var nodes []string
	for _, r := range g.GetReplicas() {
		nodes = append(nodes, r.Node)
	}
	return nodes
}

// Moving reports whether a replica is joining or leaving.
func (g *Layout_Group) Moving() bool {
	return slices.ContainsFunc(g.GetReplicas(), func(r *Layout_Replica) bool { return r.Role != Layout_VOTER })
}

// GetMaxSerialEpoch returns an upper bound on the high bits of the versions that the group's partitions have had.
func (g *Layout_Group) GetMaxSerialEpoch() uint64 { return max(g.GetSerialEpoch(), g.GetEpoch()) }

// RaiseSerialEpochs raises the SerialEpoch of every store group to at least epoch.
func (l *Layout) RaiseSerialEpochs(epoch uint64) {
	for _, g := range l.StoreGroups() {
		g.SerialEpoch = max(g.SerialEpoch, epoch)
	}
}

// Frozen reports whether the group's replicas must not run.
func (g *Layout_Group) Frozen() bool { return g.Phase == Layout_FROZEN || g.Phase == Layout_FORCED }

// NeedsRepair reports whether the group runs, and serves once the coordinator has sent it what it may lack.
func (g *Layout_Group) NeedsRepair() bool {
	return g.Phase == Layout_REPAIRING || g.Phase == Layout_STARTING
}

// BelongsTo reports whether the replica was placed on this incarnation of its node.
func (r *Layout_Replica) BelongsTo(incarnation string) bool {
	owner, _, _ := strings.Cut(r.GetIncarnation(), ".")
	return r != nil && owner == incarnation
}

func findFirst[T any](list []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(list, matches); i >= 0 {
		return list[i]
	}
	return nil
}
