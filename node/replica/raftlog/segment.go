package raftlog

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

// A segment is a file of records, named for the offset in the log at which it starts. A record is the
// length of its data in 4 bytes, a checksum in 4, an index in 8, a term in 8, a type in 1, and the data.
// The checksum covers what follows it, and starts from the record's offset.
const (
	segmentSuffix     = ".log"
	recordHeaderBytes = 25
	// A record of truncateType deletes the entries from its index on. Any other is an entry.
	truncateType raft.LogType = 0xff
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func segmentName(start int64) string { return fmt.Sprintf("%020d%s", start, segmentSuffix) }

// listSegments returns the start offsets of the segments in dir, in ascending order.
func listSegments(files vfs.FS, dir string) (starts []int64, err error) {
	names, err := files.List(dir)
	for _, name := range names {
		if start, err := strconv.ParseInt(strings.TrimSuffix(name, segmentSuffix), 10, 64); err == nil && name == segmentName(start) {
			starts = append(starts, start)
		}
	}
	slices.Sort(starts)
	return starts, err
}

func getRecordBytes(record *raft.Log) int64 { return recordHeaderBytes + int64(len(record.Data)) }

func appendRecord(buffer []byte, offset int64, record *raft.Log) []byte {
	start := len(buffer)
	buffer = binary.BigEndian.AppendUint32(buffer, uint32(len(record.Data)))
	buffer = binary.BigEndian.AppendUint32(buffer, 0)
	buffer = binary.BigEndian.AppendUint64(buffer, record.Index)
	buffer = binary.BigEndian.AppendUint64(buffer, record.Term)
	buffer = append(append(buffer, byte(record.Type)), record.Data...)
	binary.BigEndian.PutUint32(buffer[start+4:], crc32.Update(uint32(offset), castagnoli, buffer[start+8:]))
	return buffer
}

// recordVisitor receives a record and its offset.
type recordVisitor func(offset int64, record *raft.Log) error

// scanSegment visits the records that lie between two offsets, and returns where the valid ones end.
func scanSegment(files vfs.FS, dir string, start, from, to int64, visit recordVisitor) (end int64, err error) {
	file, err := files.Open(files.PathJoin(dir, segmentName(start)))
	if err != nil {
		return from, wrapMissingAsCorrupt(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return from, err
	}
	to = min(to, start+info.Size())
	records := bufio.NewReaderSize(io.NewSectionReader(file, from-start, max(to-from, 0)), 64<<10)
	for end = from; to-end >= recordHeaderBytes; {
		record, err := readRecord(records, end, to-end)
		if record == nil {
			return end, err
		}
		if err := visit(end, record); err != nil {
			return end, err
		}
		end += getRecordBytes(record)
	}
	return end, nil
}

// readRecord returns nil if the next availableBytes do not start with a valid record.
func readRecord(records io.Reader, offset, availableBytes int64) (*raft.Log, error) {
	header := make([]byte, recordHeaderBytes)
	if _, err := io.ReadFull(records, header); err != nil {
		return nil, err
	}
	length, index := int64(binary.BigEndian.Uint32(header)), binary.BigEndian.Uint64(header[8:])
	if length > availableBytes-recordHeaderBytes || index == 0 {
		return nil, nil
	}
	record := &raft.Log{Index: index, Term: binary.BigEndian.Uint64(header[16:]), Type: raft.LogType(header[24]), Data: make([]byte, length)}
	if _, err := io.ReadFull(records, record.Data); err != nil {
		return nil, err
	}
	if crc32.Update(crc32.Update(uint32(offset), castagnoli, header[8:]), castagnoli, record.Data) != binary.BigEndian.Uint32(header[4:]) {
		return nil, nil
	}
	return record, nil
}

func wrapMissingAsCorrupt(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return err
}
