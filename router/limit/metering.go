package limit

import (
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// minuteCounts is a space's use of the quotas that Extended Services can exceed, in one minute of cluster time.
type minuteCounts struct {
	minute int64
	// byBudget has the universe's request quota at NO_BUDGET.
	byBudget [pb.DataBudget_ORDERED_REMOVE + 1]struct{ units, extendedUnits, quotaUnits int64 }
}

// isForSale reports whether key is a quota that Extended Services can exceed.
func (s *space) isForSale(key budgetKey) bool {
	return s.id.Scope == pb.Scope_LIVE && !key.isHashMap && key.data <= pb.DataBudget_ORDERED_REMOVE
}

// countUnits adds units, which a refund makes negative, to this minute's count of use.key. It reads the cluster
// time once for each minute and for each TakeRequestCounts.
func (s *space) countUnits(rules *Rules, use *budgetUse, units int64) {
	if s.limiter.cfg.ClusterTime == nil || units == 0 || !s.isForSale(use.key) {
		return
	}
	if len(s.minutes) == 0 || s.now >= s.minuteEndsAt {
		now := s.limiter.cfg.ClusterTime()
		s.minutes = append(s.minutes, minuteCounts{minute: now.Unix() / 60})
		s.minuteEndsAt = s.now + now.Truncate(time.Minute).Add(time.Minute).Sub(now)
	}
	count := &s.minutes[len(s.minutes)-1].byBudget[use.key.data]
	count.units += units
	count.quotaUnits = max(count.quotaUnits, use.limit)
	if rules.Extended[use.key.data] {
		count.extendedUnits += units
	}
}

// TakeRequestCounts returns what has been spent of the quotas that are for sale since its last call.
func (l *Limiter) TakeRequestCounts() (counts []*peerv1.RequestCount) {
	for s := range l.allSpaces {
		s.mu.Lock()
		for _, minute := range s.minutes {
			for budget, count := range minute.byBudget {
				if count.units != 0 || count.extendedUnits != 0 {
					counts = append(counts, &peerv1.RequestCount{
						Universe: s.id.Universe, Resource: pb.DataBudget(budget).GetResource(), Minute: minute.minute,
						Units: count.units, ExtendedUnits: count.extendedUnits, QuotaUnits: count.quotaUnits,
					})
				}
			}
		}
		s.minutes = s.minutes[:0]
		s.mu.Unlock()
	}
	return counts
}
