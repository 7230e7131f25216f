package usage

import (
	"maps"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// AddPoint adds to sum a point of a later time or of another node. It keeps no reference to that point.
func AddPoint(sum, point *peerv1.Point) {
	sum.Calls = mergeRows(sum.Calls, point.Calls,
		func(c *peerv1.Point_Calls) [2]uint32 { return [2]uint32{c.Method, uint32(c.Status)} },
		func(into, c *peerv1.Point_Calls) { into.Count, into.Units = into.Count+c.Count, into.Units+c.Units })
	// Every replica of a group reports the same bytes, so these are not added up.
	sum.Memory = mergeRows(sum.Memory, point.Memory, (*peerv1.Point_Memory).GetGroup, func(into, m *peerv1.Point_Memory) {
		into.PeakBytes, into.LastBytes = max(into.PeakBytes, m.PeakBytes), m.LastBytes
	})
	sum.Quota = &pb.Quota{
		RequestUnits: max(sum.Quota.GetRequestUnits(), point.Quota.GetRequestUnits()),
		MemoryBytes:  max(sum.Quota.GetMemoryBytes(), point.Quota.GetMemoryBytes()),
	}
	sum.LimitsOff, sum.QuotaExtended = sum.LimitsOff || point.LimitsOff, sum.QuotaExtended || point.QuotaExtended
	sum.DroppedMessages += point.DroppedMessages
	sum.Partitions = mergeTrafficStats(sum.Partitions, point.Partitions)
	sum.Structures = mergeTrafficStats(sum.Structures, point.Structures)
	sum.Keys = mergeTrafficStats(sum.Keys, point.Keys)
	sum.Rejections = mergeRows(sum.Rejections, point.Rejections, getLimitID, addLimitUse)
	sum.UnitsBySecond = addSeries(sum.UnitsBySecond, point.UnitsBySecond)
	sum.Budgets = mergeRows(sum.Budgets, point.Budgets, (*peerv1.Point_Budget).GetBudget, func(into, b *peerv1.Point_Budget) {
		into.Used, into.Limit = into.Used+b.Used, max(into.Limit, b.Limit)
		into.UsedBySecond = addSeries(into.UsedBySecond, b.UsedBySecond)
	})
	if point.Data != nil {
		AddPoint(ensureDataPoint(sum), point.Data)
	}
	if point.Messaging != nil {
		if sum.Messaging == nil {
			sum.Messaging = &peerv1.Point{AtMs: sum.AtMs}
		}
		AddPoint(sum.Messaging, point.Messaging)
	}
}

// ensureDataPoint returns point.Data, and creates it if necessary.
func ensureDataPoint(point *peerv1.Point) *peerv1.Point {
	if point.Data == nil {
		point.Data = &peerv1.Point{AtMs: point.AtMs}
	}
	return point.Data
}

// SelectFamily returns the part of point that measures family, or nil if it has none.
func SelectFamily(point *peerv1.Point, family peerv1.UsageFamily) *peerv1.Point {
	switch family {
	case peerv1.UsageFamily_DATA_STORES:
		return point.Data
	case peerv1.UsageFamily_MESSAGING:
		return point.Messaging
	default:
		return point
	}
}

// SelectDataPoints returns the data stores' parts of the points that have one.
func SelectDataPoints(points []*peerv1.Point) (data []*peerv1.Point) {
	for _, point := range points {
		if point.Data != nil {
			data = append(data, point.Data)
		}
	}
	return data
}

func stripTrafficStats(p *peerv1.Point) *peerv1.Point {
	if p == nil {
		return nil
	}
	stripped := &peerv1.Point{AtMs: p.AtMs, Calls: p.Calls, Memory: p.Memory, Quota: p.Quota, LimitsOff: p.LimitsOff, Data: stripTrafficStats(p.Data)}
	stripped.QuotaExtended, stripped.DroppedMessages, stripped.Messaging = p.QuotaExtended, p.DroppedMessages, stripTrafficStats(p.Messaging)
	for _, b := range p.Budgets {
		stripped.Budgets = append(stripped.Budgets, &peerv1.Point_Budget{Budget: b.Budget, Used: b.Used, Limit: b.Limit})
	}
	return stripped
}

// SumBytes returns the sum of the groups' peak bytes, and the sum of their last samples.
func SumBytes(point *peerv1.Point) (peak, last int64) {
	for _, m := range point.Memory {
		peak, last = peak+m.PeakBytes, last+m.LastBytes
	}
	return peak, last
}

func mergeTrafficStats(sum, other []*peerv1.Point_Traffic) []*peerv1.Point_Traffic {
	type rowKey struct {
		partition uint32
		kind      pb.Kind
		name, key string
	}
	return mergeRows(sum, other,
		func(h *peerv1.Point_Traffic) rowKey { return rowKey{h.GetPartition(), h.Kind, h.Name, h.Key} },
		func(into, h *peerv1.Point_Traffic) {
			into.Units += h.Units
			into.Throttled += h.Throttled
			into.Reads += h.Reads
			into.Writes += h.Writes
			into.UnitsBySecond = addSeries(into.UnitsBySecond, h.UnitsBySecond)
			into.ReadsBySecond = addSeries(into.ReadsBySecond, h.ReadsBySecond)
			into.WritesBySecond = addSeries(into.WritesBySecond, h.WritesBySecond)
		})
}

// mergeRows adds each row of other to the row of sum that has the same key, or else appends a copy of it.
func mergeRows[Row interface{ CloneVT() Row }, Key comparable](sum, other []Row, key func(Row) Key, add func(into, row Row)) []Row {
	if len(other) == 0 {
		return sum
	}
	index := make(map[Key]Row, len(sum))
	for _, row := range sum {
		index[key(row)] = row
	}
	for _, row := range other {
		if into, ok := index[key(row)]; ok {
			add(into, row)
		} else {
			sum = append(sum, row.CloneVT())
			index[key(row)] = sum[len(sum)-1]
		}
	}
	return sum
}

// stepAggregator sums points into the steps of a query.
type stepAggregator struct {
	query *peerv1.UsageQuery
	sums  map[int64]*peerv1.Point
}

func newStepAggregator(query *peerv1.UsageQuery) stepAggregator {
	return stepAggregator{query, map[int64]*peerv1.Point{}}
}

func (s stepAggregator) addPoint(point *peerv1.Point) {
	q := s.query
	if point.AtMs < q.FromMs || point.AtMs >= q.ToMs {
		return
	}
	if !q.WithTraffic {
		point = stripTrafficStats(point)
	}
	atMs := point.AtMs - (point.AtMs-q.FromMs)%q.StepMs
	if s.sums[atMs] == nil {
		s.sums[atMs] = &peerv1.Point{AtMs: atMs}
	}
	AddPoint(s.sums[atMs], point)
}

func (s stepAggregator) listPoints() []*peerv1.Point {
	var points []*peerv1.Point
	for _, atMs := range slices.Sorted(maps.Keys(s.sums)) {
		points = append(points, s.sums[atMs])
	}
	return points
}

// setDataLimits records the current limits of u in a data-store point.
func setDataLimits(point *peerv1.Point, u *pb.Universe) {
	point.Quota, point.LimitsOff = &pb.Quota{MemoryBytes: u.StorageQuotaBytes}, u.LimitsOff
	point.QuotaExtended = u.IsExtended(pb.Resource_DATA_STORAGE)
	if len(point.Budgets) == 0 {
		return
	}
	limits := u.Limits().DataBudgets(u.ConcurrentUsers)
	for _, b := range point.Budgets {
		b.Limit = limits[b.Budget]
	}
}
