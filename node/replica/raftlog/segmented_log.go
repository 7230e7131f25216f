package raftlog

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

const (
	// A segment ends once it passes segmentBytes.
	segmentBytes = 4 << 20
	// Up to maxSpareSegments are kept for reuse, which costs the system less than a new file, and far less
	// to fsync. What they held fails its checksums at another offset.
	maxSpareSegments = 8
	// maxRetainedBufferBytes is the largest buffer that an append leaves for the next.
	maxRetainedBufferBytes = 256 << 10
)

var (
	errClosed   = errors.New("the log is closed")
	errReleased = errors.New("that part of the log has been deleted")
)

// segmentedLog is a directory of segments that form one sequence of records. Records are appended at the end, and
// whole segments are released at the front. An offset counts bytes since the first record ever written.
type segmentedLog struct {
	environment
	dir string

	reading sync.RWMutex // Keeps a file in use from being closed, or deleted, which Windows rejects.
	syncing sync.Mutex   // Held through an fsync, so that mu need not be.

	mu             sync.Mutex
	metadata       logMetadata
	metadataDirty  bool // Its synced has risen since syncMetadata.
	segmentOffsets []int64
	spareOffsets   []int64
	closed         bool
	buffer         []byte
	applied        *atomic.Uint64 // The source of metadata.committed. It may be nil.
	// These are nil unless the segmented log is being written.
	metadataFile vfs.File
	current      vfs.File
	sealed       []vfs.File // Earlier segments that have yet to be fsynced, as has the directory.
}

// createSegmentedLog replaces whatever is in dir by an empty segmented log.
func createSegmentedLog(fs vfs.FS, dir string) error {
	if err := errors.Join(fs.RemoveAll(dir), fs.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	parent := fs.PathDir(dir)
	return errors.Join(writeMetadataFile(fs, dir, logMetadata{}), SyncDir(fs, parent), SyncDir(fs, fs.PathDir(parent)))
}

// openSegmentedLog visits every record, and changes nothing.
func openSegmentedLog(env environment, dir string, visit recordVisitor) (s *segmentedLog, err error) {
	s = &segmentedLog{environment: env, dir: dir}
	if s.metadata, err = readMetadata(s.fs, dir); err != nil {
		return nil, err
	}
	if s.segmentOffsets, err = listSegments(s.fs, dir); err != nil {
		return nil, err
	}
	end, err := s.scanRecords(s.segmentOffsets, s.metadata.start, math.MaxInt64, visit)
	if err != nil {
		return nil, err
	}
	if minEnd := s.metadata.getMinEndOffset(s.bootHash()); end < minEnd {
		return nil, fmt.Errorf("%w: the log in %s ends %d bytes before writes that had been acknowledged", ErrCorrupt, dir, minEnd-end)
	}
	s.metadata.written, s.metadata.boot = end, s.bootHash()
	return s, nil
}

// scanRecords returns where the valid records end. A segment counts only up to the start of the next.
func (s *segmentedLog) scanRecords(segments []int64, from, to int64, visit recordVisitor) (end int64, err error) {
	end = from
	for i, start := range segments {
		limit := to
		if i+1 < len(segments) {
			limit = min(to, segments[i+1])
		}
		if start <= end && end < limit {
			if end, err = scanSegment(s.fs, s.dir, start, end, limit, visit); err != nil {
				break
			}
		}
	}
	return end, err
}

// readRecords visits the records between two offsets. It returns errReleased if they are gone.
func (s *segmentedLog) readRecords(from, to int64, visit recordVisitor) error {
	s.reading.RLock()
	defer s.reading.RUnlock()
	s.mu.Lock()
	segments, start, closed := s.segmentOffsets, s.metadata.start, s.closed
	s.mu.Unlock()
	switch {
	case closed:
		return errClosed
	case from < start:
		return errReleased
	}
	end, err := s.scanRecords(segments, from, to, visit)
	if err == nil && end < to {
		err = fmt.Errorf("%w: the log in %s is damaged at byte %d", ErrCorrupt, s.dir, end)
	}
	if errors.Is(err, ErrCorrupt) {
		s.fail(err)
	}
	return err
}

// openForAppend prepares the segmented log for appends. They go to a new segment, which hides a torn end of
// the last.
//
// It keeps no spare of an earlier run. A loss of power can undo a spare's rename but not the writes to it,
// and those would pass their checksums if it were given the same offset again.
func (s *segmentedLog) openForAppend() (err error) {
	valid, _ := slices.BinarySearch(s.segmentOffsets, s.metadata.written)
	obsolete := min(s.countSegmentsBefore(s.metadata.start), valid)
	if err := s.removeSegments(slices.Concat(s.segmentOffsets[:obsolete], s.segmentOffsets[valid:])); err != nil {
		return err
	}
	s.segmentOffsets = s.segmentOffsets[obsolete:valid]
	if s.metadataFile, err = s.fs.OpenReadWrite(s.fs.PathJoin(s.dir, metadataFileName), vfs.WriteCategoryUnspecified); err != nil {
		return err
	}
	if err = s.startSegment(); err == nil {
		err = SyncDir(s.fs, s.dir)
	}
	return err
}

func (s *segmentedLog) startSegment() error {
	file, err := s.createSegment(s.getSegmentPath(s.metadata.written))
	if err != nil {
		return err
	}
	if s.current != nil {
		s.sealed = append(s.sealed, s.current)
	}
	s.current, s.segmentOffsets = file, append(s.segmentOffsets, s.metadata.written)
	return nil
}

func (s *segmentedLog) createSegment(path string) (vfs.File, error) {
	if len(s.spareOffsets) == 0 {
		return s.fs.Create(path, vfs.WriteCategoryUnspecified)
	}
	spare := s.spareOffsets[0]
	s.spareOffsets = s.spareOffsets[1:]
	return s.fs.ReuseForWrite(s.getSegmentPath(spare), path, vfs.WriteCategoryUnspecified)
}

func (s *segmentedLog) getSegmentPath(segment int64) string {
	return s.fs.PathJoin(s.dir, segmentName(segment))
}

// appendRecords writes the records to the operating system, and returns the offset of the first.
func (s *segmentedLog) appendRecords(records ...*raft.Log) (offset int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.current == nil {
		return 0, errClosed
	}
	offset = s.metadata.written
	return offset, s.tryWrite(func() error { return s.writeRecords(records) })
}

func (s *segmentedLog) writeRecords(records []*raft.Log) error {
	if s.metadata.written-s.segmentOffsets[len(s.segmentOffsets)-1] >= segmentBytes {
		if err := s.startSegment(); err != nil {
			return err
		}
	}
	buffer := s.buffer[:0]
	for _, record := range records {
		buffer = appendRecord(buffer, s.metadata.written+int64(len(buffer)), record)
	}
	if cap(buffer) <= maxRetainedBufferBytes {
		s.buffer = buffer
	}
	if _, err := s.current.Write(buffer); err != nil {
		return err
	}
	s.metadata.written += int64(len(buffer))
	return s.writeMetadata()
}

// getCommitted requires mu.
func (s *segmentedLog) getCommitted() uint64 {
	if s.applied == nil {
		return s.metadata.committed
	}
	return max(s.metadata.committed, s.applied.Load())
}

// saveCommitted writes the metadata if entries have been committed since the last write.
func (s *segmentedLog) saveCommitted() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.metadataFile == nil || s.getCommitted() == s.metadata.committed {
		return nil
	}
	return s.tryWrite(s.writeMetadata)
}

