package game

import (
	"cmp"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Limit identifies something that rejects calls as a game grows.
type Limit struct {
	Cause pb.Cause
	// Status tells the data stores' limits from the memory stores', for which it is Success.
	Status pb.Status
	// Bucket is set for a game server's budget.
	Bucket int
}

// The limits that are not on a rate of requests.
var (
	UpdateRetries  = Limit{Cause: pb.Cause_VERSION_MISMATCH, Status: pb.Status_UpdateConflict}
	UniverseMemory = Limit{Cause: pb.Cause_UNIVERSE_MEMORY}
	StructureItems = Limit{Cause: pb.Cause_STRUCTURE_ITEMS}
	StructureBytes = Limit{Cause: pb.Cause_STRUCTURE_BYTES}
	DataStorage    = Limit{Cause: pb.Cause_UNIVERSE_STORAGE, Status: pb.Status_StorageOverLimit}
)

// NewServerBudget returns the limit of a game server's budget.
func NewServerBudget(bucket int) Limit {
	return Limit{Status: pb.Status_RequestThrottled, Bucket: bucket}
}

// IsStorage reports whether the limit is on stored bytes or items.
func (l Limit) IsStorage() bool {
	return l == UniverseMemory || l == StructureItems || l == StructureBytes || l == DataStorage
}

// Compare orders limits in a fixed way.
func (l Limit) Compare(other Limit) int {
	return cmp.Or(cmp.Compare(l.Status, other.Status), cmp.Compare(l.Cause, other.Cause), cmp.Compare(l.Bucket, other.Bucket))
}

// GetLimit returns the limit that rejected the call, if one did.
func (s *Sample) GetLimit() (Limit, bool) {
	switch e := s.Error; {
	case e == nil:
		return Limit{}, false
	case s.Bucket != 0:
		return NewServerBudget(s.Bucket), true
	case e.Status == pb.Status_UpdateConflict:
		return UpdateRetries, true
	case e.Status >= pb.Status_StandardReadExperienceThrottled && e.Status <= pb.Status_StorageOverLimit:
		return Limit{Cause: e.Cause, Status: e.Status}, true
	default:
		limit := Limit{Cause: e.Cause}
		return limit, e.Throttled() || e.Status == pb.Status_RequestThrottled || limit.IsStorage()
	}
}

// IsFailure reports whether the call failed for a reason that neither a limit nor another caller explains.
// Losing a lock, or finding that an item is gone, is not a failure.
func (s *Sample) IsFailure() bool {
	if _, limited := s.GetLimit(); limited || s.Error == nil {
		return false
	}
	return s.Error.Status != pb.Status_DataUpdateConflict && s.Error.Status != pb.Status_NoItemFound
}
