package datastore

import (
	"maps"

	"github.com/playshard/playshard/node/fencing"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// space is this group's share of one universe. It outlives its data, because its generations must continue
// guarding against late Ops.
type space struct {
	universe        int64
	allowance       fencing.Allowance
	flushGeneration uint64
	used            int64
	snapshot        int64 // The time of the last one, or zero.
	holdUntil       int64 // Every version that is replaced before then is kept.
	due             int64 // Its earliest scheduled expiry.
	changed         bool
}

// decodeSpace takes a stored value, which may be nil.
func (v *view) decodeSpace(universe int64, stored []byte) *space {
	if stored == nil {
		return &space{universe: universe, due: noExpiry}
	}
	f := v.newFieldReader(stored)
	return &space{
		universe: universe, allowance: fencing.Allowance{Bytes: f.readInt(), Generation: f.readUint()},
		flushGeneration: f.readUint(), used: f.readInt(), snapshot: f.readInt(), holdUntil: f.readInt(), due: f.readInt(),
	}
}

func (v *view) readSpace(universe int64) *space {
	return v.decodeSpace(universe, v.getValue(spaceSection.universePrefix(universe), nil))
}

// editSpace returns a space, created if needed, that is saved at the end of the entry.
func (s *Store) editSpace(universe int64) *space {
	sp := s.spaces[universe]
	if sp == nil {
		sp = s.decodeSpace(universe, nil)
		s.spaces[universe] = sp
	}
	if !sp.changed {
		sp.changed, s.changedSpaces = true, append(s.changedSpaces, sp)
	}
	return sp
}

func (s *Store) saveSpaces() {
	for _, sp := range s.changedSpaces {
		sp.changed = false
		s.setKey(spaceSection.universePrefix(sp.universe), appendInts(s.writeBuffer,
			sp.allowance.Bytes, int64(sp.allowance.Generation), int64(sp.flushGeneration), sp.used, sp.snapshot, sp.holdUntil, sp.due))
	}
	s.changedSpaces = s.changedSpaces[:0]
}

// checkCapacity returns nil if op may add so many bytes.
func (s *Store) checkCapacity(op *peerv1.Op, growth int64) (rejection *peerv1.Result) {
	if sp := s.spaces[op.Universe]; sp != nil {
		return sp.allowance.CheckGrowth(op, sp.used, growth)
	}
	return fencing.Allowance{}.CheckGrowth(op, 0, growth)
}

// Usage returns the bytes that count against the storage limit, for each universe that has any.
func (s *Store) Usage() map[peerv1.Space]int64 {
	usage := map[peerv1.Space]int64{}
	for universe, sp := range s.spaces {
		if sp.used > 0 {
			usage[peerv1.Space{Universe: universe, Scope: pb.Scope_LIVE}] = sp.used
		}
	}
	return usage
}

func (s *Store) beginEpoch(op *peerv1.Op) {
	if s.serials.BeginEpoch(op) {
		for universe := range s.spaces {
			s.editSpace(universe).allowance.Bytes = 0
		}
	}
}

func (s *Store) flushUniverse(op *peerv1.Op) {
	sp := s.editSpace(op.Universe)
	if op.Generation <= sp.flushGeneration {
		return
	}
	s.interruptMoves()
	s.saveStores()
	maps.DeleteFunc(s.usage, func(key usageKey, _ partitionUsage) bool { return key.universe == op.Universe })
	for _, erased := range []section{bodySection, dueSection, latestSection, storeSection, orderedSection, pastSection, unpropagatedIndex, sortedIndex} {
		s.deletePrefix(erased.universePrefix(op.Universe))
	}
	s.history.add(op.Universe, -s.history.bytes[op.Universe])
	sp.flushGeneration, sp.used, sp.snapshot, sp.holdUntil, sp.due = op.Generation, 0, 0, 0, noExpiry
	s.updateNextDue()
	s.unpropagatedChanged = true
}
