package peerv1

import (
	"cmp"
	"slices"
)

// SearchPartition returns the index in Partitions that a partition has, or would have.
func (o *Ownership) SearchPartition(partition uint32) (index int, found bool) {
	return slices.BinarySearchFunc(o.GetPartitions(), partition, func(p *Ownership_Partition, partition uint32) int {
		return cmp.Compare(p.Partition, partition)
	})
}

// FindPartition returns the record of a partition, or nil.
func (o *Ownership) FindPartition(partition uint32) *Ownership_Partition {
	if index, found := o.SearchPartition(partition); found {
		return o.Partitions[index]
	}
	return nil
}

// IsServed reports whether a group serves a partition in this phase.
func (p Ownership_Phase) IsServed() bool { return p == Ownership_SERVING || p == Ownership_EXPORTING }

// IsCounted reports whether a partition in this phase is part of its group's usage and backups.
func (p Ownership_Phase) IsCounted() bool { return p.IsServed() || p == Ownership_FROZEN }
