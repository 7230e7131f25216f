package memstore

import (
	"strings"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// itemMap is a sorted map, or the part of a hash map that lies on one partition.
type itemMap struct {
	table   table
	order   *tree // Nil in a hash map.
	size    int64
	changes changeSet
}

func newItemMap(kind pb.Kind) *itemMap {
	m := &itemMap{table: newTable()}
	if kind == pb.Kind_SORTED_MAP {
		m.order = new(tree)
	}
	return m
}

func (m *itemMap) count() int        { return m.table.count }
func (m *itemMap) bytes() int64      { return m.size }
func (m *itemMap) nextExpiry() int64 { return m.table.nextExpiry() }
func (m *itemMap) nextDue() int64    { return m.table.nextExpiry() }

func (m *itemMap) sweepOne() (revealed bool) {
	m.delete(m.table.findFirstToExpire())
	return false
}

// cloneForWrite shares the order, because a snapshot reads only the table.
func (m *itemMap) cloneForWrite() contents {
	return &itemMap{table: m.table.cloneForWrite(), order: m.order, size: m.size}
}

func (m *itemMap) setChangeSet(changes changeSet) { m.changes = changes }

func (m *itemMap) markChanged(r record) {
	if m.changes != nil {
		m.changes[itemID{key: strings.Clone(r.key())}] = struct{}{}
	}
}

func (m *itemMap) put(s slot, r record) {
	m.markChanged(r)
	if s.found {
		m.unindexRecord(m.table.getRecord(s))
	}
	m.table.put(s, r)
	m.size += r.size()
	if m.order != nil {
		m.order.insert(newRankedRecord(r))
	}
}

func (m *itemMap) delete(s slot) {
	m.markChanged(m.table.getRecord(s))
	m.unindexRecord(m.table.getRecord(s))
	m.table.delete(s)
}

func (m *itemMap) unindexRecord(r record) {
	m.size -= r.size()
	if m.order != nil {
		m.order.remove(newRankedRecord(r))
	}
}
