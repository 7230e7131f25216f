package datastore

import (
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// emptyRecordTTLMs is how long the record of a store outlasts its keys, so that its revision rejects older
	// decisions that are still in flight.
	emptyRecordTTLMs = dayMs
	// purgeDelayMs is how long a purge waits at a time while a restore is still loading records, or the home is moving.
	purgeDelayMs = 60_000
	// maxUnpropagated bounds what ListUnpropagated returns.
	maxUnpropagated = 64
)

// storeRecord is a group's record of a standard store.
type storeRecord struct {
	id               storeID
	created, updated int64
	keys, bytes      int64
	// expires is zero unless the store is deleted.
	expires  int64
	revision uint64
	// due is when the home purges a deleted store, or when any group drops an empty record. Otherwise it is zero.
	due int64
	// Only the home sets these.
	shared, unpropagated, purged bool

	changed, wasUnpropagated bool
}

func (st *storeRecord) isDeleted() bool { return st.expires != 0 }

func (st *storeRecord) exists() bool { return st.keys > 0 || st.isDeleted() }

// isDeletedAtHome reports whether this group is the home of a deleted store.
func (st *storeRecord) isDeletedAtHome() bool { return st.isDeleted() && (st.due != 0 || st.purged) }

// decodeStore takes a stored value, which may be nil.
func (v *view) decodeStore(id storeID, stored []byte) *storeRecord {
	if stored == nil {
		return &storeRecord{id: id}
	}
	f := v.newFieldReader(stored)
	st := &storeRecord{id: id, created: f.readInt(), updated: f.readInt(), keys: f.readInt(), bytes: f.readInt(), expires: f.readInt(), revision: f.readUint(), due: f.readInt()}
	f.readFlags(&st.shared, &st.unpropagated, &st.purged)
	st.wasUnpropagated = st.unpropagated
	return st
}

func (v *view) readStore(id storeID) *storeRecord {
	return v.decodeStore(id, v.getValue(storeSection.storePrefix(id), nil))
}

func (st *storeRecord) toState() *peerv1.StoreState {
	return &peerv1.StoreState{
		Universe: st.id.universe, Revision: st.revision, Purged: st.purged, Unpropagated: st.unpropagated, Keys: st.keys, Bytes: st.bytes,
		Store: &pb.Store{Name: st.id.name, CreatedAtMs: st.created, UpdatedAtMs: st.updated, ExpiresAtMs: st.expires},
	}
}

func (st *storeRecord) toResult() *peerv1.Result {
	return newDataResult(peerv1.Code_OK, &peerv1.DataResult{State: st.toState()})
}

// loadStoreRecord returns a record as of the logged time. One that is marked as changed is saved with the entry.
func (s *Store) loadStoreRecord(id storeID) *storeRecord {
	st := s.stores[id]
	if st != nil {
		return st
	}
	id.name = strings.Clone(id.name)
	st = s.readStore(id)
	s.stores[id] = st
	switch {
	case st.due == 0 || st.due > s.purgeTime():
	case !st.isDeleted():
		*st = storeRecord{id: id}
		s.deleteKey(storeSection.storePrefix(id))
	case s.isRestoring() || !s.Ownership().Serves(s.findHome(id)):
		s.setDue(st, s.purgeTime()+purgeDelayMs)
	default:
		s.purgeStore(st)
	}
	return st
}

func (s *Store) setDue(st *storeRecord, due int64) {
	st.due, st.changed = due, true
	s.scheduleExpiry(storeSection.storePrefix(st.id), due)
}

func (s *Store) saveStores() {
	for _, st := range s.stores {
		if st.changed {
			s.saveStore(st)
		}
	}
	clear(s.stores)
	if s.unpropagatedChanged {
		s.publishUnpropagated()
	}
}

func (s *Store) saveStore(st *storeRecord) {
	switch isEmpty := !st.exists() && !st.unpropagated; {
	case isEmpty && st.due == 0:
		s.setDue(st, s.expiryAfter(emptyRecordTTLMs))
	case !isEmpty && !st.isDeleted():
		st.due = 0
	}
	s.setKey(storeSection.storePrefix(st.id), appendInts(s.writeBuffer,
		st.created, st.updated, st.keys, st.bytes, st.expires, int64(st.revision), st.due, packFlags(st.shared, st.unpropagated, st.purged)))
	if st.revision > 0 {
		s.markStoreChanged(st)
	}
	if st.unpropagated {
		s.setKey(unpropagatedIndex.storePrefix(st.id), nil)
	} else if st.wasUnpropagated {
		s.deleteKey(unpropagatedIndex.storePrefix(st.id))
	}
	s.unpropagatedChanged = s.unpropagatedChanged || st.unpropagated || st.wasUnpropagated
}

// ListUnpropagated returns the first few decisions that this group has made as a store's home, and that other
// groups may have yet to adopt. They are committed facts, so any replica's are safe to act on.
func (s *Store) ListUnpropagated() []*peerv1.StoreState {
	if states := s.unpropagated.Load(); states != nil {
		return *states
	}
	return nil
}

