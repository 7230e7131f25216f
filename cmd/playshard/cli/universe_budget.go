package cli

import (
	"context"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

var dollarsPattern = regexp.MustCompile(`^\$?(\d+\.?\d*|\.\d+)$`)

func newUniverseBudgetCommand() *cobra.Command {
	var budgets []*pb.MonthlyBudget
	cmd := newUniverseIDCommand("budget [ID]", "Show a universe's costs above its quotas, and set its monthly budgets (universe 1 by default)",
		func(ctx context.Context, a *controlCall, id int64) error {
			if len(budgets) > 0 {
				u, err := a.control.UpdateUniverse(ctx, &pb.UpdateUniverseRequest{Universe: id, Budgets: budgets})
				if err != nil {
					return err
				}
				if u.LimitsOff {
					a.printNote("The limits of universe %d are off. Its budgets apply once they are on.", id)
				}
			}
			costs, err := a.control.GetCosts(ctx, &pb.GetCostsRequest{Universe: id})
			if err != nil && len(budgets) > 0 {
				return fmt.Errorf("the budgets are set, but reading the costs failed: %w", err)
			} else if err != nil {
				return err
			}
			return a.printCosts(costs)
		})
	cmd.Long = cmd.Short + ".\n\nA budget lets the LIVE scope exceed one quota until the month's cost passes it. Playshard charges nobody.\n" +
		"Each flag takes US dollars a month, from " + pb.FormatCents(pb.MinBudgetCents) + ", or the word none to remove the budget."
	cmd.Flags().SortFlags = false
	for _, resource := range pb.Resources {
		usage := fmt.Sprintf("budget for %s (Roblox: %s)", resource.FormatName(" "), formatPrice(resource, pb.DefaultLimits().GetPriceMicros(resource)))
		addParsedFlag(cmd, resource.FormatName("-"), "USD", usage, func(text string) error {
			cents, err := parseBudgetCents(text)
			budgets = slices.DeleteFunc(budgets, func(b *pb.MonthlyBudget) bool { return b.Resource == resource })
			budgets = append(budgets, &pb.MonthlyBudget{Resource: resource, Cents: cents})
			return err
		})
	}
	return cmd
}

// parseBudgetCents returns 0 for "none" and for zero dollars.
func parseBudgetCents(text string) (int64, error) {
	if text = strings.TrimSpace(text); strings.EqualFold(text, "none") {
		return 0, nil
	}
	if match := dollarsPattern.FindStringSubmatch(text); match != nil {
		cents, _ := new(big.Rat).SetString(match[1] + "e2") // The pattern admits only decimals.
		if value := cents.Num().Int64(); cents.IsInt() && cents.Num().IsInt64() && (value == 0 || value >= pb.MinBudgetCents && value <= pb.MaxBudgetCents) {
			return value, nil
		}
	}
	return 0, fmt.Errorf("give dollars and whole cents from %s to %s, such as 12.50, or the word none",
		pb.FormatCents(pb.MinBudgetCents), pb.FormatCents(pb.MaxBudgetCents))
}

func (a *controlCall) printCosts(costs *pb.Costs) error {
	if len(costs.MissingNodes) > 0 {
		a.printNote("These nodes did not respond, so their latest requests may be left out: %s.", strings.Join(costs.MissingNodes, ", "))
	}
	current := [][]string{{"RESOURCE", "PRICE", "ABOVE QUOTA", "COST", "BUDGET", "LIMIT"}}
	for _, line := range costs.Current.GetLines() {
		budget, limit := pb.FormatCents(line.BudgetCents), "budget"
		if line.BudgetCents == 0 {
			budget, limit = "-", "quota"
		} else if line.Throttled {
			limit = "quota (budget spent)"
		}
		current = append(current, []string{
			line.Resource.FormatName("-"), formatPrice(line.Resource, line.PriceMicros), formatAmount(costs.Current.Month, line), pb.FormatCents(line.CostCents), budget, limit,
		})
	}
	tables := [][][]string{{
		{"Universe", fmt.Sprint(costs.Universe)},
		{"Month", costs.Current.GetMonth() + " (UTC)"},
		{"Cost so far", pb.FormatCents(costs.Current.GetTotalCents())},
	}, current}
	past := [][]string{{"MONTH", "RESOURCE", "ABOVE QUOTA", "COST"}}
	for _, month := range costs.Past {
		for _, line := range month.Lines {
			past = append(past, []string{month.Month, line.Resource.FormatName("-"), formatAmount(month.Month, line), pb.FormatCents(line.CostCents)})
		}
		past = append(past, []string{month.Month, "total", "-", pb.FormatCents(month.TotalCents)})
	}
	if len(costs.Past) > 0 {
		tables = append(tables, past)
	}
	return a.printTables(convertMessage(costs), tables...)
}

// getPricedUnit returns what the price of resource buys.
func getPricedUnit(resource pb.Resource) string {
	switch resource {
	case pb.Resource_MEMORY_STORAGE:
		return "GB-hour"
	case pb.Resource_DATA_STORAGE:
		return "GB-month"
	default:
		return "million"
	}
}

func formatPrice(resource pb.Resource, micros int64) string {
	dollars := pb.FormatCents(micros / 10_000)
	if micros%10_000 != 0 {
		dollars = "$" + strconv.FormatFloat(float64(micros)/1e6, 'f', -1, 64)
	}
	return dollars + " a " + getPricedUnit(resource)
}

func formatAmount(month string, line *pb.Costs_Line) string {
	if !line.Resource.IsStorage() || line.Amount == 0 {
		return fmt.Sprint(line.Amount)
	}
	pricedAmount := (&pb.MeteredUse{Month: month, Resource: line.Resource}).GetPricedAmount()
	return fmt.Sprintf("%.3f %ss", float64(line.Amount)/float64(pricedAmount), getPricedUnit(line.Resource))
}

// describePriceLimit returns the help of the field of pb.Limits that has the price of a resource, or else "".
func describePriceLimit(field string) string {
	for _, resource := range pb.Resources {
		if field == resource.FormatName("_")+"_price_micros" {
			return fmt.Sprintf("price of %s above the quota, in millionths of a dollar a %s", resource.FormatName(" "), getPricedUnit(resource))
		}
	}
	return ""
}
