package diskstate

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// minCheckedBlockBytes is above the size of a blob file's footer, which is Pebble's only read that is not one block.
const minCheckedBlockBytes = 32 << 10

// blobChecksumFS reports a damaged large block of a blob file before Pebble sees it. Pebble would first search
// for a flipped bit with 327,680 checksums of the block, which takes minutes for a 4 MB value.
type blobChecksumFS struct{ vfs.FS }

func (fs blobChecksumFS) Unwrap() vfs.FS { return fs.FS }

func (fs blobChecksumFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := fs.FS.Open(name, options...)
	if err != nil || !strings.HasSuffix(name, ".blob") {
		return file, err
	}
	return checkedBlobFile{file, name}, nil
}

type checkedBlobFile struct {
	vfs.File
	name string
}

func (f checkedBlobFile) ReadAt(buffer []byte, offset int64) (int, error) {
	count, err := f.File.ReadAt(buffer, offset)
	if err != nil || count < minCheckedBlockBytes {
		return count, err
	}
	content, trailer := buffer[:count-block.TrailerLen], buffer[count-block.TrailerLen:]
	checksummer := block.Checksummer{Type: block.ChecksumTypeCRC32c}
	if checksummer.Checksum(content, trailer[0]) != binary.LittleEndian.Uint32(trailer[1:]) {
		return 0, fmt.Errorf("%w: the block at byte %d of %s has the wrong checksum", pebble.ErrCorruption, offset, f.name)
	}
	return count, nil
}
