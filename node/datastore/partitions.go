package datastore

import (
	"github.com/playshard/playshard/node/ownership"
	"github.com/playshard/playshard/proto/partition"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// partitioning maps keys to partitions. Without a partitionCount, all are in partition 0.
type partitioning struct{ partitionCount int }

func newPartitioning(owned *ownership.Table) partitioning {
	return partitioning{int(owned.GetState().PartitionCount)}
}

func (p partitioning) findEntryPartition(kind pb.Kind, a address) uint32 {
	if p.partitionCount == 0 {
		return 0
	}
	return partition.OfData(p.partitionCount, a.universe, kind, a.name, a.scope, a.key)
}

// findHome returns the partition whose group is a standard store's home.
func (p partitioning) findHome(id storeID) uint32 {
	return p.findEntryPartition(pb.Kind_DATA_STORE, address{storeID: id})
}

// findPartition takes a key of one of movableSections. For a store's record it returns the home.
func (p partitioning) findPartition(key []byte) uint32 {
	switch {
	case p.partitionCount == 0:
		return 0
	case section(key[0]) == orderedSection:
		return p.findEntryPartition(pb.Kind_ORDERED_DATA_STORE, parseKey(key))
	default:
		return p.findEntryPartition(pb.Kind_DATA_STORE, parseKey(key))
	}
}

// findPhase returns the phase of the partition of a key of movableSections.
func findPhase(owned *ownership.Table, key []byte) peerv1.Ownership_Phase {
	if owned == nil {
		return peerv1.Ownership_SERVING
	}
	return owned.GetPhase(newPartitioning(owned).findPartition(key))
}

type usageKey struct {
	universe  int64
	partition uint32
}

// partitionUsage is the size of a universe's keys in one partition. It follows from the keys, so Load counts it.
type partitionUsage struct{ latestBytes, historyBytes int64 }

// SetPartitionCount tells a store that has not been loaded the number of memory-store partitions, so that it can
// measure its partitions before their first move.
func (s *Store) SetPartitionCount(count int) { s.partitionCount = count }

// MeasurePartitions returns the size of the latest and replaced versions in each of the group's own partitions.
func (s *Store) MeasurePartitions() map[uint32]int64 {
	sizes, owned := map[uint32]int64{}, s.Ownership()
	for key, usage := range s.usage {
		if owned.GetPhase(key.partition).IsCounted() {
			sizes[key.partition] += usage.latestBytes + usage.historyBytes
		}
	}
	return sizes
}

func (s *Store) addPartitionUsage(key usageKey, added partitionUsage) {
	usage := s.usage[key]
	if usage = (partitionUsage{usage.latestBytes + added.latestBytes, usage.historyBytes + added.historyBytes}); usage == (partitionUsage{}) {
		delete(s.usage, key)
	} else {
		s.usage[key] = usage
	}
}

// addLatestBytes accounts for a change in the size of the latest version or the ordered entry at a.
func (s *Store) addLatestBytes(kind pb.Kind, a address, bytes int64) {
	sp := s.editSpace(a.universe)
	if bytes == 0 {
		return
	}
	partition := s.findEntryPartition(kind, a)
	if s.addPartitionUsage(usageKey{a.universe, partition}, partitionUsage{latestBytes: bytes}); s.Ownership().GetPhase(partition).IsCounted() {
		sp.used += bytes
	}
}

// addHistoryBytes accounts for a change in the size of a key of pastSection.
func (s *Store) addHistoryBytes(key []byte, bytes int64) {
	s.history.add(decodeUniverse(key), bytes)
	s.addPartitionUsage(usageKey{decodeUniverse(key), s.findPartition(key)}, partitionUsage{historyBytes: bytes})
}

// loadPartitionUsage counts the partitions' usage and the universes' history.
func (s *Store) loadPartitionUsage() {
	s.usage = map[usageKey]partitionUsage{}
	historyBytes := map[int64]int64{}
	for _, in := range []section{latestSection, orderedSection, pastSection} {
		for key, value := range s.scanRange(in.keyRange(), false) {
			var usage partitionUsage
			var unchecked view // A damaged entry fails the call that reads it, and not the start.
			switch in {
			case orderedSection:
				usage.latestBytes = unchecked.decodeScore(value).size(parseKey(key).key)
			case latestSection:
				latest := unchecked.decodeVersion(value)
				usage.latestBytes = latest.size(parseKey(key).key)
			default:
				past := s.decodeVersion(value)
				usage.historyBytes = past.computePastSize(key)
				historyBytes[decodeUniverse(key)] += usage.historyBytes
			}
			s.addPartitionUsage(usageKey{decodeUniverse(key), s.findPartition(key)}, usage)
		}
	}
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	s.history.bytes = historyBytes
}
