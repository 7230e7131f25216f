package replica

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/playshard/playshard/node/replica/diskstate"
	"github.com/playshard/playshard/node/replica/raftlog"
)

// owner identifies the replica whose state is stored. It is one JSON value, so that it changes atomically,
// and its field names are part of the stored format.
type owner struct {
	ID    ID
	Epoch uint64
	// Reforming means that the log may not yet make ID the only voter.
	Reforming bool
}

func readOwner(votes raftlog.Votes) (o owner, found bool, err error) {
	encoded, err := votes.Get(ownerKey)
	if encoded == nil {
		return o, false, err
	}
	if err := json.Unmarshal(encoded, &o); err != nil {
		return o, false, fmt.Errorf("%w: the owner of the state is unreadable: %w", ErrFormat, err)
	}
	return o, true, nil
}

func (o owner) write(votes raftlog.Votes) error {
	encoded, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return votes.Set(ownerKey, encoded)
}

// StoredReplica describes what a node has of a group. The replica with the highest epoch, then term, then
// index is the most advanced.
type StoredReplica struct {
	ID                  ID
	Epoch               uint64
	LastTerm, LastIndex uint64
}

// InspectReplica describes the group's replica here, and changes nothing. If the replica is not running,
// all of its state is read, and damage is ErrCorrupt.
func (h *Host) InspectReplica(group string) (stored StoredReplica, found bool, err error) {
	if err := validateGroup(group); err != nil {
		return stored, false, err
	}
	if r := h.Replica(group); r != nil {
		stored = StoredReplica{ID: r.cfg.Self, Epoch: r.cfg.Epoch}
		stored.LastTerm, stored.LastIndex, err = r.storage.getLastEntry(*r.current.Load().snapshot.Load())
		return stored, err == nil, err
	}
	_, err = h.withExclusiveGroup(group, func() (_ *Replica, err error) {
		stored, found, err = h.inspectStopped(group)
		return nil, err
	})
	return stored, found, err
}

func (h *Host) inspectStopped(group string) (stored StoredReplica, found bool, err error) {
	s := storage{votes: h.store.Votes(group)}
	o, found, err := readOwner(s.votes)
	if !found {
		return stored, false, err
	}
	if s.log, err = h.store.OpenLogReadOnly(group); err != nil {
		return stored, false, err
	}
	if s.state, err = h.openStoredState(group); err != nil {
		return stored, false, err
	}
	defer func() { err = errors.Join(err, s.state.close()) }()
	snapshot, follows, err := s.verifySnapshot()
	stored = StoredReplica{ID: o.ID, Epoch: o.Epoch, LastTerm: snapshot.Term, LastIndex: snapshot.Index}
	if follows {
		stored.LastTerm, stored.LastIndex, err = s.getLastEntry(snapshot)
	}
	return stored, err == nil, err
}

// openStoredState has no machine, and is only for reading.
func (h *Host) openStoredState(group string) (state, error) {
	switch onDisk, err := diskstate.Exists(h.cfg.LogFS, h.stateDir(group)); {
	case err != nil:
		return nil, err
	case onDisk:
		return openDiskState(h, group, nil)
	}
	return openMemoryState(h, group, nil)
}

// verifySnapshot reads the whole latest snapshot, and reports whether the log continues from it.
func (s storage) verifySnapshot() (snapshot raft.SnapshotMeta, logFollows bool, err error) {
	if snapshot, err = s.state.getLatestSnapshot(); err != nil {
		return snapshot, false, err
	}
	if err := s.state.verify(snapshot); err != nil {
		return snapshot, false, err
	}
	logFollows, err = s.doesLogFollow(snapshot)
	return snapshot, logFollows, err
}

// getLastEntry returns the last entry that the log or the snapshot has.
func (s storage) getLastEntry(snapshot raft.SnapshotMeta) (term, index uint64, err error) {
	_, last := s.log.Bounds()
	if last <= snapshot.Index {
		return snapshot.Term, snapshot.Index, nil
	}
	var entry raft.Log
	err = s.log.GetLog(last, &entry)
	return entry.Term, entry.Index, err
}

// forceNewConfiguration appends, in a new term, a configuration with self as the only voter. Raft uses the last
// configuration in its log, so self elects itself and commits everything before it.
//
// The owner changes first, so that the old replica never runs on a log that has been altered. After a crash
// the next start runs all of this again, and a second such entry does no harm.
func (s storage) forceNewConfiguration(store *raftlog.Store, self owner) error {
	snapshot, _, err := s.verifySnapshot()
	if err != nil {
		return err
	}
	if err := (owner{ID: self.ID, Epoch: self.Epoch, Reforming: true}).write(s.votes); err != nil {
		return err
	}
	if err := s.reconcileLog(snapshot); err != nil {
		return err
	}
	lastTerm, lastIndex, endErr := s.getLastEntry(snapshot)
	term, err := s.votes.GetUint64(termKey)
	if err := errors.Join(endErr, err); err != nil {
		return err
	}
	term = max(term, lastTerm) + 1
	if err := s.votes.SetUint64(termKey, term); err != nil {
		return err
	}
	if err := errors.Join(s.log.StoreLog(newConfigurationEntry(lastIndex+1, term, self.ID)), store.Sync()); err != nil {
		return err
	}
	return self.write(s.votes)
}
