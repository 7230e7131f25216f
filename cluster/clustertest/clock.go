package clustertest

import (
	"time"

	"github.com/playshard/playshard/node/devstate"
)

// clock is the true time that all the nodes share.
type clock struct {
	// DevState holds the sum of the advances, and the faults that the nodes apply under Config.DevControl.
	DevState *devstate.State

	frozenAt time.Time // Zero if the clock runs.
	origin   time.Time
}

// Now returns the time by which the nodes expire items and count requests, unless SetClockOffset has been called for a majority.
func (c *clock) Now() time.Time {
	now := c.frozenAt
	if now.IsZero() {
		now = time.Now()
	}
	return now.Add(c.DevState.ClockOffset())
}

// Advance lets time pass, frozen or not: it moves every node's wall clock and its monotonic clock.
func (c *clock) Advance(d time.Duration) { c.DevState.AddClockOffset(d) }

func (c *clock) readMonotonic() time.Duration { return c.Now().Sub(c.origin) }

// SetClockOffset steps the wall clock of node i, running or not, so that it is offset from Now.
func (c *Cluster) SetClockOffset(i int, offset time.Duration) {
	c.runners[i].clockOffset.Store(int64(offset))
}
