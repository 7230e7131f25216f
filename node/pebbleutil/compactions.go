package pebbleutil

import "github.com/cockroachdb/pebble/v2"

// ImmediateScheduler is a pebble.CompactionScheduler for a small database, whose compactions need no limit.
// Pebble's own would wake an idle process ten times a second.
type ImmediateScheduler struct{}

// TrySchedule grants every compaction.
func (ImmediateScheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	return true, grantHandle{}
}

// Register does nothing, because no compaction ever waits.
func (ImmediateScheduler) Register(int, pebble.DBForCompaction) {}

// Unregister implements pebble.CompactionScheduler.
func (ImmediateScheduler) Unregister() {}

// UpdateGetAllowedWithoutPermission implements pebble.CompactionScheduler.
func (ImmediateScheduler) UpdateGetAllowedWithoutPermission() {}

type grantHandle struct{}

func (grantHandle) Started()                                          {}
func (grantHandle) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (grantHandle) CumulativeStats(pebble.CompactionGrantHandleStats) {}
func (grantHandle) Done()                                             {}
