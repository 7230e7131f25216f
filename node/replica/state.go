package replica

import (
	"context"
	"io"

	"github.com/hashicorp/raft"
)

// state is a replica's machine along with its snapshots: a memoryState or a diskState.
type state interface {
	raft.SnapshotStore
	// getLatestSnapshot describes the snapshot. Its Index is 0 if there is none.
	getLatestSnapshot() (raft.SnapshotMeta, error)
	// verify reads the whole snapshot.
	verify(raft.SnapshotMeta) error
	// receiveSnapshot is transport.Replica's ReceiveSnapshot.
	receiveSnapshot(index uint64, data io.Reader, onReceived func()) error
	close() error

	// These are called one at a time.

	// loadMachine prepares the machine at the start, and returns the last entry that it has applied.
	loadMachine() (applied uint64, err error)
	// apply takes a command, a marker or a configuration.
	apply(entry *raft.Log) (result any, err error)
	captureState() (io.WriterTo, error)
	// snapshot returns a snapshot whose Persist fails once ctx ends.
	snapshot(ctx context.Context) raft.FSMSnapshot
	restore(snapshot snapshotReader) error
}

// snapshotReader tells the state which index it is restoring, which raft does not.
type snapshotReader struct {
	io.ReadCloser
	meta *raft.SnapshotMeta
}

// isMachineCommand reports whether the entry is one that was proposed.
func isMachineCommand(entry *raft.Log) bool { return entry.Type == raft.LogCommand && !isMarker(entry) }
