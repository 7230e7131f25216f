package test

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	throttlePartitions = 64
	throttleFrameCalls = 500
)

// callGenerator returns call i of a sequence of calls that each cost 1 unit.
type callGenerator func(i int) *pb.Call

func newKeyWrites(key string) callGenerator {
	return func(int) *pb.Call {
		return &pb.Call{Request: &pb.Call_HashMapSet{HashMapSet: &pb.SetRequest{Universe: 1, Name: "profiles", Key: key, Value: "1"}}}
	}
}

func newKeyReads(key string) callGenerator {
	return func(int) *pb.Call {
		return &pb.Call{Request: &pb.Call_HashMapGet{HashMapGet: &pb.GetRequest{Universe: 1, Name: "profiles", Key: key}}}
	}
}

// newSortedMapCalls reads one sorted map, and writes to it every tenth call.
func newSortedMapCalls(name string) callGenerator {
	return func(i int) *pb.Call {
		key := strconv.Itoa(i % 100)
		if i%10 == 0 {
			return &pb.Call{Request: &pb.Call_SortedMapSet{SortedMapSet: &pb.SetRequest{Universe: 1, Name: name, Key: key, Value: "1"}}}
		}
		return &pb.Call{Request: &pb.Call_SortedMapGet{SortedMapGet: &pb.GetRequest{Universe: 1, Name: name, Key: key}}}
	}
}

// newDistinctKeyReads reads a new key each time, from these hash maps in turn.
func newDistinctKeyReads(scope pb.Scope, names ...string) callGenerator {
	return func(i int) *pb.Call {
		get := &pb.GetRequest{Universe: 1, Scope: scope, Name: names[i%len(names)], Key: strconv.Itoa(i)}
		return &pb.Call{Request: &pb.Call_HashMapGet{HashMapGet: get}}
	}
}

// throttleFixture is a cluster on a frozen clock, and the nodes that calls enter by.
type throttleFixture struct {
	*clustertest.Cluster
	t          *testing.T
	entryNodes []int
}

func startThrottleFixture(t *testing.T, cfg clustertest.Config) throttleFixture {
	cfg.Users, cfg.FrozenClock = 1000, true
	return throttleFixture{clustertest.Start(t, cfg), t, []int{0, 1, 2}}
}

func (f throttleFixture) withEntryNodes(nodes ...int) throttleFixture {
	f.entryNodes = nodes
	return f
}

// sendCalls streams n calls to the entry nodes at once, and returns the rejections.
func (f throttleFixture) sendCalls(n int, calls callGenerator) (rejections []*pb.Error) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), 2*time.Minute)
	defer cancel()
	var mu sync.Mutex
	var streams errgroup.Group
	for nodeIndex, node := range f.entryNodes {
		stream, err := pb.NewMemoryStoreClient(f.Conn(node)).Stream(ctx)
		require.NoError(f.t, err)
		streams.Go(func() error {
			for i := nodeIndex; i < n; {
				frame := &pb.CallFrame{}
				for ; i < n && len(frame.Calls) < throttleFrameCalls; i += len(f.entryNodes) {
					call := calls(i)
					call.Id = uint64(i + 1)
					frame.Calls = append(frame.Calls, call)
				}
				rejected, err := exchangeFrame(stream, frame)
				if err != nil {
					return err
				}
				mu.Lock()
				rejections = append(rejections, rejected...)
				mu.Unlock()
			}
			return nil
		})
	}
	require.NoError(f.t, streams.Wait())
	return rejections
}

// exchangeFrame sends frame, and returns the rejections of its calls. It resends a call that fails with UNAVAILABLE,
// which costs no units: a stream waits only 2 s for a move or a leadership transfer, and leaves retries to its caller.
func exchangeFrame(stream pb.MemoryStore_StreamClient, frame *pb.CallFrame) (rejections []*pb.Error, _ error) {
	for len(frame.Calls) > 0 {
		if err := stream.Send(frame); err != nil {
			return nil, err
		}
		retries := &pb.CallFrame{}
		for pendingCount := len(frame.Calls); pendingCount > 0; {
			replies, err := stream.Recv()
			if err != nil {
				return nil, err
			}
			pendingCount -= len(replies.Replies)
			for _, reply := range replies.Replies {
				if rejection := reply.GetError(); rejection.GetCause() == pb.Cause_UNAVAILABLE {
					index := slices.IndexFunc(frame.Calls, func(call *pb.Call) bool { return call.Id == reply.Id })
					retries.Calls = append(retries.Calls, frame.Calls[index])
				} else if rejection != nil {
					rejections = append(rejections, rejection)
				}
			}
		}
		frame = retries
	}
	return rejections, nil
}

func (f throttleFixture) requireAccepted(n int, calls callGenerator) {
	f.t.Helper()
	if rejections := f.sendCalls(n, calls); len(rejections) > 0 {
		require.Failf(f.t, "calls were rejected", "%d of %d, the first with %v", len(rejections), n, rejections[0])
	}
}

