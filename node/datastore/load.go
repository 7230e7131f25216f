package datastore

import (
	"cmp"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// restoredSnapshot is the time of no snapshot, so a version that has it is kept when it is replaced.
	restoredSnapshot = -1
	// restoreTimeoutMs is how long a restore may load nothing before it counts as abandoned. It may be
	// loading other groups meanwhile.
	restoreTimeoutMs = dayMs
)

// isRestoring reports whether more records may be loaded.
func (s *Store) isRestoring() bool {
	return s.restore.Attempt != 0 && s.runningTime() < s.lastLoad+restoreTimeoutMs
}

// loadRecords checks the capacity for the whole batch first, so that a rejected batch can be sent again.
func (s *Store) loadRecords(op *peerv1.Op) *peerv1.Result {
	if !s.restore.IsCurrentAttempt(op) {
		return newResult(peerv1.Code_ABANDONED)
	}
	var growth int64
	for _, r := range op.Data.GetRecords() {
		if saved := r.GetVersion(); saved != nil && !saved.Replaced {
			v := convertVersion(saved)
			growth += v.size(r.Key)
		}
		growth += convertScore(r.GetOrdered()).size(r.Key)
	}
	if rejection := s.checkCapacity(op, growth); rejection != nil {
		return rejection
	}
	s.lastLoad = s.runningTime()
	result := new(peerv1.Result)
	for _, r := range op.Data.GetRecords() {
		a := address{storeID{op.Universe, r.Store}, r.Scope, r.Key}
		switch content := r.Content.(type) {
		case *pb.DataRecord_About:
			s.loadStore(s.loadStoreRecord(a.storeID), content.About, op.Data.Shared)
		case *pb.DataRecord_Ordered:
			s.replaceScore(a, s.readScore(a), convertScore(content.Ordered))
		case *pb.DataRecord_Version_:
			if v := convertVersion(content.Version); v.expires != 0 && v.expires <= s.now() {
				result.Size++
			} else {
				s.loadVersion(a, &v, content.Version.Replaced)
			}
		}
	}
	return result
}

func convertScore(saved *pb.OrderedEntry) score { return score{saved.GetValue(), saved.GetVersion()} }

func convertVersion(saved *pb.DataRecord_Version) version {
	id, _ := parseVersionID(saved.Id) // CheckRecord has validated it.
	return version{
		id: id, tombstone: len(saved.PackedValue) == 0, expires: saved.ExpiresAtMs, snapshot: restoredSnapshot,
		valueBytes: saved.ValueBytes, packedBytes: int64(len(saved.PackedValue)), packed: saved.PackedValue,
		userIDs: saved.UserIds, metadata: []byte(saved.Metadata),
	}
}

func (s *Store) loadVersion(a address, v *version, replaced bool) {
	if replaced {
		s.putBody(a, v)
		s.putPast(a, v)
		return
	}
	t := target{address: a, store: s.loadStoreRecord(a.storeID)}
	s.loadTarget(&t)
	t.store.extendTimeRange(ticksToMs(v.id.created), ticksToMs(v.id.written))
	s.dropBody(a, &t.latest)
	s.putBody(a, v)
	s.putLatest(&t, v)
}

func (s *Store) loadStore(st *storeRecord, metadata *pb.Store, shared bool) {
	st.extendTimeRange(metadata.CreatedAtMs, metadata.UpdatedAtMs)
	if metadata.ExpiresAtMs != 0 {
		s.setExpiry(st, metadata.ExpiresAtMs)
		s.setDue(st, max(st.expires, s.purgeTime()+1))
		s.issueRevision(st, shared)
	}
}

// extendTimeRange sets st.created = min(st.created, created) and st.updated = max(st.updated, updated).
func (st *storeRecord) extendTimeRange(created, updated int64) {
	st.created, st.updated, st.changed = min(cmp.Or(st.created, created), created), max(st.updated, updated), true
}
