package pebbleutil

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
)

// NewEventListener returns a listener that calls fail for corruption and for a failed flush or compaction.
// By default Pebble panics on the first, and retries the second forever while commits block.
func NewEventListener(fail func(error)) *pebble.EventListener {
	return &pebble.EventListener{
		BackgroundError: func(err error) {
			if !errors.Is(err, pebble.ErrCancelledCompaction) {
				fail(err)
			}
		},
		DataCorruption: func(info pebble.DataCorruptionInfo) { fail(info.Details) },
	}
}

// NewLogger adapts logger for Pebble, whose informational messages it logs at the debug level.
func NewLogger(logger *slog.Logger) pebble.Logger { return pebbleLogger{logger} }

type pebbleLogger struct{ logger *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.logger.Debug("pebble", "message", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.logger.Error("pebble", "message", fmt.Sprintf(format, args...))
}

// Fatalf must not return. raftlog.GuardFS hides from Pebble the errors of a full disk that would lead here.
func (pebbleLogger) Fatalf(format string, args ...any) {
	panic("fatal pebble error: " + fmt.Sprintf(format, args...))
}
