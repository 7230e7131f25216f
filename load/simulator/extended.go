package simulator

import (
	"fmt"
	"math"
	"slices"

	"github.com/playshard/playshard/load/game"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// A monthly cost is that of pricedMonth, which has minutesPerMonth.
const (
	pricedMonth     = "2000-04"
	minutesPerMonth = 30 * 24 * 60
)

// findResource returns the resource of Extended Services that lifts l, or NO_RESOURCE.
func findResource(l game.Limit) pb.Resource {
	switch l {
	case game.UniverseMemory:
		return pb.Resource_MEMORY_STORAGE
	case game.DataStorage:
		return pb.Resource_DATA_STORAGE
	case game.Limit{Cause: pb.Cause_UNIVERSE_UNITS}:
		return pb.Resource_MEMORY_REQUESTS
	}
	for budget := pb.DataBudget_STANDARD_READ; budget <= pb.DataBudget_ORDERED_REMOVE; budget++ {
		if l == (game.Limit{Cause: pb.Cause_UNIVERSE_UNITS, Status: budget.Status()}) {
			return budget.GetResource()
		}
	}
	return pb.Resource_NO_RESOURCE
}

// addCostAdvice gives each exceeded limit its monthly cost, if Extended Services sells them all.
func (s *search) addCostAdvice(a *Analysis) {
	if len(a.Failures) > 0 || slices.ContainsFunc(a.Bottlenecks, func(b Bottleneck) bool { return b.Exceeded && findResource(b.Limit) == pb.Resource_NO_RESOURCE }) {
		return
	}
	for i := range a.Bottlenecks {
		b := &a.Bottlenecks[i]
		if !b.Exceeded || b.Demand <= b.Allowed {
			continue
		}
		resource := findResource(b.Limit)
		// A minute's excess is the same amount for requests and for bytes.
		minute := &pb.MeteredUse{Month: pricedMonth, Resource: resource, Amount: int64(b.Demand - b.Allowed), PriceMicros: s.limits.GetPriceMicros(resource)}
		cents := int64(math.Round(minute.ComputeUSD() * minutesPerMonth * 100))
		advice := Advice{Kind: "extend", MonthlyCostCents: &cents, Description: fmt.Sprintf(
			"Pay for %s above the quota with Extended Services: %s a month, if this load lasts all month", resource.FormatName(" "), pb.FormatCents(cents))}
		if cents < pb.MinBudgetCents {
			advice.Description += ", within the smallest budget of " + pb.FormatCents(pb.MinBudgetCents)
		}
		if i == 0 { // The next limit then decides the verdict.
			advice.BreakPoint = &BreakPoint{}
			if len(a.Bottlenecks) > 1 {
				advice.BreakPoint, advice.NextLimit = new(a.Bottlenecks[1].BreakPoint), a.Bottlenecks[1].Limit
			}
		}
		b.Advice = append(b.Advice, advice)
	}
}
