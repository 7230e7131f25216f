package raftlog

import (
	"context"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// walFS keeps the errors of Pebble's write-ahead logs, blob files and manifest from Pebble, which would
// panic. An error fails the store instead, after which nothing more is written and no commit succeeds.
type walFS struct {
	vfs.FS
	env environment
}

// GuardFS lets another Pebble database handle a full disk without a panic. Once failure returns an error,
// commits seem to succeed and are lost, until the database is opened again.
func GuardFS(fs vfs.FS) (guarded vfs.FS, failure func() error) {
	failed, fail := context.WithCancelCause(context.Background())
	return &walFS{FS: fs, env: environment{failure: failed, fail: fail}}, func() error { return context.Cause(failed) }
}

func (fs *walFS) Unwrap() vfs.FS { return fs.FS }

func (fs *walFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.create(name, func() (vfs.File, error) { return fs.FS.Create(name, category) })
}

func (fs *walFS) ReuseForWrite(oldName, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.create(name, func() (vfs.File, error) { return fs.FS.ReuseForWrite(oldName, name, category) })
}

func (fs *walFS) create(name string, open func() (vfs.File, error)) (file vfs.File, err error) {
	base := fs.PathBase(name)
	if !strings.HasSuffix(base, ".log") && !strings.HasSuffix(base, ".blob") && !strings.HasPrefix(base, "MANIFEST-") && !strings.HasPrefix(base, "marker.") {
		return open()
	}
	if fs.env.tryWrite(func() error { file, err = open(); return err }) != nil {
		return vfs.NewMem().Create("discarded", vfs.WriteCategoryUnspecified)
	}
	return &guardedFile{File: file, env: fs.env}, nil
}

// Remove keeps everything once the store has failed. Pebble may believe that it has recorded what
// replaces the file.
func (fs *walFS) Remove(name string) error {
	if fs.env.failure.Err() != nil {
		return nil
	}
	return fs.FS.Remove(name)
}

// guardedFile reports its errors to the store alone.
type guardedFile struct {
	vfs.File
	env environment
}

func (f *guardedFile) Write(p []byte) (int, error) {
	_ = f.env.tryWrite(func() error { _, err := f.File.Write(p); return err })
	return len(p), nil
}

func (f *guardedFile) Sync() error {
	_ = f.env.tryWrite(f.File.Sync)
	return nil
}

func (f *guardedFile) SyncData() error {
	_ = f.env.tryWrite(f.File.SyncData)
	return nil
}

func (f *guardedFile) SyncTo(length int64) (fullSync bool, _ error) {
	_ = f.env.tryWrite(func() (err error) { fullSync, err = f.File.SyncTo(length); return err })
	return fullSync, nil
}

func (f *guardedFile) Close() error {
	if err := f.File.Close(); err != nil {
		f.env.fail(err)
	}
	return nil
}
