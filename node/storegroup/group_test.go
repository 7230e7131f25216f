package storegroup

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/grouptime"
	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/node/replica/replicatest"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fixture struct {
	*replicatest.Cluster
	t      *testing.T
	groups [3]*Group
	nowMs  atomic.Int64
}

func startFixture(t *testing.T) *fixture { return startFixtureWith(t, nil) }

// stableTimeout is a heartbeat timeout at which a busy machine causes no election.
const stableTimeout = 5 * time.Second

// startStableFixture returns a fixture whose leader does not change, and that leader.
func startStableFixture(t *testing.T) (*fixture, int) {
	f := startFixtureWith(t, func(_ *replicatest.Node, cfg *replica.HostConfig) { cfg.HeartbeatTimeout = stableTimeout })
	return f, f.waitForLeader()
}

func startFixtureWith(t *testing.T, host func(*replicatest.Node, *replica.HostConfig)) *fixture {
	f := &fixture{t: t}
	f.nowMs.Store(1_000_000)
	f.Cluster = replicatest.Start(t, replicatest.Config{Host: host, Setup: func(c *replicatest.Cluster, n *replicatest.Node) {
		cfg := replica.Config{Group: "memory-0", Self: n.ID, InitialMembers: c.IDs(), Preferred: n.Index == 0}
		g, err := Start(n.Host, cfg, f.newClock())
		require.NoError(t, err)
		n.OnStop(func() { require.NoError(t, g.Close()) })
		f.groups[n.Index] = g
	}})
	f.runUntilSuccess(-1, &peerv1.Op{Verb: peerv1.Verb_GRANT, Universe: 1, Generation: 1, AllowanceBytes: math.MaxInt32})
	return f
}

// waitForLeader returns a node that is Leading. An Op can succeed before that holds.
func (f *fixture) waitForLeader() (leader int) {
	require.Eventually(f.t, func() bool {
		leader = f.findLeader()
		return leader >= 0
	}, replicatest.WaitTimeout, time.Millisecond)
	return leader
}

// findLeader returns a node that is Leading, or -1.
func (f *fixture) findLeader() int {
	return slices.IndexFunc(f.groups[:], func(g *Group) bool {
		_, isLeading := g.Leading()
		return isLeading
	})
}

// newClock returns a clock that follows f.nowMs.
func (f *fixture) newClock() *clustertime.Clock {
	return clustertime.NewStandalone(
		func() time.Time { return time.UnixMilli(f.nowMs.Load()) },
		func() time.Duration { return time.Duration(f.nowMs.Load()) * time.Millisecond })
}

func submitOp(g *Group, op *peerv1.Op) <-chan *peerv1.Result {
	results := make(chan *peerv1.Result, 1)
	g.Submit(op, func(result *peerv1.Result) { results <- result })
	return results
}

// runUntilSuccess retries op on every node other than except until it succeeds, and returns that node.
func (f *fixture) runUntilSuccess(except int, op *peerv1.Op) (leader int, result *peerv1.Result) {
	require.Eventually(f.t, func() bool {
		for leader = range f.groups {
			if leader != except {
				if result = <-submitOp(f.groups[leader], op); result.Code == peerv1.Code_OK {
					return true
				}
			}
		}
		return false
	}, replicatest.WaitTimeout, time.Millisecond)
	return leader, result
}

func newMapOp(verb peerv1.Verb, key, value string) *peerv1.Op {
	return &peerv1.Op{Verb: verb, Universe: 1, Name: "m", Key: key, Value: value, TtlMs: 1000}
}

func newQueueOp(verb peerv1.Verb, client uint64) *peerv1.Op {
	return &peerv1.Op{
		Verb: verb, Universe: 1, Kind: pb.Kind_QUEUE, Name: "q", Value: "1", TtlMs: 1000, Count: 1, WaitMs: math.MaxInt32,
		Client: client, Sequence: 1, FirstAttemptMs: 1_000_000,
	}
}

func TestWritesShareEntriesAndExpireWithoutTraffic(t *testing.T) {
	const writes = 20_000
	f, leader := startStableFixture(t)
	var completed sync.WaitGroup
	var stored atomic.Int64
	for i := range writes {
		completed.Add(1)
		f.groups[leader].Submit(newMapOp(peerv1.Verb_SET, fmt.Sprint(i), "1"), func(result *peerv1.Result) {
			if result.Code == peerv1.Code_OK {
				stored.Add(1)
			}
			completed.Done()
		})
	}
	completed.Wait()
	require.Less(t, int64(f.groups[leader].Stats().LastIndex), stored.Load()/2)

	bytes := func(node int) int64 { return f.groups[node].Usage()[peerv1.Space{Universe: 1}] }
	require.Positive(t, bytes(leader))
	f.nowMs.Add(1000)
	require.Eventually(t, func() bool { return bytes(0)+bytes(1)+bytes(2) == 0 }, replicatest.WaitTimeout, time.Millisecond)
}

