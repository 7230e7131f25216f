package datastore

import (
	"bytes"
	"strconv"

	"github.com/playshard/playshard/node/dedup"
	"github.com/playshard/playshard/node/fencing"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// target is the key of a standard store that a write addresses.
type target struct {
	address
	store  *storeRecord
	latest version
	size   int64 // Of latest.
}

// loadLatest returns a key's latest version, which is valid until the next is read. It purges one that has
// expired; the key's replaced versions have expired by then too.
func (s *Store) loadLatest(a address) version {
	latest := s.decodeVersion(s.getValue(a.latestKey(), s.readBuffer))
	if !s.hasExpired(&latest) {
		return latest
	}
	// Fetching the store may purge it, and this key with it.
	if st := s.loadStoreRecord(a.storeID); latest.exists() && st.keys > 0 {
		s.addUsage(st, a, -1, 0)
	}
	s.deleteKey(a.latestKey())
	return version{}
}

func (s *Store) loadTarget(t *target) {
	t.latest = s.loadLatest(t.address)
	t.size = t.latest.size(t.key)
}

func (s *Store) writeEntry(op *peerv1.Op) *peerv1.Result {
	t := target{address: getAddress(op)}
	if t.store = s.loadStoreRecord(t.storeID); t.store.isDeleted() {
		return newResult(peerv1.Code_STORE_DELETED)
	}
	if !s.loadTargetFromCache(&t, op.Data) {
		s.loadTarget(&t)
	}
	switch op.Data.Action {
	case peerv1.DataOp_SET:
		if code := t.checkConditions(op.Data); code != peerv1.Code_OK {
			return t.latest.toResult(code, t.address)
		}
		return s.setValue(op, &t, op.Data.PackedValue, op.Data.ValueBytes)
	case peerv1.DataOp_INCREMENT:
		return s.incrementEntry(op, &t)
	case peerv1.DataOp_REMOVE:
		return s.removeEntry(op, &t)
	case peerv1.DataOp_REMOVE_VERSION:
		return s.removeVersion(op, &t)
	default:
		return newUnsupportedResult(op)
	}
}

func (t *target) checkConditions(set *peerv1.DataOp) peerv1.Code {
	named := set.Version != "" && t.latest.hasID(set.Version)
	switch {
	case set.MustExist && !t.latest.hasValue() && !named:
		return peerv1.Code_NOT_FOUND
	case set.MustNotExist && t.latest.hasValue():
		return peerv1.Code_EXISTS
	case set.Version != "" && !named:
		return peerv1.Code_VERSION_MISMATCH
	default:
		return peerv1.Code_OK
	}
}

func (s *Store) setValue(op *peerv1.Op, t *target, packed []byte, valueBytes int64) *peerv1.Result {
	if op.Data.StoreMustExist && !t.store.exists() {
		return newResult(peerv1.Code_NO_STORE)
	}
	next := s.newNextVersion(t)
	next.packed, next.packedBytes, next.valueBytes = packed, int64(len(packed)), valueBytes
	next.userIDs, next.metadata = op.Data.UserIds, []byte(op.Data.Metadata)
	if rejection := s.checkHistory(op, t, &next); rejection != nil {
		return rejection
	}
	if rejection := s.checkCapacity(op, next.size(t.key)-t.size); rejection != nil {
		return rejection
	}
	s.replaceLatest(t, &next)
	s.latestCache.put(t.latestKey(), &next, next.size(t.key))
	return next.toResult(peerv1.Code_OK, t.address)
}

func (s *Store) incrementEntry(op *peerv1.Op, t *target) *peerv1.Result {
	if code := t.checkConditions(op.Data); code != peerv1.Code_OK {
		return t.latest.toResult(code, t.address)
	}
	var old int64
	if t.latest.hasValue() {
		var ok bool
		if old, ok = parseInteger(t.latest.packed); !ok {
			return newResult(peerv1.Code_NOT_A_NUMBER)
		}
	}
	sum, ok := addIncrement(old, op.Data)
	if !ok {
		return newResult(peerv1.Code_OVERFLOW)
	}
	packed := strconv.AppendInt([]byte{plainCodec}, sum, 10)
	result := s.setValue(op, t, packed, int64(len(packed)-1))
	if result.Code == peerv1.Code_OK {
		result.Data.PackedValue = packed
	}
	return result
}

func (s *Store) removeEntry(op *peerv1.Op, t *target) *peerv1.Result {
	switch {
	case !t.latest.hasValue():
		return t.latest.toResult(peerv1.Code_NOT_FOUND, t.address)
	case op.Data.Version != "" && !t.latest.hasID(op.Data.Version):
		return t.latest.toResult(peerv1.Code_VERSION_MISMATCH, t.address)
	}
	result := t.latest.toResult(peerv1.Code_OK, t.address)
	if !op.Data.OmitValue {
		t.latest.packed = bytes.Clone(t.latest.packed)
		result.Data.PackedValue = s.readPackedValue(t.address, &t.latest)
	}
	tombstone := s.newNextVersion(t)
	tombstone.tombstone, tombstone.expires = true, s.expiryAfter(retentionMs)
	s.replaceLatest(t, &tombstone)
	return result
}

func (s *Store) removeVersion(op *peerv1.Op, t *target) *peerv1.Result {
	if t.latest.hasID(op.Data.Version) {
		result := t.latest.toResult(peerv1.Code_OK, t.address)
		s.dropBody(t.address, &t.latest)
		s.putLatest(t, &version{id: t.latest.id, erased: true, expires: s.expiryAfter(retentionMs)})
		return result
	}
	past := s.findPastVersion(t.address, op.Data.Version)
	if !past.exists() || s.hasExpired(&past) {
		return newResult(peerv1.Code_NOT_FOUND)
	}
	result := past.toResult(peerv1.Code_OK, t.address)
	past.erased, past.expires = true, min(past.expires, s.expiryAfter(dedup.IdleMs))
	s.putVersion(t.versionKey(pastSection, past.id), &past)
	return result
}

// newNextVersion returns the key's next version, without a value.
func (s *Store) newNextVersion(t *target) version {
	next := version{id: t.latest.id.nextID(s.now(), s.serials.Last>>fencing.EpochShift)}
	if sp := s.spaces[t.universe]; sp != nil {
		next.snapshot = sp.snapshot
	}
	if hour := s.now() / hourMs; !s.stamp.IsLegacy() && ticksToMs(next.id.written)/hourMs > hour {
		// The id is dated in the future, and will not show when an hour ends. This changes with the hour
		// and with the snapshot, so each still leaves a version.
		next.snapshot = restoredSnapshot - hour - next.snapshot
	}
	return next
}

// replaceLatest makes next the latest version, and keeps the old one or discards it.
func (s *Store) replaceLatest(t *target, next *version) {
	if old := t.latest; s.shouldKeepReplaced(t, next) {
		old.expires = s.expiryAfter(retentionMs)
		s.putPast(t.address, &old)
	} else {
		s.dropBody(t.address, &old)
	}
	if !t.store.exists() {
		t.store.created = s.now()
	}
	t.store.updated = s.now()
	s.putBody(t.address, next)
	s.putLatest(t, next)
}

func (s *Store) shouldKeepReplaced(t *target, next *version) bool {
	return t.latest.exists() && (isVersionBoundary(&t.latest, next) || s.holdsVersions(t.universe))
}

// isVersionBoundary reports whether a version is kept when next replaces it.
func isVersionBoundary(old, next *version) bool {
	return old.tombstone || next.tombstone || old.snapshot != next.snapshot ||
		ticksToMs(old.id.written)/hourMs != ticksToMs(next.id.written)/hourMs
}

func (s *Store) putLatest(t *target, next *version) {
	s.addUsage(t.store, t.address, packFlags(next.exists())-packFlags(t.latest.exists()), next.size(t.key)-t.size)
	s.putVersion(t.latestKey(), next)
}

func (s *Store) putVersion(key []byte, v *version) {
	s.setKey(key, v.appendTo(s.writeBuffer))
	if v.expires != 0 {
		s.scheduleExpiry(key, v.expires)
	}
}

func (s *Store) putBody(a address, v *version) {
	if v.hasBody() {
		s.setKey(a.versionKey(bodySection, v.id), v.packed)
	}
}

// dropBody tells Pebble how much a compaction would gain, since the key alone does not show it.
func (s *Store) dropBody(a address, v *version) {
	if v.hasBody() {
		key := a.versionKey(bodySection, v.id)
		s.markChanged(key)
		s.recordError(s.batch.DeleteSized(key, uint32(v.packedBytes), nil))
	}
}
