package traffic

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/model"
)

// followsPartition is the group index of a series whose objects are all in one partition.
const followsPartition = -1

// SetPlacement tells the traffic where partitions have moved, so that its new objects still reach every group.
func (t *Traffic) SetPlacement(p *pb.Placement) { t.placement.Store(p) }

// GetFollowedPartition returns the partition that has a series of each memory kind, or of each durable kind.
func (t *Traffic) GetFollowedPartition(isDurable bool) uint32 {
	if isDurable {
		return uint32(len(t.cfg.Placement.PartitionGroups))
	}
	return 0
}

// PickActivePartition returns the partition of a key that a random series is using.
func (t *Traffic) PickActivePartition(random *rand.Rand) uint32 {
	s := pickRandom(random, t.series)
	s.mu.Lock()
	defer s.mu.Unlock()
	return hashName(t.cfg.Placement, Universe, protoKinds[s.kind], s.object.Name, pickRandom(random, s.keys))
}

func isDurableGroup(p *pb.Placement, groupIndex int) bool {
	return slices.Contains(p.DurablePartitionGroups, uint32(groupIndex))
}

func hashName(p *pb.Placement, universe int64, kind pb.Kind, name, key string) uint32 {
	if kind == pb.Kind_DATA_STORE || kind == pb.Kind_ORDERED_DATA_STORE {
		return partition.OfData(len(p.PartitionGroups), universe, kind, name, "global", key)
	}
	return partition.Of(len(p.PartitionGroups), universe, pb.Scope_LIVE, kind, name, key)
}

// FindName returns a name, starting with prefix, that hashes a structure or a store to the group with
// groupIndex, which must have a partition. For a hash map or a standard store, it hashes key there.
func FindName(p *pb.Placement, groupIndex int, universe int64, kind pb.Kind, prefix, key string) string {
	groups := slices.Concat(p.PartitionGroups, p.DurablePartitionGroups)
	return searchNames(prefix, func(name string) bool { return int(groups[hashName(p, universe, kind, name, key)]) == groupIndex })
}

func searchNames(prefix string, matches func(name string) bool) string {
	for i := 0; ; i++ {
		if name := fmt.Sprintf("%s.%d", prefix, i); matches(name) {
			return name
		}
	}
}

// listGroups returns the indexes of the groups that have partitions for a kind.
func listGroups(p *pb.Placement, kind model.Kind) (indexes []int) {
	owners := p.PartitionGroups
	if kind.IsDurable() {
		owners = p.DurablePartitionGroups
	}
	for _, index := range slices.Compact(slices.Sorted(slices.Values(owners))) {
		indexes = append(indexes, int(index))
	}
	return indexes
}

// findGroups is listGroups in the first placement.
func (t *Traffic) findGroups(kind model.Kind) []int { return listGroups(t.cfg.Placement, kind) }

// newObject returns an Object without a Key. The recorder adds that of each call on a hash map.
//
// groupIndex is followsPartition, or one of findGroups. Those indexes divide the current groups among them.
func (t *Traffic) newObject(kind model.Kind, groupIndex int) model.Object {
	p, prefix := t.placement.Load(), t.newValue()
	if groupIndex == followsPartition {
		return model.Object{Kind: kind, Name: searchNames(prefix, func(name string) bool {
			return hashName(p, Universe, protoKinds[kind], name, allKeys[0]) == t.GetFollowedPartition(kind.IsDurable())
		})}
	}
	initial, current := t.findGroups(kind), listGroups(p, kind)
	var candidates []int
	for i := slices.Index(initial, groupIndex) % len(current); i < len(current); i += len(initial) {
		candidates = append(candidates, current[i])
	}
	return model.Object{Kind: kind, Name: FindName(p, candidates[rand.IntN(len(candidates))], Universe, protoKinds[kind], prefix, allKeys[0])}
}
