package memstore

import (
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// applyCancel deletes a message whether or not a read hides it.
func (s *Store) applyCancel(op *peerv1.Op) *peerv1.Result {
	t, result := s.findTarget(op, pb.Kind_QUEUE), new(peerv1.Result)
	if t.structure == nil {
		return result
	}
	m := t.structure.asQueue().findMessage(newIDCodec(op).decodeMessageID(op.Key))
	if m == nil || m.deadline <= s.now {
		return result
	}
	if result.Found = true; m.lease.until > s.now {
		result.ExpiresAtMs = m.lease.until
	}
	s.publishMessageRemoval(&t, m)
	st := s.getMutableStructure(t)
	st.asQueue().delete(m)
	s.updateAccounting(t.space, st)
	return result
}

// applyExtend gives a read's messages a new time at which to become visible.
func (s *Store) applyExtend(op *peerv1.Op) *peerv1.Result {
	t, held := s.findHiddenMessages(op, op.Key)
	live := slices.DeleteFunc(slices.Clone(held), func(m *message) bool { return m.deadline <= s.now })
	if len(live) == 0 {
		return newResult(peerv1.Code_NOT_FOUND)
	}
	st, h := s.getMutableStructure(t), held[0].lease.extendedTo(s.now+op.TtlMs)
	result := &peerv1.Result{ExpiresAtMs: h.until}
	if h.until <= s.now {
		h = readLease{}
		s.readyQueues.add(t.space, st)
	}
	for _, m := range held {
		st.asQueue().replaceLease(m, h)
	}
	s.updateAccounting(t.space, st)

	ids := newIDCodec(op)
	slices.SortFunc(live, compareDeliveries)
	result.Items = toItems(live, func(m *message, item *pb.Item) { item.Key = ids.encodeMessageID(m.serial) })
	return result
}

func compareDeliveries(a, b *message) int {
	if deliveredBefore(a, b) {
		return -1
	}
	return 1
}
