package wire

import (
	"context"
	"io"
	"sync/atomic"
	"time"
)

// HeartbeatInterval is how often each end of a client's framed connection sends an empty message.
const HeartbeatInterval = 5 * time.Second

// activityReader records that something has arrived.
type activityReader struct {
	io.Reader
	hasRead atomic.Bool
}

func (r *activityReader) Read(into []byte) (int, error) {
	count, err := r.Reader.Read(into)
	if count > 0 {
		r.hasRead.Store(true)
	}
	return count, err
}

// RunHeartbeats sends heartbeats until ctx ends, or nothing has arrived for maxMissedCount intervals. It then closes the
// connection. TCP alone would retransmit to a machine that has lost power for about 15 minutes.
func (c *FramedConn) RunHeartbeats(ctx context.Context, maxMissedCount int) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer c.Close()
	go func() { // A write can block.
		for waitForHeartbeat(ctx) {
			_, _ = c.conn.Write(make([]byte, lengthBytes)) // The reader sees a broken connection too.
		}
	}()
	for missedCount := 0; missedCount < maxMissedCount && waitForHeartbeat(ctx); {
		if missedCount++; c.activity.hasRead.Swap(false) {
			missedCount = 0
		}
	}
}

// waitForHeartbeat returns false if ctx ends first.
func waitForHeartbeat(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(HeartbeatInterval):
		return true
	}
}

// ReadFrameLength is ReadLength, but skips heartbeats.
func (c *FramedConn) ReadFrameLength(maxBytes int) (length int, err error) {
	for length == 0 && err == nil {
		length, err = c.ReadLength(maxBytes)
	}
	return length, err
}
