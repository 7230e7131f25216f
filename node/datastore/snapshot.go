package datastore

import (
	"cmp"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// holdMs bounds how long a group keeps every version for a snapshot that never comes.
const holdMs = 5 * 60 * 1000

// holdVersions prepares the group for a snapshot whose time another group is about to choose. Until it
// receives that time, it does not know which versions were in force then.
func (s *Store) holdVersions(op *peerv1.Op) *peerv1.Result {
	s.editSpace(op.Universe).holdUntil = s.runningTime() + holdMs
	return newDataResult(peerv1.Code_OK, &peerv1.DataResult{})
}

func (s *Store) holdsVersions(universe int64) bool {
	sp := s.spaces[universe]
	return sp != nil && s.runningTime() < sp.holdUntil
}

// takeSnapshot copies nothing. A version is kept on replacement if it was written under another snapshot.
func (s *Store) takeSnapshot(op *peerv1.Op) *peerv1.Result {
	sp, at := s.editSpace(op.Universe), cmp.Or(op.Data.AtMs, s.now())
	isInFuture := !s.stamp.IsLegacy() && sp.snapshot/dayMs > (s.now()+holdMs)/dayMs // The cluster time has stepped back.
	taken := sp.snapshot == 0 || at/dayMs > sp.snapshot/dayMs || isInFuture
	if taken {
		sp.snapshot = at
	}
	sp.holdUntil = 0
	return newDataResult(peerv1.Code_OK, &peerv1.DataResult{Snapshot: &pb.SnapshotResponse{Taken: taken, LatestAtMs: sp.snapshot}})
}
