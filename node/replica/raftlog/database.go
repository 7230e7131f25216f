package raftlog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/playshard/playshard/node/pebbleutil"
)

// database is one Pebble database and its watermark.
type database struct {
	environment
	pebble   *pebble.DB
	format   uint64
	wasClean bool
	dirty    atomic.Bool // There have been commits since the last round.

	syncing   sync.Mutex
	round     uint64
	watermark watermark
}

// openDatabase opens the database in dir. deferred is whether the last run deferred its fsyncs.
func openDatabase(env environment, dir string, deferred bool) (*database, error) {
	db := &database{environment: env}
	err := checkDiskSpace(env.fs, dir)
	if err == nil {
		db.pebble, err = pebbleutil.OpenVerified(dir, newPebbleOptions(env))
		err = ClassifyOpenError(err)
	}
	if err != nil {
		// After a failed write, a file that Pebble then misses does not indicate corruption.
		return nil, fmt.Errorf("open the terms and votes in %s: %w", dir, cmp.Or(context.Cause(env.failure), err))
	}
	if err = db.checkContinuity(); err == nil {
		err = db.checkFormat()
	}
	if err == nil {
		err = db.checkWatermark(dir+watermarkSuffix, deferred)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the terms and votes in %s: %w", dir, err), db.pebble.Close())
	}
	return db, nil
}

// checkContinuity detects a lost table. Pebble treats a damaged record in its manifest as the end of the
// manifest, forgets the table that the record added, and still replays the later write-ahead log. Each
// round deletes the marker of the round before, so a lost table leaves two markers, or no format key.
func (db *database) checkContinuity() error {
	keyCount, markerCount, hasFormat := 0, 0, false
	err := db.scanRange(allKeys, func(key, _ []byte) (bool, error) {
		keyCount++
		hasFormat = hasFormat || bytes.Equal(key, formatKey)
		if bytes.HasPrefix(key, roundMarkerPrefix) {
			markerCount++
		}
		return true, nil
	})
	if err == nil && (markerCount > 1 || keyCount > 0 && !hasFormat) {
		return fmt.Errorf("%w: a table is missing from the manifest", ErrCorrupt)
	}
	return err
}

// advanceRound adds the start of the next round to batch.
func (db *database) advanceRound(batch *pebble.Batch) error {
	db.round++
	return errors.Join(
		batch.Delete(roundMarkerKey(db.round-1), nil),
		batch.Set(roundMarkerKey(db.round), nil, nil),
		batch.Set(roundKey, encodeNumber(db.round), nil),
	)
}

func (db *database) checkFormat() (err error) {
	switch db.format, err = db.getNumber(formatKey); {
	case err != nil:
		return err
	case db.format == 0:
		return db.pebble.Set(formatKey, encodeNumber(formatVersion), pebble.Sync)
	case db.format > formatVersion:
		return fmt.Errorf("%w: it has version %d, and this program reads up to version %d", ErrFormat, db.format, formatVersion)
	}
	return nil
}

func (db *database) checkWatermark(path string, deferred bool) (err error) {
	if db.round, err = db.getNumber(roundKey); err != nil {
		return err
	}
	// Only a commit shows which sequence number Pebble has recovered.
	probe, recoveredRound := db.pebble.NewBatch(), db.round
	defer probe.Close()
	if err := errors.Join(db.advanceRound(probe), probe.Commit(pebble.Sync), context.Cause(db.failure)); err != nil {
		return err
	}
	db.watermark, db.wasClean, err = openWatermark(db.fs, path, recoveredPosition{
		round: recoveredRound, sequence: uint64(probe.SeqNum()), boot: db.boot, deferred: deferred,
	})
	return err
}

// commit returns once the batch has reached the disk.
func (db *database) commit(batch *pebble.Batch) error {
	defer batch.Close()
	if err := context.Cause(db.failure); err != nil {
		return err
	}
	err := batch.Commit(pebble.Sync)
	if err == nil && db.failure.Err() == nil { // walFS reports there, and not to Pebble.
		err = db.watermark.recordCommit(uint64(batch.SeqNum()))
	}
	if err != nil {
		db.fail(err)
	}
	return context.Cause(db.failure)
}

// writeBatch commits what fill puts in a batch.
func (db *database) writeBatch(fill func(*pebble.Batch) error) error {
	batch := db.pebble.NewBatch()
	if err := fill(batch); err != nil {
		return errors.Join(err, batch.Close())
	}
	defer db.dirty.Store(true)
	return db.commit(batch)
}

func (db *database) setValue(key, value []byte) error {
	return db.writeBatch(func(b *pebble.Batch) error { return b.Set(key, value, nil) })
}

func (db *database) deleteKeyRange(s keyRange) error {
	return db.writeBatch(func(b *pebble.Batch) error { return b.DeleteRange(s.start, s.end, nil) })
}

// getValue returns nil if the key is absent.
func (db *database) getValue(key []byte) ([]byte, error) {
	value, closer, err := db.pebble.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, classifyError(err)
	}
	defer closer.Close()
	return bytes.Clone(value), nil
}

func (db *database) getNumber(key []byte) (uint64, error) {
	value, err := db.getValue(key)
	if err != nil {
		return 0, err
	}
	return decodeNumber(value)
}

// scanRange calls visit for each key in order, until visit returns false.
func (db *database) scanRange(s keyRange, visit func(key, value []byte) (more bool, err error)) error {
	iter, err := db.pebble.NewIter(&pebble.IterOptions{LowerBound: s.start, UpperBound: s.end})
	if err != nil {
		return classifyError(err)
	}
	for more := iter.First(); more; more = more && err == nil && iter.Next() {
		more, err = visit(iter.Key(), iter.Value())
	}
	return errors.Join(err, classifyError(iter.Close()))
}

func (db *database) hasKeyIn(s keyRange) (found bool, err error) {
	err = db.scanRange(s, func(_, _ []byte) (bool, error) {
		found = true
		return false, nil
	})
	return found, err
}

// sync raises the watermark past the commits so far.
func (db *database) sync() error {
	db.syncing.Lock()
	defer db.syncing.Unlock()
	if db.dirty.Swap(false) {
		if err := db.syncRound(); err != nil {
			db.fail(err)
		}
	}
	return context.Cause(db.failure)
}

func (db *database) syncRound() error {
	batch := db.pebble.NewBatch()
	if err := errors.Join(db.advanceRound(batch), db.commit(batch)); err != nil {
		return err
	}
	return db.watermark.advanceTo(db.round)
}

func (db *database) close() error {
	synced := db.sync() == nil
	err := db.pebble.Close()
	return errors.Join(err, db.watermark.close(db.round, synced && err == nil && db.failure.Err() == nil))
}

// ClassifyOpenError wraps ErrCorrupt around an error from opening or verifying a Pebble database, unless
// the operating system caused it.
func ClassifyOpenError(err error) error {
	if pebbleutil.IsCorruption(err) {
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return classifyError(err)
}

func classifyError(err error) error {
	if pebble.IsCorruptionError(err) {
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	if err != nil {
		return fmt.Errorf("%w", err) // A logger would print the stack trace in Pebble's own error.
	}
	return nil
}
