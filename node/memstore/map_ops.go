package memstore

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func isMap(kind pb.Kind) bool { return kind == pb.Kind_HASH_MAP || kind == pb.Kind_SORTED_MAP }

// lookup is the outcome of a search for an Op's key.
type lookup struct {
	target
	slot   slot
	record record
	exists bool // At the logged time. An expired record may still fill the slot.
}

func (s *Store) lookUpKey(op *peerv1.Op) (l lookup) {
	s.fillLookup(&l, op)
	return l
}

// fillLookup is lookUpKey for the most frequent Ops, where copying the result would cost as much as the search.
func (s *Store) fillLookup(l *lookup, op *peerv1.Op) {
	if s.fillTarget(&l.target, op, op.Kind); l.structure == nil {
		return
	}
	table := &l.structure.asMap().table
	if l.slot = table.find(op.Key); l.slot.found {
		l.record = table.getRecord(l.slot)
		l.exists = l.record.deadline > s.now
	}
}

func (l *lookup) checkCondition(c *peerv1.Condition) peerv1.Code {
	switch {
	case c == nil:
		return peerv1.Code_OK
	case c.MustExist && !l.exists:
		return peerv1.Code_NOT_FOUND
	case c.Version == nil, *c.Version == 0 && !l.exists:
		return peerv1.Code_OK
	case *c.Version == 0:
		return peerv1.Code_EXISTS
	case !l.exists || l.record.version() != *c.Version:
		return peerv1.Code_VERSION_MISMATCH
	default:
		return peerv1.Code_OK
	}
}

func (s *Store) applySet(op *peerv1.Op) *peerv1.Result {
	if !isMap(op.Kind) {
		return newUnsupportedResult(op)
	}
	var old lookup
	s.fillLookup(&old, op)
	if code := old.checkCondition(op.Condition); code != peerv1.Code_OK {
		return newResult(code)
	}
	if op.Value == "" && !old.exists {
		return newResult(peerv1.Code_NO_VALUE)
	}
	return s.commitRecord(op, &old, s.buildRecord(op, &old))
}

// commitRecord puts r, whose version is the next serial, in place of old.
func (s *Store) commitRecord(op *peerv1.Op, old *lookup, r record) *peerv1.Result {
	if r.deadline <= s.now {
		s.eraseRecord(old)
	} else if rejection := s.replaceRecord(op, old, r); rejection != nil {
		return rejection
	}
	result := s.allocResult()
	result.Found, result.Version, result.ExpiresAtMs = old.exists, s.serials.Next(), r.deadline
	if op.Merge != nil {
		result.Items = []*pb.Item{r.toItem()}
	}
	return result
}

// buildRecord builds the record that a SET would write, with the next serial as its version.
func (s *Store) buildRecord(op *peerv1.Op, old *lookup) record {
	sort, value, deadline := sortKey(""), op.Value, s.now+op.TtlMs
	if op.Kind == pb.Kind_SORTED_MAP {
		sort = encodeSortKey(op.SortKey)
	}
	if old.exists {
		_, oldSort, oldValue := old.record.decodeFields()
		if value == "" {
			value = oldValue
		}
		if op.Merge.GetKeepSortKey() {
			sort = oldSort
		}
		if op.Merge.GetKeepDeadline() {
			deadline = old.record.deadline
		}
	}
	return newRecord(op.Key, sort, value, s.serials.Last+1, deadline)
}

func (s *Store) replaceRecord(op *peerv1.Op, old *lookup, r record) (rejection *peerv1.Result) {
	added := growth{items: 1, bytes: r.size()}
	if old.exists {
		added = growth{bytes: r.size() - old.record.size()}
	}
	if rejection := s.checkCapacity(op, old.target, added); rejection != nil {
		return rejection
	}
	if old.isWatched() {
		s.publishReplacement(old, r)
	}
	st := s.getMutableStructure(old.target)
	st.asMap().put(old.slot, r)
	s.updateAccounting(old.space, st)
	return nil
}

func (s *Store) eraseRecord(old *lookup) {
	if old.slot.found {
		if old.isWatched() {
			s.publishErasure(old)
		}
		st := s.getMutableStructure(old.target)
		st.asMap().delete(old.slot)
		s.updateAccounting(old.space, st)
	}
}

func (s *Store) applyRemove(op *peerv1.Op) *peerv1.Result {
	if !isMap(op.Kind) {
		return newUnsupportedResult(op)
	}
	old := s.lookUpKey(op)
	if old.exists && old.checkCondition(op.Condition) != peerv1.Code_OK {
		return newResult(peerv1.Code_VERSION_MISMATCH)
	}
	s.eraseRecord(&old)
	return newResult(peerv1.Code_OK)
}

func (s *Store) readItem(op *peerv1.Op, at readTime) *peerv1.Result {
	if !isMap(op.Kind) {
		return newUnsupportedResult(op)
	}
	l := s.lookUpKey(op)
	if !l.exists {
		return newResult(peerv1.Code_OK)
	}
	if l.record.deadline <= at.now {
		return newResult(peerv1.Code_SWEEPING)
	}
	buffer := new(peerv1.GetResultBuffer)
	l.record.fillItem(&buffer.Item)
	return buffer.Result()
}

// GetAll is Read for many GETs. It fills in each one's item, and leaves it empty if there is none. It
// reports false if any of them would be SWEEPING or WRONG_GROUP.
func (s *Store) GetAll(ops []*peerv1.Op, into []*peerv1.GetResultBuffer, nowMs int64) bool {
	for i, op := range ops {
		if run := ops[i:]; i%PrefetchOps == 0 && len(run) > 1 {
			s.prefetchItems(min(len(run), PrefetchOps), func(i int) *peerv1.Op { return run[i] })
		}
		if !s.ownership.Serves(op.Partition) {
			return false
		}
		var l lookup
		if s.fillLookup(&l, op); l.exists {
			if l.record.deadline <= s.toLoggedTime(nowMs) {
				return false
			}
			l.record.fillItem(&into[i].Item)
			s.convertItem(&into[i].Item)
		}
	}
	return true
}

// scanHashMap reports, with a full page, the partition of its last item, so that the next page can start
// from that partition and key.
func (s *Store) scanHashMap(op *peerv1.Op, at readTime) *peerv1.Result {
	sp := s.spaces[op.Space()]
	p := newPage[record](op.Count, at)
	last, after := op.Partition, op.Key
	for partition := op.Partition; partition <= op.LastPartition && !p.done; partition++ {
		if !p.isFull() {
			last = partition
		}
		if st := sp.findStructure(structureKey{partition, pb.Kind_HASH_MAP, op.Name}); st != nil {
			p.addItems(st.asMap().table.iterateAfter(after))
		}
		after = ""
	}
	result := p.toResult(record.fillItem)
	result.Partition = last
	return result
}

func (s *Store) readRange(op *peerv1.Op, at readTime) *peerv1.Result {
	st := s.findTarget(op, pb.Kind_SORTED_MAP).structure
	if st == nil {
		return newResult(peerv1.Code_OK)
	}
	p := newPage[record](op.Count, at)
	p.addItems(st.asMap().iterateRange(op.Range))
	return p.toResult(newItemFiller(len(p.items)))
}

// newItemFiller returns a record.fill for so many items, whose numeric sort keys share one allocation.
func newItemFiller(items int) func(record, *pb.Item) {
	spare := make(numberKeys, items)
	return func(r record, item *pb.Item) { r.fillItemUsing(item, &spare) }
}
