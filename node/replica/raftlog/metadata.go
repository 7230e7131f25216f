package raftlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	metadataFileName = "mark"
	boundsBytes      = 4*8 + crc32.Size
	metadataBytes    = 2*boundsBytes + 8 + crc32.Size
)

// logMetadata holds the bounds of a segmentedLog, and distinguishes corruption from a torn write: both end the
// valid records, but only corruption ends them before an offset that they are known to have reached. It is
// a small file, which is written after the records and fsynced about once a second. If a loss of power
// leaves it too low, it only detects less. Invariant: start <= synced <= written.
type logMetadata struct {
	start   int64  // Data before it may have been deleted.
	synced  int64  // Data before it has been fsynced.
	written int64  // Data before it has been written to the operating system,
	boot    uint64 // in the boot that has this hash. Zero is an unknown boot.

	committed uint64 // The entries up to this index are committed. Later ones may be.
}

// getMinEndOffset returns the offset that the log must reach when it is opened in boot.
func (m logMetadata) getMinEndOffset(boot uint64) int64 {
	if boot != 0 && boot == m.boot {
		return m.written
	}
	return m.synced
}

// appendTo encodes the bounds twice, so that either copy can be damaged, and then the commit index. Each
// part has a checksum. A file of format 2 ends after the first.
func (m logMetadata) appendTo(encoded []byte) []byte {
	for range 2 {
		encoded = appendChecksummed(encoded, uint64(m.start), uint64(m.synced), uint64(m.written), m.boot)
	}
	return appendChecksummed(encoded, m.committed)
}

func appendChecksummed(encoded []byte, numbers ...uint64) []byte {
	start := len(encoded)
	for _, n := range numbers {
		encoded = binary.BigEndian.AppendUint64(encoded, n)
	}
	return binary.BigEndian.AppendUint32(encoded, crc32.Checksum(encoded[start:], castagnoli))
}

// decodeChecksummed returns nil if the checksum at the end of encoded does not match.
func decodeChecksummed(encoded []byte) (numbers []uint64) {
	content, checksum := encoded[:len(encoded)-crc32.Size], encoded[len(encoded)-crc32.Size:]
	if crc32.Checksum(content, castagnoli) != binary.BigEndian.Uint32(checksum) {
		return nil
	}
	for number := range slices.Chunk(content, 8) {
		numbers = append(numbers, binary.BigEndian.Uint64(number))
	}
	return numbers
}

func readMetadata(fs vfs.FS, dir string) (m logMetadata, err error) {
	file, err := fs.Open(fs.PathJoin(dir, metadataFileName))
	if err != nil {
		return m, wrapMissingAsCorrupt(err)
	}
	defer file.Close()
	encoded := make([]byte, metadataBytes)
	if _, err := file.ReadAt(encoded, 0); err != nil && !errors.Is(err, io.EOF) {
		return m, err
	}
	bounds := decodeChecksummed(encoded[:boundsBytes])
	if bounds == nil {
		bounds = decodeChecksummed(encoded[boundsBytes : 2*boundsBytes])
	}
	if bounds == nil {
		return m, fmt.Errorf("%w: the metadata file in %s fails its checksum", ErrCorrupt, dir)
	}
	m = logMetadata{start: int64(bounds[0]), synced: int64(bounds[1]), written: int64(bounds[2]), boot: bounds[3]}
	if committed := decodeChecksummed(encoded[2*boundsBytes:]); committed != nil {
		m.committed = committed[0]
	}
	return m, nil
}

// writeMetadataFile replaces the metadata of a segmented log that is not open.
func writeMetadataFile(fs vfs.FS, dir string, m logMetadata) error {
	file, err := fs.Create(fs.PathJoin(dir, metadataFileName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(m.appendTo(nil))
	return errors.Join(err, file.Sync(), file.Close(), SyncDir(fs, dir))
}
