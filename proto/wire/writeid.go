package wire

import (
	"math/rand/v2"
	"sync"
)

// WriteID is the id of a write that is in progress.
type WriteID struct {
	Client, Sequence, Floor uint64

	source *sequencer
}

// WriteIDs issues write ids. The zero value is ready to use.
//
// A group keeps every result above a client's floor, and a slow write keeps the floor from advancing. So
// each group has its own client id here, and so has each queue read that may wait.
type WriteIDs struct {
	mu      sync.Mutex
	byGroup []*sequencer
	idle    []*sequencer
}

// Begin returns the id for a write to a group. The caller must End it.
func (w *WriteIDs) Begin(group int) WriteID {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.byGroup) <= group {
		w.byGroup = append(w.byGroup, newSequencer(false))
	}
	return w.byGroup[group].beginWrite()
}

// BeginWaiting is Begin for a write that may take any length of time.
func (w *WriteIDs) BeginWaiting() WriteID {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.idle) == 0 {
		return newSequencer(true).beginWrite()
	}
	s := w.idle[len(w.idle)-1]
	w.idle = w.idle[:len(w.idle)-1]
	return s.beginWrite()
}

// End records that no more attempts of the write will be sent.
func (w *WriteIDs) End(t WriteID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t.source.endWrite(t.Sequence)
	if t.source.exclusive {
		w.idle = append(w.idle, t.source)
	}
}

type sequencer struct {
	client    uint64
	floor     uint64
	ended     []bool // For each sequence number above the floor.
	exclusive bool
}

// newSequencer starts at the floor 1, because 0 marks a client that acknowledges nothing, whose writes a group
// rejects first when it is short of memory for results.
func newSequencer(exclusive bool) *sequencer {
	return &sequencer{client: rand.Uint64() | 1, floor: 1, exclusive: exclusive}
}

func (s *sequencer) beginWrite() WriteID {
	s.ended = append(s.ended, false)
	return WriteID{Client: s.client, Sequence: s.floor + uint64(len(s.ended)), Floor: s.floor, source: s}
}

func (s *sequencer) endWrite(sequence uint64) {
	s.ended[sequence-s.floor-1] = true
	for len(s.ended) > 0 && s.ended[0] {
		s.ended = s.ended[1:]
		s.floor++
	}
}
