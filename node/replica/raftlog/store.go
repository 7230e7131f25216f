// Package raftlog keeps the logs, terms and votes of a node's raft groups.
//
// Terms and votes are in one Pebble database, which fsyncs every commit. Each group has its own segmented
// log, in which an append is one write by the caller's goroutine. It is fsynced at once if the group is
// durable, and otherwise about once a second.
package raftlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	syncInterval = time.Second
	databaseName = "durable"
)

var (
	// ErrCorrupt means that stored data is damaged or missing.
	ErrCorrupt = errors.New("stored raft data is corrupt")
	// ErrFormat means that another version of the program wrote the data.
	ErrFormat = errors.New("stored raft data is in an unknown format")
)

// environment is what the parts of a store share.
type environment struct {
	fs      vfs.FS
	boot    string
	logger  *slog.Logger
	failure context.Context // Ends with the first failure as its cause.
	fail    context.CancelCauseFunc
}

// tryWrite runs write unless the store has failed. An error from write fails the store.
func (env environment) tryWrite(write func() error) error {
	if env.failure.Err() == nil {
		err := write()
		if err == nil {
			return nil
		}
		env.fail(err)
	}
	return context.Cause(env.failure)
}

func (env environment) bootHash() uint64 {
	if env.boot == "" {
		return 0
	}
	return xxhash.Sum64String(env.boot)
}

// Store holds the logs of any number of groups. After one write has failed, all writes fail: what
// reached the disk is then unknown, and only opening the store again can tell.
type Store struct {
	environment
	dir      string
	db       *database
	wasClean bool

	stop   context.CancelFunc
	syncer sync.WaitGroup

	mu       sync.Mutex
	openLogs map[string]*segmentedLog // Those that are being written, by group.
}

// Open opens or creates the store in dir. boot names this boot of the machine, or is empty if unknown.
func Open(fs vfs.FS, dir, boot string, logger *slog.Logger) (*Store, error) {
	failure, fail := context.WithCancelCause(context.Background())
	env := environment{fs: fs, boot: boot, logger: logger, failure: failure, fail: fail}
	db, err := openDatabase(env, fs.PathJoin(dir, databaseName), false)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(failure)
	s := &Store{environment: env, dir: dir, db: db, wasClean: db.wasClean, stop: stop, openLogs: map[string]*segmentedLog{}}
	if err := s.recoverLogs(); err != nil {
		fail(err) // So that this is no clean stop.
		return nil, errors.Join(fmt.Errorf("open the raft logs in %s: %w", dir, err), s.Close())
	}
	s.syncer.Go(func() { s.syncPeriodically(ctx) })
	return s, nil
}

func (s *Store) recoverLogs() error {
	if s.db.format == pebbleFormat {
		if err := s.migrateFormat1(); err != nil {
			return err
		}
	}
	if !s.wasClean { // From here on, whatever a segmented log is found to hold counts as fsynced.
		if err := syncTree(s.fs, s.getLogDir("")); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return s.removeMigrated()
}

func syncTree(files vfs.FS, path string) error {
	info, err := files.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		file, err := files.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	}
	names, err := files.List(path)
	for _, name := range names {
		err = errors.Join(err, syncTree(files, files.PathJoin(path, name)))
	}
	return errors.Join(err, SyncDir(files, path))
}

func (s *Store) getLogDir(group string) string { return s.fs.PathJoin(s.dir, "groups", group) }

// OpenLog opens the group's log and reads all of it, so that damage shows now, as ErrCorrupt. It closes the
// group's last Log.
func (s *Store) OpenLog(group string, durable bool) (*Log, error) {
	if created, err := s.db.getValue(segmentedLogKey(group)); err != nil {
		return nil, err
	} else if created == nil {
		if err := s.createLog(group); err != nil {
			return nil, err
		}
	}
	l, err := s.OpenLogReadOnly(group)
	if err != nil {
		return nil, err
	}
	l.durable, err = durable, s.tryWrite(l.segments.openForAppend)
	s.replaceOpenLog(group, l.segments)
	return l, err
}

