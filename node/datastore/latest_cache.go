package datastore

import peerv1 "github.com/playshard/playshard/proto/peer/v1"

// maxCachedKeys bounds the keys in a latestCache, to about 30 MB.
const maxCachedKeys = 1 << 18

// latestCache holds, by latestKey, enough of the last versions to replace them without reading the disk. A
// game saves the same players repeatedly, and that read would be half the cost of a set. Evicting a key
// changes no result.
type latestCache map[string]versionSummary

// versionSummary is a latest version that has a value, without the fields that only a kept version or a result needs.
type versionSummary struct {
	id                          versionID
	snapshot, packedBytes, size int64
}

func (c latestCache) put(key []byte, v *version, size int64) {
	if len(c) >= maxCachedKeys {
		for other := range c { // Whichever comes first.
			delete(c, other)
			break
		}
	}
	c[string(key)] = versionSummary{v.id, v.snapshot, v.packedBytes, size}
}

// invalidate must be called for each key that is set or deleted.
func (c latestCache) invalidate(key []byte) {
	if section(key[0]) == latestSection {
		delete(c, string(key))
	}
}

// loadTargetFromCache fills in t from memory, and reports whether that is enough for a set: it must succeed, and
// lose the version that it replaces.
func (s *Store) loadTargetFromCache(t *target, set *peerv1.DataOp) bool {
	if set.Action != peerv1.DataOp_SET {
		return false
	}
	o, ok := s.latestCache[string(t.latestKey())]
	if !ok {
		return false
	}
	t.latest, t.size = version{id: o.id, snapshot: o.snapshot, packedBytes: o.packedBytes}, o.size
	next := s.newNextVersion(t)
	return t.checkConditions(set) == peerv1.Code_OK && !s.shouldKeepReplaced(t, &next)
}
