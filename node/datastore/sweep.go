package datastore

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
)

// sweepSteps is how many scheduled expiries BeginEntry processes, a few milliseconds' work. Replicas must
// agree on it.
const sweepSteps = 256

// scheduleExpiry schedules a check of key at due. It is never cancelled: by then the key may be gone, or have
// another expiry.
func (s *Store) scheduleExpiry(key []byte, due int64) {
	sp := s.editSpace(decodeUniverse(key))
	s.setKey(append(appendSortable(dueSection.universePrefix(sp.universe), due), key...), nil)
	sp.due, s.due = min(sp.due, due), min(s.due, due)
}

// NextDue returns the earliest cluster time at which an entry has work, or 0 if it has none. While there is
// a backlog, that time has already been logged.
func (s *Store) NextDue() int64 {
	if s.Ownership().IsDeleting() {
		return s.now()
	}
	if due := min(s.nextSweep(), s.sessions.NextDue()); due != noExpiry {
		return due
	}
	return 0
}

func (s *Store) updateNextDue() {
	s.due = noExpiry
	for _, sp := range s.spaces {
		s.due = min(s.due, sp.due)
	}
}

func (s *Store) sweepDue() {
	if s.due > s.purgeTime() {
		return
	}
	overdue := slices.DeleteFunc(slices.Collect(maps.Values(s.spaces)), func(sp *space) bool { return sp.due > s.purgeTime() })
	slices.SortFunc(overdue, func(a, b *space) int { return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.universe, b.universe)) })
	for i, steps := 0, sweepSteps; i < len(overdue) && steps > 0; i++ {
		for _, dueKey := range s.takeDueKeys(s.editSpace(overdue[i].universe), steps) {
			s.deleteKey(dueKey)
			s.expireKey(dueKey[universeKeyBytes+sortableBytes:])
			steps--
		}
	}
	s.updateNextDue()
}

// takeDueKeys returns the keys of a space's first scheduled expiries that are due, and moves on to the next.
func (s *Store) takeDueKeys(sp *space, maxCount int) (dueKeys [][]byte) {
	// Starting at the first one skips what Pebble still has of those that were deleted.
	pending := newPrefixRange(dueSection.universePrefix(sp.universe)).startingAt(appendSortable(dueSection.universePrefix(sp.universe), sp.due))
	sp.due = noExpiry
	for key := range s.scanRange(pending, false) {
		if due := decodeSortable(key[universeKeyBytes:]); due > s.purgeTime() || len(dueKeys) == maxCount {
			sp.due = due
			break
		}
		dueKeys = append(dueKeys, bytes.Clone(key))
	}
	return dueKeys
}

func (s *Store) expireKey(key []byte) {
	switch a := parseKey(key); section(key[0]) {
	case storeSection:
		s.loadStoreRecord(a.storeID)
	case latestSection:
		s.loadLatest(a)
	case pastSection:
		if past := s.decodeVersion(s.getValue(key, s.readBuffer)); s.hasExpired(&past) {
			s.deletePast(key, &past)
		}
	}
}

func (s *Store) hasExpired(v *version) bool { return v.expires != 0 && v.expires <= s.purgeTime() }
