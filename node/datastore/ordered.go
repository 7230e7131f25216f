package datastore

import (
	"bytes"
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// score is an ordered store's entry. The zero value is none.
type score struct {
	value   int64
	version uint64
}

func (sc score) exists() bool { return sc.version != 0 }

// size is what the entry counts for against the storage limit.
func (sc score) size(key string) int64 { return packFlags(sc.exists()) * int64(len(key)+8) }

// decodeScore takes a stored value, which may be nil.
func (v *view) decodeScore(stored []byte) score {
	if stored == nil {
		return score{}
	}
	f := v.newFieldReader(stored)
	return score{f.readInt(), f.readUint()}
}

func (v *view) readScore(a address) score { return v.decodeScore(v.getValue(a.orderedKey(), nil)) }

func (sc score) toEntry(key string) *pb.OrderedEntry {
	if !sc.exists() {
		return nil
	}
	return &pb.OrderedEntry{Key: strings.Clone(key), Value: sc.value, Version: sc.version}
}

func (sc score) toResult(code peerv1.Code, key string) *peerv1.Result {
	return newDataResult(code, &peerv1.DataResult{Ordered: sc.toEntry(key)})
}

func (sc score) checkConditions(write *peerv1.DataOp) peerv1.Code {
	expectedVersion := write.OrderedVersion
	switch {
	case !sc.exists() && (write.MustExist || write.Action == peerv1.DataOp_REMOVE):
		return peerv1.Code_NOT_FOUND
	case sc.exists() && (write.MustNotExist || expectedVersion != nil && *expectedVersion == 0):
		return peerv1.Code_EXISTS
	case expectedVersion != nil && *expectedVersion != sc.version:
		return peerv1.Code_VERSION_MISMATCH
	default:
		return peerv1.Code_OK
	}
}

func (s *Store) writeOrdered(op *peerv1.Op) *peerv1.Result {
	a := getAddress(op)
	old := s.readScore(a)
	if code := old.checkConditions(op.Data); code != peerv1.Code_OK {
		return old.toResult(code, a.key)
	}
	switch op.Data.Action {
	case peerv1.DataOp_SET:
		return s.setScore(op, old, op.Data.Number)
	case peerv1.DataOp_INCREMENT:
		if sum, ok := addIncrement(old.value, op.Data); ok {
			return s.setScore(op, old, sum)
		}
		return newResult(peerv1.Code_OVERFLOW)
	case peerv1.DataOp_REMOVE:
		s.replaceScore(a, old, score{})
		return old.toResult(peerv1.Code_OK, a.key)
	default:
		return newUnsupportedResult(op)
	}
}

func (s *Store) setScore(op *peerv1.Op, old score, value int64) *peerv1.Result {
	next := score{value, s.serials.Last + 1}
	if rejection := s.checkCapacity(op, next.size(op.Key)-old.size(op.Key)); rejection != nil {
		return rejection
	}
	s.serials.Next()
	s.replaceScore(getAddress(op), old, next)
	return next.toResult(peerv1.Code_OK, op.Key)
}

func (s *Store) replaceScore(a address, old, next score) {
	if growth := next.size(a.key) - old.size(a.key); growth != 0 {
		s.addLatestBytes(pb.Kind_ORDERED_DATA_STORE, a, growth)
	}
	if old.exists() {
		// This kind of deletion disappears in a compaction together with the key, so a busy leaderboard's
		// pages have few tombstones to skip. It is right only while no key of the index is ever set twice
		// in a row.
		s.recordError(s.batch.SingleDelete(a.sortedKey(old.value), nil))
	}
	if !next.exists() {
		s.deleteKey(a.orderedKey())
		return
	}
	stored := appendInts(s.writeBuffer, next.value, int64(next.version))
	s.setKey(a.orderedKey(), stored)
	s.setKey(a.sortedKey(next.value), stored)
}

func (r *readContext) readOrdered(op *peerv1.Op) *peerv1.Result {
	a := getAddress(op)
	switch op.Data.Action {
	case peerv1.DataOp_GET:
		if found := r.readScore(a); found.exists() {
			return found.toResult(peerv1.Code_OK, a.key)
		}
		return newDataResult(peerv1.Code_NOT_FOUND, &peerv1.DataResult{})
	case peerv1.DataOp_BATCH_GET:
		page := new(peerv1.DataResult)
		for _, a.key = range op.Data.Keys {
			if found := r.readScore(a); found.exists() {
				page.OrderedEntries = append(page.OrderedEntries, found.toEntry(a.key))
			}
		}
		return newDataResult(peerv1.Code_OK, page)
	case peerv1.DataOp_LIST:
		return r.listScores(op)
	case peerv1.DataOp_LIST_STORES:
		return r.listOrderedStores(op)
	case peerv1.DataOp_LIST_SCOPES:
		return r.listScopes(op, orderedSection)
	default:
		return newUnsupportedResult(op)
	}
}

func (r *readContext) listScores(op *peerv1.Op) *peerv1.Result {
	a, list := getAddress(op), op.Data
	a.key = ""
	prefix := a.scopeKey(sortedIndex)
	keys := newPrefixRange(prefix)
	if list.Min != nil {
		keys = keys.startingAt(a.sortedKey(*list.Min))
	}
	if list.Max != nil {
		keys = keys.endingBefore(newPrefixRange(a.sortedKey(*list.Max)).end)
	}
	if len(list.After) > 0 {
		if len(list.After) <= sortableBytes {
			return newBadCursorResult()
		}
		keys = keys.remainingAfter(append(bytes.Clone(prefix), list.After...), list.Descending)
	}
	page := new(peerv1.DataResult)
	for key, value := range r.scanRange(keys, list.Descending) {
		if n := len(page.OrderedEntries); n == getPageSize(op) {
			last := page.OrderedEntries[n-1]
			page.Last = append(appendSortable(nil, last.Value), last.Key...)
			break
		}
		found := r.decodeScore(value)
		page.OrderedEntries = append(page.OrderedEntries,
			&pb.OrderedEntry{Key: string(key[len(prefix)+sortableBytes:]), Value: found.value, Version: found.version})
	}
	return newDataResult(peerv1.Code_OK, page)
}

// listOrderedStores seeks from each store's first entry to the next store's.
func (r *readContext) listOrderedStores(op *peerv1.Op) *peerv1.Result {
	page, keys := new(peerv1.DataResult), getStoreKeyRange(orderedSection, op)
	for key := r.findFirstKey(keys); key != nil; key = r.findFirstKey(keys) {
		found := storeRecord{id: parseKey(key).storeID}
		if findPhase(r.ownership, key).IsServed() && !addStore(page, &found, op) {
			break
		}
		keys = keys.startingAt(newPrefixRange(orderedSection.storePrefix(found.id)).end)
	}
	return newDataResult(peerv1.Code_OK, page)
}
