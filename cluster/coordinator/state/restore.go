package state

import (
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// NewRestoreSupersededError is the error of a restore attempt that is no longer the cluster's.
func NewRestoreSupersededError() *pb.Error {
	return pb.Errorf(pb.Status_DataUpdateConflict, pb.Cause_NO_CAUSE,
		"this restore was abandoned, or another has begun, or one of its universes was deleted")
}

// changeRestore applies one step. A repeated begin, create_universe or finish succeeds and changes nothing.
func (m *Machine) changeRestore(index uint64, change *peerv1.RestoreChange) Outcome {
	current := m.s.Restore != nil && m.s.Restore.Attempt == change.Attempt
	switch {
	case (change.GetBegin() != nil || change.GetFinish() != nil) && change.Attempt == m.s.FinishedRestoreAttempt:
		return Outcome{} // A delayed copy of begin must not delete the universes that the attempt has restored.
	case change.GetBegin() != nil && !current:
		return m.beginRestore(index, change.GetBegin())
	case !current:
		return Outcome{Err: NewRestoreSupersededError()}
	}
	switch step := change.Step.(type) {
	case *peerv1.RestoreChange_CreateUniverse:
		if m.universes[step.CreateUniverse.Universe] == nil {
			outcome := m.createUniverse(index, step.CreateUniverse)
			m.restoreExtended(step.CreateUniverse.Universe, change.Extended)
			return outcome
		}
	case *peerv1.RestoreChange_Finish_:
		m.finishRestore(step.Finish.Keys)
	case *peerv1.RestoreChange_Abandon:
		m.deleteUniverses(index, m.s.Restore.Universes)
		m.setRestore(nil)
	}
	return Outcome{}
}

func (m *Machine) beginRestore(index uint64, record *peerv1.RestoreRecord) Outcome {
	if m.s.Restore != nil && m.s.Restore.BackupId != record.BackupId {
		return Outcome{Err: NewOtherRestoreError()}
	}
	if len(m.s.Layout.Moves) > 0 {
		return Outcome{Err: pb.Unavailablef("partitions are moving, so the restore cannot begin yet")}
	}
	m.deleteUniverses(index, record.Universes)
	record.StartedAtMs = m.s.NowMs
	m.setRestore(record)
	return Outcome{}
}

// NewOtherRestoreError is the error of a restore into a cluster that is loading another backup.
func NewOtherRestoreError() *pb.Error {
	return pb.Errorf(pb.Status_DataUpdateConflict, pb.Cause_NO_CAUSE,
		"the restore of another backup is unfinished: finish it, or run `playshard restore --abandon`")
}

// finishRestore adds the keys in the entry that opens the universes. The restore checked MaxKeys before it
// loaded anything, and keys that were created since must not fail it now.
func (m *Machine) finishRestore(keys []*peerv1.StoredKey) {
	for _, stored := range keys {
		if !HasSecret(m.s.Keys, stored) {
			m.s.Keys = append(m.s.Keys, stored)
		}
	}
	m.s.FinishedRestoreAttempt = m.s.Restore.Attempt
	m.setRestore(nil)
}

// deleteUniverses deletes those of ids that exist. It leaves the keys, which the operator made for the
// universes that the restore brings.
func (m *Machine) deleteUniverses(index uint64, ids []int64) {
	for _, id := range ids {
		if m.universes[id] != nil {
			m.deleteUniverse(index, id)
		}
	}
}

// removeFromRestore frees the id of a deleted universe. The restore ends with its last universe.
func (m *Machine) removeFromRestore(id int64) {
	if !slices.Contains(m.s.Restore.GetUniverses(), id) {
		return
	}
	record := m.s.Restore.CloneVT()
	record.Attempt, record.Universes = 0, slices.DeleteFunc(record.Universes, func(other int64) bool { return other == id })
	if len(record.Universes) == 0 {
		record = nil
	}
	m.setRestore(record)
}

func (m *Machine) setRestore(record *peerv1.RestoreRecord) {
	m.s.Restore = record
	m.s.DirectoryVersion++
}
