package simulator

import (
	"math"
	"sort"
	"time"

	"github.com/playshard/playshard/load/game"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// StorageHorizon is the age of a game up to which growth is extrapolated.
const StorageHorizon = 365 * 24 * time.Hour

var storageLimits = []game.Limit{game.UniverseMemory, game.StructureBytes, game.StructureItems, game.DataStorage}

// storageGrowth is what a probe saw of the stored bytes: of the memory stores, and of the data stores.
type storageGrowth struct {
	bytes, bytesPerMinute [2]float64
	age, maxTTL           time.Duration
}

// startGrowthMeasurement returns a function that gives the growth since now.
func (p *probe) startGrowthMeasurement() func() storageGrowth {
	start := p.loop.Now()
	memoryBefore, storageBefore := p.getUsage()
	return func() storageGrowth {
		memoryBytes, storageBytes := p.getUsage()
		minutes := max(p.loop.Now()-start, time.Second).Minutes()
		return storageGrowth{
			bytes:          [2]float64{float64(memoryBytes), float64(storageBytes)},
			bytesPerMinute: [2]float64{float64(max(0, memoryBytes-memoryBefore)) / minutes, float64(max(0, storageBytes-storageBefore)) / minutes},
			age:            p.loop.Now(), maxTTL: time.Duration(p.memory.maxTTLMs) * time.Millisecond,
		}
	}
}

// storageDemand is the demand on a storage limit at the age when it is highest in proportion.
type storageDemand struct {
	demand
	// fullAfter is the age at which the limit is first exceeded, if it ever is.
	fullAfter time.Duration
}

func (s *search) estimateStorage(l game.Limit, players int) storageDemand {
	getDemand := s.newStorageCurve(l, players)
	if l != game.DataStorage { // Only that limit grows with age.
		return findFullAge(getDemand, getDemand(StorageHorizon), StorageHorizon)
	}
	highest, highestAge := getDemand(0), time.Duration(0)
	for age := StorageHorizon; age > time.Minute; age /= 2 {
		if d := getDemand(age); d.getUtilization() > highest.getUtilization() {
			highest, highestAge = d, age
		}
	}
	return findFullAge(getDemand, highest, highestAge)
}

func findFullAge(getDemand func(time.Duration) demand, highest demand, highestAge time.Duration) storageDemand {
	if !highest.isExceeded() {
		return storageDemand{demand: highest}
	}
	seconds := sort.Search(int(highestAge/time.Second), func(seconds int) bool { return getDemand(time.Duration(seconds) * time.Second).isExceeded() })
	return storageDemand{highest, time.Duration(seconds) * time.Second}
}

// newStorageCurve returns the demand of a number of players on l, by the game's age.
func (s *search) newStorageCurve(l game.Limit, players int) func(age time.Duration) demand {
	getAmount := s.newMeasuredAmount(l, players)
	if model, ok := s.cfg.Design.Source.(game.StorageModel); ok {
		getAmount = s.newModeledAmount(l, model.ListItemSets(1, players))
	}
	return func(age time.Duration) demand {
		d := getAmount(age)
		switch users := s.cfg.countUsers(players); l {
		case game.UniverseMemory:
			d.allowed = float64(s.limits.QuotaFor(users, users).MemoryBytes)
		case game.StructureBytes:
			d.allowed = float64(s.limits.GetStructureBytes())
		case game.StructureItems:
			d.allowed = float64(s.limits.GetStructureItems())
		default:
			d.allowed = float64(s.limits.StorageQuotaFor(s.cfg.countLifetimeUsers(players, age)))
		}
		return d
	}
}

// newMeasuredAmount continues the growth of the nearest probe, for memory until the longest TTL.
func (s *search) newMeasuredAmount(l game.Limit, players int) func(time.Duration) demand {
	return func(age time.Duration) demand {
		sample := s.getNearestSample(players)
		growth, family := sample.growth, 1
		switch l {
		case game.UniverseMemory:
			age, family = min(age, growth.maxTTL), 0
		case game.StructureBytes, game.StructureItems:
			return demand{}
		}
		bytes := growth.bytes[family] + growth.bytesPerMinute[family]*max(0, age-growth.age).Minutes()
		return demand{amount: bytes * float64(players) / float64(sample.players)}
	}
}

// newModeledAmount sums the sets that count against l: for a structure's limit, those of the fullest structure.
func (s *search) newModeledAmount(l game.Limit, sets []game.ItemSet) func(time.Duration) demand {
	isPerStructure := l == game.StructureBytes || l == game.StructureItems
	return func(age time.Duration) demand {
		var result demand
		var largest float64
		totals := map[game.Location]float64{}
		for _, set := range sets {
			if isDurable(set.Kind) != (l == game.DataStorage) || isPerStructure && isHashedByKey(set.Kind) {
				continue
			}
			itemBytes, scope := s.measureItem(set).bytes, game.Location{}
			amount := set.CountAt(age) * itemBytes
			if isPerStructure {
				amount, scope = amount*set.LargestShare, set.Location
			}
			if l == game.StructureItems {
				amount /= math.Max(itemBytes, 1)
			}
			totals[scope] += amount
			result.amount = max(result.amount, totals[scope])
			if amount > largest {
				largest, result.site, result.location = amount, set.Site, set.Location
			}
		}
		return result
	}
}

// itemMeasurement is the outcome of storing one item of a set: the bytes that it counts for, or an error.
type itemMeasurement struct {
	bytes float64
	err   *pb.Error
}

func (s *search) measureItem(set game.ItemSet) itemMeasurement {
	item, known := s.items[set.Site]
	if !known {
		cfg := *s.cfg
		cfg.Design.Universe = 1
		b := newBackend(&cfg, nil)
		defer b.close()
		item.err = b.executeWrite(set.Write)
		memoryBytes, storageBytes := b.getUsage()
		item.bytes = float64(memoryBytes + storageBytes)
		s.items[set.Site] = item
	}
	return item
}

// listFailures returns the calls that fail at the design's own size. A call that is too rare for a probe to make
// is among them if its item cannot be stored.
func (s *search) listFailures() []Failure {
	failures := s.getNearestSample(s.players).failures
	if model, ok := s.cfg.Design.Source.(game.StorageModel); ok && len(failures) == 0 {
		for _, set := range model.ListItemSets(1, s.players) {
			if sample := (game.Sample{Error: s.measureItem(set).err}); sample.IsFailure() {
				failures = append(failures, Failure{set.Site, 1, sample.Error})
			}
		}
	}
	return failures
}
