package replica

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"

	"github.com/playshard/playshard/node/replica/diskstate"
	"github.com/playshard/playshard/node/replica/transport"
)

const (
	// The ids of a state's snapshots: itself, and the one that a leader is installing.
	ownSnapshot, installedSnapshot = "own", "installed"
)

// diskState is a DiskMachine and its keys. Its snapshot is whatever was last flushed, and so costs no
// copy. What it sends to a follower is the keys as they are at that moment.
type diskState struct {
	*diskstate.State
	machine DiskMachine
	fail    func(error)

	releaseCache func()

	position   diskstate.Position // Of the last entry applied.
	flushed    atomic.Pointer[raft.SnapshotMeta]
	installing atomic.Pointer[raft.SnapshotMeta]
}

// openDiskState opens a state without a machine only to read it.
func openDiskState(h *Host, group string, machine DiskMachine) (*diskState, error) {
	s := &diskState{machine: machine, fail: h.store.Fail}
	if machine == nil {
		s.fail = func(error) {} // The reader gets the error, and the other groups continue.
	}
	cache, shareBytes, releaseCache := h.cache.acquireCache(h.memory)
	s.releaseCache = releaseCache
	var err error
	s.State, err = diskstate.Open(diskstate.Config{
		FS:          h.cfg.LogFS,
		Dir:         h.stateDir(group),
		Cache:       cache,
		MemoryBytes: shareBytes,
		ReadOnly:    machine == nil,
		Fail:        s.fail,
		Logger:      h.cfg.Logger.With("group", group),
	})
	if err != nil {
		s.releaseCache()
		return nil, err
	}
	if err := s.loadPosition(); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

// loadPosition reads the position of keys that have just been opened, and so are all on disk.
func (s *diskState) loadPosition() error {
	err := s.Read(func(keys pebble.Reader) (err error) {
		s.position, err = diskstate.ReadPosition(keys)
		return err
	})
	s.flushed.Store(newSnapshotMeta(s.position, s.DiskBytes()))
	return err
}

func newSnapshotMeta(position diskstate.Position, size int64) *raft.SnapshotMeta {
	meta := &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: ownSnapshot, Index: position.Index, Term: position.Term, ConfigurationIndex: position.MembersIndex, Size: size,
	}
	if position.MembersIndex != 0 {
		meta.Configuration = raft.DecodeConfiguration(position.Members)
	}
	return meta
}

func (s *diskState) getLatestSnapshot() (raft.SnapshotMeta, error) { return *s.flushed.Load(), nil }

func (s *diskState) verify(raft.SnapshotMeta) error { return s.Verify() }

func (s *diskState) receiveSnapshot(index uint64, data io.Reader, onReceived func()) error {
	return s.ReceiveSnapshot(index, data, onReceived)
}

func (s *diskState) close() error {
	defer s.releaseCache()
	return s.Close()
}

func (s *diskState) loadMachine() (uint64, error) { return s.position.Index, s.Read(s.machine.Load) }

func (s *diskState) apply(entry *raft.Log) (result any, err error) {
	position := s.position
	position.Index, position.Term = entry.Index, entry.Term
	if entry.Type == raft.LogConfiguration {
		position.MembersIndex, position.Members = entry.Index, entry.Data
	}
	err = s.Commit(position, func(batch *pebble.Batch) (err error) {
		if isMachineCommand(entry) {
			result, err = s.machine.Apply(batch, entry.Index, entry.Data)
		}
		return err
	})
	if err == nil {
		s.position = position
	}
	return result, err
}

func (s *diskState) captureState() (io.WriterTo, error) { return s.NewView() }

func (s *diskState) snapshot(ctx context.Context) raft.FSMSnapshot {
	position := s.position
	return persistFunc(func(raft.SnapshotSink) error {
		size, err := s.Flush(ctx)
		if err == nil {
			s.flushed.Store(newSnapshotMeta(position, size))
		}
		return err
	})
}

// restore cannot be undone halfway, so its failure is the host's.
func (s *diskState) restore(snapshotReader) error {
	err := s.InstallReceived()
	if errors.Is(err, diskstate.ErrNotReceived) { // The replica is stopping, and has discarded the snapshot.
		return err
	}
	if err == nil {
		err = s.loadPosition()
	}
	if err == nil {
		_, err = s.loadMachine()
	}
	if err != nil {
		s.fail(err)
	}
	return err
}

// List implements raft.SnapshotStore.
func (s *diskState) List() ([]*raft.SnapshotMeta, error) {
	if flushed := s.flushed.Load(); flushed.Index > 0 {
		return []*raft.SnapshotMeta{flushed}, nil
	}
	return nil, nil
}

// Create implements raft.SnapshotStore. Nothing is written to the sink: the replica's own snapshot is a
// flush, and one from a leader has been received before raft is notified.
func (s *diskState) Create(_ raft.SnapshotVersion, index, term uint64, _ raft.Configuration, _ uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	s.installing.Store(&raft.SnapshotMeta{Index: index, Term: term})
	return emptySink{}, nil
}

// Open implements raft.SnapshotStore. Raft uses the description that it returns, and not by List's.
func (s *diskState) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	if id == installedSnapshot {
		meta := s.installing.Load()
		return meta, snapshotReader{io.NopCloser(strings.NewReader("")), meta}, nil
	}
	view, err := s.NewView()
	if err != nil {
		return nil, nil, err
	}
	var position diskstate.Position
	if err := view.Read(func(keys pebble.Reader) (err error) { position, err = diskstate.ReadPosition(keys); return err }); err != nil {
		return nil, nil, errors.Join(err, view.Close())
	}
	return newSnapshotMeta(position, transport.UnknownSize), struct {
		io.Reader
		io.Closer
	}{view.Reader(), view}, nil
}

type emptySink struct{}

func (emptySink) ID() string    { return installedSnapshot }
func (emptySink) Close() error  { return nil }
func (emptySink) Cancel() error { return nil }

func (emptySink) Write([]byte) (int, error) {
	return 0, errors.New("a state on disk cannot take the snapshot of one in memory")
}

// Read calls read with the keys of a DiskMachine, as of the last entry applied. Applies do not wait for it.
func (r *Replica) Read(read func(keys pebble.Reader) error) error {
	if s, ok := r.storage.state.(*diskState); ok {
		return s.Read(read)
	}
	return errors.New("the replica's state is not on disk")
}
