package costs

import (
	"math/big"
	"slices"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// BuildReport returns the costs of u as of now.
func BuildReport(u *pb.Universe, now time.Time) *pb.Costs {
	report, limits := &pb.Costs{Universe: u.Id, Current: &pb.Costs_Month{Month: pb.FormatMonth(now)}}, u.Limits()
	for _, resource := range pb.Resources {
		line, budget := addLine(report.Current, resource, u.FindUse(report.Current.Month, resource)), u.FindBudget(resource)
		line.PriceMicros, line.BudgetCents, line.Throttled = limits.GetPriceMicros(resource), budget.GetCents(), budget.GetThrottled()
	}
	previous := report.Current
	for _, use := range slices.Backward(u.Extended.GetUses()) {
		if use.Month >= previous.Month {
			continue
		}
		previous = &pb.Costs_Month{Month: use.Month}
		report.Past = append(report.Past, previous)
		for _, resource := range pb.Resources {
			if use := u.FindUse(previous.Month, resource); use != nil {
				addLine(previous, resource, use)
			}
		}
	}
	report.Past = report.Past[:min(len(report.Past), retainedMonths-1)]
	return report
}

// addLine adds the line of use, which may be nil, to month. Half a cent rounds up.
func addLine(month *pb.Costs_Month, resource pb.Resource, use *pb.MeteredUse) *pb.Costs_Line {
	cents := use.ComputeCents()
	cents.Add(cents, big.NewRat(1, 2))
	line := &pb.Costs_Line{
		Resource: resource, Amount: use.GetAmount(), PriceMicros: use.GetPriceMicros(),
		CostCents: new(big.Int).Quo(cents.Num(), cents.Denom()).Int64(), CostUsd: use.ComputeUSD(),
	}
	month.Lines, month.TotalCents = append(month.Lines, line), month.TotalCents+line.CostCents
	return line
}
