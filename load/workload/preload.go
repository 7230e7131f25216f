package workload

import (
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// spreadPageFactor is how many pages of items are preloaded for a listing of a structure that is spread over
// all partitions, since one page scans few of them.
const spreadPageFactor = 32

// Preload implements game.Preloader. It yields every key that a read may draw. For a structure that is read
// by pages, it yields what the workload's writes would leave there, or one page if it has no writes.
func (s *Source) Preload(universe int64, players int, costsOnly bool) iter.Seq[*pb.Call] {
	return func(yield func(*pb.Call) bool) {
		for _, c := range s.calls {
			var writes iter.Seq[*pb.Call]
			switch isShared := c.shardSource != playerIndex; {
			case c.Method.findSibling("set") == nil:
				continue
			case c.Method.readsKeys() && (!costsOnly || isShared && c.Method.API.Kind == pb.Kind_DATA_STORE):
				writes = s.writeTargets(c, universe, s.countTargets(c.Call, players), false)
			case c.Method.readsPage():
				writes = s.fillPages(c, universe, players)
			default:
				continue
			}
			for write := range writes {
				if !yield(write) {
					return
				}
			}
		}
	}
}

// newWrite returns a set of one item that is like c's.
func (c *compiledCall) newWrite(universe int64, t target, score float64, ttl time.Duration) *request {
	arguments := *c.Call
	arguments.TTL = ttl
	write := c.Method.findSibling("set")
	if write == nil || c.Method.API == method.LockAcquire {
		write = c.Method
	}
	r := newRequest(write.API, &arguments, universe, c.getValue())
	r.setTarget(c, t, score, new(textArena))
	return r
}

// writeTargets yields writes of c's first targets. With staggered, they expire one after another.
func (s *Source) writeTargets(c *compiledCall, universe int64, count int, staggered bool) iter.Seq[*pb.Call] {
	return func(yield func(*pb.Call) bool) {
		template := c.newWrite(universe, target{}, 0, c.TTL)
		for n := range count {
			fraction := float64(n+1) / float64(count)
			template.setTarget(c, s.getTarget(c, n), fraction, new(textArena))
			if set, ok := template.message.(*pb.SetRequest); ok && staggered {
				*set.TtlMs = max(1, int64(fraction*float64(c.TTL.Milliseconds())))
			}
			if !yield(template.call.CloneVT()) {
				return
			}
		}
	}
}

func (s *Source) fillPages(reader *compiledCall, universe int64, players int) iter.Seq[*pb.Call] {
	itemCount := s.countValues(reader.Call, reader.Structure, players) * reader.Count
	if writer := s.findWriter(reader.hasSameStructure); writer != nil {
		if reader.Method.API.Fanout == method.AllPartitions {
			itemCount *= spreadPageFactor
		}
		steadyCount := s.newItemCounter(writer, players)(maxTTL)
		return s.writeTargets(writer, universe, int(min(float64(itemCount), steadyCount+0.5)), writer.Arrivals == RandomArrivals)
	}
	return func(yield func(*pb.Call) bool) {
		template := reader.newWrite(universe, target{}, 0, reader.TTL)
		for n := range itemCount {
			template.setTarget(reader, s.getTarget(reader, n/reader.Count), float64(n)/float64(itemCount), new(textArena))
			*template.keys[0] = "item-" + strconv.Itoa(n%reader.Count)
			if !yield(template.call.CloneVT()) {
				return
			}
		}
	}
}

// findWriter returns the first matching call that creates items, or nil.
func (s *Source) findWriter(matches func(*Call) bool) *compiledCall {
	for _, c := range s.calls {
		if c.Method.createsItem() && matches(c.Call) {
			return c
		}
	}
	return nil
}

// ListFixedLocations returns up to maxCount of the locations that take all of a call's traffic, or all of a
// shard's: sorted maps, queues, ordered stores and fixed keys.
func (w *Workload) ListFixedLocations(maxCount int) []game.Location {
	var locations []game.Location
	for _, c := range NewSource(w).calls {
		kind := c.Method.API.Kind
		isHashedByKey := kind == pb.Kind_HASH_MAP || kind == pb.Kind_DATA_STORE
		for shard := range min(max(1, c.Shards), maxCount) {
			location := game.Location{Kind: kind, Structure: c.structure.format(target{shardIndex: shard})}
			if isHashedByKey {
				location.Key = c.key.format(target{shardIndex: shard})
			}
			if len(locations) < maxCount && (!isHashedByKey || c.shardSource == shardIndex) && !slices.Contains(locations, location) {
				locations = append(locations, location)
			}
		}
	}
	return locations
}
