package state

import (
	"bytes"
	"cmp"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// MaxKeys keeps the directory small enough to send whole.
const MaxKeys = 1_000

// HasSecret reports whether one of keys has the secret of stored.
func HasSecret(keys []*peerv1.StoredKey, stored *peerv1.StoredKey) bool {
	return slices.ContainsFunc(keys, func(k *peerv1.StoredKey) bool { return bytes.Equal(k.SecretSha256, stored.SecretSha256) })
}

func (m *Machine) createKey(stored *peerv1.StoredKey) Outcome {
	switch {
	case m.isExpired(stored.Key):
		return Outcome{Err: pb.Invalidf("key.expires_at_ms is %d, and must be after the cluster's time, %d", stored.Key.ExpiresAtMs, m.s.NowMs)}
	case HasSecret(m.s.Keys, stored):
		return Outcome{Err: pb.Errorf(pb.Status_DataUpdateConflict, pb.Cause_ALREADY_EXISTS, "another API key has this secret")}
	case len(m.s.Keys) >= MaxKeys:
		return Outcome{Err: pb.Invalidf("the cluster has %d API keys, which is the limit; revoke one first", MaxKeys)}
	}
	stored.Key.CreatedAtMs = cmp.Or(stored.Key.CreatedAtMs, m.s.NowMs) // A restored key has one.
	m.s.Keys = append(m.s.Keys, stored)
	m.s.DirectoryVersion++
	return Outcome{Key: stored.Key}
}

func (m *Machine) revokeKey(id string) Outcome {
	i := slices.IndexFunc(m.s.Keys, func(k *peerv1.StoredKey) bool { return k.Key.Id == id })
	if i < 0 {
		return Outcome{Err: pb.Errorf(pb.Status_NoItemFound, pb.Cause_NO_CAUSE, "no API key has the id %q", id)}
	}
	rest := slices.Concat(m.s.Keys[:i], m.s.Keys[i+1:])
	if m.isUsableAdmin(m.s.Keys[i]) && !slices.ContainsFunc(rest, m.isUsableAdmin) {
		return Outcome{Err: pb.Invalidf("key %s is the last usable admin key; create another before you revoke it", id)}
	}
	m.s.Keys = rest
	m.s.DirectoryVersion++
	return Outcome{}
}

// PruneKeys returns the keys without the universes for which isDeleted is true, and the ids of the keys
// that are left out because they named no other. It does not change its arguments.
func PruneKeys(keys []*peerv1.StoredKey, isDeleted func(universe int64) bool) (kept []*peerv1.StoredKey, revokedIDs []string) {
	for _, stored := range keys {
		if slices.ContainsFunc(stored.Key.Universes, isDeleted) {
			stored = stored.CloneVT()
			if stored.Key.Universes = slices.DeleteFunc(stored.Key.Universes, isDeleted); len(stored.Key.Universes) == 0 {
				revokedIDs = append(revokedIDs, stored.Key.Id)
				continue
			}
		}
		kept = append(kept, stored)
	}
	return kept, revokedIDs
}

// startPruningKeys migrates a state of format 1 or 2, whose keys outlived their universes.
func (m *Machine) startPruningKeys() {
	m.s.PrunesKeys = true
	if len(m.s.Keys) > 0 {
		m.s.Keys, _ = PruneKeys(m.s.Keys, func(universe int64) bool { return m.universes[universe] == nil })
		m.s.DirectoryVersion++
	}
}

// deleteUniverseAndKeys is an operator's deletion, after which no key reaches a later universe of that id.
func (m *Machine) deleteUniverseAndKeys(index uint64, id int64) Outcome {
	outcome := m.deleteUniverse(index, id)
	if outcome.Err == nil && m.s.PrunesKeys {
		m.s.Keys, outcome.RevokedKeys = PruneKeys(m.s.Keys, func(universe int64) bool { return universe == id })
		m.removeFromRestore(id)
	}
	return outcome
}

func (m *Machine) isUsableAdmin(stored *peerv1.StoredKey) bool {
	return stored.Key.Admin && !m.isExpired(stored.Key)
}

func (m *Machine) isExpired(key *pb.ApiKey) bool {
	return key.ExpiresAtMs != 0 && key.ExpiresAtMs <= m.s.NowMs
}
