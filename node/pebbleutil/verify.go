// Package pebbleutil has what the node's Pebble databases share: the logger, the event listener, the
// compaction scheduler, and verification before use.
package pebbleutil

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// IsCorruption reports whether an error from opening or verifying a database is due to its files: any
// error that the operating system did not cause, and a missing file. Pebble marks only some of those.
func IsCorruption(err error) bool {
	_, fromPath := errors.AsType[*fs.PathError](err)
	_, fromCall := errors.AsType[syscall.Errno](err)
	return err != nil && (!fromPath && !fromCall || errors.Is(err, fs.ErrNotExist))
}

// RemoveOptionsFiles deletes the OPTIONS files in dir. They have no checksum and hold no data: Pebble
// writes one at each open, and fails to open if it cannot parse the last.
func RemoveOptionsFiles(files vfs.FS, dir string) error {
	names, err := files.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		if strings.HasPrefix(name, "OPTIONS-") {
			err = errors.Join(err, files.Remove(files.PathJoin(dir, name)))
		}
	}
	return err
}

// OpenVerified is pebble.Open after VerifyTables. It verifies a read-only database, because a writable
// one starts to read its tables in the background at once.
func OpenVerified(dir string, options *pebble.Options) (*pebble.DB, error) {
	if err := RemoveOptionsFiles(options.FS, dir); err != nil {
		return nil, err
	}
	if err := InspectReadOnly(dir, options, func(db *pebble.DB) error { return VerifyTables(db, dir, options) }); err != nil {
		return nil, err
	}
	return pebble.Open(dir, options)
}

// InspectReadOnly opens the database in dir read-only and calls inspect. It does nothing if there is no database.
func InspectReadOnly(dir string, options *pebble.Options, inspect func(*pebble.DB) error) error {
	if _, err := options.FS.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	options = options.Clone()
	options.ReadOnly = true
	db, err := pebble.Open(dir, options)
	if errors.Is(err, pebble.ErrDBDoesNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(inspect(db), db.Close())
}

// VerifyTables checks the checksum of each block in the tables of db, which was opened in dir with
// options. That includes the filter and property blocks, which an iterator does not read.
func VerifyTables(db *pebble.DB, dir string, options *pebble.Options) error {
	levels, err := db.SSTables()
	if err != nil {
		return err
	}
	options = options.Clone()
	options.EnsureDefaults()
	for _, table := range slices.Concat(levels...) {
		path := options.FS.PathJoin(dir, table.BackingSSTNum.String()+".sst")
		// The table existed when db was opened, so if it is missing now, a compaction has replaced it.
		if err := verifyTable(path, options); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("table %s: %w", path, err)
		}
	}
	return nil
}

// verifyTable also checks the format version in the footer, which no checksum covers in older formats.
// With a wrong version, Pebble panics here or at the first read.
func verifyTable(path string, options *pebble.Options) (err error) {
	file, err := options.FS.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cannot decode it: %v", cause)
		}
	}()
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return err
	}
	reader, err := sstable.NewReader(context.Background(), readable, options.MakeReaderOptions())
	if err != nil {
		return err
	}
	format, formatErr := reader.TableFormat()
	properties, err := reader.ReadPropertiesBlock(context.Background(), nil)
	if err := errors.Join(formatErr, err); err != nil {
		return err
	}
	if format.BlockColumnar() != (properties.KeySchemaName != "") {
		return fmt.Errorf("format %s does not match key schema %q", format, properties.KeySchemaName)
	}
	return reader.ValidateBlockChecksums()
}
