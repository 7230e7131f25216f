package memstore

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// applyLoad checks the capacity for the whole batch first, so that a rejected batch can be sent again.
func (s *Store) applyLoad(op *peerv1.Op) *peerv1.Result {
	if !s.restore.IsCurrentAttempt(op) {
		return newResult(peerv1.Code_ABANDONED)
	}
	var added growth
	for _, item := range op.Batch {
		var sort sortKey
		if item.Kind == pb.Kind_SORTED_MAP {
			sort = encodeSortKey(item.SortKey)
		}
		added.bytes += itemSize(item.Key, sort, item.Value)
	}
	if rejection := s.checkCapacity(op, s.findTarget(op, pb.Kind_HASH_MAP), added); rejection != nil {
		return rejection
	}
	result := new(peerv1.Result)
	for _, item := range op.Batch {
		ttlMs := s.toLoggedTime(item.TtlMs) - s.now
		if ttlMs <= 0 {
			result.Size++
			continue
		}
		write := &peerv1.Op{
			Verb: item.Verb, Universe: op.Universe, Scope: op.Scope, Kind: item.Kind, Partition: item.Partition, Name: item.Name,
			Key: item.Key, Value: item.Value, SortKey: item.SortKey, Priority: item.Priority, TtlMs: ttlMs,
		}
		if stored := s.dispatchWrite(write); stored.Code != peerv1.Code_OK {
			return stored
		}
	}
	return result
}
