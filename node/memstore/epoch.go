package memstore

import (
	"github.com/playshard/playshard/node/fencing"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// EpochShift is the number of low bits in a version that count within an epoch.
const EpochShift = fencing.EpochShift

// Epoch returns the last epoch that has begun.
func (s *Store) Epoch() uint64 { return s.serials.Epoch }

// GetSerialEpoch returns the high bits of the last version.
func (s *Store) GetSerialEpoch() uint64 { return s.serials.Last >> EpochShift }

func (s *Store) beginEpoch(op *peerv1.Op) *peerv1.Result {
	if s.serials.BeginEpoch(op) {
		for _, sp := range s.spaces {
			sp.allowance.Bytes = 0
			s.closeFeeds(sp)
		}
	}
	return newResult(peerv1.Code_OK)
}
