package peerv1

import (
	"cmp"
	"slices"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// FindUniverse returns universe id, or nil.
func (d *Directory) FindUniverse(id int64) *pb.Universe {
	index, found := slices.BinarySearchFunc(d.GetUniverses(), id, func(u *pb.Universe, id int64) int { return cmp.Compare(u.Id, id) })
	if !found {
		return nil
	}
	return d.Universes[index]
}

// AddCount adds to c another count of the same quota and minute.
func (c *RequestCount) AddCount(other *RequestCount) {
	c.Units += other.Units
	c.ExtendedUnits += other.ExtendedUnits
	c.QuotaUnits = max(c.QuotaUnits, other.QuotaUnits)
}
