package replica

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"
)

// snapshotSyncBytes is how much of a snapshot is written between two fsyncs. One fsync of a whole snapshot would
// block the disk, and so every durable group's commits, for as long as it takes to write.
const snapshotSyncBytes = 4 << 20

// Create implements raft.SnapshotStore.
func (s *memoryState) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, transport raft.Transport) (raft.SnapshotSink, error) {
	sink, err := s.FileSnapshotStore.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, err
	}
	return &syncingSink{SnapshotSink: sink, path: filepath.Join(s.dir, sink.ID()+".tmp", "state.bin")}, nil
}

// syncingSink fsyncs a snapshot as it grows. Raft's sink does not expose its file, so this opens it by path.
type syncingSink struct {
	raft.SnapshotSink
	path          string
	unsyncedBytes int
}

func (s *syncingSink) Write(p []byte) (int, error) {
	n, err := s.SnapshotSink.Write(p)
	if s.unsyncedBytes += n; err != nil || s.unsyncedBytes < snapshotSyncBytes {
		return n, err
	}
	s.unsyncedBytes = 0
	file, err := os.OpenFile(s.path, os.O_WRONLY, 0)
	if err != nil {
		return n, err
	}
	return n, errors.Join(file.Sync(), file.Close())
}
