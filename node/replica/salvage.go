package replica

import (
	"errors"

	"github.com/hashicorp/raft"
)

// HasFiles is HasState, but also reports a log or a state whose terms and votes are lost.
func (h *Host) HasFiles(group string) (bool, error) {
	for _, part := range h.listReplicaParts(group) {
		if exists, err := pathExists(part.fs, part.path); exists || err != nil {
			return exists, err
		}
	}
	return h.HasState(group)
}

// GetOwner returns the ID and Epoch of the group's stored replica, without reading its log or state.
func (h *Host) GetOwner(group string) (stored StoredReplica, found bool, err error) {
	o, found, err := readOwner(h.store.Votes(group))
	return StoredReplica{ID: o.ID, Epoch: o.Epoch}, found, err
}

// RecoverReadablePart reduces a stopped, damaged replica to what can be read of it: its snapshot or state on disk if
// that is intact, and the entries that continue it. The originals go to quarantine. InspectReplica then describes
// the result, and Config.ForceNewConfiguration can start from it. The replica itself must never run again,
// which the caller must have recorded. If the terms and votes were lost, id and epoch say whose files they
// are.
func (h *Host) RecoverReadablePart(group string, id ID, epoch uint64) error {
	if err := validateGroup(group); err != nil {
		return err
	}
	_, err := h.withExclusiveGroup(group, func() (*Replica, error) { return nil, h.salvageStopped(group, owner{ID: id, Epoch: epoch}) })
	return err
}

// salvageStopped can run again after a crash at any point.
func (h *Host) salvageStopped(group string, defaultOwner owner) error {
	votes := h.store.Votes(group)
	o, found, err := readOwner(votes)
	if err != nil {
		return err
	}
	if !found {
		o = defaultOwner
	}
	h.store.CloseLog(group)
	q, parts := QuarantinedReplica{Group: group, Epoch: o.Epoch, Incarnation: o.ID.Incarnation}, h.listReplicaParts(group)
	snapshot, err := h.readIntactSnapshot(group)
	if errors.Is(err, ErrCorrupt) {
		snapshot, err = raft.SnapshotMeta{}, h.quarantineParts(q, parts[1:])
	}
	if err != nil {
		return err
	}
	if err := h.copyToQuarantine(q, parts[0]); err != nil {
		return err
	}
	if err := h.store.KeepReadableEntries(group, snapshot.Index, snapshot.Term); err != nil {
		return err
	}
	if err := votes.SetUint64(snapshotKey, snapshot.Index); err != nil {
		return err
	}
	return o.write(votes)
}

// readIntactSnapshot reads the whole latest snapshot. It returns ErrCorrupt if that is damaged, or is older
// than one that was recorded: Pebble and raft both skip metadata that they cannot read, and later delete
// the files that it described.
func (h *Host) readIntactSnapshot(group string) (snapshot raft.SnapshotMeta, err error) {
	s := storage{votes: h.store.Votes(group)}
	if s.state, err = h.openStoredState(group); err != nil {
		return snapshot, err
	}
	defer func() { err = errors.Join(err, s.state.close()) }()
	if snapshot, err = s.state.getLatestSnapshot(); err != nil {
		return snapshot, err
	}
	if err := s.state.verify(snapshot); err != nil {
		return snapshot, err
	}
	return snapshot, s.verifySnapshotRecord(snapshot)
}
