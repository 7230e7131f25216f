package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// watermark is a small file beside a database that distinguishes corruption from a torn write.
//
// Pebble recovers the valid prefix of its write-ahead log, so by itself it treats corruption in the middle
// as the end, and silently loses what follows. Each round of syncing therefore commits its number, fsyncs,
// and then records the number here. A database that is behind its watermark has lost data.
//
// Between rounds, each commit records its sequence number. The database must have reached that too, unless
// its fsyncs are deferred and the machine may have booted since.
type watermark struct {
	file    vfs.File
	writing *sync.Mutex // A vfs.File need not be safe for concurrent use.
}

const watermarkSuffix = ".synced"

// The file holds a round; a byte that is 1 while the database is open or after it has crashed; the
// sequence number of a commit; and a hash of the boot in which that was made.
const (
	openOffset     = 8
	sequenceOffset = 9
	bootOffset     = 17
	watermarkBytes = 25
)

// recoveredPosition is how far a database has been recovered, and where.
type recoveredPosition struct {
	round    uint64
	sequence uint64 // The next to be used.
	boot     string
	deferred bool
}

func (p recoveredPosition) bootHash() []byte { return encodeNumber(xxhash.Sum64String(p.boot)) }

func (p recoveredPosition) isBehind(recorded []byte) bool {
	keptAll := !p.deferred || p.boot != "" && bytes.Equal(recorded[bootOffset:], p.bootHash())
	return p.round < binary.BigEndian.Uint64(recorded) || keptAll && p.sequence <= binary.BigEndian.Uint64(recorded[sequenceOffset:])
}

// openWatermark checks a database, and marks it as open.
func openWatermark(fs vfs.FS, path string, at recoveredPosition) (w watermark, wasClean bool, err error) {
	w.writing = new(sync.Mutex)
	if w.file, err = fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified); err != nil {
		return w, false, err
	}
	recorded := make([]byte, watermarkBytes)
	n, err := w.file.ReadAt(recorded, 0)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
	case at.isBehind(recorded):
		// Each opening uses a sequence number, so the failure must be persisted.
		err = errors.Join(fmt.Errorf("%w: the database ends before writes that had been acknowledged", ErrCorrupt), w.advanceTo(math.MaxUint64), w.file.Sync())
	default:
		_, err = w.file.WriteAt(slices.Concat(recorded[:openOffset], []byte{1}, encodeNumber(0), at.bootHash()), 0)
		err = errors.Join(err, w.file.Sync(), SyncDir(fs, fs.PathDir(path)))
	}
	if err != nil {
		return w, false, errors.Join(err, w.file.Close())
	}
	return w, recorded[openOffset] == 0 && (n > openOffset || at.round == 0), nil
}

// recordCommit, like raise, may leave the watermark too low.
func (w watermark) recordCommit(sequence uint64) error {
	return w.writeAt(encodeNumber(sequence), sequenceOffset)
}

func (w watermark) writeAt(content []byte, offset int64) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	_, err := w.file.WriteAt(content, offset)
	return err
}

// advanceTo needs no fsync: a watermark that is too low only detects less.
func (w watermark) advanceTo(round uint64) error {
	return w.writeAt(append(encodeNumber(round), 1), 0)
}

func (w watermark) close(round uint64, clean bool) error {
	if !clean {
		return w.file.Close()
	}
	_, err := w.file.WriteAt(append(encodeNumber(round), 0), 0)
	return errors.Join(err, w.file.Sync(), w.file.Close())
}

// SyncDir makes the creations, renames and removals in a directory survive a loss of power.
func SyncDir(fs vfs.FS, path string) error {
	dir, err := fs.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
