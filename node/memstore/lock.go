package memstore

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// A lock is a hash map's item, and its fencing token is the item's version. A group's versions only rise:
// neither expiry nor a flush touches the counter, and a new epoch, a restore or a partition that comes
// from another group moves it up.

// applyLock returns the holder's value and deadline if there is one, but not with its token.
func (s *Store) applyLock(op *peerv1.Op) *peerv1.Result {
	if op.Kind != pb.Kind_HASH_MAP {
		return newUnsupportedResult(op)
	}
	old := s.lookUpKey(op)
	if old.exists {
		_, _, owner := old.record.decodeFields()
		return &peerv1.Result{Found: true, Key: owner, ExpiresAtMs: old.record.deadline}
	}
	return s.commitRecord(op, &old, s.buildRecord(op, &old))
}

// applyRenew is the one write that leaves an item's version as it was.
func (s *Store) applyRenew(op *peerv1.Op) *peerv1.Result {
	old, rejection := s.findHeldLock(op)
	if rejection != nil {
		return rejection
	}
	renewed := old.record
	renewed.deadline = s.now + op.TtlMs
	if rejection := s.replaceRecord(op, &old, renewed); rejection != nil {
		return rejection
	}
	_, _, owner := renewed.decodeFields()
	return &peerv1.Result{Key: owner, Version: renewed.version(), ExpiresAtMs: renewed.deadline}
}

func (s *Store) applyUnlock(op *peerv1.Op) *peerv1.Result {
	old, rejection := s.findHeldLock(op)
	if rejection != nil {
		return rejection
	}
	s.eraseRecord(&old)
	return newResult(peerv1.Code_OK)
}

// findHeldLock finds the lock that op's token holds.
func (s *Store) findHeldLock(op *peerv1.Op) (old lookup, rejection *peerv1.Result) {
	if op.Kind != pb.Kind_HASH_MAP {
		return old, newUnsupportedResult(op)
	}
	if old = s.lookUpKey(op); !old.exists || old.record.version() != op.Condition.GetVersion() {
		return old, newResult(peerv1.Code_VERSION_MISMATCH)
	}
	return old, nil
}
