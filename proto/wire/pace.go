package wire

import (
	"context"
	"time"
)

const (
	// A frame of at least minBusyFrameLength requests is busy: there are enough callers to fill the next.
	minBusyFrameLength = 8
	// maxFrameDelay bounds the delay of the frame that follows a busy one.
	maxFrameDelay = 5 * time.Millisecond
)

// pacer prevents a busy pipe from sending many small frames, each of which costs both ends system calls and a
// wake-up. After a busy frame, a smaller one waits for the node's next response, as in Nagle's algorithm. The node
// is still busy meanwhile, and would mostly have queued those requests.
type pacer struct {
	responded  chan struct{} // Signalled for each frame of responses.
	expiry     *time.Timer
	busyLength int // The length of the last frame, if that was busy.
}

func newPacer() *pacer {
	return &pacer{responded: make(chan struct{}, 1), expiry: time.NewTimer(0)}
}

// recordFrame records the length of a frame that is about to be sent.
func (p *pacer) recordFrame(requests int) {
	if p.busyLength = 0; requests < minBusyFrameLength {
		return
	}
	p.busyLength = requests
	p.expiry.Reset(maxFrameDelay)
	drainChannel(p.responded)
}

// delayFrame blocks until a frame with that number of requests may be sent, and reports whether it waited.
func (p *pacer) delayFrame(ctx context.Context, requests int) (waited bool) {
	if requests >= p.busyLength {
		return false
	}
	select {
	case <-p.responded:
	case <-p.expiry.C:
	case <-ctx.Done():
	}
	p.busyLength = 0
	return true
}
