package memstore

import (
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Queue names a queue.
type Queue struct {
	Space peerv1.Space
	Name  string
}

// TakeReadyQueues returns the queues that have gained visible items since it was last called, each once.
func (s *Store) TakeReadyQueues() []Queue {
	queues := s.readyQueues.queues
	for _, q := range queues {
		delete(s.readyQueues.listed, q)
	}
	s.readyQueues.queues = nil
	return queues
}

type queueSet struct {
	queues []Queue
	listed map[Queue]bool
}

func (w *queueSet) add(sp *space, st *structure) {
	q := Queue{Space: sp.id, Name: st.id.name}
	if isLast := len(w.queues) > 0 && w.queues[len(w.queues)-1] == q; !isLast && !w.listed[q] {
		w.listed[q] = true
		w.queues = append(w.queues, q)
	}
}

func (s *Store) applyAdd(op *peerv1.Op) *peerv1.Result {
	deadline := s.now + op.TtlMs
	if deadline <= s.now {
		return &peerv1.Result{Key: newIDCodec(op).encodeMessageID(s.serials.Next()), ExpiresAtMs: deadline}
	}
	t := s.findTarget(op, pb.Kind_QUEUE)
	if rejection := s.checkCapacity(op, t, growth{items: 1, bytes: int64(len(op.Value))}); rejection != nil {
		return rejection
	}
	m := &message{
		priority: normalizeZero(op.Priority),
		serial:   s.serials.Next(),
		deadline: deadline,
		value:    strings.Clone(op.Value),
	}
	st := s.getMutableStructure(t)
	st.asQueue().insert(m)
	s.publishMessageChange(&t, pb.Change_SET, m)
	s.updateAccounting(t.space, st)
	s.readyQueues.add(t.space, st)
	result := s.allocResult()
	result.Key, result.ExpiresAtMs = newIDCodec(op).encodeMessageID(m.serial), deadline
	return result
}

func (s *Store) applyTake(op *peerv1.Op) *peerv1.Result {
	t := s.findTarget(op, pb.Kind_QUEUE)
	if t.structure == nil {
		return newResult(peerv1.Code_OK)
	}
	q := t.structure.asQueue()
	p := newPage[*message](op.Count, readTime{s.now, s.now})
	p.addItems(q.visible.Scan)
	if p.needsSweep && !p.isFull() || q.nextReveal() <= s.now {
		return newResult(peerv1.Code_SWEEPING)
	}
	if len(p.items) < getMinItemCount(op) {
		return newResult(peerv1.Code_OK)
	}
	h := readLease{until: s.now + op.TtlMs, serial: s.serials.Next()}
	if h.until > s.now {
		st := s.getMutableStructure(t)
		for _, m := range p.items {
			st.asQueue().hideMessage(m, h)
		}
		s.updateAccounting(t.space, st)
	}
	ids := newIDCodec(op)
	result := s.allocResult()
	result.Key, result.Items = ids.encodeReadID(h), toItems(p.items, ids.fillItem)
	return result
}

// getMinItemCount is how many items must be visible for a TAKE to take any.
func getMinItemCount(op *peerv1.Op) int {
	if op.AllOrNothing {
		return max(int(op.Count), 1)
	}
	return 1
}

func (k idCodec) fillItem(m *message, item *pb.Item) {
	item.Key, item.Value, item.Priority = k.encodeMessageID(m.serial), m.value, m.priority
	item.ExpiresAtMs = m.deadline
}

func (s *Store) applyDiscard(op *peerv1.Op) *peerv1.Result {
	t := s.findTarget(op, pb.Kind_QUEUE)
	s.endLease(op, op.Key, func(q *queue, m *message) {
		s.publishMessageRemoval(&t, m)
		q.delete(m)
	})
	return s.allocResult()
}

// releaseMessages makes visible what a read took.
func (s *Store) releaseMessages(op *peerv1.Op, readID string) {
	if t, ended := s.endLease(op, readID, (*queue).revealMessage); ended {
		s.readyQueues.add(t.space, t.structure)
	}
}

// findHiddenMessages returns the messages of a read, unless the read's time has run out.
func (s *Store) findHiddenMessages(op *peerv1.Op, readID string) (target, []*message) {
	t := s.findTarget(op, pb.Kind_QUEUE)
	if t.structure == nil {
		return t, nil
	}
	q := t.structure.asQueue()
	if h := q.resolveLease(newIDCodec(op).decodeReadID(readID)); h.until > s.now {
		return t, q.listLeasedMessages(h)
	}
	return t, nil
}

// endLease calls end for each of those messages.
func (s *Store) endLease(op *peerv1.Op, readID string, end func(*queue, *message)) (_ target, ended bool) {
	t, held := s.findHiddenMessages(op, readID)
	if len(held) == 0 {
		return t, false
	}
	st := s.getMutableStructure(t)
	for _, m := range held {
		end(st.asQueue(), m)
	}
	s.updateAccounting(t.space, st)
	return t, true
}

func (s *Store) peekQueue(op *peerv1.Op, at readTime) *peerv1.Result {
	st := s.findTarget(op, pb.Kind_QUEUE).structure
	if st == nil {
		return newResult(peerv1.Code_OK)
	}
	ids := newIDCodec(op)
	var last *message
	if op.Key != "" {
		last = &message{priority: op.Priority, serial: ids.decodeMessageID(op.Key)}
	}
	p := newPage[*message](op.Count, at)
	p.addItems(st.asQueue().iterateAfter(last))
	for _, m := range p.items {
		p.needsSweep = p.needsSweep || at.logged < m.lease.until && m.lease.until <= at.now
	}
	return p.toResult(func(m *message, item *pb.Item) {
		ids.fillItem(m, item)
		if m.lease.until > at.now {
			item.HiddenUntilMs = m.lease.until
		}
	})
}

func (s *Store) checkItemsAvailable(op *peerv1.Op, at readTime) *peerv1.Result {
	result := s.countVisible(op, at)
	result.Found = result.Size >= int64(getMinItemCount(op))
	return result
}

func (s *Store) countVisible(op *peerv1.Op, at readTime) *peerv1.Result {
	st := s.findTarget(op, pb.Kind_QUEUE).structure
	switch {
	case st == nil:
		return newResult(peerv1.Code_OK)
	case st.asQueue().visibleChangesBy(at.now):
		return newResult(peerv1.Code_SWEEPING)
	default:
		return &peerv1.Result{Size: int64(st.asQueue().visible.Len())}
	}
}
