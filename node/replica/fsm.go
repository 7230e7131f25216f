package replica

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

var errIndexMismatch = errors.New("raft and the state machine are not at the same entry")

// fsm adapts a state to one raft instance. The state outlives a restart of the instance, so the
// entries that raft then replays are skipped.
type fsm struct {
	storage
	ctx           context.Context // Ends a snapshot that is being written.
	applied       *atomic.Uint64  // The state's index. Raft's AppliedIndex only means "queued".
	lastRaftIndex uint64          // The last index from this instance.
	captures      *captureRequests
	onApplied     func() // Called after each entry.
	fail          func(error)
	failure       error
}

// applyFailure is the result of an entry that the state could not take. No later one is applied either.
type applyFailure struct{ err error }

func (f *fsm) Apply(entry *raft.Log) (result any) {
	if f.lastRaftIndex = entry.Index; f.failure == nil && entry.Index > f.applied.Load() {
		var err error
		if result, err = f.state.apply(entry); err != nil {
			f.recordFailure(err)
		} else {
			f.captures.captureIfRequested(entry, f.state)
			f.applied.Store(entry.Index)
		}
	}
	if f.failure != nil {
		return applyFailure{f.failure}
	}
	f.onApplied()
	return result
}

func (f *fsm) recordFailure(err error) {
	f.failure = err
	f.fail(err)
}

// StoreConfiguration fetches the entry, because raft omits its term.
func (f *fsm) StoreConfiguration(index uint64, _ raft.Configuration) {
	entry := raft.Log{Index: index}
	if index > f.applied.Load() {
		if err := f.log.GetLog(index, &entry); err != nil {
			f.recordFailure(err)
		}
	}
	f.Apply(&entry)
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	if f.failure != nil {
		return nil, f.failure
	}
	if f.lastRaftIndex != f.applied.Load() {
		return nil, errIndexMismatch // Raft would label the state with another index.
	}
	return f.state.snapshot(f.ctx), nil
}

// Restore installs a leader's snapshot. A Machine that fails to load one may have dropped its old state.
func (f *fsm) Restore(data io.ReadCloser) error {
	err := f.restore(data.(raft.ReadCloserWrapper).WrappedReadCloser().(snapshotReader))
	if _, inMemory := f.state.(*memoryState); inMemory && err != nil {
		f.recordFailure(err)
	}
	return err
}

func (f *fsm) restore(snapshot snapshotReader) error {
	if err := f.state.restore(snapshot); err != nil {
		return err
	}
	f.lastRaftIndex = snapshot.meta.Index
	f.applied.Store(snapshot.meta.Index)
	return nil
}

// persistFunc is a raft.FSMSnapshot that holds nothing.
type persistFunc func(raft.SnapshotSink) error

func (p persistFunc) Persist(sink raft.SnapshotSink) error { return p(sink) }

func (persistFunc) Release() {}
