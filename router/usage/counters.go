package usage

import (
	"maps"
	"slices"

	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/limit"
)

// usageCounters is the traffic of one store family in one space.
type usageCounters struct {
	// calls has, for each HistoryID, one element for each status that has occurred.
	calls            [method.HistoryIDLimit][]callCounts
	budgets          [pb.DataBudgets]int64
	partitions       []trafficStats
	structures, keys topK
	rejections       map[limitID]*peerv1.LimitUse
}

type callCounts struct {
	status       pb.Status
	calls, units int64
}

// getCallCounts returns the counts of a method and status. The pointer is valid until the next call.
func (u *usageCounters) getCallCounts(historyID uint8, status pb.Status) *callCounts {
	row := u.calls[historyID]
	for i := range row {
		if row[i].status == status {
			return &row[i]
		}
	}
	u.calls[historyID] = append(row, callCounts{status: status})
	return &u.calls[historyID][len(row)]
}

// addTraffic adds stats to the key, the structure and the partition of c.
func (u *usageCounters) addTraffic(c *limit.Charge, stats trafficStats) {
	if c.Key != "" {
		u.keys.addTraffic(c, c.Key, stats)
	}
	stats.reads, stats.writes = 0, 0
	u.structures.addTraffic(c, "", stats)
	if c.SkipsPartition {
		return
	}
	if missing := int(c.Partition) + 1 - len(u.partitions); missing > 0 {
		u.partitions = append(u.partitions, make([]trafficStats, missing)...)
	}
	u.partitions[c.Partition].addStats(stats)
}

// addRejection counts a call against the limit that rejected it.
func (u *usageCounters) addRejection(c *limit.Charge, rejection *pb.Error) {
	id := identifyLimit(c, rejection)
	if u.rejections[id] == nil && len(u.rejections) >= maxBufferedRows {
		id.kind, id.name, id.key = 0, "", ""
	}
	use := u.rejections[id]
	if use == nil {
		use = id.newUse(c.Partition)
		if u.rejections == nil {
			u.rejections = map[limitID]*peerv1.LimitUse{}
		}
		u.rejections[id] = use
	}
	use.Rejected, use.Limit = use.Rejected+1, rejection.Limit
}

func (u *usageCounters) buildPoint() *peerv1.Point {
	point := &peerv1.Point{Structures: u.structures.listTop(), Keys: u.keys.listTop()}
	point.Rejections = trimLimitUses(slices.Collect(maps.Values(u.rejections)), TopCount)
	for partition, stats := range u.partitions {
		if stats != (trafficStats{}) {
			point.Partitions = append(point.Partitions, &peerv1.Point_Traffic{Partition: new(uint32(partition)), Units: stats.units, Throttled: stats.throttled})
		}
	}
	for historyID, row := range u.calls {
		for _, counts := range row {
			if counts.calls != 0 || counts.units != 0 {
				point.Calls = append(point.Calls, &peerv1.Point_Calls{Method: uint32(historyID), Status: counts.status, Count: counts.calls, Units: counts.units})
			}
		}
	}
	for budget, used := range u.budgets {
		if used > 0 {
			point.Budgets = append(point.Budgets, &peerv1.Point_Budget{Budget: pb.DataBudget(budget), Used: used})
		}
	}
	return point
}
