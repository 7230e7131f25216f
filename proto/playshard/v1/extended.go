package playshardv1

import (
	"math/big"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// The bounds of a monthly budget.
const (
	MinBudgetCents = 50
	MaxBudgetCents = 100_000_000_000
)

const (
	monthLayout   = "2006-01"
	microsPerCent = 10_000
	gigabyte      = 1 << 30
)

// Resources lists the resources of Extended Services in the order of reports.
var Resources = []Resource{
	Resource_MEMORY_REQUESTS, Resource_MEMORY_STORAGE,
	Resource_STANDARD_READS, Resource_STANDARD_WRITES, Resource_STANDARD_LISTS, Resource_STANDARD_REMOVES,
	Resource_ORDERED_READS, Resource_ORDERED_WRITES, Resource_ORDERED_LISTS, Resource_ORDERED_REMOVES,
	Resource_DATA_STORAGE,
}

// FormatName returns the name of r in lower case, with separator between its words.
func (r Resource) FormatName(separator string) string {
	return strings.ReplaceAll(strings.ToLower(r.String()), "_", separator)
}

// IsStorage reports whether r is metered in byte-minutes, and not in requests.
func (r Resource) IsStorage() bool { return r == Resource_MEMORY_STORAGE || r == Resource_DATA_STORAGE }

// GetResource returns the resource that extends b, or NO_RESOURCE if b is not for sale. NO_BUDGET stands for the
// memory stores' request quota.
func (b DataBudget) GetResource() Resource {
	switch {
	case b == DataBudget_NO_BUDGET:
		return Resource_MEMORY_REQUESTS
	case b <= DataBudget_ORDERED_REMOVE:
		return Resource(b)
	default:
		return Resource_NO_RESOURCE
	}
}

// GetPriceMicros returns the price of r, or 0 if r is not a resource.
func (l *Limits) GetPriceMicros(r Resource) int64 {
	message := l.ProtoReflect()
	field := message.Descriptor().Fields().ByName(protoreflect.Name(r.FormatName("_") + "_price_micros"))
	if field == nil {
		return 0
	}
	return message.Get(field).Int()
}

// FindBudget returns the budget of r, or nil.
func (u *Universe) FindBudget(r Resource) *MonthlyBudget {
	for _, budget := range u.GetExtended().GetBudgets() {
		if budget.Resource == r {
			return budget
		}
	}
	return nil
}

// IsExtended reports whether a budget allows use of r above its quota.
func (u *Universe) IsExtended(r Resource) bool {
	budget := u.FindBudget(r)
	return budget != nil && !budget.Throttled
}

// FindUse returns the use of r above its quota in month, or nil if there was none.
func (u *Universe) FindUse(month string, r Resource) *MeteredUse {
	for _, use := range u.GetExtended().GetUses() {
		if use.Month == month && use.Resource == r {
			return use
		}
	}
	return nil
}

// FormatMonth returns the month of t as MeteredUse has it.
func FormatMonth(t time.Time) string { return t.UTC().Format(monthLayout) }

// GetMonthBounds returns the start of the month of t, and that of the next.
func GetMonthBounds(t time.Time) (start, end time.Time) {
	year, month, _ := t.UTC().Date()
	start = time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	return start, start.AddDate(0, 1, 0)
}

// GetPricedAmount returns the Amount that costs PriceMicros.
func (m *MeteredUse) GetPricedAmount() int64 {
	switch m.GetResource() {
	case Resource_MEMORY_STORAGE:
		return gigabyte * 60
	case Resource_DATA_STORAGE:
		month, _ := time.Parse(monthLayout, m.Month) // The zero time is in a month of 31 days.
		start, end := GetMonthBounds(month)
		return gigabyte * int64(end.Sub(start)/time.Minute)
	default:
		return 1_000_000
	}
}

// ComputeCents returns the exact cost of m, which may be nil.
func (m *MeteredUse) ComputeCents() *big.Rat {
	cents := big.NewRat(m.GetAmount(), m.GetPricedAmount())
	return cents.Mul(cents, big.NewRat(m.GetPriceMicros(), microsPerCent))
}

// ComputeUSD returns the cost of m, which may be nil.
func (m *MeteredUse) ComputeUSD() float64 {
	cents := m.ComputeCents()
	usd, _ := cents.Quo(cents, big.NewRat(100, 1)).Float64()
	return usd
}

// FormatCents returns cents as dollars, such as "$0.50".
func FormatCents(cents int64) string { return "$" + big.NewRat(cents, 100).FloatString(2) }
