package diskstate

import (
	"bufio"
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const writeBufferBytes = 256 << 10

// bufferedFS writes tables and blob files through a large buffer. Pebble makes a system call for every
// block of 4 KB, and reads neither kind of file before it has synced and closed it.
type bufferedFS struct{ vfs.FS }

func (fs bufferedFS) Unwrap() vfs.FS { return fs.FS }

func (fs bufferedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	if err != nil || !strings.HasSuffix(name, ".sst") && !strings.HasSuffix(name, ".blob") {
		return file, err
	}
	return bufferedFile{file, bufio.NewWriterSize(file, writeBufferBytes)}, nil
}

type bufferedFile struct {
	vfs.File
	buffer *bufio.Writer
}

func (f bufferedFile) Write(p []byte) (int, error) { return f.buffer.Write(p) }
func (f bufferedFile) Sync() error                 { return errors.Join(f.buffer.Flush(), f.File.Sync()) }
func (f bufferedFile) SyncData() error             { return errors.Join(f.buffer.Flush(), f.File.SyncData()) }
func (f bufferedFile) Close() error                { return errors.Join(f.buffer.Flush(), f.File.Close()) }

func (f bufferedFile) SyncTo(length int64) (fullSync bool, err error) {
	if err := f.buffer.Flush(); err != nil {
		return false, err
	}
	return f.File.SyncTo(length)
}
