package replica

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/playshard/playshard/node/replica/diskstate"
	"github.com/playshard/playshard/node/replica/raftlog"
)

var (
	ownerKey = []byte("Owner")
	// Raft skips a snapshot that it cannot read, so the index of the latest is also kept here.
	snapshotKey = []byte("SnapshotIndex")
	// A snapshot's meta.json has no checksum, so one is kept here.
	snapshotChecksumKey = []byte("SnapshotChecksum")
	termKey             = []byte("CurrentTerm") // Raft's.
)

// storage is what a replica keeps on disk.
type storage struct {
	log   *raftlog.Log
	votes raftlog.Votes
	state state
	// initialCommitIndex is what the log had saved when the replica started.
	initialCommitIndex uint64
}

// openStorage also reports whether the replica has run before.
func openStorage(h *Host, cfg Config) (s storage, ranBefore bool, err error) {
	s.votes = h.store.Votes(cfg.Group)
	stored, ranBefore, err := readOwner(s.votes)
	if err != nil {
		return s, false, err
	}
	same := stored.ID == cfg.Self && stored.Epoch == cfg.Epoch
	mustReconfigure := cfg.ForceNewConfiguration && (!ranBefore || stored.Epoch < cfg.Epoch && stored.ID != cfg.Self)
	if ranBefore && !same && !mustReconfigure {
		return s, false, fmt.Errorf("%w: %s of epoch %d, not %s of epoch %d", ErrOtherReplica, stored.ID, stored.Epoch, cfg.Self, cfg.Epoch)
	}
	if s.log, err = h.store.OpenLog(cfg.Group, cfg.Durable || cfg.Disk != nil || h.cfg.FsyncAll); err != nil {
		return s, false, err
	}
	s.initialCommitIndex = s.log.SavedCommitIndex()
	if s.state, err = openState(h, cfg, ranBefore); err != nil {
		return s, false, err
	}
	self := owner{ID: cfg.Self, Epoch: cfg.Epoch}
	switch {
	case mustReconfigure || stored.Reforming:
		err = s.forceNewConfiguration(h.store, self)
	case ranBefore:
		return s, true, nil
	default:
		if err = s.bootstrapGroup(h.store, cfg); err == nil {
			err = self.write(s.votes)
		}
	}
	if err != nil {
		return s, false, errors.Join(err, s.state.close())
	}
	return s, false, nil
}

func openState(h *Host, cfg Config, ranBefore bool) (state, error) {
	if cfg.Disk == nil {
		return openMemoryState(h, cfg.Group, cfg.Machine)
	}
	if !ranBefore { // Keys that have outlived their log belong to no replica.
		if err := diskstate.Remove(h.cfg.LogFS, h.stateDir(cfg.Group)); err != nil {
			return nil, err
		}
	}
	return openDiskState(h, cfg.Group, cfg.Disk)
}

// bootstrapGroup writes the first configuration, as raft.BootstrapCluster does. That function cannot be run
// again after a crash in the middle, and this can: only the owner, written last, says that it is done.
func (s storage) bootstrapGroup(store *raftlog.Store, cfg Config) error {
	if len(cfg.InitialMembers) == 0 {
		return nil
	}
	if !slices.Contains(cfg.InitialMembers, cfg.Self) {
		return fmt.Errorf("replica %s is not among the initial members %v", cfg.Self, cfg.InitialMembers)
	}
	if err := s.log.DeleteRange(1, 1); err != nil {
		return err
	}
	if err := s.log.StoreLog(newConfigurationEntry(1, 1, cfg.InitialMembers...)); err != nil {
		return err
	}
	if err := store.Sync(); err != nil {
		return err
	}
	return s.votes.SetUint64(termKey, 1)
}

func newConfigurationEntry(index, term uint64, ids ...ID) *raft.Log {
	var voters raft.Configuration
	for _, id := range ids {
		voters.Servers = append(voters.Servers, raft.Server{Suffrage: raft.Voter, ID: id.serverID(), Address: id.serverAddress()})
	}
	return &raft.Log{Index: index, Term: term, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(voters)}
}

// reconcileLog makes sure that the log continues from the snapshot. A crash can leave an older log beside a
// snapshot that was just installed, or that was fsynced before the log was.
func (s storage) reconcileLog(snapshot raft.SnapshotMeta) error {
	follows, err := s.doesLogFollow(snapshot)
	if err == nil {
		err = s.saveSnapshotChecksum(snapshot)
	}
	if follows || err != nil {
		return err
	}
	return s.log.DeleteRange(s.log.Bounds())
}

func (s storage) doesLogFollow(snapshot raft.SnapshotMeta) (bool, error) {
	if err := s.verifySnapshotRecord(snapshot); err != nil {
		return false, err
	}
	first, _ := s.log.Bounds()
	if first > snapshot.Index+1 {
		return false, fmt.Errorf("%w: the log starts at entry %d, and snapshots end at entry %d", ErrCorrupt, first, snapshot.Index)
	}
	return first == snapshot.Index+1 || s.hasLogEntry(snapshot.Index, snapshot.Term), nil
}

func (s storage) hasLogEntry(index, term uint64) bool {
	var entry raft.Log
	return s.log.GetLog(index, &entry) == nil && entry.Term == term
}

// guardedVotes keeps raft from panicking when it cannot save its term. It disconnects the replica instead,
// so that nothing that raft does in that term is ever seen.
type guardedVotes struct {
	raftlog.Votes
	disconnect func() error
}

func (v guardedVotes) SetUint64(key []byte, value uint64) error {
	err := v.Votes.SetUint64(key, value)
	if err != nil && slices.Equal(key, termKey) {
		return v.disconnect()
	}
	return err
}
