// Package diskstate keeps the state of a raft group in Pebble, so that it can exceed memory.
//
// There is no write-ahead log, because raft's log is one. Each entry is a batch that also records the
// entry's Position, so whatever a crash leaves is the state as of some entry, and says which. The state is
// thereby its own snapshot: Flush replaces writing one, and a View of reading one.
package diskstate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrClosed means that the state has been closed, or that a snapshot has replaced what a View showed.
var ErrClosed = errors.New("the replica's state has been closed or replaced")

// ErrNotReceived means that there is no snapshot to install, and that the state is as it was.
var ErrNotReceived = errors.New("no snapshot has been received")

// Config describes a state.
type Config struct {
	FS  vfs.FS
	Dir string
	// MemoryBytes bounds the cache and the writes that have not been flushed, together.
	MemoryBytes int64
	// Cache, if set, is used in place of a cache of MemoryBytes. It must outlive the state.
	Cache *pebble.Cache
	// ReadOnly opens a state that exists, and changes nothing.
	ReadOnly bool
	// Fail is called when the state can no longer be written, or is found damaged.
	Fail   func(error)
	Logger *slog.Logger

	lowDisk *atomic.Bool // Set by Open. It is true while Compact works on a nearly full disk.
}

// State is a group's keys. Commit and InstallReceived are called one at a time, and all else at any time.
type State struct {
	cfg Config

	receiving sync.Mutex
	// A raft that shuts down lets ReceiveSnapshot continue while InstallReceived still runs.
	installing sync.Mutex
	received   *Position // Of what ReceiveSnapshot has stored, while it waits to be installed.

	mu sync.RWMutex // Held for reading while db is in use.
	db *database    // Nil once closed.
}

// Open opens the state in cfg.Dir, or creates an empty one. Damage is raftlog.ErrCorrupt.
func Open(cfg Config) (*State, error) {
	cfg.lowDisk = new(atomic.Bool)
	name, err := prepareCurrentGeneration(cfg)
	if err != nil {
		return nil, err
	}
	db, err := openDatabase(cfg, name)
	if err != nil {
		return nil, err
	}
	return &State{cfg: cfg, db: db}, nil
}

func (s *State) withDatabase(work func(*database) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.db == nil {
		return ErrClosed
	}
	if err := s.db.err(); err != nil {
		return err
	}
	return work(s.db)
}

// Commit writes what fill puts in the batch, and the position, as one step. Keys that start with a zero
// byte are reserved. After one error every call fails, because an entry cannot be omitted.
func (s *State) Commit(position Position, fill func(*pebble.Batch) error) error {
	return s.withDatabase(func(db *database) error {
		batch := db.pebble.NewIndexedBatch()
		defer batch.Close()
		err := fill(batch)
		if err == nil {
			db.unflushedBytes.Add(int64(batch.Len()))
			err = errors.Join(batch.Set(positionKey, position.encode(), nil), batch.Commit(pebble.NoSync))
		}
		if err != nil {
			db.fail(fmt.Errorf("apply entry %d: %w", position.Index, err))
			return db.err()
		}
		db.snapshots.invalidateCurrent()
		return nil
	})
}

// Read calls read with the keys as of the last Commit, which later ones neither change nor wait for.
func (s *State) Read(read func(pebble.Reader) error) error {
	return s.withDatabase(func(db *database) error {
		snapshot := db.snapshots.acquire(db.pebble)
		defer db.snapshots.release(snapshot)
		return read(snapshot)
	})
}

// NewView keeps the keys as of the last Commit, until it is closed.
func (s *State) NewView() (view *View, err error) {
	err = s.withDatabase(func(db *database) error {
		view = &View{state: s, db: db, snapshot: db.snapshots.acquire(db.pebble)}
		return nil
	})
	return view, err
}

// Flush returns once every Commit before it would survive a loss of power, with the state's resulting size
// on disk. Commits continue meanwhile.
func (s *State) Flush(ctx context.Context) (diskBytes int64, err error) {
	err = s.withDatabase(func(db *database) error {
		if err := db.flush(ctx); err != nil {
			return err
		}
		diskBytes = db.getDiskBytes()
		return nil
	})
	return diskBytes, err
}

// DiskBytes returns the state's size on disk, or 0 if it is closed or has failed.
func (s *State) DiskBytes() (bytes int64) {
	_ = s.withDatabase(func(db *database) error {
		bytes = db.getDiskBytes()
		return nil
	})
	return bytes
}

// Verify reads all of the state, so that damage shows now.
func (s *State) Verify() error {
	return s.withDatabase(func(db *database) error {
		if err := db.verifyTables(); err != nil {
			return err
		}
		iter, err := db.pebble.NewIter(nil)
		if err != nil {
			return classifyError(err)
		}
		for more := iter.First(); more && err == nil; more = iter.Next() {
			_, err = iter.ValueAndErr()
		}
		return classifyError(errors.Join(err, iter.Close()))
	})
}

// ReceiveSnapshot stores what a View of entry index wrote, beside the state, and calls onReceived, which may
// install it. Otherwise it is discarded.
func (s *State) ReceiveSnapshot(index uint64, stream io.Reader, onReceived func()) error {
	s.receiving.Lock()
	defer s.receiving.Unlock()
	if err := s.withDatabase(func(*database) error { return nil }); err != nil {
		return err
	}
	position, err := storeStream(s.cfg, stream)
	if err == nil && position.Index != index {
		err = fmt.Errorf("the snapshot is of entry %d, not of entry %d", position.Index, index)
	}
	if err == nil {
		s.setReceived(&position)
		onReceived()
		s.setReceived(nil)
	}
	return errors.Join(err, s.cfg.FS.RemoveAll(s.cfg.FS.PathJoin(s.cfg.Dir, incomingName)))
}

func (s *State) setReceived(received *Position) {
	s.installing.Lock()
	defer s.installing.Unlock()
	s.received = received
}

// InstallReceived replaces the state by what ReceiveSnapshot has stored. A crash leaves either the one or
// the other.
func (s *State) InstallReceived() error {
	s.installing.Lock()
	defer s.installing.Unlock()
	if s.received == nil {
		return ErrNotReceived
	}
	name, err := promoteIncoming(s.cfg, s.received.Index)
	if err != nil {
		return err
	}
	db, err := openDatabase(s.cfg, name)
	if err != nil {
		return err
	}
	return errors.Join(s.swapDatabase(db).close(), removeOtherGenerations(s.cfg, name))
}

func (s *State) swapDatabase(db *database) (old *database) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, s.db = s.db, db
	return old
}

// Close flushes, which avoids a replay at the next start. It waits for a ReceiveSnapshot, and ends every View.
func (s *State) Close() error {
	s.receiving.Lock()
	defer s.receiving.Unlock()
	db := s.swapDatabase(nil)
	if db == nil {
		return nil
	}
	if !s.cfg.ReadOnly {
		_ = db.flush(context.Background()) // Fail receives an error, and the log has every entry.
	}
	return db.close()
}
