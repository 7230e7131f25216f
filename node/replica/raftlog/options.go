package raftlog

import (
	"github.com/cockroachdb/pebble/v2"

	"github.com/playshard/playshard/node/pebbleutil"
)

// newPebbleOptions suits a few small values.
func newPebbleOptions(env environment) *pebble.Options {
	options := &pebble.Options{
		FS:                          &walFS{FS: env.fs, env: env},
		Logger:                      pebbleutil.NewLogger(env.logger),
		FormatMajorVersion:          pebble.FormatWALSyncChunks,
		CacheSize:                   1 << 20,
		MemTableSize:                256 << 10,
		EventListener:               pebbleutil.NewEventListener(func(err error) { env.fail(classifyError(err)) }),
		MemTableStopWritesThreshold: 64,
		L0StopWritesThreshold:       1000,
	}
	options.Experimental.CompactionScheduler = pebbleutil.ImmediateScheduler{}
	return options
}
