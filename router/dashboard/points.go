package dashboard

import (
	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/usage"
)

// Point is one step of the charts. For data stores, its memory fields hold storage.
type Point struct {
	AtMs         int64   `json:"atMs"`
	Bytes        int64   `json:"bytes"`
	MemoryQuota  int64   `json:"memoryQuota"`
	RequestQuota int64   `json:"requestQuota"`
	LimitsOff    bool    `json:"limitsOff"`
	Calls        []Calls `json:"calls"`
	// Budgets has those of the data stores that were used.
	Budgets []Budget `json:"budgets,omitempty"`
	// Dropped counts the messages that were dropped for slow subscribers.
	Dropped int64 `json:"dropped,omitempty"`
}

// Budget is the use of a data-store budget, and its limit for a minute.
type Budget struct {
	Name  string `json:"name"`
	Used  int64  `json:"used"`
	Limit int64  `json:"limit"`
}

// Calls counts the calls of one method that ended in one status.
type Calls struct {
	Method string `json:"method"`
	Status string `json:"status"`
	Count  int64  `json:"count"`
	Units  int64  `json:"units"`
}

// FamilyCalls counts the calls of one family, and those of them that a limit rejected.
type FamilyCalls struct {
	Calls    int64 `json:"calls"`
	Rejected int64 `json:"rejected"`
}

func selectFamilyPoints(points []*peerv1.Point, family peerv1.UsageFamily) (selected []*peerv1.Point) {
	for _, point := range points {
		if part := usage.SelectFamily(point, family); part != nil {
			selected = append(selected, part)
		}
	}
	return selected
}

func convertPoints(points []*peerv1.Point, family peerv1.UsageFamily) []Point {
	converted := []Point{}
	for _, point := range selectFamilyPoints(points, family) {
		converted = append(converted, convertPoint(point, family))
	}
	return converted
}

func convertPoint(from *peerv1.Point, family peerv1.UsageFamily) Point {
	point := Point{
		AtMs: from.AtMs, MemoryQuota: from.Quota.GetMemoryBytes(), RequestQuota: from.Quota.GetRequestUnits(), LimitsOff: from.LimitsOff,
		Calls: []Calls{}, Dropped: from.DroppedMessages,
	}
	point.Bytes, _ = usage.SumBytes(from)
	for _, c := range from.Calls {
		point.Calls = append(point.Calls, Calls{getMethodName(family, c.Method), c.Status.String(), c.Count, c.Units})
	}
	for _, b := range from.Budgets {
		point.Budgets = append(point.Budgets, Budget{b.Budget.String(), b.Used, b.Limit})
	}
	return point
}

func getMethodName(family peerv1.UsageFamily, historyID uint32) string {
	switch family {
	case peerv1.UsageFamily_DATA_STORES:
		return method.HistoryName(method.DataStore, historyID)
	case peerv1.UsageFamily_MESSAGING:
		return usage.GetMessagingMethodName(historyID)
	default:
		return method.HistoryName(method.MemoryStore, historyID)
	}
}

func countFamilyCalls(points []*peerv1.Point) map[string]FamilyCalls {
	families := map[string]FamilyCalls{}
	for number, name := range peerv1.UsageFamily_name {
		family := peerv1.UsageFamily(number)
		var counts FamilyCalls
		for _, point := range selectFamilyPoints(points, family) {
			for _, c := range point.Calls {
				counts.Calls += c.Count
				if cause, _ := inferLimit(family, c.Status); cause != pb.Cause_NO_CAUSE {
					counts.Rejected += c.Count
				}
			}
		}
		families[name] = counts
	}
	return families
}
