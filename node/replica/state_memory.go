package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/memlimit"
)

// memoryState is a Machine, and its latest snapshot in raft's own checksummed files.
type memoryState struct {
	*raft.FileSnapshotStore
	machine Machine
	memory  *memlimit.Account
	dir     string // Of the snapshots.
}

func openMemoryState(h *Host, group string, machine Machine) (*memoryState, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(h.groupDir(group), 1, newRaftLogger(h.cfg.Logger))
	if err != nil {
		return nil, err
	}
	return &memoryState{files, machine, h.memory, filepath.Join(h.groupDir(group), "snapshots")}, nil
}

// removeSnapshots deletes the snapshot directories that match, while none is being written. Raft keeps
// forever one that it could not finish, or whose removal was interrupted after meta.json had gone.
func (in *instance) removeSnapshots(match func(name string) bool) error {
	if in.replica.isOnDisk() {
		return nil
	}
	dir := filepath.Join(in.replica.host.groupDir(in.replica.cfg.Group), "snapshots")
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if match(entry.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// removeUnfinishedSnapshots must follow a snapshot that failed, as on a full disk.
func (in *instance) removeUnfinishedSnapshots() {
	if err := in.removeSnapshots(func(name string) bool { return strings.HasSuffix(name, ".tmp") }); err != nil {
		in.replica.logger.Warn("could not remove an unfinished snapshot", "error", err)
	}
}

func (s *memoryState) getLatestSnapshot() (raft.SnapshotMeta, error) {
	snapshots, err := s.List()
	if len(snapshots) == 0 {
		return raft.SnapshotMeta{}, err
	}
	return *snapshots[0], nil
}

// Open verifies the snapshot's checksum before it returns.
func (s *memoryState) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, data, err := s.FileSnapshotStore.Open(id)
	if err == nil {
		return meta, snapshotReader{data, meta}, nil
	}
	if _, fromSystem := errors.AsType[*fs.PathError](err); !fromSystem || errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: snapshot %s: %w", ErrCorrupt, id, err)
	}
	return nil, nil, err
}

func (s *memoryState) verify(snapshot raft.SnapshotMeta) error {
	if snapshot.Index == 0 {
		return nil
	}
	_, data, err := s.Open(snapshot.ID)
	if err != nil {
		return err
	}
	return data.Close()
}

func (*memoryState) receiveSnapshot(uint64, io.Reader, func()) error {
	return errors.New("a state in memory cannot take the snapshot of one on disk")
}

func (*memoryState) close() error { return nil }

func (*memoryState) loadMachine() (uint64, error) { return 0, nil }

func (s *memoryState) apply(entry *raft.Log) (result any, _ error) {
	if isMachineCommand(entry) {
		result = s.machine.Apply(entry.Index, entry.Data)
	}
	return result, nil
}

func (s *memoryState) captureState() (io.WriterTo, error) { return s.machine.Snapshot(), nil }

func (s *memoryState) snapshot(ctx context.Context) raft.FSMSnapshot {
	captured := s.machine.Snapshot()
	return persistFunc(func(sink raft.SnapshotSink) error {
		defer s.memory.OpenSnapshot()()
		_, err := captured.WriteTo(&throttledWriter{ctx: ctx, to: sink, memory: s.memory, resumedAt: time.Now()})
		return err
	})
}

func (s *memoryState) restore(snapshot snapshotReader) error { return s.machine.Restore(snapshot) }

// After each snapshotWorkInterval of work, a snapshot sleeps for twice as long as it has worked, up to
// maxSnapshotDelay.
const (
	snapshotWorkInterval = 2 * time.Millisecond
	maxSnapshotDelay     = 20 * time.Millisecond
)

// throttledWriter limits its caller to about a third of a core, and fails once ctx has ended. Replicas take
// their snapshots together, and where they share a machine, calls would wait for a core behind them. It
// does not sleep near the memory ceiling, because a snapshot keeps overwritten items alive until it ends.
type throttledWriter struct {
	ctx       context.Context
	to        io.Writer
	memory    *memlimit.Account
	resumedAt time.Time
}

func (w *throttledWriter) Write(p []byte) (int, error) {
	if worked := time.Since(w.resumedAt); worked >= snapshotWorkInterval {
		if w.memory.MeasureLiveBytes() < memlimit.ComputeResumeLevel(w.memory.Limit()) {
			concurrency.Sleep(w.ctx, min(2*worked, maxSnapshotDelay))
		}
		w.resumedAt = time.Now()
	}
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.to.Write(p)
}