// countAccepted sends n calls and counts those that are accepted. The rest must be rejected for this cause, at no cost.
func (f throttleFixture) countAccepted(n int, calls callGenerator, cause pb.Cause) int {
	f.t.Helper()
	rejections := f.sendCalls(n, calls)
	for _, rejection := range rejections {
		require.Equal(f.t, cause, rejection.Cause, rejection.Message)
		require.Zero(f.t, rejection.Units)
	}
	return n - len(rejections)
}

// requireNextRejected makes one call, which must be rejected.
func (f throttleFixture) requireNextRejected(calls callGenerator) *pb.Error {
	f.t.Helper()
	rejections := f.sendCalls(1, calls)
	require.Len(f.t, rejections, 1, "the call was accepted")
	return rejections[0]
}

func TestKeyLimitsAreExact(t *testing.T) {
	t.Parallel()
	f := startThrottleFixture(t, clustertest.Config{})
	partitionIndex := partition.Of(throttlePartitions, 1, pb.Scope_LIVE, pb.Kind_HASH_MAP, "profiles", "ana")

	f.requireAccepted(5000, newKeyWrites("ana"))
	assert.EqualExportedValues(t, &pb.Error{
		Status: pb.Status_PartitionRequestsOverLimit, Cause: pb.Cause_KEY_WRITE_UNITS, Limit: 5000,
		Partition: &partitionIndex, Structure: "profiles", Key: "ana", RetryAfterMs: 60_000,
		Message: `key "ana" of hash map "profiles" is over its limit of 5000 write units a minute`,
	}, f.requireNextRejected(newKeyWrites("ana")))

	assert.Equal(t, 15_000, f.countAccepted(15_300, newKeyReads("ana"), pb.Cause_KEY_READ_UNITS))
	assert.Equal(t, pb.Status_PartitionRequestsOverLimit, f.requireNextRejected(newKeyReads("ana")).Status)

	f.requireAccepted(30, newKeyWrites("bo"))
	f.requireAccepted(30, newKeyReads("bo"))
}

func TestPartitionLimitIsExact(t *testing.T) {
	t.Parallel()
	f := startThrottleFixture(t, clustertest.Config{})
	partitionIndex := partition.Of(throttlePartitions, 1, pb.Scope_LIVE, pb.Kind_SORTED_MAP, "board", "")

	f.requireAccepted(30_000, newSortedMapCalls("board"))
	rejection := f.requireNextRejected(newSortedMapCalls("board"))
	assert.Equal(t, pb.Status_PartitionRequestsOverLimit, rejection.Status)
	assert.Equal(t, pb.Cause_PARTITION_UNITS, rejection.Cause)
	assert.EqualValues(t, 30_000, rejection.Limit)
	assert.Equal(t, partitionIndex, rejection.GetPartition())

	// Whatever the structure, the calls on that partition are rejected and no others.
	const keys = 2000
	elsewhere := 0
	for i := range keys {
		if partition.Of(throttlePartitions, 1, pb.Scope_LIVE, pb.Kind_HASH_MAP, "profiles", strconv.Itoa(i)) != partitionIndex {
			elsewhere++
		}
	}
	require.Less(t, elsewhere, keys)
	assert.Equal(t, elsewhere, f.countAccepted(keys, newDistinctKeyReads(pb.Scope_LIVE, "profiles"), pb.Cause_PARTITION_UNITS))
}

func TestStructureAndUniverseLimitsHoldWithinOnePercent(t *testing.T) {
	t.Parallel()
	f := startThrottleFixture(t, clustertest.Config{})
	one, others := newDistinctKeyReads(pb.Scope_LIVE, "profiles"), newDistinctKeyReads(pb.Scope_LIVE, "a", "b", "c")

	inOne := f.countAccepted(102_000, one, pb.Cause_STRUCTURE_UNITS)
	assert.InEpsilon(t, 100_000, inOne, 0.01)
	assert.Equal(t, pb.Status_DataStructureRequestsOverLimit, f.requireNextRejected(one).Status)

	inOthers := f.countAccepted(24_000, others, pb.Cause_UNIVERSE_UNITS)
	assert.InEpsilon(t, 121_000, inOne+inOthers, 0.01)
	rejection := f.requireNextRejected(others)
	assert.Equal(t, pb.Status_TotalRequestsOverLimit, rejection.Status)
	assert.EqualValues(t, 121_000, rejection.Limit)
	assert.Equal(t, pb.Cause_UNIVERSE_UNITS, f.requireNextRejected(one).Cause, "the universe is checked first")

	f.Advance(time.Minute)
	f.requireAccepted(3000, one)
}

func TestQuotaFollowsTrafficBetweenLeaders(t *testing.T) {
	t.Parallel()
	f := startThrottleFixture(t, clustertest.Config{Overrides: &pb.Limits{RequestQuotaUnits: new(int64(6000))}})
	callsByLeader := map[int]callGenerator{}
	for i := 0; len(callsByLeader) < len(f.Nodes); i++ {
		name := strconv.Itoa(i)
		callsByLeader[f.LeaderOf(partition.Of(throttlePartitions, 1, pb.Scope_LIVE, pb.Kind_SORTED_MAP, name, ""))] = newSortedMapCalls(name)
	}
	assert.InEpsilon(t, 6000, f.countAccepted(6500, callsByLeader[0], pb.Cause_UNIVERSE_UNITS), 0.01)

	f.Advance(time.Minute)
	f.requireAccepted(4000, callsByLeader[1])
	assert.InDelta(t, 2000, f.countAccepted(2500, callsByLeader[2], pb.Cause_UNIVERSE_UNITS), 60)
}

