package usage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Level is the severity of an alert.
type Level string

// Roblox's two levels.
const (
	Warning  Level = "Warning"
	Critical Level = "Critical"
)

// Alert is one of Roblox's four conditions for memory stores, or its equivalent for data stores, met in the past hour.
// It may also be the notice of a monthly budget.
type Alert struct {
	Name    string `json:"name"`
	Level   Level  `json:"level"`
	Message string `json:"message"`

	// A notice is posted under noticeKey, once from noticeSince on. Other alerts have neither.
	noticeKey   string
	noticeSince time.Time
}

// ListAlerts returns a space's alerts, the critical ones first. universe has the current settings, or is nil if it
// has been deleted.
func (r *Reader) ListAlerts(ctx context.Context, space peerv1.Space, universe *pb.Universe) ([]Alert, *pb.Error) {
	end := r.now().Truncate(time.Minute).Add(time.Minute)
	minutes, _, err := r.Query(ctx, &peerv1.UsageQuery{
		Universe: space.Universe, Scope: space.Scope,
		FromMs: end.Add(-time.Hour).UnixMilli(), ToMs: end.UnixMilli(), StepMs: time.Minute.Milliseconds(),
	})
	alerts := append(memoryStoreLabels.evaluateAlerts(minutes), dataStoreLabels.evaluateAlerts(SelectDataPoints(minutes))...)
	alerts = append(alerts, listBudgetAlerts(universe, space.Scope, r.now())...)
	slices.SortStableFunc(alerts, func(a, b Alert) int { return cmp.Compare(a.Level, b.Level) })
	return alerts, err
}

// alertLabels has the words of the alerts about one store family.
type alertLabels struct{ capacity, failures, throttling, calls string }

var (
	memoryStoreLabels = alertLabels{"Memory", "Failures", "Throttling", "calls"}
	dataStoreLabels   = alertLabels{"Storage", "Data store failures", "Data store throttling", "data-store calls"}
)

// hourTotals sums the minute points that the alert conditions test.
type hourTotals struct {
	calls, failed, throttled, outOfMemory int64
	overQuota                             bool
	peakQuotaFraction                     float64 // The highest value of bytes in use / quota.
}

func (h *hourTotals) addPoint(point *peerv1.Point) {
	for _, calls := range point.Calls {
		h.calls += calls.Count
		if calls.Status != pb.Status_Success && calls.Status != pb.Status_NoItemFound && calls.Status != pb.Status_KeyNotFound {
			h.failed += calls.Count
		}
		if (&pb.Error{Status: calls.Status}).Throttled() {
			h.throttled += calls.Count
		}
		if calls.Status == pb.Status_TotalMemoryOverLimit || calls.Status == pb.Status_StorageOverLimit {
			h.outOfMemory += calls.Count
		}
	}
	if quota := point.Quota.GetMemoryBytes(); quota > 0 && !point.LimitsOff && !point.QuotaExtended {
		// Groups may peak at different times, so the sum of their peaks can exceed the true peak.
		peak, last := SumBytes(point)
		h.overQuota = h.overQuota || last > quota
		h.peakQuotaFraction = max(h.peakQuotaFraction, float64(min(peak, max(last, quota)))/float64(quota))
	}
}

func (s alertLabels) evaluateAlerts(minutes []*peerv1.Point) []Alert {
	var h hourTotals
	for _, point := range minutes {
		h.addPoint(point)
	}
	var alerts []Alert
	addAlert := func(name string, level Level, format string, args ...any) {
		alerts = append(alerts, Alert{Name: name, Level: level, Message: fmt.Sprintf(format, args...) + " in the past hour."})
	}
	computePercent := func(calls int64) float64 { return 100 * float64(calls) / float64(h.calls) }
	if h.outOfMemory > 0 {
		addAlert(s.capacity+" full", Critical, "%d writes were rejected because %s was full", h.outOfMemory, strings.ToLower(s.capacity))
	} else if h.overQuota {
		addAlert(s.capacity+" full", Critical, "%s use went above the quota", s.capacity)
	}
	if h.failed*5 > h.calls {
		addAlert(s.failures, Critical, "%.1f%% of %s failed", computePercent(h.failed), s.calls)
	}
	if h.throttled*10 > h.calls {
		addAlert(s.throttling, Critical, "%.1f%% of %s were throttled", computePercent(h.throttled), s.calls)
	}
	if h.peakQuotaFraction > 0.7 {
		addAlert(s.capacity+" high", Warning, "%s use reached %.0f%% of the quota", s.capacity, 100*h.peakQuotaFraction)
	}
	return alerts
}
