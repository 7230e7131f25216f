package usage

import (
	"fmt"
	"math/big"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// listBudgetAlerts returns the notices of the budgets of u, which may be nil, whose cost this month has reached
// 80% or 100%. They belong to the LIVE scope.
func listBudgetAlerts(u *pb.Universe, scope pb.Scope, now time.Time) (alerts []Alert) {
	if scope != pb.Scope_LIVE {
		return nil
	}
	monthStart, _ := pb.GetMonthBounds(now)
	for _, budget := range u.GetExtended().GetBudgets() {
		use, resource := u.FindUse(pb.FormatMonth(now), budget.Resource), budget.Resource.FormatName(" ")
		addAlert := func(percent int64, level Level, consequence string) {
			if use.ComputeCents().Cmp(big.NewRat(budget.Cents*percent, 100)) < 0 {
				return
			}
			name := fmt.Sprintf("Budget for %s at %d%%", resource, percent)
			alerts = append(alerts, Alert{
				Name: name, Level: level,
				Message:   fmt.Sprintf("This month's cost is $%.2f, and the budget is %s.%s", use.ComputeUSD(), pb.FormatCents(budget.Cents), consequence),
				noticeKey: fmt.Sprintf("%s of %d", name, budget.Cents), noticeSince: monthStart,
			})
		}
		addAlert(80, Warning, "")
		addAlert(100, Critical, " Past the budget, use above the quota is throttled.")
	}
	return alerts
}