func (s *segmentedLog) writeMetadata() error {
	s.metadata.committed = s.getCommitted()
	s.buffer = s.metadata.appendTo(s.buffer[:0])
	_, err := s.metadataFile.WriteAt(s.buffer, 0)
	return err
}

// sync fsyncs the records so far. Appends continue meanwhile.
func (s *segmentedLog) sync() error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	return s.tryWrite(s.syncRecords)
}

func (s *segmentedLog) syncRecords() error {
	s.mu.Lock()
	m, current, sealed := s.metadata, s.current, s.sealed
	s.sealed = nil
	s.mu.Unlock()
	if current == nil || m.synced == m.written {
		return nil
	}
	err := current.SyncData()
	for _, file := range sealed {
		err = errors.Join(err, file.SyncData(), file.Close())
	}
	if err == nil && len(sealed) > 0 {
		err = SyncDir(s.fs, s.dir)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.metadata.synced, s.metadataDirty = m.written, true
	return s.writeMetadata()
}

// syncMetadata makes sure that after a loss of power, damage to the records fsynced so far is not mistaken
// for a torn end. Commits continue meanwhile.
func (s *segmentedLog) syncMetadata() error {
	s.reading.RLock()
	defer s.reading.RUnlock()
	s.mu.Lock()
	file, dirty := s.metadataFile, s.metadataDirty
	s.metadataDirty = false
	s.mu.Unlock()
	if file == nil || !dirty {
		return nil
	}
	return s.tryWrite(file.SyncData)
}

// releaseBefore deletes the records before offset, and the segments that hold no others.
func (s *segmentedLog) releaseBefore(offset int64) error {
	if err := s.tryWrite(func() error { return s.advanceStart(offset) }); err != nil {
		return err
	}
	s.reading.Lock()
	defer s.reading.Unlock()
	s.mu.Lock()
	obsolete := s.segmentOffsets[:s.countSegmentsBefore(offset)]
	s.segmentOffsets = s.segmentOffsets[len(obsolete):]
	kept := min(len(obsolete), maxSpareSegments-len(s.spareOffsets))
	s.spareOffsets = append(s.spareOffsets, obsolete[:kept]...)
	s.mu.Unlock()
	return s.removeSegments(obsolete[kept:])
}

// countSegmentsBefore returns how many segments hold nothing from offset on.
func (s *segmentedLog) countSegmentsBefore(offset int64) int {
	after, _ := slices.BinarySearch(s.segmentOffsets, offset+1)
	return max(after-1, 0)
}

// advanceStart fsyncs the records before the metadata, whose start must never be beyond them.
func (s *segmentedLog) advanceStart(offset int64) error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	if s.metadataFile == nil {
		return errClosed
	}
	if err := s.syncRecords(); err != nil {
		return err
	}
	s.mu.Lock()
	s.metadata.start = max(s.metadata.start, offset)
	err := s.writeMetadata()
	s.mu.Unlock()
	return errors.Join(err, s.metadataFile.SyncData())
}

func (s *segmentedLog) removeSegments(segments []int64) (err error) {
	for _, start := range segments {
		err = errors.Join(err, s.fs.Remove(s.getSegmentPath(start)))
	}
	return err
}

// close fsyncs everything. An error is the store's failure.
func (s *segmentedLog) close() {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	if s.metadataFile != nil {
		_ = s.tryWrite(s.syncRecords)
		_ = s.saveCommitted()
		_ = s.tryWrite(s.metadataFile.SyncData)
	}
	s.reading.Lock()
	defer s.reading.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range append(s.sealed, s.current, s.metadataFile) {
		if file != nil {
			_ = file.Close() // It has been fsynced, or the store has failed.
		}
	}
	s.sealed, s.current, s.metadataFile, s.buffer = nil, nil, nil, nil
}
