package memstore

import (
	"iter"
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// rankedRecord is a record in a sorted map's order.
type rankedRecord struct {
	// prefix is the start of the record's position, which decides most comparisons without reading its block.
	prefix uint64
	record
}

func newRankedRecord(r record) rankedRecord {
	key, sort, _ := r.decodeFields()
	first := sort.payload()
	if sort.class() == noClass {
		first = key
	}
	return rankedRecord{prefix: uint64(sort.class())<<62 | leadingBytes(first)>>2, record: r}
}

func comparePositions(a, b record) int {
	if a.block == b.block {
		return 0
	}
	aKey, aSort, _ := a.decodeFields()
	bKey, bSort, _ := b.decodeFields()
	if aSort != bSort {
		return aSort.compare(bSort)
	}
	return strings.Compare(aKey, bKey)
}

// No key reaches these two, for a key is valid UTF-8 and not empty.
const (
	belowAllKeys = ""
	aboveAllKeys = "\xff"
)

func isBound(b *pb.Bound) bool { return b != nil && (b.Key != nil || b.SortKey.GetKey() != nil) }

// getBoundPosition returns where a bound lies. One that names no key gets defaultKey.
func getBoundPosition(bound *pb.Bound, defaultKey string) rankedRecord {
	if bound != nil && bound.Key != nil {
		defaultKey = *bound.Key
	}
	return newRankedRecord(newRecord(defaultKey, encodeSortKey(bound.GetSortKey()), "", 0, 0))
}

// countBelow counts a sorted map's records that lie strictly below a bound.
func (m *itemMap) countBelow(bound *pb.Bound) int {
	count, _ := m.order.findIndex(getBoundPosition(bound, belowAllKeys))
	return count
}

// countUpTo counts those that lie below a bound or at it.
func (m *itemMap) countUpTo(bound *pb.Bound) int {
	count, found := m.order.findIndex(getBoundPosition(bound, aboveAllKeys))
	if found {
		count++
	}
	return count
}

// iterateRange yields those that lie strictly inside a range, in its direction.
func (m *itemMap) iterateRange(r *peerv1.Range) iter.Seq[record] {
	from, to := 0, m.count()
	if isBound(r.GetLower()) {
		from = m.countUpTo(r.Lower)
	}
	if isBound(r.GetUpper()) {
		to = m.countBelow(r.Upper)
	}
	skip := from
	if r.GetDescending() {
		skip = m.count() - to
	}
	return m.order.iterateFrom(skip, to-from, r.GetDescending())
}
