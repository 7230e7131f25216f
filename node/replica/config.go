package replica

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
	"google.golang.org/grpc"

	"github.com/playshard/playshard/node/connmux"
	"github.com/playshard/playshard/node/replica/transport"
)

// Defaults of HostConfig.
const (
	DefaultHeartbeatTimeout = 500 * time.Millisecond
	DefaultSnapshotBytes    = 32 << 20
)

// MaxEpoch lets the epoch fit in the top 16 bits of a version.
const MaxEpoch = 1<<15 - 1

const minHeartbeatTimeout = 10 * time.Millisecond

// ID names a replica. One that may have lost what it acknowledged comes back as a new incarnation.
type ID struct{ Node, Incarnation string }

func (id ID) String() string { return string(id.serverID()) }

func (id ID) serverID() raft.ServerID { return transport.ServerID(id.Node, id.Incarnation) }

func (id ID) serverAddress() raft.ServerAddress { return raft.ServerAddress(id.serverID()) }

func parseServerID(server raft.ServerID) ID {
	node, incarnation := transport.SplitID(server)
	return ID{node, incarnation}
}

func (id ID) validate() error {
	if id.Node == "" || strings.Contains(id.Incarnation, "/") {
		return fmt.Errorf("replica id %q needs a node, and an incarnation without a slash", id)
	}
	return nil
}

// HostConfig configures a Host.
type HostConfig struct {
	// Dir holds the logs, the snapshots and the states on disk.
	Dir string
	// Dial has credentials, and a dialer that resolves node names.
	Dial []grpc.DialOption
	// DialConn reaches the same nodes, which pass their framed connections to ServeConn.
	DialConn connmux.Dialer
	// FsyncAll makes every group Durable.
	FsyncAll bool
	// HeartbeatTimeout is how long a follower waits for its leader. It must be the same on every node,
	// because read leases depend on it.
	HeartbeatTimeout time.Duration
	// SnapshotBytes is the least log that a group writes between two snapshots.
	SnapshotBytes int64
	// Boot names this boot of the machine. While it stays the same, nothing that was written may be
	// missing, fsynced or not. If it is empty, that is required only of what was fsynced.
	Boot string
	// MemoryLimit is the most memory that the process may use, in bytes. By default it is the limit of the
	// cgroup or the machine. See Replica.ResourcePressure.
	MemoryLimit int64
	// WallClock defaults to time.Now. Read leases use it beside the monotonic clock.
	WallClock func() time.Time
	// LogFS is the file system of the logs and the states on disk. Tests of disk faults replace it.
	LogFS  vfs.FS
	Logger *slog.Logger
}

func (c HostConfig) withDefaults() HostConfig {
	c.HeartbeatTimeout = cmp.Or(c.HeartbeatTimeout, DefaultHeartbeatTimeout)
	c.SnapshotBytes = cmp.Or(c.SnapshotBytes, DefaultSnapshotBytes)
	if c.WallClock == nil {
		c.WallClock = time.Now
	}
	c.LogFS = cmp.Or(c.LogFS, vfs.Default)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	return c
}

func (c HostConfig) validate() error {
	switch {
	case c.Dir == "":
		return errors.New("a replica host needs a directory")
	case c.HeartbeatTimeout < minHeartbeatTimeout:
		return fmt.Errorf("the heartbeat timeout is %s, and must be at least %s", c.HeartbeatTimeout, minHeartbeatTimeout)
	case c.MemoryLimit < 0:
		return fmt.Errorf("the memory limit is %d bytes, and must be positive", c.MemoryLimit)
	case c.SnapshotBytes < 0:
		return fmt.Errorf("the log between snapshots is %d bytes, and must be positive", c.SnapshotBytes)
	}
	return nil
}

// Config describes one replica of a group.
type Config struct {
	Group string
	Self  ID
	// Epoch rises each time that the group is re-formed. Replicas of different epochs reject each other.
	Epoch uint64
	// ForceNewConfiguration makes Self the only voter of a group that continues from all that is stored
	// here under an earlier epoch, committed or not. It has no effect once that is done. Self, and each
	// member that is added later, needs an ID that the group has never had: the log names the old ones.
	ForceNewConfiguration bool
	// InitialMembers are the group's first voters, the same on each of them. They count only if nothing is
	// stored. With none, the replica waits for a leader that has called AddLearner.
	InitialMembers []ID
	// Preferred makes the replica start an election before the others do, when all start together.
	Preferred bool
	// Durable fsyncs each commit. Otherwise the log is fsynced about once a second.
	Durable bool
	// One of these two is set. A group with its state on disk is always Durable.
	Machine Machine
	Disk    DiskMachine
	// StoredBytes, if set, estimates the size of the machine's data, and may be called at any time. When
	// that falls, the replica frees the disk space without waiting for further entries.
	StoredBytes func() int64
}

// Machine is the state that a group replicates. Its methods are called one at a time.
type Machine interface {
	// Apply returns the result for the entry's Proposal. It may keep the entry, but not change it. If the
	// Proposal is to succeed, the entry is the same slice that was proposed.
	Apply(index uint64, entry []byte) any
	// Snapshot captures the state. It blocks applies, and so must be quick; WriteTo runs beside them.
	Snapshot() io.WriterTo
	// Restore replaces the state by what a snapshot wrote. After an error the state may be empty.
	Restore(io.Reader) error
}

// DiskMachine is a state machine whose state is keys in Pebble, which the replica keeps for it: see
// package diskstate. Its methods are called one at a time, and an error from either fails the host.
type DiskMachine interface {
	// Load is called at the start, and whenever a snapshot has replaced the keys.
	Load(keys pebble.Reader) error
	// Apply is Machine's, with an indexed batch for its reads and writes. It must not change the keys that
	// start with a zero byte.
	Apply(keys *pebble.Batch, index uint64, entry []byte) (any, error)
}

// A group's name is also that of a directory.
var groupPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)

func validateGroup(group string) error {
	if !groupPattern.MatchString(group) {
		return fmt.Errorf("group name %q must match %s", group, groupPattern)
	}
	return nil
}

func (c Config) validate() error {
	errs := []error{validateGroup(c.Group), c.Self.validate()}
	if (c.Machine == nil) == (c.Disk == nil) {
		errs = append(errs, fmt.Errorf("group %q needs a state machine, in memory or on disk", c.Group))
	}
	if c.Epoch > MaxEpoch {
		errs = append(errs, fmt.Errorf("the epoch is %d, and must be at most %d", c.Epoch, MaxEpoch))
	}
	for i, member := range c.InitialMembers {
		errs = append(errs, member.validate())
		if slices.Contains(c.InitialMembers[:i], member) {
			errs = append(errs, fmt.Errorf("initial member %q is listed twice", member))
		}
	}
	return errors.Join(errs...)
}