func TestIsolatedLeaderServesNoStaleRead(t *testing.T) {
	f := startFixture(t)
	old, _ := f.runUntilSuccess(-1, newMapOp(peerv1.Verb_SET, "k", "1"))
	f.Isolate(old)
	f.runUntilSuccess(old, newMapOp(peerv1.Verb_SET, "k", "2"))
	require.Equal(t, peerv1.Code_NOT_LEADER, (<-submitOp(f.groups[old], newMapOp(peerv1.Verb_GET, "k", ""))).Code)
}

func TestObservedExpirySurvivesLeaderChange(t *testing.T) {
	f := startFixture(t)
	f.runUntilSuccess(-1, newMapOp(peerv1.Verb_SET, "k", "1"))
	f.nowMs.Add(1000)
	old, result := f.runUntilSuccess(-1, newMapOp(peerv1.Verb_GET, "k", ""))
	require.Empty(t, result.Items)

	f.Stop(old)
	f.nowMs.Add(-1000) // The next leader's clock is behind.
	_, result = f.runUntilSuccess(old, newMapOp(peerv1.Verb_GET, "k", ""))
	require.Empty(t, result.Items)
}

func TestWaitersWakeOnAddRedeliveryAbandonAndStop(t *testing.T) {
	f, leader := startStableFixture(t)
	g := f.groups[leader]

	first, second := submitOp(g, newQueueOp(peerv1.Verb_WAIT_FOR_ITEMS, 1)), submitOp(g, newQueueOp(peerv1.Verb_WAIT_FOR_ITEMS, 2))
	add := newQueueOp(peerv1.Verb_ADD, 9)
	add.TtlMs = 60_000
	f.runUntilSuccess(-1, add)
	require.True(t, (<-first).Found)
	require.True(t, (<-second).Found, "the first reader never took the item")

	f.runUntilSuccess(-1, newQueueOp(peerv1.Verb_TAKE, 2))
	redelivered := submitOp(g, newQueueOp(peerv1.Verb_WAIT_FOR_ITEMS, 3))
	require.Empty(t, redelivered)
	f.nowMs.Add(1000)
	require.True(t, (<-redelivered).Found)

	f.runUntilSuccess(-1, newQueueOp(peerv1.Verb_TAKE, 3))
	abandoned, stopped := submitOp(g, newQueueOp(peerv1.Verb_WAIT_FOR_ITEMS, 4)), submitOp(g, newQueueOp(peerv1.Verb_WAIT_FOR_ITEMS, 5))
	f.runUntilSuccess(-1, newQueueOp(peerv1.Verb_ABANDON, 4))
	require.False(t, (<-abandoned).Found)
	f.Stop(leader)
	require.Equal(t, peerv1.Code_NOT_LEADER, (<-stopped).Code)
}

func TestFullBatchQueueRejectsImmediately(t *testing.T) {
	in := newBatchQueue()
	big := task{op: newMapOp(peerv1.Verb_SET, "k", strings.Repeat("1", batchBytes))}
	for range maxQueuedBytes / batchBytes {
		require.Nil(t, in.tryEnqueue(big))
	}
	require.Equal(t, pb.Cause_OVERLOADED, in.tryEnqueue(big).Error.Cause)
	other := task{op: big.op.CloneVT()}
	other.op.Universe++
	require.Nil(t, in.tryEnqueue(other), "another universe has a share of its own")
	for range 3 {
		<-in.ready
		in.dequeueBatch()
	}
	require.Nil(t, in.tryEnqueue(big))
}

func TestOneUniversesQueuedReadsLeaveCapacityForAnother(t *testing.T) {
	queue := newReadQueue()
	add := func(universe int64) *peerv1.Result {
		return queue.tryEnqueue(&pendingRead{op: &peerv1.Op{Universe: universe}})
	}
	for range unpooledReads + maxQueuedReads {
		require.Nil(t, add(1))
	}
	require.Equal(t, pb.Cause_OVERLOADED, add(1).Error.Cause)
	require.Nil(t, add(2))
	queue.close()
	for read := range queue.queue {
		queue.releaseBacklog(read)
	}
	require.True(t, queue.backlog.TryAcquire(1, maxQueuedReads), "every read has left the pool")
}

func TestLongKeysCannotOverfillAnEntry(t *testing.T) {
	in, long := newBatchQueue(), strings.Repeat("😀", 1024)
	for range 2000 {
		require.Nil(t, in.tryEnqueue(task{op: &peerv1.Op{Verb: peerv1.Verb_SET, Name: long, Key: long, Value: "1"}}))
	}
	require.Less(t, len(encodeEntry(grouptime.Stamp{}, in.batches[0].writes)), replica.MaxEntryBytes)
}
