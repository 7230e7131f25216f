package routing

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/playshard/playshard/proto/partition"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/limit"
)

// Table is a directory, indexed for the request path. It is immutable.
type Table struct {
	Directory *peerv1.Directory
	// PartitionCount is the number of memory-store partitions. As many data-store partitions follow them.
	PartitionCount int
	GroupOf        []uint32 // By partition.
	// MemorySets and DurableSets have the partitions of each group that has any, in order.
	MemorySets, DurableSets [][]uint32
	Universes               map[int64]*Universe
	Keys                    map[[sha256.Size]byte]*APIKey
	Replaced                chan struct{} // Closed when a later table replaces this one.
	// PinStructure overrides the hash for the structures that it reports true of. Only the simulator sets it.
	PinStructure func(kind pb.Kind, name string) (partition uint32, pinned bool)
}

// Universe is a universe with its limits resolved. It is immutable.
type Universe struct {
	Source    *pb.Universe
	Limits    *pb.Limits
	DataSizes *pb.DataSizes
	Rules     [2]limit.Rules // By scope.
	// Restoring is set while the universe holds only part of a backup.
	Restoring bool
}

func newTable(directory *peerv1.Directory) *Table {
	layout := directory.GetLayout()
	t := &Table{
		Directory:      directory,
		PartitionCount: len(layout.GetPartitionGroups()),
		GroupOf:        layout.PartitionTable(),
		Universes:      map[int64]*Universe{},
		Keys:           map[[sha256.Size]byte]*APIKey{},
		Replaced:       make(chan struct{}),
	}
	for len(t.GroupOf) < 2*t.PartitionCount { // Another node may learn of the durable groups first, and send their Ops here.
		t.GroupOf = append(t.GroupOf, uint32(layout.FirstDurableIndex()))
	}
	partitionsByGroup := make([][]uint32, 2*t.PartitionCount)
	for partition, group := range layout.PartitionTable() {
		partitionsByGroup[group] = append(partitionsByGroup[group], uint32(partition))
	}
	isEmpty := func(partitions []uint32) bool { return len(partitions) == 0 }
	t.MemorySets = slices.DeleteFunc(slices.Clone(partitionsByGroup[:t.PartitionCount]), isEmpty)
	t.DurableSets = slices.DeleteFunc(slices.Clone(partitionsByGroup[t.PartitionCount:]), isEmpty)
	for _, u := range directory.GetUniverses() {
		t.Universes[u.Id] = newUniverse(u)
		t.Universes[u.Id].Restoring = slices.Contains(directory.GetRestore().GetUniverses(), u.Id)
	}
	for _, stored := range directory.GetKeys() {
		t.Keys[[sha256.Size]byte(stored.SecretSha256)] = newAPIKey(stored.Key)
	}
	return t
}

func newUniverse(from *pb.Universe) *Universe {
	u := &Universe{Source: from, Limits: from.Limits()}
	for scope := range u.Rules {
		u.Rules[scope] = limit.Rules{
			Off:            from.LimitsOff,
			UniverseUnits:  from.Quota(pb.Scope(scope)).GetRequestUnits(),
			StructureUnits: u.Limits.GetStructureUnits(),
			PartitionUnits: u.Limits.GetPartitionUnits(),
			KeyWriteUnits:  u.Limits.GetKeyWriteUnits(),
			KeyReadUnits:   u.Limits.GetKeyReadUnits(),
		}
	}
	u.DataSizes = u.Limits.DataSizes()
	u.Rules[pb.Scope_LIVE].Data = &limit.Rules{
		Off:            from.LimitsOff,
		PartitionUnits: u.Limits.GetDataPartitionRequests(),
		KeyWriteUnits:  u.Limits.GetDataKeyWriteBytes(),
		KeyReadUnits:   u.Limits.GetDataKeyReadBytes(),
		Budgets:        u.Limits.DataBudgets(from.ConcurrentUsers),
	}
	live := &u.Rules[pb.Scope_LIVE]
	for budget := range live.Extended {
		live.Extended[budget] = from.IsExtended(pb.DataBudget(budget).GetResource())
	}
	live.Data.Extended = live.Extended
	return u
}

// getGroup returns the group at index in the layout. For a group that is not known yet it returns the
// coordinator, whose nodes learn of it first.
func (t *Table) getGroup(index int) *peerv1.Layout_Group {
	return cmp.Or(t.Directory.Layout.StoreGroup(index), t.Directory.Layout.Coordinator)
}

// FindPartition returns the partition of key in op's structure.
func (t *Table) FindPartition(op *peerv1.Op, key string) uint32 {
	if t.PinStructure != nil {
		if pinned, ok := t.PinStructure(op.Kind, op.Name); ok {
			return pinned
		}
	}
	if op.Data != nil {
		return partition.OfData(t.PartitionCount, op.Universe, op.Kind, op.Name, op.Data.Scope, key)
	}
	return partition.Of(t.PartitionCount, op.Universe, op.Scope, op.Kind, op.Name, key)
}

// FindRunEnd returns the last of the partitions that follow first on the same group.
func (t *Table) FindRunEnd(first uint32) uint32 {
	last := first
	for int(last)+1 < t.PartitionCount && t.GroupOf[last+1] == t.GroupOf[first] {
		last++
	}
	return last
}

// ListPartitions returns a group's partitions, in order.
func (t *Table) ListPartitions(group int) []uint32 {
	var partitions []uint32
	for p, g := range t.GroupOf {
		if int(g) == group {
			partitions = append(partitions, uint32(p))
		}
	}
	return partitions
}

// NewRestoringError returns the error of a call to a universe that is Restoring.
func NewRestoringError(universe int64) *pb.Error {
	return pb.Unavailablef("universe %d rejects calls until its restore is finished or abandoned; see `playshard status`", universe)
}
