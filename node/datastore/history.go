package datastore

import (
	"bytes"
	"sync"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// pastOverheadBytes represents a replaced version's fixed fields and its entry in the expiry index.
	// Replicas must agree on it.
	pastOverheadBytes = 96
	// purgePageVersions is how many versions one PURGE_VERSIONS examines. Replicas must agree on it.
	purgePageVersions = 1024
)

// historyUsage is the size of each universe's replaced versions. It follows from the keys, so it is not
// stored: Load counts it. Only the goroutine that applies entries writes it, and that one reads it without mu.
type historyUsage struct {
	mu    sync.Mutex
	bytes map[int64]int64
}

func (h *historyUsage) add(universe, bytes int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.bytes[universe] += bytes; h.bytes[universe] == 0 {
		delete(h.bytes, universe)
	}
}

func (h *historyUsage) get(universe int64) int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.bytes[universe]
}

// computePastSize returns what a replaced version counts for, given its key in pastSection.
func (v *version) computePastSize(key []byte) int64 {
	if v.id.counter == 0 {
		return 0
	}
	return int64(len(key)+len(v.metadata)+8*len(v.userIDs)) + v.packedBytes + pastOverheadBytes
}

// putPast stores a replaced version. A repeated restore may have stored it before.
func (s *Store) putPast(a address, v *version) {
	key := a.versionKey(pastSection, v.id)
	previous := s.decodeVersion(s.getValue(key, nil))
	s.addHistoryBytes(key, v.computePastSize(key)-previous.computePastSize(key))
	s.putVersion(key, v)
}

// deletePast destroys a replaced version, and returns its size.
func (s *Store) deletePast(key []byte, v *version) (sizeBytes int64) {
	sizeBytes = v.computePastSize(key)
	s.addHistoryBytes(key, -sizeBytes)
	s.dropBody(parseKey(key), v)
	s.deleteKey(key)
	return sizeBytes
}

// checkHistory returns the rejection of a set that would take more of the disk than it frees, counting the
// version that it keeps, while the disk is nearly full or the universe's history exceeds its share. Removes
// are never rejected: they move a value into the history, and add only a tombstone.
func (s *Store) checkHistory(op *peerv1.Op, t *target, next *version) (rejection *peerv1.Result) {
	maxBytes, usedBytes := op.Data.MaxHistoryBytes, s.history.bytes[op.Universe]
	if maxBytes == 0 || !op.NoGrowth && usedBytes <= maxBytes {
		return nil
	}
	switch grows := next.size(t.key) > t.size || s.shouldKeepReplaced(t, next); {
	case !grows:
		return nil
	case op.NoGrowth:
		return newResult(peerv1.Code_NO_CAPACITY)
	default:
		return &peerv1.Result{Code: peerv1.Code_HISTORY_FULL, Bytes: usedBytes}
	}
}

// purgeVersions goes through each key's versions from the oldest, so a read by time never finds an
// older version in place of one that has been purged.
func (s *Store) purgeVersions(op *peerv1.Op) *peerv1.Result {
	keys := newPrefixRange(pastSection.universePrefix(op.Universe))
	if len(op.Data.After) > 0 {
		keys = keys.remainingAfter(op.Data.After, false)
	}
	result, examinedCount := newDataResult(peerv1.Code_OK, &peerv1.DataResult{}), 0
	// An iterator does not see what its batch gains after it was opened.
	for key, value := range s.scanRange(keys, false) {
		if past := s.decodeVersion(value); (op.Data.Max == nil || past.expires-retentionMs < *op.Data.Max) && findPhase(s.Ownership(), key).IsCounted() {
			result.Size++
			result.Bytes += s.deletePast(key, &past)
			s.deleteKey(append(appendSortable(dueSection.universePrefix(op.Universe), past.expires), key...))
		}
		if examinedCount++; examinedCount == purgePageVersions {
			result.Data.Last = bytes.Clone(key)
			break
		}
	}
	return result
}

// StoredBytes returns the size of all latest and replaced versions.
func (s *Store) StoredBytes() (total int64) {
	for universe, sp := range s.spaces {
		total += sp.used + s.history.bytes[universe]
	}
	return total
}
