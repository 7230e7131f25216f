package usage

import (
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxBufferedRows takes the place of TopCount while a count is in progress, so that a name which becomes busy
// late in a minute can still overtake the others.
const maxBufferedRows = 10 * TopCount

// trimPoint keeps the top count structures, keys and rejections of point by each measure.
func trimPoint(point *peerv1.Point, count int) {
	point.Structures, point.Keys = trimTraffic(point.Structures, count), trimTraffic(point.Keys, count)
	point.Rejections = trimLimitUses(point.Rejections, count)
	if point.Data != nil {
		trimPoint(point.Data, count)
	}
	if point.Messaging != nil {
		trimPoint(point.Messaging, count)
	}
}

// trimTraffic ranks reads and writes separately, because each has its own limit.
func trimTraffic(rows []*peerv1.Point_Traffic, count int) []*peerv1.Point_Traffic {
	if len(rows) <= count {
		return rows
	}
	type row = peerv1.Point_Traffic
	top := selectTop(rows, count, (*row).GetUnits, (*row).GetThrottled, (*row).GetReads, (*row).GetWrites)
	return slices.DeleteFunc(rows, func(r *row) bool { return !top[r] })
}

// trimLimitUses keeps the limits of the universe and its partitions, and of the top count structures and keys by
// each measure. A key keeps both of its limits or neither. The rejections of the others move to rows with no name.
func trimLimitUses(uses []*peerv1.LimitUse, count int) []*peerv1.LimitUse {
	if len(uses) <= count {
		return uses
	}
	type row = peerv1.LimitUse
	getSubject := func(use *row) limitID { return limitID{kind: use.Kind, name: use.Name, key: use.Key} }
	keptSubjects := map[limitID]bool{{}: true}
	for _, cause := range []pb.Cause{pb.Cause_STRUCTURE_UNITS, pb.Cause_KEY_READ_UNITS, pb.Cause_KEY_WRITE_UNITS, pb.Cause_TOPIC_MESSAGES} {
		named := slices.DeleteFunc(slices.Clone(uses), func(use *row) bool { return use.Cause != cause || use.Name == "" })
		for use := range selectTop(named, count, (*row).GetRejected, (*row).GetThrottled, (*row).GetPeak) {
			keptSubjects[getSubject(use)] = true
		}
	}
	var kept, unnamed []*row
	for _, use := range uses {
		if keptSubjects[getSubject(use)] {
			kept = append(kept, use)
		} else if use.Rejected > 0 {
			unnamed = append(unnamed, &row{Cause: use.Cause, Limit: use.Limit, Rejected: use.Rejected, RejectedAtMs: use.RejectedAtMs})
		}
	}
	return mergeRows(kept, unnamed, getLimitID, addLimitUse)
}

// selectTop returns the rows that are among the first count by any measure, and have it above zero. Of equal rows,
// the earlier ones come first.
func selectTop[Row comparable](rows []Row, count int, measures ...func(Row) int64) map[Row]bool {
	top := map[Row]bool{}
	for _, measure := range measures {
		var values []int64
		for _, row := range rows {
			if value := measure(row); value > 0 {
				values = append(values, value)
			}
		}
		if len(values) == 0 {
			continue
		}
		slices.Sort(values)
		values = values[max(len(values)-count, 0):]
		lowest := values[0]
		tieCount, _ := slices.BinarySearch(values, lowest+1)
		for _, row := range rows {
			if value := measure(row); value > lowest {
				top[row] = true
			} else if value == lowest && tieCount > 0 {
				top[row], tieCount = true, tieCount-1
			}
		}
	}
	return top
}
