package messaging

import (
	"context"
	"sync"

	"github.com/playshard/playshard/node/fair"
	"github.com/playshard/playshard/node/memlimit"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// envelopeOverheadBytes is what an envelope takes in memory besides its text.
	envelopeOverheadBytes = 160
	// maxReusedCapacity is the largest slice that a buffer keeps between batches.
	maxReusedCapacity = 512
)

// buffer holds the envelopes that one reader has yet to take. Writers never wait: when the buffer or the
// universe's share of its pool is full, the oldest envelopes are dropped. Envelopes are shared and immutable.
// Invariant: memory counts queuedBytes + takenBytes, and queuedBytes <= maxBytes.
type buffer struct {
	maxBytes int64
	// notify is called, without mu, when the reader has something new to take. It must not block.
	notify func()

	mu                      sync.Mutex
	memory                  memlimit.Reservation
	queued, taken           []*peerv1.Envelope
	queuedBytes, takenBytes int64
	missed                  bool
}

func (b *buffer) init(pool *fair.Pool, universe, maxBytes int64, notify func()) {
	b.maxBytes, b.notify = maxBytes, notify
	b.memory.Init(pool, universe)
}

func measureEnvelope(e *peerv1.Envelope) int64 {
	return int64(len(e.Topic) + len(e.Message.Data) + envelopeOverheadBytes)
}

// pushEnvelopes adds envelopes, which measure totalBytes. It returns the number that it dropped, which may include
// some of these.
func (b *buffer) pushEnvelopes(totalBytes int64, envelopes ...*peerv1.Envelope) (droppedCount int) {
	b.mu.Lock()
	wasEmpty := len(b.queued) == 0
	if b.reserveBytes(totalBytes) {
		b.queued, b.queuedBytes = append(b.queued, envelopes...), b.queuedBytes+totalBytes
	} else {
		for _, e := range envelopes {
			droppedCount += b.replaceOldest(e)
		}
	}
	b.missed = b.missed || droppedCount > 0
	b.mu.Unlock()
	if wasEmpty {
		b.notify()
	}
	return droppedCount
}

// replaceOldest drops the oldest envelopes until e fits, and drops e if it never does. It needs mu.
func (b *buffer) replaceOldest(e *peerv1.Envelope) (droppedCount int) {
	size := measureEnvelope(e)
	for ; !b.reserveBytes(size); droppedCount++ {
		if len(b.queued) == 0 {
			return droppedCount + 1
		}
		oldestSize := measureEnvelope(b.queued[0])
		b.memory.MarkReusable(oldestSize)
		b.queued[0] = nil
		b.queued, b.queuedBytes = b.queued[1:], b.queuedBytes-oldestSize
	}
	b.queued, b.queuedBytes = append(b.queued, e), b.queuedBytes+size
	return droppedCount
}

func (b *buffer) reserveBytes(size int64) bool {
	return b.queuedBytes+size <= b.maxBytes && b.memory.Add(context.Background(), size, 0)
}

// markMissed tells the reader that envelopes may have been lost.
func (b *buffer) markMissed() {
	b.mu.Lock()
	b.missed = true
	b.mu.Unlock()
	b.notify()
}

// takeEnvelopes returns the queued envelopes, and whether any were lost. The slice is valid, and counts against
// the pool, until the next call.
func (b *buffer) takeEnvelopes() (envelopes []*peerv1.Envelope, missed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.memory.Subtract(b.takenBytes)
	if clear(b.taken); cap(b.taken) > maxReusedCapacity {
		b.taken = nil
	}
	b.taken, b.queued = b.queued, b.taken[:0]
	b.takenBytes, b.queuedBytes = b.queuedBytes, 0
	missed, b.missed = b.missed, false
	return b.taken, missed
}
