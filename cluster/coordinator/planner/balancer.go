package planner

import (
	"cmp"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// A move must narrow the gap between two groups by more than a margin, as a fraction of the mean load. The
	// margin that starts a rebalance is wider than the one that ends it, so that noise starts none.
	startMargin  = 0.12
	finishMargin = 0.02

	// basePartitionBytes is added to each partition's size, so that nearly empty ones are balanced by their number.
	basePartitionBytes = 64 << 10
	// Traffic weighs as much as bytes once it totals fullWeightRequests a minute, and proportionally less below that.
	fullWeightRequests = 60_000

	// A group's bytes beyond maxBytesRatio times the mean, plus maxBytesSlack, cost excessBytesPenalty times as much
	// as load does. So traffic never unbalances the nodes' memory or disks by more than that.
	maxBytesRatio      = 1.15
	maxBytesSlack      = 2 << 20
	excessBytesPenalty = 100

	// One wave moves at most this much out of or into a group, or else one partition.
	maxWaveMoves = 16
	maxWaveBytes = 8 << 20
)

// weightedPartition is a partition's share of the load and of the bytes. The mean of each, per group, is 1.
type weightedPartition struct {
	partitionLoad
	loadShare, byteShare float64
}

// weightedGroup is a group as it will be once the moves that are planned so far have ended.
type weightedGroup struct {
	*peerv1.Layout_Group
	index                int
	isSurplus            bool
	partitions           []weightedPartition // Those that may still move, heaviest first.
	loadShare, byteShare float64
	waveMoves            int
	waveBytes            int64
}

// wavePlan is the moves that begin together. Each lowers the sum of the groups' costs, so while the loads stay the
// same, no layout recurs.
type wavePlan struct {
	capacity *capacityPlan
	margin   float64

	moves []*peerv1.Layout_Move
	// isUrgent means that a move empties a surplus group, or relieves one that has too many bytes.
	isUrgent bool
	// isPaced and lacksCapacity mean that a move was left out for that reason.
	isPaced, lacksCapacity bool
}

// planWave returns the next moves, or nil unless the load of every partition is known.
func (w ClusterState) planWave(margin float64) *wavePlan {
	plan := &wavePlan{capacity: w.newCapacityPlan(), margin: margin}
	for _, kind := range []groupKind{memoryKind, durableKind} {
		groups, maxByteShare := w.weighGroups(kind)
		if groups == nil {
			return nil
		}
		(&kindBalancer{plan, groups, maxByteShare}).planMoves()
	}
	return plan
}

func (w ClusterState) weighGroups(kind groupKind) (groups []*weightedGroup, maxByteShare float64) {
	loads := w.listPartitionLoads(kind)
	if loads == nil {
		return nil, 0
	}
	firstIndex, retainedCount := kind.getFirstIndex(w.Layout), w.countRetainedGroups(kind)
	for i, g := range *kind.listGroups(w.Layout) {
		groups = append(groups, &weightedGroup{Layout_Group: g, index: firstIndex + i, isSurplus: i >= retainedCount})
	}
	// Bytes do not matter while every node has a replica of every group, nor does traffic while one node leads them all.
	hostCount := len(countReplicasByNode(*kind.listGroups(w.Layout)))
	weigh := func(load partitionLoad) (bytes, requests float64) {
		if bytes = basePartitionBytes; hostCount > ReplicasPerGroup {
			bytes += float64(load.bytes)
		}
		if hostCount > 1 {
			requests = load.requests
		}
		return bytes, requests
	}
	var totalBytes, totalRequests float64
	for _, load := range loads {
		bytes, requests := weigh(load)
		totalBytes, totalRequests = totalBytes+bytes, totalRequests+requests
	}
	meanBytes, meanRequests := totalBytes/float64(retainedCount), max(totalRequests, fullWeightRequests)/float64(retainedCount)
	meanLoad := 1 + min(1, totalRequests/fullWeightRequests)
	for _, load := range loads {
		bytes, requests := weigh(load)
		p := weightedPartition{load, (bytes/meanBytes + requests/meanRequests) / meanLoad, bytes / meanBytes}
		g := groups[w.Layout.GetOwner(load.partition)-firstIndex]
		g.partitions, g.loadShare, g.byteShare = append(g.partitions, p), g.loadShare+p.loadShare, g.byteShare+p.byteShare
	}
	for _, g := range groups {
		slices.SortStableFunc(g.partitions, func(a, b weightedPartition) int { return cmp.Compare(b.loadShare, a.loadShare) })
	}
	return groups, maxBytesRatio + maxBytesSlack/meanBytes
}

