// Package costs meters Extended Services: it turns request counts and storage samples into a universe's monthly
// use above its quotas, and compares the cost of that with the budgets. It is part of the coordinator's state
// machine, so it does no I/O and reads no clock.
package costs

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	minuteMs = 60_000
	// retainedMonths is how many months with use a universe keeps.
	retainedMonths = 13
)

// Meter changes Universe.Extended and Record in place, at the logged time NowMs. Call Refresh last.
type Meter struct {
	Universe *pb.Universe
	Record   *peerv1.MeterRecord
	NowMs    int64
}

// SetBudgets sets the budgets of u, and removes those of 0 cents.
func SetBudgets(u *pb.Universe, budgets []*pb.MonthlyBudget) {
	for _, budget := range budgets {
		extended := ensureExtended(u)
		extended.Budgets = slices.DeleteFunc(extended.Budgets, func(b *pb.MonthlyBudget) bool { return b.Resource == budget.Resource })
		if budget.Cents > 0 {
			extended.Budgets = append(extended.Budgets, &pb.MonthlyBudget{Resource: budget.Resource, Cents: budget.Cents})
		}
		slices.SortFunc(extended.Budgets, func(a, b *pb.MonthlyBudget) int { return cmp.Compare(a.Resource, b.Resource) })
	}
}

func ensureExtended(u *pb.Universe) *pb.ExtendedServices {
	if u.Extended == nil {
		u.Extended = &pb.ExtendedServices{}
	}
	return u.Extended
}

// ensureUse returns the use of resource in the month of minute, and creates it if necessary.
func (m Meter) ensureUse(minute int64, resource pb.Resource) *pb.MeteredUse {
	month := pb.FormatMonth(time.UnixMilli(minute * minuteMs))
	use := m.Universe.FindUse(month, resource)
	if use == nil {
		use = &pb.MeteredUse{Month: month, Resource: resource, PriceMicros: m.Universe.Limits().GetPriceMicros(resource)}
		extended := ensureExtended(m.Universe)
		extended.Uses = append(extended.Uses, use)
	}
	return use
}

// Refresh charges storage up to NowMs, applies the current prices to this month, and decides which budgets
// throttle. It returns when it must be called again. A call before that time changes nothing unless its inputs
// have changed, so replicas agree however often they call it.
func (m Meter) Refresh() (dueMs int64) {
	m.chargeStorage()
	dueMs = math.MaxInt64
	if extended := m.Universe.Extended; extended != nil {
		now, limits := time.UnixMilli(m.NowMs), m.Universe.Limits()
		month := pb.FormatMonth(now)
		extended.Uses = pruneUses(extended.Uses, now)
		for _, use := range extended.Uses {
			if use.Month == month {
				use.PriceMicros = limits.GetPriceMicros(use.Resource)
			}
		}
		for _, budget := range extended.Budgets {
			budget.Throttled = exceedsBudget(m.Universe.FindUse(month, budget.Resource), budget)
		}
		if extended.SizeVT() == 0 {
			m.Universe.Extended = nil
		}
		_, monthEnd := pb.GetMonthBounds(now)
		dueMs = monthEnd.UnixMilli()
	}
	return min(dueMs, m.scheduleStorage())
}

func exceedsBudget(use *pb.MeteredUse, budget *pb.MonthlyBudget) bool {
	return use.ComputeCents().Cmp(big.NewRat(budget.Cents, 1)) > 0
}

// pruneUses sorts uses, and keeps the latest retainedMonths months. It drops a month that is more than an hour
// away, which only a clock that was wrong can have charged.
func pruneUses(uses []*pb.MeteredUse, now time.Time) []*pb.MeteredUse {
	lastMonth := pb.FormatMonth(now.Add(time.Hour))
	uses = slices.DeleteFunc(uses, func(use *pb.MeteredUse) bool { return use.Amount <= 0 || use.Month > lastMonth })
	slices.SortFunc(uses, func(a, b *pb.MeteredUse) int {
		return cmp.Or(cmp.Compare(a.Month, b.Month), cmp.Compare(a.Resource, b.Resource))
	})
	for i, monthCount := len(uses)-1, 1; i > 0; i-- {
		if uses[i-1].Month != uses[i].Month {
			if monthCount++; monthCount > retainedMonths {
				return uses[i:]
			}
		}
	}
	return uses
}
