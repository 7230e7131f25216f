package replica

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/hashicorp/raft"
)

// recordSnapshot saves what it takes to detect the loss of the latest snapshot, or damage to its metadata.
func (s storage) recordSnapshot(snapshot raft.SnapshotMeta) error {
	if err := s.saveSnapshotChecksum(snapshot); err != nil {
		return err
	}
	return s.votes.SetUint64(snapshotKey, snapshot.Index)
}

// verifySnapshotRecord checks the latest snapshot against what recordSnapshot saved.
func (s storage) verifySnapshotRecord(snapshot raft.SnapshotMeta) error {
	expectedIndex, err := s.votes.GetUint64(snapshotKey)
	if err != nil {
		return err
	}
	if snapshot.Index < expectedIndex {
		return fmt.Errorf("%w: the snapshot at entry %d is missing or unreadable", ErrCorrupt, expectedIndex)
	}
	return s.verifySnapshotMetadata(snapshot)
}

// hasMetadataFile is false for a state on disk, whose metadata is among its keys.
func hasMetadataFile(snapshot raft.SnapshotMeta) bool {
	return snapshot.Index > 0 && snapshot.ID != ownSnapshot
}

// computeSnapshotChecksum returns the snapshot's id, a space, and a hash of its other metadata.
func computeSnapshotChecksum(snapshot raft.SnapshotMeta) []byte {
	metadata := fmt.Appendf(raft.EncodeConfiguration(snapshot.Configuration), "%d %d %d", snapshot.Version, snapshot.ConfigurationIndex, snapshot.Size)
	return fmt.Appendf(nil, "%s %x", snapshot.ID, xxhash.Sum64(metadata))
}

func (s storage) saveSnapshotChecksum(snapshot raft.SnapshotMeta) error {
	if !hasMetadataFile(snapshot) {
		return nil
	}
	return s.votes.Set(snapshotChecksumKey, computeSnapshotChecksum(snapshot))
}

// verifySnapshotMetadata checks the term and index against the id, which names the snapshot's directory,
// and the rest against the saved checksum. A crash, or format 2, can leave a snapshot without one.
func (s storage) verifySnapshotMetadata(snapshot raft.SnapshotMeta) error {
	if !hasMetadataFile(snapshot) {
		return nil
	}
	saved, err := s.votes.Get(snapshotChecksumKey)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(snapshot.ID, fmt.Sprintf("%d-%d-", snapshot.Term, snapshot.Index)) ||
		bytes.HasPrefix(saved, []byte(snapshot.ID+" ")) && !bytes.Equal(saved, computeSnapshotChecksum(snapshot)) {
		return fmt.Errorf("%w: the metadata of snapshot %s fails its checksum", ErrCorrupt, snapshot.ID)
	}
	return nil
}
