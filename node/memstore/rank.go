package memstore

import (
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// readRank waits for a sweep if any item of the map has expired, since the tree still counts it.
func (s *Store) readRank(op *peerv1.Op, at readTime) *peerv1.Result {
	var m *itemMap
	if st := s.findTarget(op, pb.Kind_SORTED_MAP).structure; st != nil {
		m = st.asMap()
	} else {
		m = newItemMap(pb.Kind_SORTED_MAP)
	}
	if m.nextExpiry() <= at.now {
		return newResult(peerv1.Code_SWEEPING)
	}
	result, descending := &peerv1.Result{Size: int64(m.count())}, op.Range.GetDescending()
	if op.Key == "" {
		result.Rank = uint32(m.countPreceding(op.Range.GetLower(), descending)) + 1
		return result
	}
	slot := m.table.find(op.Key)
	if !slot.found {
		return result
	}
	ahead, _ := m.order.findIndex(newRankedRecord(m.table.getRecord(slot)))
	if descending {
		ahead = m.count() - 1 - ahead
	}
	// What is missing before the first item is not made up for after the key.
	first := ahead - int(op.Range.GetBefore())
	records := slices.Collect(m.order.iterateFrom(max(first, 0), int(op.Count)+min(first, 0), descending))
	result.Rank, result.Items = uint32(ahead)+1, toItems(records, newItemFiller(len(records)))
	return result
}

// countPreceding counts the records that come strictly before a position, in a direction.
func (m *itemMap) countPreceding(at *pb.Bound, descending bool) int {
	if descending {
		return m.count() - m.countUpTo(at)
	}
	return m.countBelow(at)
}
