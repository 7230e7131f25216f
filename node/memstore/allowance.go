package memstore

import (
	"cmp"

	"github.com/playshard/playshard/node/fencing"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// growth is what a write adds. Its bytes are negative if it shrinks an item.
type growth struct{ items, bytes int64 }

// checkCapacity applies the item cap, the size cap, NoGrowth and the allowance, in that order. It returns nil
// if the write fits, and then the space exists.
func (s *Store) checkCapacity(op *peerv1.Op, t target, added growth) (rejection *peerv1.Result) {
	if code := checkCaps(op, t, added); code != peerv1.Code_OK {
		if t.structure != nil && t.structure.nextExpiry() <= s.now {
			return newResult(peerv1.Code_SWEEPING)
		}
		return newResult(code)
	}
	sp := t.space
	if sp == nil {
		return cmp.Or(fencing.Allowance{}.CheckGrowth(op, 0, added.bytes), &peerv1.Result{Code: peerv1.Code_NO_ALLOWANCE, GrowthBytes: added.bytes})
	}
	rejection = sp.allowance.CheckGrowth(op, sp.used, added.bytes)
	if rejection.GetCode() == peerv1.Code_NO_ALLOWANCE && sp.hasExpired(s.now) {
		return newResult(peerv1.Code_SWEEPING)
	}
	return rejection
}

func checkCaps(op *peerv1.Op, t target, added growth) peerv1.Code {
	if t.id.kind == pb.Kind_HASH_MAP {
		return peerv1.Code_OK
	}
	var items, bytes int64
	if t.structure != nil {
		items, bytes = int64(t.structure.count()), t.structure.bytes()
	}
	switch {
	case op.MaxItems > 0 && added.items > 0 && items+added.items > op.MaxItems:
		return peerv1.Code_TOO_MANY_ITEMS
	case op.MaxBytes > 0 && added.bytes > 0 && bytes+added.bytes > op.MaxBytes:
		return peerv1.Code_STRUCTURE_FULL
	default:
		return peerv1.Code_OK
	}
}

// hasExpired reports whether sp.used counts an item that is gone by now.
func (sp *space) hasExpired(now int64) (expired bool) {
	sp.schedule.Scan(func(a expiryEntry[structureKey]) bool {
		expired = a.due <= now && sp.findStructure(a.target).nextExpiry() <= now
		return a.due <= now && !expired
	})
	return expired
}

func (s *Store) applyGrant(op *peerv1.Op) *peerv1.Result {
	s.ensureSpace(op.Space()).allowance.Grant(op)
	return newResult(peerv1.Code_OK)
}

func (s *Store) applyRecall(op *peerv1.Op) *peerv1.Result {
	sp := s.ensureSpace(op.Space())
	if sp.hasExpired(s.now) {
		return newResult(peerv1.Code_SWEEPING)
	}
	sp.allowance.Recall(op)
	return &peerv1.Result{Bytes: sp.used}
}

func (s *Store) readUsage(op *peerv1.Op, at readTime) *peerv1.Result {
	switch sp := s.spaces[op.Space()]; {
	case sp == nil:
		return newResult(peerv1.Code_OK)
	case sp.hasExpired(at.now):
		return newResult(peerv1.Code_SWEEPING)
	default:
		return &peerv1.Result{Bytes: sp.used}
	}
}

// Usage returns the bytes held by each space that holds any. Unlike the USAGE verb it never returns
// SWEEPING, so it counts expired items until they are swept.
func (s *Store) Usage() map[peerv1.Space]int64 {
	usage := map[peerv1.Space]int64{}
	for id, sp := range s.spaces {
		if sp.used > 0 {
			usage[id] = sp.used
		}
	}
	return usage
}
