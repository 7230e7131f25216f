package playshardtest

import (
	"context"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Failure is how a call fails.
type Failure int

const (
	// Throttled rejects the call as the universe's request quota or data-store budget would, with a
	// retry delay of a second. The error matches client.ErrThrottled.
	Throttled Failure = iota + 1
	// Unavailable fails the call as an outage would. The error matches client.ErrInternalError.
	Unavailable
	// UnknownApplied applies a write and loses its response. The error matches client.ErrOutcomeUnknown.
	UnknownApplied
	// UnknownNotApplied loses the write itself. The error is the same.
	UnknownNotApplied
)

// Fault says which calls fail, and how. An unknown outcome applies only to writes.
type Fault struct {
	// Failure may be left out of a fault that has a Latency.
	Failure Failure
	// Latency delays each response, in real time.
	Latency time.Duration
	// Method is a call of the gRPC API, such as HashMapSet, QueueRead, Watch or Publish. Those of data stores
	// start with Data, as DataSet does. An Update is a get and then a set. Empty means any.
	Method string
	// Structure is the name of a map, a queue, a data store or a topic. Empty means any.
	Structure string
	// Skip is how many matching calls pass first, and Times how many then fail: with 0, all of them.
	Skip, Times int
	// Percent is the chance that a matching call fails. Zero means 100.
	Percent float64
}

// Injection is an active Fault.
type Injection struct {
	store *Store
	id    uint32
}

var failures = map[Failure]pb.Fault_Failure{
	Throttled: pb.Fault_THROTTLED, Unavailable: pb.Fault_UNAVAILABLE,
	UnknownApplied: pb.Fault_UNKNOWN_APPLIED, UnknownNotApplied: pb.Fault_UNKNOWN_NOT_APPLIED,
}

// Inject activates a fault. A call gets the failure of the earliest fault that matches it and is not used up.
func (s *Store) Inject(fault Fault) *Injection {
	s.t.Helper()
	failure, isKnown := failures[fault.Failure]
	if !isKnown && (fault.Failure != 0 || fault.Latency == 0) {
		s.t.Fatalf("playshardtest: the fault's Failure is %d; it must be Throttled, Unavailable, UnknownApplied or UnknownNotApplied", fault.Failure)
	}
	if fault.Skip < 0 || fault.Times < 0 {
		s.t.Fatalf("playshardtest: the fault's Skip and Times are %d and %d; neither may be negative", fault.Skip, fault.Times)
	}
	request := &pb.Fault{
		Failure: failure, LatencyMs: fault.Latency.Milliseconds(), Method: fault.Method, Structure: fault.Structure, Skip: int64(fault.Skip),
	}
	if fault.Times != 0 {
		request.Times = new(int64(fault.Times))
	}
	if fault.Percent != 0 {
		request.Percent = &fault.Percent
	}
	s.recordCounts(s.cluster.DevState.ListFaults()) // The new fault may replace one that is used up.
	added, err := s.cluster.DevState.AddFault(context.Background(), &pb.AddFaultRequest{Fault: request})
	if err != nil {
		s.t.Fatalf("playshardtest: %v", err)
	}
	return &Injection{s, added.Id}
}

// recordCounts keeps the counts of faults, for when they are no longer set.
func (s *Store) recordCounts(faults []*pb.Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, fault := range faults {
		s.injectedCounts[fault.Id] = max(s.injectedCounts[fault.Id], int(fault.Injected))
	}
}

// Failed returns how many calls the fault has failed or delayed so far.
func (in *Injection) Failed() int {
	in.store.recordCounts(in.store.cluster.DevState.ListFaults())
	in.store.mu.Lock()
	defer in.store.mu.Unlock()
	return in.store.injectedCounts[in.id]
}

// Stop ends the fault.
func (in *Injection) Stop() {
	// It fails only if the fault has ended already.
	_, removed, _ := in.store.cluster.DevState.ClearFaults(context.Background(), &pb.ClearFaultsRequest{Id: &in.id})
	in.store.recordCounts(removed)
}
