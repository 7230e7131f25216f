package simulator

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/playshard/playshard/internal/ratelimit"
	"github.com/playshard/playshard/load/game"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/limit"
)

// significance is how many standard deviations make a difference real.
const significance = 6

// varianceInterval is the span over which a counter's variation is measured.
const varianceInterval = 5 * time.Second

// counter sums what is charged to one limit at one location.
type counter struct {
	total      int64
	sumSquares float64
	charges    int64
	// minute is the latest in which something was charged, and minuteTotal how much.
	minute, minuteTotal, peak int64
	// Likewise for each interval. intervalSquares sums the squares of the intervals' totals.
	interval, intervalTotal int64
	intervalSquares         float64
	// bySite starts once the counter has had several charges, which most keys never have.
	bySite []contribution
}

type contribution struct {
	amount   int64
	location game.Location // Of the latest charge.
}

// series is the counters of one limit.
type series struct {
	counters map[uint64]*counter
	allowed  int64
	// top is the highest counter. The other fields describe its latest charge.
	top       *counter
	site      *game.CallSite
	location  game.Location
	partition uint32
}

// meter sums the charges that the router computes, by limit and location, while limits are off.
type meter struct {
	getTime func() time.Duration
	start   time.Duration
	series  map[game.Limit]*series

	hashedLoad    []int64 // By partition.
	structureLoad map[game.Location]int64
	servers       map[int]*game.Server
}

func newMeter(getTime func() time.Duration, partitionCount int) *meter {
	return &meter{
		getTime: getTime, start: getTime(), series: map[game.Limit]*series{},
		hashedLoad: make([]int64, 2*partitionCount), structureLoad: map[game.Location]int64{}, servers: map[int]*game.Server{},
	}
}

func getPartitionLimit(durable bool) game.Limit {
	if durable {
		return game.Limit{Cause: pb.Cause_PARTITION_UNITS, Status: pb.Status_DatastoreThrottled}
	}
	return game.Limit{Cause: pb.Cause_PARTITION_UNITS}
}

func (m *meter) recordCharge(site *game.CallSite, c *limit.Charge) {
	location := game.Location{Kind: c.Kind, Structure: c.Name, Key: c.Key}
	add := func(cause pb.Cause, status pb.Status, id uint64, amount, allowed int64) {
		m.add(game.Limit{Cause: cause, Status: status}, id, amount, allowed, site, location, c.Partition)
	}
	structureID, durable := xxhash.Sum64String(c.Name)+uint64(c.Kind), c.Budget != pb.DataBudget_NO_BUDGET
	if durable {
		_, location.Key, _ = strings.Cut(c.Key, "/") // After the scope.
	}
	keyStatus := pb.Status_Success
	if durable {
		keyStatus = pb.Status_KeyThrottled
		add(pb.Cause_UNIVERSE_UNITS, c.Budget.Status(), uint64(c.Budget), c.Units, c.Rules.Budgets[c.Budget])
	} else {
		add(pb.Cause_UNIVERSE_UNITS, pb.Status_Success, 0, c.Units, c.Rules.UniverseUnits)
		add(pb.Cause_STRUCTURE_UNITS, pb.Status_Success, structureID, c.Units, c.Rules.StructureUnits)
	}
	if c.SkipsPartition {
		return
	}
	add(pb.Cause_PARTITION_UNITS, getPartitionLimit(durable).Status, uint64(c.Partition), c.Units, c.Rules.PartitionUnits)
	if c.Key != "" {
		keyID := xxhash.Sum64String(c.Key) ^ structureID*31
		add(pb.Cause_KEY_READ_UNITS, keyStatus, keyID, c.KeyReads, c.Rules.KeyReadUnits)
		add(pb.Cause_KEY_WRITE_UNITS, keyStatus, keyID, c.KeyWrites, c.Rules.KeyWriteUnits)
	}
	if isHashedByKey(c.Kind) {
		m.hashedLoad[c.Partition] += c.Units
	} else {
		m.structureLoad[game.Location{Kind: c.Kind, Structure: c.Name}] += c.Units
	}
}

func (m *meter) recordBudgetRequest(server *game.Server, site *game.CallSite, bucket, cost int) {
	m.servers[server.Index] = server
	m.add(game.NewServerBudget(bucket), uint64(server.Index), int64(cost), 0, site, game.Location{}, 0)
}

