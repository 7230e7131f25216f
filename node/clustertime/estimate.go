package clustertime

import (
	"slices"
	"time"
)

// An offset is a Unix time minus this node's monotonic time, in microseconds. It is constant for a
// clock that neither steps nor drifts.
const (
	maxSkewUs = int64(MaxSkew / time.Microsecond)
	// toleranceUs is the largest difference between two clocks that does not count as a step.
	toleranceUs = 50_000
	// maxSlewUs is how far one round moves the cluster time unless a majority requires more.
	maxSlewUs = 1000
)

// Reading is what a node knows of the time, in Unix microseconds.
type Reading struct {
	WallUs    int64
	ClusterUs int64
	IsSet     bool // As Clock.IsSet.
	// SavedUs is the last cluster time that the node saved before it started. It is zero for a node that
	// has never served, and positive for any other.
	SavedUs int64
}

// Sample is a Reading that was taken between two monotonic times of this node.
type Sample struct {
	Reading
	SentUs, ReceivedUs int64
}

// findNearestOffset returns, of the offsets that a time in the sample can have, the nearest to referenceUs.
// So a slow reply never moves a clock that is right.
func (s Sample) findNearestOffset(timeUs, referenceUs int64) int64 {
	return min(max(referenceUs, timeUs-s.ReceivedUs), timeUs-s.SentUs)
}

// Round is one attempt to read the clocks of all members.
type Round struct {
	Own Sample
	// Peers has a sample of each other member that replied.
	Peers []Sample
	// MemberCount includes this node, and the members that did not reply.
	MemberCount int
	// MayBreakTie lets a clock that is not set choose among wall clocks of which no majority agrees.
	MayBreakTie bool
}

// estimateOffset returns the next offset of the cluster time, and whether it is known.
func (r Round) estimateOffset(offsetUs int64) (nextUs int64, isSet bool) {
	samples := append([]Sample{r.Own}, r.Peers...)
	majority := r.MemberCount/2 + 1
	hasMajority := len(samples) >= majority
	if r.Own.IsSet && !hasMajority {
		return offsetUs, true
	}

	previousUs := offsetUs
	if known := listClusterOffsets(samples, offsetUs); len(known) > 0 {
		// Of two, the later is right: a suspended node falls behind, and only a majority moves one ahead.
		if medianUs := known[len(known)/2]; !r.Own.IsSet || absDifference(medianUs, offsetUs) > toleranceUs {
			offsetUs = medianUs
		}
	} else if walls := listWallOffsets(samples, offsetUs); !hasMajority || walls[majority-1]-walls[len(walls)-majority] > maxSkewUs {
		if !r.MayBreakTie {
			return offsetUs, false
		}
		offsetUs = breakTie(samples, walls)
	}
	if !hasMajority {
		return offsetUs, true
	}

	walls := listWallOffsets(samples, offsetUs)
	nextUs = clampToMajority(slewOffset(offsetUs, walls), walls, majority)
	if absDifference(nextUs, previousUs) > toleranceUs {
		// A step to a peer's clock is off by up to that peer's reply time. This node's own clock is read exactly.
		ownUs := r.Own.findNearestOffset(r.Own.WallUs, nextUs)
		if walls = listWallOffsets(samples, ownUs); countAgreeing(walls, ownUs) >= majority {
			nextUs = clampToMajority(ownUs, walls, majority)
		}
	}
	return nextUs, true
}

// clampToMajority returns the offset nearest to offsetUs that a majority of walls is at or after, and a majority is
// at or before. The median lies in that range, whatever the clocks of the members that did not reply read.
func clampToMajority(offsetUs int64, walls []int64, majority int) int64 {
	return min(max(offsetUs, walls[len(walls)-majority]), walls[majority-1])
}

// countAgreeing counts the walls that are within toleranceUs of offsetUs.
func countAgreeing(walls []int64, offsetUs int64) (count int) {
	for _, wallUs := range walls {
		if absDifference(wallUs, offsetUs) <= toleranceUs {
			count++
		}
	}
	return count
}

// slewOffset moves offsetUs a little toward the median of the correct wall clocks, which cancels the drift of
// the monotonic clock where no majority does.
func slewOffset(offsetUs int64, walls []int64) int64 {
	correct := slices.DeleteFunc(slices.Clone(walls), func(wallUs int64) bool { return absDifference(wallUs, offsetUs) > maxSkewUs })
	if len(correct) == 0 {
		return offsetUs
	}
	medianUs := (correct[(len(correct)-1)/2] + correct[len(correct)/2]) / 2
	return min(max(medianUs, offsetUs-maxSlewUs), offsetUs+maxSlewUs)
}

// breakTie chooses the wall clock that does the least harm if it is the wrong one. With stored data that is
// the earliest that is not before a saved time, since a later one would expire items. Without any it is the
// latest, since its correction is a step back, which expires nothing.
func breakTie(samples []Sample, walls []int64) int64 {
	var savedUs int64
	for _, s := range samples {
		savedUs = max(savedUs, s.SavedUs)
	}
	index := slices.IndexFunc(walls, func(wallUs int64) bool { return wallUs+samples[0].ReceivedUs >= savedUs-maxSkewUs })
	if savedUs == 0 || index < 0 {
		index = len(walls) - 1
	}
	return walls[index]
}

// listWallOffsets returns the offsets of the wall clocks in ascending order.
func listWallOffsets(samples []Sample, referenceUs int64) (offsets []int64) {
	for _, s := range samples {
		offsets = append(offsets, s.findNearestOffset(s.WallUs, referenceUs))
	}
	slices.Sort(offsets)
	return offsets
}

// listClusterOffsets returns the offsets of the cluster clocks that are set, in ascending order.
func listClusterOffsets(samples []Sample, referenceUs int64) (offsets []int64) {
	for _, s := range samples {
		if s.IsSet {
			offsets = append(offsets, s.findNearestOffset(s.ClusterUs, referenceUs))
		}
	}
	slices.Sort(offsets)
	return offsets
}

func absDifference(a, b int64) int64 { return max(a-b, b-a) }
