package replica

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/playshard/playshard/node/replica/raftlog"
)

var (
	// ErrNotLeader means that nothing was appended: the replica does not lead, or cannot take entries now.
	ErrNotLeader = errors.New("this replica is not the leader")
	// ErrInterrupted means that the entry may or may not take effect.
	ErrInterrupted = errors.New("leadership ended before the outcome was known")
	// ErrTooLarge means that the entry exceeds MaxEntryBytes, and was not appended.
	ErrTooLarge = fmt.Errorf("an entry may have at most %d bytes", MaxEntryBytes)
	// ErrBehind means that the other replica is not a member that has caught up.
	ErrBehind = errors.New("the replica has not caught up")
	// ErrClosed means that the host has been closed.
	ErrClosed = errors.New("the replica host is closed")

	// ErrCorrupt comes from Start and InspectReplica if the group's log, snapshot or state on disk is damaged.
	// Such a replica must not vote again: see RecoverReadablePart.
	ErrCorrupt = raftlog.ErrCorrupt
	// ErrFormat comes from Open if another version of the program wrote the logs.
	ErrFormat = raftlog.ErrFormat
	// ErrOtherReplica comes from Start if the group's stored state belongs to another ID or epoch.
	ErrOtherReplica = errors.New("the stored state belongs to another replica")
)

// convertRaftError classifies the error of a raft future by whether the entry can have reached the log.
func convertRaftError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, raft.ErrNotLeader):
		return ErrNotLeader
	case errors.Is(err, raft.ErrLeadershipTransferInProgress), errors.Is(err, raft.ErrEnqueueTimeout):
		return fmt.Errorf("%w: %w", ErrNotLeader, err)
	}
	return fmt.Errorf("%w: %w", ErrInterrupted, err)
}
