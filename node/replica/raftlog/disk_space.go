package raftlog

import (
	"fmt"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// minOpenBytes is the disk space for a manifest and the start of a write-ahead log.
const minOpenBytes = 1 << 20

// checkDiskSpace returns an error for a database whose write-ahead logs could not be turned into tables. Pebble
// would try forever. What cannot be measured, as in a new database, is left to Pebble.
func checkDiskSpace(fs vfs.FS, dir string) error {
	needed := uint64(minOpenBytes)
	names, _ := fs.List(dir)
	for _, name := range names {
		if info, err := fs.Stat(fs.PathJoin(dir, name)); err == nil && strings.HasSuffix(name, ".log") {
			needed += uint64(info.Size())
		}
	}
	if usage, err := fs.GetDiskUsage(dir); err == nil && usage.AvailBytes < needed {
		return fmt.Errorf("%w: opening needs %d free bytes, and the disk has %d", syscall.ENOSPC, needed, usage.AvailBytes)
	}
	return nil
}
