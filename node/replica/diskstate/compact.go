package diskstate

import (
	"context"
	"math"
	"time"

	"github.com/playshard/playshard/node/concurrency"
)

const (
	// compactionRangeBytes is about how much of the bottom level Compact rewrites at a time, which bounds
	// the free space that it needs.
	compactionRangeBytes = 64 << 20

	// Pebble rewrites blob files of at least minBlobAge while more than a ratio of their values are dead.
	minBlobAge          = 10 * time.Second
	defaultGarbageRatio = 0.3
	lowDiskGarbageRatio = 0.01
	blobPollInterval    = time.Second
)

// Compact returns the space of deleted keys to the file system. Pebble does that by itself only as further
// writes arrive. With lowDisk it also rewrites blob files that hold little garbage. Commits continue
// meanwhile.
func (s *State) Compact(ctx context.Context, lowDisk bool) error {
	var bounds [][]byte
	err := s.withDatabase(func(db *database) (err error) {
		if err = db.flush(ctx); err == nil {
			bounds, err = db.splitKeyRange()
		}
		return err
	})
	for index := 1; index < len(bounds) && err == nil; index++ {
		err = s.withDatabase(func(db *database) error { return db.pebble.Compact(ctx, bounds[index-1], bounds[index], false) })
	}
	if err != nil {
		return err
	}
	return s.rewriteBlobs(ctx, lowDisk)
}

// splitKeyRange returns ascending keys that divide all keys into ranges of about compactionRangeBytes.
func (db *database) splitKeyRange() ([][]byte, error) {
	levels, err := db.pebble.SSTables()
	if err != nil {
		return nil, err
	}
	bounds, rangeBytes := [][]byte{{0}}, uint64(0)
	for _, table := range levels[len(levels)-1] {
		if rangeBytes >= compactionRangeBytes {
			bounds, rangeBytes = append(bounds, table.Smallest.UserKey), 0
		}
		rangeBytes += table.Size
	}
	return append(bounds, []byte{0xff}), nil
}

// rewriteBlobs waits while Pebble reduces the garbage in blob files. Pebble looks for such work after a
// flush, and not when a file reaches minBlobAge, so each poll flushes.
func (s *State) rewriteBlobs(ctx context.Context, lowDisk bool) error {
	s.cfg.lowDisk.Store(lowDisk)
	defer s.cfg.lowDisk.Store(false)
	leastGarbageBytes, progressedAt := uint64(math.MaxUint64), time.Now()
	for time.Since(progressedAt) < minBlobAge+2*blobPollInterval {
		done := false
		err := s.withDatabase(func(db *database) error {
			blobs := db.pebble.Metrics().BlobFiles
			garbageBytes := blobs.ValueSize - min(blobs.ReferencedValueSize, blobs.ValueSize)
			if garbageBytes < leastGarbageBytes {
				leastGarbageBytes, progressedAt = garbageBytes, time.Now()
			}
			if done = float64(garbageBytes) <= s.cfg.getGarbageRatio()*float64(blobs.ValueSize); done {
				return nil
			}
			return db.flush(ctx)
		})
		if done || err != nil {
			return err
		}
		if !concurrency.Sleep(ctx, blobPollInterval) {
			return ctx.Err()
		}
	}
	return nil // The rest is garbage that an open View needs, or that new writes replace as fast as it goes.
}

func (c Config) getGarbageRatio() float64 {
	if c.lowDisk.Load() {
		return lowDiskGarbageRatio
	}
	return defaultGarbageRatio
}

// GetUnflushedBytes estimates the committed data that has yet to take space on disk.
func (s *State) GetUnflushedBytes() (bytes int64) {
	_ = s.withDatabase(func(db *database) error { // A state that is closed or has failed flushes nothing.
		bytes = db.unflushedBytes.Load()
		return nil
	})
	return bytes
}