func (m *meter) add(l game.Limit, id uint64, amount, allowed int64, site *game.CallSite, location game.Location, partition uint32) {
	const chargesBeforeDetail = 8
	if amount <= 0 {
		return
	}
	s := m.series[l]
	if s == nil {
		s = &series{counters: map[uint64]*counter{}, top: &counter{}}
		m.series[l] = s
	}
	c := s.counters[id]
	if c == nil {
		c = &counter{}
		s.counters[id] = c
	}
	elapsed := m.getTime() - m.start
	if minute := int64(elapsed / time.Minute); minute != c.minute {
		c.minute, c.minuteTotal = minute, 0
	}
	if interval := int64(elapsed / varianceInterval); interval != c.interval {
		c.interval, c.intervalTotal = interval, 0
	}
	c.intervalSquares += float64(amount) * float64(2*c.intervalTotal+amount)
	c.intervalTotal += amount
	c.total, c.minuteTotal, c.charges = c.total+amount, c.minuteTotal+amount, c.charges+1
	c.peak, c.sumSquares = max(c.peak, c.minuteTotal), c.sumSquares+float64(amount)*float64(amount)
	if c.charges > chargesBeforeDetail {
		for len(c.bySite) <= site.Index {
			c.bySite = append(c.bySite, contribution{})
		}
		c.bySite[site.Index] = contribution{c.bySite[site.Index].amount + amount, location}
	}
	if c == s.top || c.total > s.top.total {
		s.top, s.allowed, s.site, s.location, s.partition = c, allowed, site, location, partition
	}
}

// demand is what a number of players asks of one limit, at the location where they ask most.
type demand struct {
	amount, allowed float64
	// deviation is the standard deviation of one minute's amount, if arrivals are random.
	deviation float64
	// dispersion is the measured variance divided by that of random arrivals.
	dispersion float64
	site       game.Label
	location   game.Location
	partition  uint32
}

func (d demand) isRegular() bool { return d.dispersion < 0.05 }

func (d demand) isRandom() bool { return d.dispersion > 0.4 && d.dispersion < 2.5 }

func (d demand) getUtilization() float64 { return d.amount / max(d.allowed, 1e-9) }

// summarize returns the demand on each limit, for a measurement of this many minutes.
func (m *meter) summarize(minutes float64, sites []*game.CallSite) map[game.Limit]demand {
	const fewCharges = 400
	demands := map[game.Limit]demand{}
	for l, s := range m.series {
		d := demand{
			amount: float64(s.top.total) / minutes, allowed: float64(s.allowed), deviation: math.Sqrt(s.top.sumSquares / minutes),
			site: s.site.Label, location: s.location, partition: s.partition,
		}
		intervalCount := minutes / varianceInterval.Minutes()
		d.dispersion = (s.top.intervalSquares - float64(s.top.total)*float64(s.top.total)/intervalCount) / s.top.sumSquares
		var largest int64
		for index, part := range s.top.bySite {
			if part.amount > largest {
				largest, d.site, d.location = part.amount, sites[index].Label, part.location
			}
		}
		switch {
		case l.Bucket != 0:
			m.averageServers(&d, s, l.Bucket, minutes)
		case float64(s.top.peak) > d.amount+significance*d.deviation: // A window must hold the largest burst.
			d.amount = float64(s.top.peak)
		case l.Cause == pb.Cause_PARTITION_UNITS && s.top.charges < fewCharges && d.amount < s.getMean(minutes)+significance*d.deviation/math.Sqrt(minutes):
			d.amount = s.getMean(minutes) // Chance alone put this partition on top, which would not last with more players.
		}
		demands[l] = d
	}
	return demands
}

func (s *series) getMean(minutes float64) float64 {
	var total int64
	for _, c := range s.counters {
		total += c.total
	}
	return float64(total) / float64(len(s.counters)) / minutes
}

// averageServers replaces the busiest server's demand with the mean of the full servers, if chance explains
// the difference.
func (m *meter) averageServers(d *demand, s *series, bucket int, minutes float64) {
	fullSize := 0
	for _, server := range m.servers {
		fullSize = max(fullSize, server.Players())
	}
	var total, fullCount int64
	for index, server := range m.servers {
		if c := s.counters[uint64(index)]; server.Players() == fullSize {
			total, fullCount = total+cmp.Or(c, &counter{}).total, fullCount+1
		}
	}
	d.allowed = float64(ratelimit.DefaultRates[bucket].PerMinute(fullSize))
	if mean := float64(total) / float64(fullCount) / minutes; d.amount < mean+significance*d.deviation/math.Sqrt(minutes) {
		d.amount = mean
	}
}

// listBusyStructures returns the whole-partition structures of the busiest one's family that have at least a
// tenth of its load, the busiest first.
func (m *meter) listBusyStructures() []game.Location {
	var structures []game.Location
	for structure := range m.structureLoad {
		structures = append(structures, structure)
	}
	slices.SortFunc(structures, func(a, b game.Location) int {
		return cmp.Or(cmp.Compare(m.structureLoad[b], m.structureLoad[a]), cmp.Compare(a.Structure, b.Structure), cmp.Compare(a.Kind, b.Kind))
	})
	if len(structures) == 0 {
		return nil
	}
	busiest := structures[0]
	return slices.DeleteFunc(structures, func(other game.Location) bool {
		return isDurable(other.Kind) != isDurable(busiest.Kind) || 10*m.structureLoad[other] < m.structureLoad[busiest]
	})
}
