package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

const (
	// recentBytes of the newest entries stay in memory, to be replicated and applied from there.
	recentBytes = 4 << 20
	// recentEntries stay whatever their size: an append names the entry before it.
	recentEntries = 2
	// readAheadBytes are read at once for a follower that is further behind, or for a replay.
	readAheadBytes = 512 << 10
)

// Log is a group's raft.LogStore. It has no gaps, and keeps an entry's index, term, type and data.
// The data is shared with callers, who must not change it.
type Log struct {
	segments *segmentedLog
	group    string
	durable  bool

	writing sync.Mutex // Held through a commit, so that mu need not be.

	mu              sync.Mutex
	firstIndex      uint64  // Meaningless while the log is empty.
	cumulativeBytes []int64 // Entry firstIndex+i has the size cumulativeBytes[i+1]-cumulativeBytes[i],
	recordOffsets   []int64 // and starts at recordOffsets[i].
	recent          entryCache
	readAhead       entryCache
	deleteCount     uint64 // Lets a read from disk see that it may be stale.
}

// replayRecord indexes one record while the log is opened.
func (l *Log) replayRecord(offset int64, record *raft.Log) error {
	switch last := l.lastIndex(); {
	case record.Type == truncateType:
		l.dropSuffix(record.Index)
	case last != 0 && record.Index != last+1:
		return fmt.Errorf("%w: entry %d follows entry %d", ErrCorrupt, record.Index, last)
	default:
		l.indexEntry(offset, record)
	}
	return nil
}

func (l *Log) entryCount() uint64 { return uint64(len(l.cumulativeBytes) - 1) }

func (l *Log) lastIndex() uint64 {
	if l.entryCount() == 0 {
		return 0
	}
	return l.firstIndex + l.entryCount() - 1
}

func (l *Log) indexEntry(offset int64, entry *raft.Log) {
	if l.entryCount() == 0 {
		l.firstIndex = entry.Index
	}
	l.cumulativeBytes = append(l.cumulativeBytes, l.cumulativeBytes[l.entryCount()]+getEntryBytes(entry))
	l.recordOffsets = append(l.recordOffsets, offset)
	l.recent.push(entry)
	for l.recent.bytes > recentBytes && len(l.recent.entries) > recentEntries {
		l.recent.dropOldest()
	}
}

func (l *Log) dropSuffix(index uint64) {
	kept := min(max(index, l.firstIndex)-l.firstIndex, l.entryCount())
	l.cumulativeBytes, l.recordOffsets = l.cumulativeBytes[:kept+1], l.recordOffsets[:kept]
	l.deleteCount++
	l.recent, l.readAhead = entryCache{}, entryCache{}
}

func (l *Log) dropPrefix(index uint64) {
	dropped := index + 1 - l.firstIndex
	l.firstIndex, l.cumulativeBytes, l.recordOffsets = index+1, slices.Clone(l.cumulativeBytes[dropped:]), slices.Clone(l.recordOffsets[dropped:])
	l.deleteCount++
	l.readAhead = entryCache{}
	for len(l.recent.entries) > 0 && l.recent.entries[0].Index <= index {
		l.recent.dropOldest()
	}
}

// Bounds returns the first and last index, or zeros if the log is empty.
func (l *Log) Bounds() (first, last uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(l.firstIndex, l.lastIndex()), l.lastIndex()
}

// BytesAfter returns the size of the entries after index.
func (l *Log) BytesAfter(index uint64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if index >= l.lastIndex() {
		return 0
	}
	return l.cumulativeBytes[l.entryCount()] - l.cumulativeBytes[max(index+1, l.firstIndex)-l.firstIndex]
}

// IndexBeforeTail returns the lowest index after which the log has at most the given size.
func (l *Log) IndexBeforeTail(bytes int64) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	older, _ := slices.BinarySearch(l.cumulativeBytes, l.cumulativeBytes[l.entryCount()]-bytes)
	return l.lastIndex() - l.entryCount() + uint64(older)
}

// TrackCommitted makes the log save the value of applied as its commit index: with  each append, and about
// once a second.
func (l *Log) TrackCommitted(applied *atomic.Uint64) {
	l.segments.mu.Lock()
	defer l.segments.mu.Unlock()
	l.segments.applied = applied
}

// SavedCommitIndex returns the commit index that was last saved, or 0.
func (l *Log) SavedCommitIndex() uint64 {
	l.segments.mu.Lock()
	defer l.segments.mu.Unlock()
	return l.segments.metadata.committed
}

// IsMonotonic makes raft empty the log when it installs a snapshot, where it would leave a gap.
func (*Log) IsMonotonic() bool { return true }