// createLog records the log in the database, so that its loss is never mistaken for an empty log.
func (s *Store) createLog(group string) error {
	s.replaceOpenLog(group, nil)
	if err := s.tryWrite(func() error { return createSegmentedLog(s.fs, s.getLogDir(group)) }); err != nil {
		return err
	}
	return s.db.setValue(segmentedLogKey(group), []byte{1})
}

// OpenLogReadOnly is Log for a caller that only reads.
func (s *Store) OpenLogReadOnly(group string) (*Log, error) {
	s.replaceOpenLog(group, nil)
	l := &Log{group: group, cumulativeBytes: []int64{0}}
	created, err := s.db.getValue(segmentedLogKey(group))
	if created != nil {
		l.segments, err = openSegmentedLog(s.environment, s.getLogDir(group), l.replayRecord)
	}
	if err != nil {
		return nil, fmt.Errorf("read the log of %s: %w", group, err)
	}
	return l, nil
}

// replaceOpenLog closes the segmented log that the group was writing. next may be nil.
func (s *Store) replaceOpenLog(group string, next *segmentedLog) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := s.openLogs[group]; last != nil {
		last.close()
	}
	if s.openLogs[group] = next; next == nil {
		delete(s.openLogs, group)
	}
}

func (s *Store) listOpenLogs() []*segmentedLog {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.openLogs))
}

func (s *Store) syncPeriodically(ctx context.Context) {
	ticker := time.NewTicker(syncInterval)
	defer ticker.Stop()
	for s.Sync() == nil {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Sync fsyncs everything that has been written.
func (s *Store) Sync() error {
	for _, segments := range s.listOpenLogs() {
		if err := cmp.Or(segments.sync(), segments.saveCommitted(), segments.syncMetadata()); err != nil {
			return err
		}
	}
	return s.db.sync()
}

// StoppedCleanly reports whether the store is new, or was last closed with everything fsynced.
func (s *Store) StoppedCleanly() bool { return s.wasClean }

// Fail makes all writes fail, as if one had.
func (s *Store) Fail(err error) { s.fail(err) }

// Failed is closed when a write has failed.
func (s *Store) Failed() <-chan struct{} { return s.failure.Done() }

// Err returns the failure, if there has been one.
func (s *Store) Err() error { return context.Cause(s.failure) }

// HasGroup reports whether the group has a term, a vote or any other value.
func (s *Store) HasGroup(group string) (bool, error) { return s.db.hasKeyIn(valueKeyRange(group)) }

// CloseLog closes the files of the group's last Log.
func (s *Store) CloseLog(group string) { s.replaceOpenLog(group, nil) }

// LogDir returns the directory of the group's log.
func (s *Store) LogDir(group string) string { return s.getLogDir(group) }

// DatabasePaths returns the files and directories that hold the terms and votes of the store in dir.
// Some may not exist. Without them the store opens with no group, and KeepReadableEntries can read its logs.
func DatabasePaths(files vfs.FS, dir string) (paths []string) {
	// A database without its watermark would appear intact, so the watermarks are last.
	for _, name := range []string{deferredName, databaseName, deferredName + watermarkSuffix, databaseName + watermarkSuffix} {
		paths = append(paths, files.PathJoin(dir, name))
	}
	return paths
}

// DropGroup deletes the group's log, and then its term and vote.
func (s *Store) DropGroup(group string) error {
	s.replaceOpenLog(group, nil)
	err := s.fs.RemoveAll(s.getLogDir(group))
	if err == nil {
		err = errors.Join(s.db.deleteKeyRange(groupKeyRange(group)), s.db.sync())
	}
	if err != nil {
		return fmt.Errorf("drop the log of %s: %w", group, err)
	}
	return nil
}

// Close fsyncs and closes the store. Its logs must be out of use.
func (s *Store) Close() error {
	s.stop()
	s.syncer.Wait()
	for _, segments := range s.listOpenLogs() {
		segments.close()
	}
	return s.db.close()
}
