package raftlog

import (
	"errors"
	"fmt"
	"io/fs"
	"math"

	"github.com/hashicorp/raft"
)

// KeepReadableEntries reduces the group's log, which may be damaged, to the last run of readable entries that continues
// a snapshot at snapshotIndex and snapshotTerm. If there is no such run, the log becomes empty. The next
// OpenLog deletes the rest, so the caller should first copy LogDir.
func (s *Store) KeepReadableEntries(group string, snapshotIndex, snapshotTerm uint64) error {
	s.replaceOpenLog(group, nil)
	dir := s.getLogDir(group)
	run, err := findLastRun(&segmentedLog{environment: s.environment, dir: dir}, snapshotIndex, snapshotTerm)
	if err != nil {
		return fmt.Errorf("salvage the log of %s: %w", group, err)
	}
	if run == (logMetadata{}) {
		return s.createLog(group)
	}
	if err := writeMetadataFile(s.fs, dir, run); err != nil {
		return fmt.Errorf("salvage the log of %s: %w", group, err)
	}
	return s.db.setValue(segmentedLogKey(group), []byte{1})
}

// findLastRun returns the bounds of the run, or the zero value. After damage, it resumes at the next
// segment, which is the next offset at which a record is known to start.
func findLastRun(segmentLog *segmentedLog, snapshotIndex, snapshotTerm uint64) (run logMetadata, err error) {
	segments, err := listSegments(segmentLog.fs, segmentLog.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return run, err
	}
	stored, err := readMetadata(segmentLog.fs, segmentLog.dir) // Without metadata, the search starts at the first segment.
	if err != nil && !errors.Is(err, ErrCorrupt) {
		return run, err
	}
	scannedTo := int64(-1)
	for _, start := range append([]int64{stored.start}, segments...) {
		if start < stored.start || start <= scannedTo {
			continue
		}
		log, hasSnapshotEntry := &Log{cumulativeBytes: []int64{0}}, false
		end, err := segmentLog.scanRecords(segments, start, math.MaxInt64, func(offset int64, record *raft.Log) error {
			if err := log.replayRecord(offset, record); err != nil {
				return err
			}
			if record.Index <= snapshotIndex { // A truncate record, whose term is 0, deletes the snapshot's entry.
				hasSnapshotEntry = record.Index == snapshotIndex && record.Term == snapshotTerm
			}
			return nil
		})
		if err != nil && !errors.Is(err, ErrCorrupt) {
			return run, err
		}
		if first, _ := log.Bounds(); hasSnapshotEntry || first == snapshotIndex+1 {
			run = logMetadata{start: start, synced: end, written: end}
		}
		scannedTo = end
	}
	return run, nil
}
