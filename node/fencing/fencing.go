// Package fencing holds the state that memory and durable groups both keep to reject delayed Ops: grants of
// an earlier generation, versions of an earlier epoch, and loads of an earlier restore.
package fencing

import (
	"math"
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Allowance is a group's share of a quota. It outlives the data that it counts.
type Allowance struct {
	Bytes      int64
	Generation uint64
}

// Grant applies a GRANT, unless this generation or a later one has been seen.
func (a *Allowance) Grant(op *peerv1.Op) {
	if op.Generation > a.Generation {
		*a = Allowance{op.AllowanceBytes, op.Generation}
	}
}

// Recall applies a RECALL. It does not change what a later generation granted.
func (a *Allowance) Recall(op *peerv1.Op) {
	if op.Generation >= a.Generation {
		*a = Allowance{0, op.Generation}
	}
}

// MoveWithPartition adjusts the allowance for a partition of bytes that begins or ceases to count in the group,
// and returns the change in the bytes in use. If it ceases, grants up to generation become invalid.
func (a *Allowance) MoveWithPartition(wasCounted, isCounted bool, bytes int64, generation uint64) (growth int64) {
	switch {
	case wasCounted == isCounted:
		return 0
	case isCounted:
		a.Bytes += min(bytes, math.MaxInt64-a.Bytes)
		return bytes
	default:
		*a = Allowance{max(a.Bytes-bytes, 0), max(a.Generation, generation)}
		return -bytes
	}
}

// CheckGrowth returns the rejection of a write that would add growth to the bytes in use, or nil if it fits.
func (a Allowance) CheckGrowth(op *peerv1.Op, used, growth int64) *peerv1.Result {
	switch {
	case growth <= 0:
		return nil
	case op.NoGrowth:
		return &peerv1.Result{Code: peerv1.Code_NO_CAPACITY}
	case used+growth > a.Bytes:
		return &peerv1.Result{Code: peerv1.Code_NO_ALLOWANCE, Bytes: used, GrowthBytes: growth}
	default:
		return nil
	}
}

// EpochShift is the number of low bits in a serial number that count within an epoch.
const EpochShift = 48

// Serials issues numbers that a group never repeats, even after it has lost the end of its log.
type Serials struct {
	// Last would take twenty years at full speed to reach the top 16 bits, which rise with the epoch.
	Last  uint64
	Epoch uint64
}

// Next issues a number.
func (s *Serials) Next() uint64 {
	s.Last++
	return s.Last
}

// BeginEpoch applies a BEGIN_EPOCH and reports whether the epoch is new. It raises the high bits by one
// for each epoch, missed ones included. They are the epoch itself unless a restore or a move has raised them too.
func (s *Serials) BeginEpoch(op *peerv1.Op) bool {
	if op.Generation <= s.Epoch {
		return false
	}
	*s = Serials{(s.Last>>EpochShift + op.Generation - s.Epoch) << EpochShift, op.Generation}
	return true
}

// RaiseEpoch makes the high bits of all later numbers at least serialEpoch.
func (s *Serials) RaiseEpoch(serialEpoch uint64) { s.Last = max(s.Last, serialEpoch<<EpochShift) }

// Restore is the restore of a backup that has begun and not ended. The zero value is none.
type Restore struct {
	Backup  string
	Attempt uint64
}

// Begin applies a BEGIN_RESTORE.
func (r *Restore) Begin(op *peerv1.Op, serials *Serials) {
	*r = Restore{strings.Clone(op.Key), op.Generation}
	serials.Last = max(serials.Last, op.Generation)
}

// IsCurrentAttempt reports whether a LOAD or an END_RESTORE belongs to this attempt.
func (r *Restore) IsCurrentAttempt(op *peerv1.Op) bool { return op.Generation == r.Attempt }

// End applies an END_RESTORE.
func (r *Restore) End(op *peerv1.Op) peerv1.Code {
	if !r.IsCurrentAttempt(op) {
		return peerv1.Code_ABANDONED
	}
	*r = Restore{}
	return peerv1.Code_OK
}
