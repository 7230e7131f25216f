// Package clustertime is a node's estimate of the cluster time: its monotonic clock plus an offset that
// follows the median of the members' wall clocks. The wall clocks of a minority cannot move it.
//
// The package does no I/O. Its caller collects a [Round] of samples, and passes it to [Clock.Update].
package clustertime

import (
	"sync/atomic"
	"time"
)

// MaxSkew is how far a wall clock may be from the cluster time and still count as correct.
const MaxSkew = 5 * time.Second

// IsSkewed reports whether a wall clock that is offset from the cluster time counts as wrong.
func IsSkewed(offset time.Duration) bool { return offset.Abs() > MaxSkew }

var processStart = time.Now()

// SystemMonotonic reads the operating system's monotonic clock, which may stop while the machine is suspended.
func SystemMonotonic() time.Duration { return time.Since(processStart) }

// Clock provides the cluster time. Its methods take no lock and allocate nothing. Update must not be called
// concurrently with itself.
type Clock struct {
	wall      func() time.Time
	monotonic func() time.Duration

	offsetUs     atomic.Int64 // Cluster time minus monotonic time.
	wallOffsetUs atomic.Int64 // Wall clock minus cluster time, as of the last Update.
	isSet        atomic.Bool
}

// New returns a clock that is not set. Only the Unix time of wall's results is used.
func New(wall func() time.Time, monotonic func() time.Duration) *Clock {
	c := &Clock{wall: wall, monotonic: monotonic}
	c.offsetUs.Store(wall().UnixMicro() - monotonic().Microseconds())
	return c
}

// NewStandalone returns the clock of a cluster with one member, which is set from the start.
func NewStandalone(wall func() time.Time, monotonic func() time.Duration) *Clock {
	c := New(wall, monotonic)
	c.isSet.Store(true)
	return c
}

// IsSet reports whether the cluster time is known. Until then Now follows this node's wall clock as it was
// at the start, and must not decide anything.
func (c *Clock) IsSet() bool { return c.isSet.Load() }

// Now returns the cluster time. It steps, in either direction, when a majority of the wall clocks does.
func (c *Clock) Now() time.Time {
	return time.UnixMicro(c.monotonic().Microseconds() + c.offsetUs.Load())
}

// Read returns the cluster time and the monotonic time of one instant, in milliseconds.
func (c *Clock) Read() (nowMs, monotonicMs int64) {
	monotonic := c.monotonic()
	return (monotonic.Microseconds() + c.offsetUs.Load()) / 1000, monotonic.Milliseconds()
}

// Monotonic returns a time that never steps. Only differences between its results have a meaning.
func (c *Clock) Monotonic() time.Time { return processStart.Add(c.monotonic()) }

// WallOffset returns how far this node's wall clock was ahead of the cluster time at the last Update.
func (c *Clock) WallOffset() time.Duration {
	const maxUs = int64(1<<63-1) / 1000
	return time.Duration(min(max(c.wallOffsetUs.Load(), -maxUs), maxUs)) * time.Microsecond
}

// Reading returns what this node reports to its peers.
func (c *Clock) Reading() Reading {
	reading := Reading{WallUs: c.wall().UnixMicro(), IsSet: c.IsSet()}
	reading.ClusterUs = c.Now().UnixMicro()
	return reading
}

// Measure calls read, which returns some node's Reading, and records the monotonic time around it.
func (c *Clock) Measure(read func() Reading) Sample {
	sentUs := c.monotonic().Microseconds()
	reading := read()
	return Sample{Reading: reading, SentUs: sentUs, ReceivedUs: c.monotonic().Microseconds()}
}

// HasWallStepped reports whether this node's wall clock has stepped since the last Update.
func (c *Clock) HasWallStepped() bool {
	expectedUs := c.offsetUs.Load() + c.wallOffsetUs.Load()
	own := c.Measure(c.Reading)
	return absDifference(own.findNearestOffset(own.WallUs, expectedUs), expectedUs) > toleranceUs
}

// Update adjusts the clock by a round of samples, and returns by how much it has moved.
func (c *Clock) Update(round Round) time.Duration {
	beforeUs := c.offsetUs.Load()
	offsetUs, isSet := round.estimateOffset(beforeUs)
	c.offsetUs.Store(offsetUs)
	c.wallOffsetUs.Store(round.Own.findNearestOffset(round.Own.WallUs, offsetUs) - offsetUs)
	c.isSet.Store(isSet)
	return time.UnixMicro(offsetUs).Sub(time.UnixMicro(beforeUs))
}