func TestWindowRolls(t *testing.T) {
	t.Parallel()
	f := startThrottleFixture(t, clustertest.Config{})
	writes := newKeyWrites("ana")
	f.requireAccepted(3000, writes)
	f.Advance(20 * time.Second)
	f.requireAccepted(2000, writes)
	assert.EqualValues(t, 40_000, f.requireNextRejected(writes).RetryAfterMs)

	f.Advance(40*time.Second - time.Millisecond)
	assert.EqualValues(t, 1, f.requireNextRejected(writes).RetryAfterMs)
	f.Advance(time.Millisecond)
	assert.Equal(t, 3000, f.countAccepted(3100, writes, pb.Cause_KEY_WRITE_UNITS))
	f.Advance(20 * time.Second)
	assert.Equal(t, 2000, f.countAccepted(2100, writes, pb.Cause_KEY_WRITE_UNITS))
}

func TestTestScopeHasItsOwnQuota(t *testing.T) {
	t.Parallel()
	f := startThrottleFixture(t, clustertest.Config{})
	live, studio := newDistinctKeyReads(pb.Scope_LIVE, "profiles"), newDistinctKeyReads(pb.Scope_TEST, "profiles")
	f.requireAccepted(2000, live)
	assert.InEpsilon(t, 1120, f.countAccepted(1500, studio, pb.Cause_UNIVERSE_UNITS), 0.01)
	assert.EqualValues(t, 1120, f.requireNextRejected(studio).Limit)
	f.requireAccepted(2000, live)
}

func TestLimitsOffThrottlesNothing(t *testing.T) {
	t.Parallel()
	f := startThrottleFixture(t, clustertest.Config{LimitsOff: true})
	f.requireAccepted(5100, newKeyWrites("ana"))
	f.requireAccepted(30_100, newSortedMapCalls("board"))
	f.requireAccepted(1500, newDistinctKeyReads(pb.Scope_TEST, "profiles"))

	_, err := pb.NewControlClient(f.Conn(0)).UpdateUniverse(t.Context(), &pb.UpdateUniverseRequest{Universe: 1, LimitsOff: new(false)})
	require.NoError(t, err)
	assert.Equal(t, 5000, f.countAccepted(5100, newKeyWrites("ana"), pb.Cause_KEY_WRITE_UNITS), "counting starts with the limits")
}

func TestRequestLimitsCanBeOverridden(t *testing.T) {
	t.Parallel()
	f := startThrottleFixture(t, clustertest.Config{Overrides: &pb.Limits{
		KeyWriteUnits: new(int64(10)), KeyReadUnits: new(int64(20)), PartitionUnits: new(int64(300)), StructureUnits: new(int64(200)),
	}})
	assert.Equal(t, 10, f.countAccepted(50, newKeyWrites("ana"), pb.Cause_KEY_WRITE_UNITS))
	assert.Equal(t, 20, f.countAccepted(50, newKeyReads("ana"), pb.Cause_KEY_READ_UNITS))
	assert.Equal(t, 200, f.countAccepted(250, newDistinctKeyReads(pb.Scope_LIVE, "lobbies"), pb.Cause_STRUCTURE_UNITS))
	f.Advance(time.Minute)
	assert.Equal(t, 200, f.countAccepted(250, newSortedMapCalls("board"), pb.Cause_STRUCTURE_UNITS))

	_, err := pb.NewControlClient(f.Conn(1)).UpdateUniverse(t.Context(), &pb.UpdateUniverseRequest{
		Universe: 1, ResetLimits: []string{"structure_units"},
	})
	require.NoError(t, err)
	assert.Equal(t, 100, f.countAccepted(250, newSortedMapCalls("board"), pb.Cause_PARTITION_UNITS), "the window outlives the change")
}

func TestWindowsSurviveAPlannedChangeOfLeader(t *testing.T) {
	t.Parallel()
	f := startThrottleFixture(t, clustertest.Config{})
	writes := newKeyWrites("ana")
	partitionIndex := partition.Of(throttlePartitions, 1, pb.Scope_LIVE, pb.Kind_HASH_MAP, "profiles", "ana")
	leader := f.LeaderOf(partitionIndex)
	f.requireAccepted(2000, writes)

	f.Stop(leader)
	f.WaitHealthy()
	f.Advance(time.Second)
	f.withEntryNodes((leader+1)%3, (leader+2)%3).requireAccepted(2000, writes)

	f.Restart(leader)
	f.WaitHealthy()
	require.Equal(t, leader, f.LeaderOf(partitionIndex))
	assert.Equal(t, 1000, f.countAccepted(1100, writes, pb.Cause_KEY_WRITE_UNITS))
	assert.EqualValues(t, 59_000, f.requireNextRejected(writes).RetryAfterMs)
}
