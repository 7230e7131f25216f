package devstate

import (
	"cmp"
	"context"
	"slices"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// MaxFaults bounds the faults that are set at once. A new one replaces the oldest that is used up.
const MaxFaults = 256

// slotValue is a fault's id in its high 32 bits, and the calls that it has skipped or affected in its low 32 bits. One
// compare-and-swap therefore counts a call, and proves that the fault is still set.
type slotValue uint64

func (v slotValue) getFaultID() uint32  { return uint32(v >> 32) }
func (v slotValue) getCallCount() int64 { return int64(uint32(v)) }

// encodedFault is a pb.Fault. It changes only while its slot is free.
type encodedFault struct {
	length uint32
	bytes  [maxStructureBytes + 128]byte
}

// storedFault is a fault that was set when it was read. Its Fault must not be changed.
type storedFault struct {
	*pb.Fault
	index int
	value slotValue
}

func (f storedFault) isUsedUp() bool {
	return f.Times != nil && f.value.getCallCount() >= f.Skip+*f.Times
}

func (f storedFault) buildResponse() *pb.Fault {
	response := f.CloneVT()
	response.Injected = max(f.value.getCallCount()-f.Skip, 0)
	return response
}

// readFaults returns the faults, oldest first. The caller holds mu.
func (s *State) readFaults() (faults []storedFault) {
	for i := range s.shared.slots {
		value := slotValue(s.shared.slots[i].Load())
		if value == 0 {
			continue
		}
		if s.decoded[i].GetId() != value.getFaultID() {
			// Another process may be reusing the slot. Its old id is then gone for good, so a torn read has no effect.
			definition, fault := s.shared.definitions[i], &pb.Fault{}
			if fault.UnmarshalVT(definition.bytes[:definition.length]) != nil || fault.Id != value.getFaultID() {
				continue
			}
			s.decoded[i] = fault
		}
		faults = append(faults, storedFault{s.decoded[i], i, value})
	}
	slices.SortFunc(faults, func(a, b storedFault) int { return cmp.Compare(a.Id, b.Id) })
	return faults
}

// ListFaults returns the faults, oldest first, with those that are used up.
func (s *State) ListFaults() (faults []*pb.Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.readFaults() {
		faults = append(faults, f.buildResponse())
	}
	return faults
}

// AddFault sets a fault, and returns it with its id.
func (s *State) AddFault(ctx context.Context, r *pb.AddFaultRequest) (*pb.Fault, error) {
	fault, err := normalizeFault(r.Fault)
	if err != nil {
		return nil, err
	}
	id, err := s.applyOnce(ctx, r, func() (int64, error) {
		index := s.freeSlot()
		if index < 0 {
			return 0, pb.Invalidf("%d faults are set, which is the limit; clear some", MaxFaults).WithLimit(MaxFaults)
		}
		s.shared.lastFaultID++
		fault.Id = s.shared.lastFaultID
		encoded, _ := fault.MarshalVT() // Generated encoders cannot fail.
		definition := &s.shared.definitions[index]
		definition.length = uint32(copy(definition.bytes[:], encoded))
		s.shared.slots[index].Store(uint64(fault.Id) << 32)
		s.recountFaults()
		return int64(fault.Id), nil
	})
	if err != nil {
		return nil, err
	}
	fault.Id = uint32(id)
	return fault, nil
}

// freeSlot returns the index of a free slot, for which it may remove a fault that is used up, or -1.
func (s *State) freeSlot() int {
	for i := range s.shared.slots {
		if s.shared.slots[i].Load() == 0 {
			return i
		}
	}
	for _, f := range s.readFaults() {
		if f.isUsedUp() {
			s.shared.slots[f.index].Store(0)
			return f.index
		}
	}
	return -1
}

func (s *State) recountFaults() { s.shared.faultCount.Store(int64(len(s.readFaults()))) }

// ClearFaults removes one fault or all, and returns their number. removed has their final counts, unless the
// request is a repeat.
func (s *State) ClearFaults(ctx context.Context, r *pb.ClearFaultsRequest) (count int64, removed []*pb.Fault, err error) {
	count, err = s.applyOnce(ctx, r, func() (int64, error) {
		for _, f := range s.readFaults() {
			if r.Id == nil || *r.Id == f.Id {
				f.value = slotValue(s.shared.slots[f.index].Swap(0))
				removed = append(removed, f.buildResponse())
			}
		}
		if r.Id != nil && len(removed) == 0 {
			return 0, pb.Errorf(pb.Status_NoItemFound, pb.Cause_NO_CAUSE, "no fault has the id %d", *r.Id)
		}
		s.recountFaults()
		return int64(len(removed)), nil
	})
	return count, removed, err
}
