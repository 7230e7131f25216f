package limit

import (
	"maps"
	"strings"
	"sync"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// space holds a node's counters for one scope of one universe. It has one lock: every call adds to the universe's
// window, so finer locks would not reduce contention, and one lock makes a charge atomic.
type space struct {
	limiter *Limiter
	id      peerv1.Space

	// mu guards the rest, with the budgets and their waiters.
	mu         sync.Mutex
	now        time.Duration
	universe   budget
	hashMaps   map[string]*budget
	data       map[pb.DataBudget]*budget
	partitions []*partition // Nil where idle.
	// minutes has the counts that TakeRequestCounts has not taken. The last of them ends at minuteEndsAt.
	minutes      []minuteCounts
	minuteEndsAt time.Duration
	// dropped is set once sweepExpired has removed the space from its limiter.
	dropped bool
}

// waiter is a call in Admit.
type waiter struct {
	charge   Charge
	decision decision
	done     chan struct{}
	// finished is set once the call has a decision, or has been cancelled.
	finished bool
}

func newSpace(l *Limiter, id peerv1.Space) *space {
	s := &space{
		limiter: l, id: id, hashMaps: map[string]*budget{}, data: map[pb.DataBudget]*budget{},
		partitions: make([]*partition, l.cfg.Partitions),
	}
	s.universe.space = s
	return s
}

// lock acquires mu and updates now, which never decreases.
func (s *space) lock() {
	now := s.limiter.getElapsedTime()
	s.mu.Lock()
	s.now = max(s.now, now)
}

// admitCharge checks c against its distributed budgets and then its partition, and charges c if it fits all.
func (s *space) admitCharge(c *Charge) decision {
	var cs counters
	var uses budgetUses
	cs.setCharge(c)
	uses.setCharge(c)
	p := s.getPartition(c.Partition)
	local := p.checkCharge(s.now, c, &cs)
	var budgets [len(uses)]*budget
	for i := range uses {
		use := &uses[i]
		if use.units <= 0 {
			continue
		}
		b := s.findBudget(use.key)
		if b == nil && use.key.isHashMap {
			if limit := s.limiter.cfg.MaxHashMaps; limit > 0 && len(s.hashMaps) >= limit {
				return decision{cause: pb.Cause_OVERLOADED, limit: int64(limit)}
			}
			// Rejected calls cost nothing, so they must not allocate a budget for each distinct name.
			if !local.isAdmitted() && use.units <= s.getUnleasedUnits(use.limit) {
				return local
			}
		}
		if b == nil {
			b = s.getBudget(use.key)
		}
		if c.Rules.Extended[use.key.data] && s.isForSale(use.key) {
			b.refreshState(use.limit)
		} else if result := b.checkUnits(use.limit, use.units); !result.isAdmitted() {
			return result
		}
		budgets[i] = b
	}
	if !local.isAdmitted() {
		return local
	}
	if !c.SkipsPartition {
		p.addUnits(s.now, c.Units, &cs)
	}
	for i, b := range &budgets {
		if b != nil {
			b.spendUnits(uses[i].units)
			s.countUnits(c.Rules, &uses[i], uses[i].units)
		}
	}
	return local
}

// serveWaiter completes w with a decision, or queues it at the budget whose share is too small.
func (s *space) serveWaiter(w *waiter) {
	if w.finished {
		return
	}
	w.decision = s.admitCharge(&w.charge)
	if b := w.decision.needsShare; b != nil {
		b.waiters = append(b.waiters, w)
		b.startShareFetch()
		return
	}
	w.finished = true
	close(w.done)
}

func (s *space) applyCharge(c *Charge) {
	var cs counters
	var uses budgetUses
	cs.setCharge(c)
	uses.setCharge(c)
	if !c.SkipsPartition {
		s.getPartition(c.Partition).addUnits(s.now, c.Units, &cs)
	}
	for _, use := range uses {
		if use.units > 0 {
			b := s.getBudget(use.key)
			b.refreshState(use.limit)
			b.spendUnits(use.units)
			s.countUnits(c.Rules, &use, use.units)
		}
	}
}

func (s *space) refundCharge(c *Charge) {
	var cs counters
	var uses budgetUses
	cs.setCharge(c)
	uses.setCharge(c)
	s.getPartition(c.Partition).refundUnits(s.now, c.Units, &cs)
	for _, use := range uses {
		if b := s.findBudget(use.key); b != nil {
			b.window.refundUnits(use.units)
			s.countUnits(c.Rules, &use, -use.units)
		}
	}
}

// getUnleasedUnits returns how much of a hash map's limit a node may use with no share, so that rarely used maps
// cause no broker requests. The sum over all nodes is limit/200. It does not apply to a contended map.
func (s *space) getUnleasedUnits(limit int64) int64 {
	return limit / (200 * s.limiter.nodeCount.Load())
}

func (s *space) getPartition(index uint32) *partition {
	p := s.partitions[index]
	if p == nil {
		p = &partition{}
		s.partitions[index] = p
	}
	return p
}

// findBudget returns the budget of key, or nil if it has not been created.
func (s *space) findBudget(key budgetKey) *budget {
	switch {
	case key.isHashMap:
		return s.hashMaps[key.hashMapName]
	case key.data != pb.DataBudget_NO_BUDGET:
		return s.data[key.data]
	default:
		return &s.universe
	}
}

// getBudget returns the budget of key, and creates it if necessary.
func (s *space) getBudget(key budgetKey) *budget {
	if b := s.findBudget(key); b != nil {
		return b
	}
	b := &budget{space: s, hashMapName: strings.Clone(key.hashMapName), data: key.data}
	if key.isHashMap {
		s.hashMaps[b.hashMapName] = b
	} else {
		s.data[b.data] = b
	}
	return b
}

// sweepExpired frees idle counters, and the space itself once it has no others.
func (s *space) sweepExpired() {
	for i := range s.partitions {
		s.lock() // Per partition, so that calls are not blocked for the whole sweep.
		if p := s.partitions[i]; p != nil && p.sweepExpired(s.now) {
			s.partitions[i] = nil
		}
		s.mu.Unlock()
	}

	s.lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.hashMaps, func(_ string, b *budget) bool { return b.sweepExpired() })
	maps.DeleteFunc(s.data, func(_ pb.DataBudget, b *budget) bool { return b.sweepExpired() })
	idle := s.universe.sweepExpired() && len(s.hashMaps) == 0 && len(s.data) == 0 && len(s.minutes) == 0
	for _, p := range s.partitions {
		idle = idle && p == nil
	}
	if idle {
		s.dropped = true
		s.limiter.spaces.CompareAndDelete(s.id, s)
	}
}