func (s *Store) publishUnpropagated() {
	var states []*peerv1.StoreState
	for key := range s.scanRange(unpropagatedIndex.keyRange(), false) {
		if states = append(states, s.readStore(parseKey(key).storeID).toState()); len(states) == maxUnpropagated {
			break
		}
	}
	s.unpropagated.Store(&states)
	s.unpropagatedChanged = false
}

// isShared reports whether the cluster may have other durable groups. An Op or a record that says otherwise may be
// older than the group's first move.
func (s *Store) isShared(wasShared bool) bool { return wasShared || s.Ownership() != nil }

// issueRevision gives the home's record a new revision. A call that changes nothing else gets one too, which
// corrects a group that has lost the previous one.
func (s *Store) issueRevision(st *storeRecord, shared bool) {
	shared = s.isShared(shared)
	st.revision, st.shared, st.unpropagated, st.changed = s.serials.Next(), shared, shared, true
}

func (s *Store) setExpiry(st *storeRecord, expires int64) {
	st.expires, st.due, st.changed = expires, 0, true
	if st.isDeleted() {
		s.everDeleted = true
		s.mayHaveDeleted.Store(true)
	}
}

func (s *Store) deleteStore(op *peerv1.Op) *peerv1.Result {
	st := s.loadStoreRecord(getAddress(op).storeID)
	if st.purged || !st.exists() && !s.isShared(op.Data.Shared) {
		return newResult(peerv1.Code_NO_STORE)
	}
	if !st.exists() {
		st.created, st.updated = s.now(), 0
	}
	if !st.isDeleted() {
		s.setExpiry(st, s.expiryAfter(retentionMs))
		s.setDue(st, st.expires)
	}
	s.issueRevision(st, op.Data.Shared)
	return st.toResult()
}

func (s *Store) undeleteStore(op *peerv1.Op) *peerv1.Result {
	st := s.loadStoreRecord(getAddress(op).storeID)
	// A home without keys forgets the store once it is undeleted, and other groups may lag. But it also
	// forgets one that it has purged since the caller found it.
	expired := op.Data.AtMs != 0 && op.Data.AtMs <= s.purgeTime()
	elsewhere := st.unpropagated || s.isShared(op.Data.Shared) && !expired
	if st.purged || !st.exists() && !elsewhere {
		return newResult(peerv1.Code_NO_STORE)
	}
	s.setExpiry(st, 0)
	s.issueRevision(st, op.Data.Shared)
	return st.toResult()
}

// purgeStore is the home's decision that the time has run out.
func (s *Store) purgeStore(st *storeRecord) {
	s.eraseEntries(st)
	if s.isShared(st.shared) {
		st.purged, st.due = true, 0
	} else {
		s.setExpiry(st, 0)
	}
	s.issueRevision(st, st.shared)
}

func (s *Store) eraseEntries(st *storeRecord) {
	s.interruptMoves()
	for key, value := range s.scanRange(newPrefixRange(pastSection.storePrefix(st.id)), false) {
		past := s.decodeVersion(value)
		s.addHistoryBytes(key, -past.computePastSize(key))
	}
	for key, value := range s.scanRange(newPrefixRange(latestSection.storePrefix(st.id)), false) {
		a, latest := parseKey(key), s.decodeVersion(value)
		s.addLatestBytes(pb.Kind_DATA_STORE, a, -latest.size(a.key))
	}
	for _, erased := range []section{bodySection, latestSection, pastSection} {
		s.deletePrefix(erased.storePrefix(st.id))
	}
	st.keys, st.bytes, st.changed = 0, 0, true
	s.editSpace(st.id.universe)
}

// addUsage accounts for a change to the key at a.
func (s *Store) addUsage(st *storeRecord, a address, keys, bytes int64) {
	st.keys, st.bytes, st.changed = st.keys+keys, st.bytes+bytes, true
	s.addLatestBytes(pb.Kind_DATA_STORE, a, bytes)
}

func (s *Store) adoptStoreState(op *peerv1.Op) *peerv1.Result {
	st, home := s.loadStoreRecord(getAddress(op).storeID), op.Data.State
	if home.GetRevision() <= st.revision {
		return st.toResult()
	}
	if st.revision = home.Revision; home.Purged {
		s.eraseEntries(st)
		s.setExpiry(st, 0)
		return st.toResult()
	}
	if !st.exists() {
		st.created, st.updated = home.Store.GetCreatedAtMs(), 0
	}
	s.setExpiry(st, home.Store.GetExpiresAtMs())
	return st.toResult()
}

func (s *Store) markStorePropagated(op *peerv1.Op) *peerv1.Result {
	st := s.loadStoreRecord(getAddress(op).storeID)
	if st.unpropagated && st.revision == op.Data.State.GetRevision() {
		if st.purged {
			s.setExpiry(st, 0)
		}
		st.unpropagated, st.purged, st.changed = false, false, true
	}
	return st.toResult()
}
