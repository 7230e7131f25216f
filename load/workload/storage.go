package workload

import (
	"math"
	"time"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// This file computes the expected number of a workload's items from its rates, since a simulation would need
// days of calls. Rates are per minute, and times are in minutes.

// ListItemSets implements game.StorageModel.
func (s *Source) ListItemSets(universe int64, players int) []game.ItemSet {
	var sets []game.ItemSet
	isPreloaded := map[[2]string]bool{}
	for _, c := range s.calls {
		var countAt func(time.Duration) float64
		typical, patterns := c, [2]string{c.Method.API.Kind.String() + c.Structure, c.Key}
		switch writer := s.findWriter(c.hasSameItems); {
		case writer == c:
			countAt = s.newItemCounter(c, players)
			for _, other := range s.calls {
				if other.Method.createsItem() && other.hasSameItems(c.Call) && other.ValueBytes > typical.ValueBytes {
					typical = other
				}
			}
		case writer == nil && c.Method.readsKeys() && c.Method.findSibling("set") != nil && !isPreloaded[patterns]:
			isPreloaded[patterns] = true
			countAt = func(time.Duration) float64 { return float64(s.countTargets(c.Call, players)) }
		default:
			continue
		}
		// Most items have a number with as many digits as the one in the middle.
		middle := s.getTarget(c, int(min(countAt(maxTTL)/2, math.MaxInt32)))
		sets = append(sets, game.ItemSet{
			Site: typical.label, Kind: c.Method.API.Kind, Structure: c.structure.format(target{}),
			Write: typical.newWrite(universe, middle, 0, typical.TTL).call, CountAt: countAt, LargestShare: s.getLargestShare(c, players, countAt),
		})
	}
	return sets
}

func (s *Source) getLargestShare(c *compiledCall, players int, countAt func(time.Duration) float64) float64 {
	structureCount := float64(s.countValues(c.Call, c.Structure, players))
	if structureCount > 1 && s.Session > 0 && c.shardSource == playerIndex && structureCount == float64(players) {
		return min(1/structureCount, 1/max(1, countAt(maxTTL))) // Players who have left have structures too.
	}
	return 1 / structureCount
}

// getLifetime returns how long ago a write of c may be that still counts at age.
func (c *compiledCall) getLifetime(age time.Duration) float64 {
	if c.Method.IsDurable() {
		return age.Minutes()
	}
	return min(age, c.TTL).Minutes()
}

// getItemRate returns how many items c touches a minute.
func (s *Source) getItemRate(c *compiledCall, players int) float64 {
	rate := s.getRate(c.Call, players) * float64(c.countRepeats())
	if c.Method.hasCount() {
		rate *= float64(c.Count)
	}
	return rate
}

// newItemCounter returns the expected number of the items that have c's patterns, by the game's age.
func (s *Source) newItemCounter(c *compiledCall, players int) func(age time.Duration) float64 {
	var writers []*compiledCall
	var writeRate, removeRate float64
	removedOnLeave := false
	for _, other := range s.calls {
		switch {
		case !other.hasSameItems(c.Call):
		case other.Method.createsItem():
			writers = append(writers, other)
			writeRate += s.getItemRate(other, players)
		case other.Method.removesItem() && other.On == OnLeave && c.shardSource == playerIndex:
			removedOnLeave = true
		case other.Method.removesItem(), other.Method.API == method.QueueRead, other.Method.API == method.QueueCancel:
			removeRate += s.getItemRate(other, players)
		}
	}
	if c.Method.API.Kind == pb.Kind_QUEUE {
		return func(age time.Duration) float64 {
			return s.countQueueItems(writers, players, writeRate, removeRate, age)
		}
	}
	return func(age time.Duration) float64 {
		// Each writer covers a part of the candidate keys, independently of the others.
		candidates, uncovered := float64(s.countTargets(c.Call, players)), 1.0
		hasChurn := c.shardSource == playerIndex && s.Session > 0 && !removedOnLeave
		for _, writer := range writers {
			if hasChurn {
				candidates = max(candidates, float64(players)*(1+writer.getLifetime(age)/s.Session.Minutes()))
			}
		}
		for _, writer := range writers {
			var count float64
			if hasChurn {
				count = s.countPlayersWithItem(writer, players, writer.getLifetime(age))
			} else {
				count = s.countWrittenKeys(writer, players, writer.getLifetime(age), removeRate)
			}
			uncovered *= 1 - min(1, count/candidates)
		}
		if hasChurn && removeRate > 0 {
			return candidates * (1 - uncovered) * writeRate / (writeRate + removeRate)
		}
		return candidates * (1 - uncovered)
	}
}

// countQueueItems treats the queue as a fluid. Reads take the oldest items, so a backlog grows until they expire.
func (s *Source) countQueueItems(writers []*compiledCall, players int, addRate, readRate float64, age time.Duration) float64 {
	var unexpired float64
	for _, writer := range writers {
		unexpired += s.getItemRate(writer, players) * writer.getLifetime(age)
	}
	return min(unexpired, max(0, addRate-readRate)*age.Minutes())
}

// countWrittenKeys returns how many of a fixed set of keys c has written within lifetime, and not lost since.
func (s *Source) countWrittenKeys(c *compiledCall, players int, lifetime, removeRate float64) float64 {
	keyCount, writeRate := float64(s.countTargets(c.Call, players)), s.getItemRate(c, players)
	if writeRate == 0 {
		return 0
	}
	survival := writeRate / (writeRate + removeRate)
	if c.Arrivals != RandomArrivals && c.On == "" && c.shardSource != keyIndex {
		return survival * min(keyCount, writeRate*lifetime)
	}
	events := (writeRate + removeRate) * lifetime
	if c.Skew == 0 {
		return survival * keyCount * -math.Expm1(-events/keyCount)
	}
	// Keys of similar weight are summed together.
	copies, totalWeight := keyCount/float64(c.Keys), c.getKeyWeightSums()[c.Keys-1]
	var count float64
	for first, size := 0, 1; first < c.Keys; first, size = first+size, min(1+first/20, c.Keys-first-size) {
		share := c.getKeyWeight(float64(first)+float64(size-1)/2) / totalWeight
		count += float64(size) * copies * -math.Expm1(-events*share/copies)
	}
	return survival * count
}

// countPlayersWithItem returns how many players, present or gone, have made call c within lifetime.
func (s *Source) countPlayersWithItem(c *compiledCall, players int, lifetime float64) float64 {
	leaveRate := 1 / s.Session.Minutes()
	newcomers := float64(players) * leaveRate * lifetime
	if c.On != "" {
		return newcomers
	}
	// A player's first call comes before the end of the session with probability reach, after meanDelay.
	reach, meanDelay := c.PerMinute/(c.PerMinute+leaveRate), 1/(c.PerMinute+leaveRate)
	reached := -math.Expm1(-lifetime / meanDelay)
	if c.Arrivals != RandomArrivals {
		period := 1 / c.PerMinute
		reach, meanDelay = -math.Expm1(-leaveRate*period)/(leaveRate*period), period/2
		reached = min(1, lifetime/period)
	}
	return reach * (float64(players)*reached + max(0, newcomers-float64(players)*leaveRate*meanDelay*reached))
}
