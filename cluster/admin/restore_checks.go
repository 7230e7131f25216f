package admin

import (
	"context"
	"maps"
	"slices"

	"github.com/playshard/playshard/cluster/coordinator/state"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (r *restoreAttempt) hasUniverse(id int64) bool {
	return slices.ContainsFunc(r.header.Universes, func(saved *pb.Universe) bool { return saved.Id == id })
}

// selectKeys leaves out the keys that have expired, the admin keys unless they were asked for, and each
// key's access to universes that the backup lacks.
func (r *restoreAttempt) selectKeys() {
	for _, saved := range r.header.Keys {
		switch expiresAtMs := saved.Key.ExpiresAtMs; {
		case expiresAtMs != 0 && expiresAtMs <= r.Now().UnixMilli():
		case saved.Key.Admin && !r.header.RestoreAdminKeys:
			r.skippedAdminKeys++
		default:
			r.keys = append(r.keys, &peerv1.StoredKey{Key: saved.Key, SecretSha256: saved.SecretSha256})
		}
	}
	r.keys, _ = state.PruneKeys(r.keys, func(universe int64) bool { return !r.hasUniverse(universe) })
}

// checkCapacity rejects a backup whose keys or universes would pass the cluster's limits.
func (r *restoreAttempt) checkCapacity(current *peerv1.CoordinatorState) error {
	addedKeyCount, otherUniverseCount := 0, 0
	for _, stored := range r.keys {
		if !state.HasSecret(current.Keys, stored) {
			addedKeyCount++
		}
	}
	for id := range current.Universes {
		if !r.hasUniverse(id) {
			otherUniverseCount++
		}
	}
	switch {
	case addedKeyCount > 0 && len(current.Keys)+addedKeyCount > state.MaxKeys:
		return pb.Invalidf("the backup adds %d API keys to the cluster's %d, and the limit is %d: revoke some of the cluster's, or leave out the admin keys",
			addedKeyCount, len(current.Keys), state.MaxKeys)
	case otherUniverseCount+len(r.header.Universes) > state.MaxUniverses:
		return pb.Invalidf("the backup adds %d universes to the cluster's %d, and the limit is %d: delete some of the cluster's",
			len(r.header.Universes), otherUniverseCount, state.MaxUniverses)
	}
	return nil
}

// requireNoConflict accepts an empty universe, unless the backup would replace settings that someone chose. A
// repeated restore replaces the universes of its earlier attempt, and ignores those that the backup lacks.
func (r *restoreAttempt) requireNoConflict(ctx context.Context, current *peerv1.CoordinatorState) error {
	unfinished := current.Restore
	if unfinished != nil && unfinished.BackupId != r.header.Id {
		return state.NewOtherRestoreError()
	}
	for _, id := range slices.Sorted(maps.Keys(current.Universes)) {
		if unfinished != nil && (slices.Contains(unfinished.Universes, id) || !r.hasUniverse(id)) {
			continue
		}
		u, err := r.control.GetUniverse(ctx, &pb.GetUniverseRequest{Universe: id})
		switch {
		case err != nil:
			return err
		case u.LiveBytesUsed == nil || u.TestBytesUsed == nil || u.StorageBytesUsed == nil:
			return pb.Unavailablef("a group does not respond, so it is not known whether universe %d is empty", id)
		case u.GetLiveBytesUsed()+u.GetTestBytesUsed()+u.GetStorageBytesUsed() > 0:
			return newConflictError("universe %d has data", id)
		case id != devUniverse && r.hasUniverse(id):
			return newConflictError("universe %d exists", id)
		}
	}
	return nil
}

func newConflictError(format string, universe int64) error {
	return pb.Errorf(pb.Status_DataUpdateConflict, pb.Cause_ALREADY_EXISTS,
		format+", and a restore overwrites nothing: restore into a new cluster, or delete the universe", universe)
}
