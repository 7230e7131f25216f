package usage

import (
	"slices"
	"sync"

	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
	"github.com/playshard/playshard/router/limit"
)

// Meter observes the router's calls and charges. It counts them for Prometheus, and per space until a
// Recorder collects the counts. It is safe for concurrent use.
type Meter struct {
	metrics

	mu        sync.Mutex
	spaces    map[peerv1.Space]*spaceCounters
	lastSpace *spaceCounters // Caches the last lookup in spaces.
}

// NewMeter returns a meter, which is also a prometheus.Collector.
func NewMeter() *Meter {
	return &Meter{metrics: newMetrics(), spaces: map[peerv1.Space]*spaceCounters{}}
}

// spaceCounters is one space's traffic since the last collection.
type spaceCounters struct {
	space     peerv1.Space
	universe  *pb.Universe                // Nil unless a call entered by this node.
	families  [familyCount]*usageCounters // Nil for a family without traffic.
	messaging *messagingCounters          // Nil without traffic.
}

// Called counts a finished call.
func (m *Meter) Called(o api.Outcome) {
	config := &familyConfigs[o.Method.Family]
	m.families[o.Method.Family].countCall(&o)
	// Deliveries are not charted, because the charts compare units with the request quota.
	if o.Method == method.WatchDelivery || slices.Contains(config.unchartedStatuses, o.Status) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	space := m.getSpace(o.Space)
	space.universe = o.Universe
	counts := space.getFamily(o.Method.Family).getCallCounts(o.Method.HistoryID, o.Status)
	if config.hasRequestUnits {
		counts.units += int64(o.Units)
	}
	if !o.Partial {
		counts.calls++
	}
}

// Spent implements admission.Observer.
func (m *Meter) Spent(c limit.Charge) {
	m.countCharge(&c, trafficStats{units: c.Units, reads: c.KeyReads, writes: c.KeyWrites}, nil)
}

// Throttled implements admission.Observer.
func (m *Meter) Throttled(c limit.Charge, rejection *pb.Error) {
	m.countCharge(&c, trafficStats{throttled: 1}, rejection)
}

func (m *Meter) countCharge(c *limit.Charge, stats trafficStats, rejection *pb.Error) {
	if c.IsDelivery() {
		return
	}
	family := method.MemoryStore
	if c.Budget != pb.DataBudget_NO_BUDGET {
		family = method.DataStore
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	counters := m.getSpace(c.Space).getFamily(family)
	counters.addTraffic(c, stats)
	if rejection != nil {
		counters.addRejection(c, rejection)
	} else if family == method.DataStore {
		for budget, amount := range c.Budgets {
			counters.budgets[budget] += amount
			m.budgetSpent[budget].Add(float64(amount))
		}
	}
}

// getSpace returns the counters of space, and creates them if necessary. The caller holds mu.
func (m *Meter) getSpace(space peerv1.Space) *spaceCounters {
	if m.lastSpace == nil || m.lastSpace.space != space {
		if m.lastSpace = m.spaces[space]; m.lastSpace == nil {
			m.lastSpace = &spaceCounters{space: space}
			m.spaces[space] = m.lastSpace
		}
	}
	return m.lastSpace
}

func (s *spaceCounters) getFamily(family method.Family) *usageCounters {
	if s.families[family] == nil {
		s.families[family] = &usageCounters{}
	}
	return s.families[family]
}

// collectPoints returns the counts so far and the universes that the calls named, and resets the counters.
func (m *Meter) collectPoints() (map[peerv1.Space]*peerv1.Point, map[int64]*pb.Universe) {
	m.mu.Lock()
	spaces := m.spaces
	m.spaces, m.lastSpace = map[peerv1.Space]*spaceCounters{}, nil
	m.mu.Unlock()

	points, universes := map[peerv1.Space]*peerv1.Point{}, map[int64]*pb.Universe{}
	for space, counters := range spaces {
		points[space] = counters.getFamily(method.MemoryStore).buildPoint()
		if data := counters.families[method.DataStore]; data != nil {
			points[space].Data = data.buildPoint()
		}
		if counters.messaging != nil {
			points[space].Messaging = counters.messaging.buildPoint()
		}
		if counters.universe != nil {
			universes[space.Universe] = counters.universe
		}
	}
	return points, universes
}