// FirstIndex implements raft.LogStore.
func (l *Log) FirstIndex() (uint64, error) {
	first, _ := l.Bounds()
	return first, nil
}

// LastIndex implements raft.LogStore.
func (l *Log) LastIndex() (uint64, error) {
	_, last := l.Bounds()
	return last, nil
}

// GetLog implements raft.LogStore.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.entryCount() == 0 || index < l.firstIndex || index > l.lastIndex():
		return raft.ErrLogNotFound
	case l.recent.get(index, entry) || l.readAhead.get(index, entry):
		return nil
	}
	offsets, end := l.getReadAheadOffsets(index - l.firstIndex)
	deletes := l.deleteCount
	l.mu.Unlock()
	ahead, err := l.loadEntries(offsets, end)
	l.mu.Lock()
	if err != nil {
		return err
	}
	if l.deleteCount == deletes {
		l.readAhead = ahead
	}
	*entry = ahead.entries[0]
	return nil
}

// getReadAheadOffsets returns the offsets of the entries to read ahead from entry firstIndex+i, and the end of the last.
func (l *Log) getReadAheadOffsets(i uint64) (offsets []int64, end int64) {
	count, _ := slices.BinarySearch(l.cumulativeBytes[i:l.entryCount()], l.cumulativeBytes[i]+readAheadBytes)
	last := i + uint64(count) - 1
	dataBytes := l.cumulativeBytes[last+1] - l.cumulativeBytes[last] - entryOverheadBytes
	return slices.Clone(l.recordOffsets[i : last+1]), l.recordOffsets[last] + recordHeaderBytes + dataBytes
}

// loadEntries reads the entries at offsets. The records between them are truncated entries and truncate records.
func (l *Log) loadEntries(offsets []int64, end int64) (loaded entryCache, err error) {
	err = l.segments.readRecords(offsets[0], end, func(offset int64, record *raft.Log) error {
		if offset == offsets[len(loaded.entries)] {
			loaded.push(record)
		}
		return nil
	})
	if errors.Is(err, errReleased) {
		err = raft.ErrLogNotFound
	}
	return loaded, err
}

// StoreLog implements raft.LogStore.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore. The entries must follow the last one.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	_, last := l.Bounds()
	for _, entry := range entries {
		if last != 0 && entry.Index != last+1 {
			return fmt.Errorf("entry %d cannot follow entry %d in the log of %s", entry.Index, last, l.group)
		}
		last = entry.Index
	}
	offset, err := l.commitRecords(entries...)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, entry := range entries {
		l.indexEntry(offset, entry)
		offset += getRecordBytes(entry)
	}
	return nil
}

// commitRecords returns the offset of the first record, once all have reached the operating system, or the
// disk if the log is durable or one of them has FsyncPrefix.
func (l *Log) commitRecords(records ...*raft.Log) (offset int64, err error) {
	if offset, err = l.segments.appendRecords(records...); err == nil && (l.durable || slices.ContainsFunc(records, needsFsync)) {
		err = l.segments.sync()
	}
	return offset, err
}

// FsyncPrefix starts the data of an entry that every log fsyncs, with all entries before it, before it is acknowledged.
const FsyncPrefix = "\xfefsync\xfe"

func needsFsync(record *raft.Log) bool { return bytes.HasPrefix(record.Data, []byte(FsyncPrefix)) }

// DeleteRange implements raft.LogStore, for a range at either end of the log. One at the front is freed on
// disk, which does not block appends.
func (l *Log) DeleteRange(from, to uint64) error {
	start, err := l.dropRange(from, to)
	if err != nil || start == 0 {
		return err
	}
	return l.segments.releaseBefore(start)
}

// dropRange returns the offset at which the log now starts, or 0 if that has not changed.
func (l *Log) dropRange(from, to uint64) (start int64, err error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	first, last := l.Bounds()
	from, to = max(from, first), min(to, last)
	switch {
	case last == 0 || from > to:
		return 0, nil
	case from > first && to < last:
		return 0, fmt.Errorf("deleting entries %d to %d would leave a gap in the log of %s", from, to, l.group)
	case to < last:
		l.mu.Lock()
		defer l.mu.Unlock()
		l.dropPrefix(to)
		return l.recordOffsets[0], nil
	case from == first:
		from = 1 // A crash can bring back entries from before the first.
	}
	offset, err := l.commitRecords(&raft.Log{Type: truncateType, Index: from})
	if err != nil {
		return 0, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dropSuffix(from); l.entryCount() == 0 {
		start = offset + recordHeaderBytes
	}
	return start, nil
}