// kindBalancer adds the moves among the groups of one kind to a plan.
type kindBalancer struct {
	*wavePlan
	groups       []*weightedGroup
	maxByteShare float64
}

func (b *kindBalancer) computeCost(loadShare, byteShare float64) float64 {
	excess := max(0, byteShare-b.maxByteShare)
	return loadShare*loadShare + excessBytesPenalty*excess*excess
}

// computeCostChange returns how much the cost of g rises if it gains p, with sign 1, or loses it, with sign -1.
func (b *kindBalancer) computeCostChange(g *weightedGroup, p weightedPartition, sign float64) float64 {
	return b.computeCost(g.loadShare+sign*p.loadShare, g.byteShare+sign*p.byteShare) - b.computeCost(g.loadShare, g.byteShare)
}

// planMoves moves one partition at a time out of the most costly group that has one to give.
func (b *kindBalancer) planMoves() {
	for sources := slices.Clone(b.groups); len(sources) > 0; {
		source := slices.MinFunc(sources, func(x, y *weightedGroup) int {
			return cmp.Or(compareTrueFirst(x.isSurplus, y.isSurplus), cmp.Compare(b.computeCost(y.loadShare, y.byteShare), b.computeCost(x.loadShare, x.byteShare)))
		})
		if position, target := b.findBestMove(source); target == nil || !b.tryAddMove(source, position, target) {
			sources = slices.DeleteFunc(sources, func(g *weightedGroup) bool { return g == source })
		}
	}
}

// findBestMove returns a position in source.partitions and a target, which is nil if no move is worthwhile. A
// surplus group gives up its heaviest partition whatever that costs.
func (b *kindBalancer) findBestMove(source *weightedGroup) (bestPosition int, bestTarget *weightedGroup) {
	var bestGain float64
	for position, p := range source.partitions {
		saving := -b.computeCostChange(source, p, -1)
		for _, target := range b.groups {
			gain := saving - b.computeCostChange(target, p, 1)
			isWorthwhile := source.isSurplus || gain > 2*p.loadShare*b.margin
			if target == source || target.isSurplus || !isWorthwhile || bestTarget != nil && gain <= bestGain {
				continue
			}
			if b.capacity.canMove(p.partitionLoad, source.Layout_Group, target.Layout_Group) {
				bestPosition, bestTarget, bestGain = position, target, gain
			} else {
				b.lacksCapacity = true
			}
		}
		if source.isSurplus && bestTarget != nil {
			break
		}
	}
	return bestPosition, bestTarget
}

// tryAddMove reports false if either group has had its part of the wave.
func (b *kindBalancer) tryAddMove(source *weightedGroup, position int, target *weightedGroup) bool {
	p := source.partitions[position]
	for _, g := range []*weightedGroup{source, target} {
		if g.waveMoves >= maxWaveMoves || g.waveMoves > 0 && g.waveBytes+p.bytes > maxWaveBytes {
			b.isPaced = true
			return false
		}
	}
	b.isUrgent = b.isUrgent || source.isSurplus || source.byteShare > b.maxByteShare
	b.moves = append(b.moves, &peerv1.Layout_Move{Partition: p.partition, Source: uint32(source.index), Target: uint32(target.index), Bytes: p.bytes})
	b.capacity.reserveMove(p.partitionLoad, target.Layout_Group)
	source.partitions = slices.Delete(source.partitions, position, position+1)
	source.recordMove(p, -1)
	target.recordMove(p, 1)
	return true
}

func (g *weightedGroup) recordMove(p weightedPartition, sign float64) {
	g.loadShare, g.byteShare = g.loadShare+sign*p.loadShare, g.byteShare+sign*p.byteShare
	g.waveMoves, g.waveBytes = g.waveMoves+1, g.waveBytes+p.bytes
}
