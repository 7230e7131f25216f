package ownership

import "errors"

// ErrExportEnded means that a copy cannot continue: its move has ended, or the source can no longer tell what
// has changed since it began.
var ErrExportEnded = errors.New("the copy of the partition was interrupted by an abort, a flush, a purge, a clock step, a snapshot or too many changes")

// Progress says what remains of a copy after a chunk.
type Progress int

const (
	// Scanning means that some items have never been read.
	Scanning Progress = iota
	// CatchingUp means that some items have changed since they were read.
	CatchingUp
	// CaughtUp means that nothing remains, until the next write.
	CaughtUp
)

// MaxChanges bounds the changed items and results that a source tracks for one copy, at about 100 bytes each.
const MaxChanges = 1 << 20

// MaxClockGapMs is how far the time in a partition's last chunk may be ahead of the target's. A larger gap
// means that only one of the groups has seen a step of the cluster time, and fails the move.
const MaxClockGapMs = 1000
