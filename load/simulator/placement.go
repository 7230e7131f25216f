package simulator

import (
	"cmp"
	"slices"

	"github.com/playshard/playshard/load/game"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// placement keeps apart the structures that lie whole on one partition. It gives them out in order of first use.
type placement struct {
	// order has the memory stores' partitions and then the data stores', each with the least hashed load first.
	order [2][]uint32
	// colliding, if set, are two structures that must share a partition.
	colliding *[2]game.Location

	assigned map[game.Location]uint32
	counts   [2]int
	// last is the structure of the latest lookup, and lastPartition its result.
	last          game.Location
	lastPartition uint32
}

// newPlacement takes the load that keys, which are placed by hash, put on each partition of both families.
func newPlacement(hashedLoad []int64, colliding *[2]game.Location) *placement {
	p := &placement{colliding: colliding, assigned: map[game.Location]uint32{}}
	partitionCount := len(hashedLoad) / 2
	for index := range hashedLoad {
		p.order[index/partitionCount] = append(p.order[index/partitionCount], uint32(index))
	}
	for _, order := range p.order {
		slices.Reverse(order) // Of equal partitions take the last, since every listing of a hash map starts at the first.
		slices.SortStableFunc(order, func(a, b uint32) int { return cmp.Compare(hashedLoad[a], hashedLoad[b]) })
	}
	return p
}

func isHashedByKey(kind pb.Kind) bool { return kind == pb.Kind_HASH_MAP || kind == pb.Kind_DATA_STORE }

func isDurable(kind pb.Kind) bool {
	return kind == pb.Kind_DATA_STORE || kind == pb.Kind_ORDERED_DATA_STORE
}

func (p *placement) pinStructure(kind pb.Kind, name string) (partition uint32, pinned bool) {
	if isHashedByKey(kind) {
		return 0, false
	}
	structure := game.Location{Kind: kind, Structure: name}
	if structure == p.last {
		return p.lastPartition, true
	}
	p.last = structure
	if p.colliding != nil && structure == p.colliding[1] {
		structure = p.colliding[0]
	}
	partition, known := p.assigned[structure]
	if !known {
		family := 0
		if isDurable(kind) {
			family = 1
		}
		partition = p.order[family][p.counts[family]%len(p.order[family])]
		p.assigned[structure] = partition
		p.counts[family]++
	}
	p.lastPartition = partition
	return partition, true
}

// Collision is what would happen if two structures shared a partition, which a verdict assumes that none do.
type Collision struct {
	// StructureCount is the number of busy structures, and Probability the chance that any two of them collide.
	StructureCount int
	Probability    float64
	// Structures are the two busiest, and BreakPoint is the design's if they collide.
	Structures [2]game.Location
	BreakPoint BreakPoint
}

func getCollisionProbability(structureCount, partitionCount int) float64 {
	apart := 1.0
	for placed := range min(structureCount, partitionCount+1) {
		apart *= 1 - float64(placed)/float64(partitionCount)
	}
	return 1 - apart
}

// assessCollision returns nil if fewer than two structures could collide.
func (s *search) assessCollision(verdict BreakPoint) *Collision {
	busy := s.getNearestSample(s.players).busyStructures
	if s.cfg.Design.Universe != 0 || len(busy) < 2 {
		return nil
	}
	collision := &Collision{
		StructureCount: len(busy), Probability: getCollisionProbability(len(busy), s.cfg.getPartitionCount()),
		Structures: [2]game.Location(busy), BreakPoint: verdict,
	}
	collided := s.newVariant(s.cfg)
	collided.colliding = &collision.Structures
	if point := collided.refineLimit(getPartitionLimit(isDurable(busy[0].Kind))); point.isBefore(verdict) {
		collision.BreakPoint = point
	}
	return collision
}
