package diskstate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/playshard/playshard/node/pebbleutil"
	"github.com/playshard/playshard/node/platform"
	"github.com/playshard/playshard/node/replica/raftlog"
)

// maxMemTables is how many memtables may wait to be flushed before commits do. They take half the memory.
const maxMemTables = 4

// database is one generation of a state.
type database struct {
	pebble        *pebble.DB
	snapshots     sharedSnapshots
	getWriteError func() error // What raftlog.Guard has hidden from Pebble.
	failure       context.Context
	fail          func(error)
	// unflushedBytes is the size of the commits since the last flush ended.
	unflushedBytes atomic.Int64

	verifyTables func() error
}

func openDatabase(cfg Config, name string) (*database, error) {
	dir := cfg.FS.PathJoin(cfg.Dir, name)
	if _, err := cfg.FS.Stat(cfg.FS.PathJoin(dir, damagedName)); err == nil {
		return nil, fmt.Errorf("%w: the state in %s has been found damaged", raftlog.ErrCorrupt, dir)
	}
	failure, fail := context.WithCancelCause(context.Background())
	db := &database{failure: failure}
	var once sync.Once
	db.fail = func(err error) {
		once.Do(func() {
			// After a write error, Pebble may read a blob file that was never completed. That is no damage.
			err = fmt.Errorf("the state in %s: %w", dir, classifyError(cmp.Or(db.getWriteError(), err)))
			if errors.Is(err, raftlog.ErrCorrupt) && !cfg.ReadOnly {
				err = errors.Join(err, markDamaged(cfg.FS, dir))
			}
			fail(err)
			cfg.Fail(err)
		})
	}
	options := db.newOptions(cfg)
	options.FS, db.getWriteError = raftlog.GuardFS(bufferedFS{blobChecksumFS{cfg.FS}})
	db.verifyTables = func() error { return raftlog.ClassifyOpenError(pebbleutil.VerifyTables(db.pebble, dir, options)) }
	err := pebbleutil.RemoveOptionsFiles(cfg.FS, dir)
	if err == nil {
		err = checkBlobs(dir, options)
	}
	if err == nil {
		db.pebble, err = pebble.Open(dir, options)
	}
	if err != nil {
		if failed := db.getWriteError(); failed != nil {
			return nil, fmt.Errorf("open the state in %s: %w", dir, failed)
		}
		return nil, fmt.Errorf("open the state in %s: %w", dir, raftlog.ClassifyOpenError(err))
	}
	if err := db.err(); err != nil {
		return nil, errors.Join(err, db.close())
	}
	return db, nil
}

func (db *database) newOptions(cfg Config) *pebble.Options {
	options := &pebble.Options{
		Logger:             pebbleutil.NewLogger(cfg.Logger),
		FormatMajorVersion: pebble.FormatValueSeparation,
		DisableWAL:         true,
		ReadOnly:           cfg.ReadOnly,
		// The ports leave a third of the file descriptors, for several states and the logs.
		MaxOpenFiles: min(platform.GetOpenFileLimit()/16, 1000),
		// Pebble counts the memtables toward the cache.
		Cache:                       cfg.Cache,
		CacheSize:                   cfg.MemoryBytes,
		MemTableSize:                uint64(cfg.MemoryBytes / 2 / maxMemTables),
		MemTableStopWritesThreshold: maxMemTables,
		L0CompactionThreshold:       10,
		L0StopWritesThreshold:       32,
		LBaseMaxBytes:               256 << 20,
		EventListener:               pebbleutil.NewEventListener(db.fail),
	}
	options.EventListener.FlushEnd = func(pebble.FlushInfo) { db.unflushedBytes.Store(0) }
	options.TargetFileSizes[0] = 8 << 20
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // Each level inherits from the one above.
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	// Longer values are stored in blob files. Compactions then move little but keys, and those fit in the cache.
	options.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled: true, MinimumSize: 512, MaxBlobReferenceDepth: 100, RewriteMinimumAge: minBlobAge, TargetGarbageRatio: cfg.getGarbageRatio(),
		}
	}
	return options
}

func (db *database) err() error {
	if err := db.getWriteError(); err != nil {
		db.fail(err)
	}
	return context.Cause(db.failure)
}

func (db *database) flush(ctx context.Context) error {
	if err := db.err(); err != nil {
		return err
	}
	flushed, err := db.pebble.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-db.failure.Done():
	case <-flushed:
	}
	return db.err()
}

func (db *database) getDiskBytes() int64 {
	metrics := db.pebble.Metrics()
	return metrics.Total().TablesSize + int64(metrics.BlobFiles.LiveSize)
}

func (db *database) close() error {
	db.snapshots.close()
	return db.pebble.Close()
}

func classifyError(err error) error {
	if pebble.IsCorruptionError(err) && !errors.Is(err, raftlog.ErrCorrupt) {
		return fmt.Errorf("%w: %w", raftlog.ErrCorrupt, err)
	}
	return err
}
