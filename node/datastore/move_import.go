package datastore

import (
	"github.com/playshard/playshard/node/dedup"
	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

var resultCodec = dedup.Codec[string]{
	GetTag: func(encoded *string) uint32 {
		var result peerv1.Result
		_ = result.UnmarshalVT([]byte(*encoded)) // A damaged one has no tag, and fails the retry that reads it.
		return result.Partition
	},
	Encode: func(encoded *string, moved *peerv1.MovedSession_Outcome) { moved.Result = []byte(*encoded) },
	Decode: func(moved *peerv1.MovedSession_Outcome) (string, bool) { return string(moved.Result), true },
}

// importChunk stores a chunk of a partition that is being imported, and reports whether the copy is still valid.
func (s *Store) importChunk(partition uint32, chunk *peerv1.MoveChunk) bool {
	s.serials.Last = max(s.serials.Last, chunk.LastSerial)
	for _, moved := range chunk.Stores {
		if !s.importStore(moved) {
			return false
		}
	}
	for _, moved := range chunk.Keys {
		if moved.Removed {
			s.replaceKey(moved.Key, nil)
		} else {
			s.replaceKey(moved.Key, moved.Value)
		}
	}
	for _, moved := range chunk.Universes {
		sp := s.editSpace(moved.Universe)
		if sp.snapshot = max(sp.snapshot, moved.SnapshotAtMs); moved.HoldForMs > 0 {
			sp.holdUntil = max(sp.holdUntil, s.runningTime()+moved.HoldForMs)
		}
	}
	if chunk.IsLast {
		if chunk.NowMs > s.now()+ownership.MaxClockGapMs {
			return false
		}
		s.hold.RaiseTo(min(chunk.PurgeTimeMs, s.now())) // What the source has reported as expired stays so.
	}
	return s.sessions.ImportChunk(resultCodec, chunk) && s.Ownership().GetPhase(partition) != peerv1.Ownership_DELETING
}

// importStore merges the source's record of a store into this group's. It reports false if only one of the two has
// learned that the store is no longer deleted: that may have been a purge, and the other's keys are then void.
func (s *Store) importStore(moved *peerv1.MovedStore) bool {
	st, isDeleted := s.loadStoreRecord(storeID{moved.Universe, moved.Name}), moved.ExpiresAtMs != 0
	if moved.CreatedAtMs != 0 {
		if !st.exists() {
			st.created, st.updated = 0, 0
		}
		st.extendTimeRange(moved.CreatedAtMs, moved.UpdatedAtMs)
	}
	switch {
	case moved.Revision < st.revision && isDeleted && (st.purged || !st.isDeleted()):
		return false
	case moved.Revision <= st.revision:
	case isDeleted || st.keys == 0:
		st.revision = moved.Revision
		s.setExpiry(st, moved.ExpiresAtMs)
	case st.isDeleted():
		return false
	}
	if moved.PurgeAtMs != 0 && st.isDeleted() {
		s.setDue(st, moved.PurgeAtMs)
	}
	return true
}

// replaceKey sets a key of a body, a version or an ordered entry, or with nil deletes it. It updates the indexes
// and the usage.
func (s *Store) replaceKey(key, value []byte) {
	a := parseKey(key)
	if section(key[0]) == orderedSection {
		s.replaceScore(a, s.readScore(a), s.decodeScore(value))
		return
	}
	var old, next version
	if section(key[0]) != bodySection {
		old, next = s.decodeVersion(s.getValue(key, nil)), s.decodeVersion(value)
	}
	switch section(key[0]) {
	case latestSection:
		s.addUsage(s.loadStoreRecord(a.storeID), a, packFlags(next.exists())-packFlags(old.exists()), next.size(a.key)-old.size(a.key))
	case pastSection:
		s.addHistoryBytes(key, next.computePastSize(key)-old.computePastSize(key))
	}
	if value == nil {
		s.deleteKey(key)
		return
	}
	if s.setKey(key, value); next.expires != 0 {
		s.scheduleExpiry(key, next.expires)
	}
}
