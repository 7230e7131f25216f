package wire

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPacerDelaysOnlySmallerFrameAfterBusyFrame(t *testing.T) {
	const never = time.Hour
	for name, c := range map[string]struct {
		last, next                      int
		readyAt, responseAt, expectedAt time.Duration // After the last frame.
	}{
		"after a quiet frame":  {last: minBusyFrameLength - 1, next: 1, responseAt: never},
		"as long as the last":  {last: 50, next: 50, responseAt: never},
		"until a response":     {last: 50, next: 49, responseAt: time.Millisecond, expectedAt: time.Millisecond},
		"with no response":     {last: minBusyFrameLength, next: 1, readyAt: time.Millisecond, responseAt: never, expectedAt: maxFrameDelay},
		"after a response":     {last: 50, next: 1, readyAt: 2 * time.Millisecond, responseAt: time.Millisecond, expectedAt: 2 * time.Millisecond},
		"long after the frame": {last: 50, next: 1, readyAt: time.Second, responseAt: never, expectedAt: time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, sent := newPacer(), time.Now()
			notifyChannel(p.responded) // A response from before the frame does not count.
			p.recordFrame(c.last)
			defer time.AfterFunc(c.responseAt, func() { notifyChannel(p.responded) }).Stop()
			time.Sleep(c.readyAt)
			p.delayFrame(t.Context(), c.next)
			assert.Equal(t, c.expectedAt, time.Since(sent), name)
		})
	}
}
