package devstate

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

var setCall = Call{Method: "HashMapSet", Structure: "coins", ThrottleStatus: pb.Status_TotalRequestsOverLimit}

func mustAddFault(t *testing.T, s *State, fault *pb.Fault) *pb.Fault {
	added, err := s.AddFault(t.Context(), &pb.AddFaultRequest{Fault: fault})
	require.NoError(t, err)
	return added
}

// countFailures makes 8,000 calls, from eight views of the memory of s.
func countFailures(s *State) int64 {
	var failureCount atomic.Int64
	var nodes sync.WaitGroup
	for range 8 {
		node := &State{shared: s.shared}
		nodes.Go(func() {
			for range 1000 {
				if node.ApplyFaults(setCall).Err != nil {
					failureCount.Add(1)
				}
			}
		})
	}
	nodes.Wait()
	return failureCount.Load()
}

func TestTimesIsExactUnderConcurrentCalls(t *testing.T) {
	s := New()
	mustAddFault(t, s, &pb.Fault{Failure: pb.Fault_THROTTLED, Skip: 100, Times: new(int64(1500)), Percent: new(50.0)})
	require.EqualValues(t, 1500, countFailures(s))
	require.EqualValues(t, 1500, s.ListFaults()[0].Injected)
}

func TestPercentIsChanceOfFailure(t *testing.T) {
	s := New()
	mustAddFault(t, s, &pb.Fault{Failure: pb.Fault_UNAVAILABLE, Percent: new(25.0)})
	require.InDelta(t, 2000, countFailures(s), 400) // Ten standard deviations.
}

func TestCallGetsOldestFailureAndLongestLatency(t *testing.T) {
	s := New()
	mustAddFault(t, s, &pb.Fault{LatencyMs: 20})
	mustAddFault(t, s, &pb.Fault{Failure: pb.Fault_THROTTLED, Times: new(int64(1))})
	mustAddFault(t, s, &pb.Fault{Failure: pb.Fault_UNKNOWN_APPLIED, LatencyMs: 30})
	first, second := s.ApplyFaults(setCall), s.ApplyFaults(setCall)
	require.True(t, first.Err.Throttled() && first.SkipsCall)
	require.Equal(t, 20*time.Millisecond, first.Latency)
	require.True(t, second.Err.OutcomeUnknown && !second.SkipsCall)
	require.Equal(t, 30*time.Millisecond, second.Latency)
	require.Equal(t, Effect{Latency: 20 * time.Millisecond}, s.ApplyFaults(Call{Method: "HashMapGet"}))
}

func TestFullTableReplacesOnlyUsedUpFaults(t *testing.T) {
	s := New()
	for range MaxFaults {
		mustAddFault(t, s, &pb.Fault{Failure: pb.Fault_THROTTLED, Times: new(int64(1))})
	}
	_, err := s.AddFault(t.Context(), &pb.AddFaultRequest{Fault: &pb.Fault{LatencyMs: 1}})
	require.ErrorContains(t, err, "256 faults are set")

	s.ApplyFaults(setCall)
	largest := mustAddFault(t, s, &pb.Fault{
		Failure: pb.Fault_UNKNOWN_NOT_APPLIED, LatencyMs: maxLatency.Milliseconds(), Method: "SortedMapIncrement",
		Structure: string(make([]byte, maxStructureBytes)), Skip: maxCallCount, Times: new(int64(maxCallCount)), Percent: new(0.1),
	})
	faults := s.ListFaults()
	require.EqualValues(t, 2, faults[0].Id)
	require.EqualExportedValues(t, largest, faults[MaxFaults-1])

	count, _, err := s.ClearFaults(t.Context(), &pb.ClearFaultsRequest{})
	require.NoError(t, err)
	require.EqualValues(t, MaxFaults, count)
	require.False(t, s.HasFaults())
}
