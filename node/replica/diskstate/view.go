package diskstate

import (
	"io"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/cockroachdb/pebble/v2"
)

// View is a state as of one entry. It copies nothing, but keeps on disk what later entries replace.
// It is for one goroutine at a time.
type View struct {
	state    *State
	db       *database
	snapshot *pebble.Snapshot // Nil once closed.
}

// Read calls  read with the keys. Stopping the replica waits for read, which must therefore wait for nothing
// but the disk: a long scan reads a page per call.
func (v *View) Read(read func(pebble.Reader) error) error {
	return v.state.withDatabase(func(db *database) error {
		if db != v.db || v.snapshot == nil {
			return ErrClosed
		}
		return read(v.snapshot)
	})
}

// Reader returns every key and value, in the form that State.ReceiveSnapshot takes.
func (v *View) Reader() io.Reader { return &streamReader{view: v} }

// WriteTo writes what Reader returns.
func (v *View) WriteTo(w io.Writer) (int64, error) { return io.Copy(w, v.Reader()) }

// Hash is the same on every replica that has applied the same entries.
func (v *View) Hash() (uint64, error) {
	digest := xxhash.New()
	_, err := v.WriteTo(digest)
	return digest.Sum64(), err
}

// Close may be called more than once, and never fails.
func (v *View) Close() error {
	if v.snapshot != nil {
		v.db.snapshots.release(v.snapshot)
		v.snapshot = nil
	}
	return nil
}

// sharedSnapshots lets all readers between two commits share one of Pebble's snapshots, because closing one has
// Pebble look for compactions.
type sharedSnapshots struct {
	mu        sync.Mutex
	current   *pebble.Snapshot // Holds one reference itself.
	refCounts map[*pebble.Snapshot]int
}

func (v *sharedSnapshots) acquire(db *pebble.DB) *pebble.Snapshot {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.refCounts == nil {
		v.refCounts = map[*pebble.Snapshot]int{}
	}
	if v.current == nil {
		v.current = db.NewSnapshot()
		v.refCounts[v.current] = 1
	}
	v.refCounts[v.current]++
	return v.current
}

func (v *sharedSnapshots) release(snapshot *pebble.Snapshot) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.releaseLocked(snapshot)
}

func (v *sharedSnapshots) invalidateCurrent() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.releaseLocked(v.current)
	v.current = nil
}

func (v *sharedSnapshots) releaseLocked(snapshot *pebble.Snapshot) {
	switch refCount := v.refCounts[snapshot]; {
	case refCount == 1:
		delete(v.refCounts, snapshot)
		_ = snapshot.Close() // It never fails.
	case refCount > 1:
		v.refCounts[snapshot]--
	}
}

func (v *sharedSnapshots) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for snapshot := range v.refCounts {
		_ = snapshot.Close()
	}
	v.refCounts, v.current = nil, nil
}
