package client_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// countForwardedCalls reads 100 keys, and counts the calls that did not go straight to their leader.
func countForwardedCalls(t *testing.T, c *client.Client) (count int) {
	for i := range 100 {
		get := &pb.GetRequest{Universe: clustertest.Universe, Name: "routes", Key: fmt.Sprint(i)}
		if must(c.Do(t.Context(), &pb.Call{Request: &pb.Call_HashMapGet{HashMapGet: get}})).Leader != "" {
			count++
		}
	}
	return count
}

func waitForDirectRouting(t *testing.T, c *client.Client) {
	t.Helper()
	require.Eventually(t, func() bool { return countForwardedCalls(t, c) == 0 }, testTimeout, pollInterval)
}

func testDirectRouting(t *testing.T, cluster *clustertest.Cluster) {
	waitForDirectRouting(t, dialCluster(t, cluster, withAddrs(cluster.Nodes[1].GRPC)))
}

// Without retries, a call that tried the unresponsive address would fail.
func testOneReachablePort(t *testing.T, cluster *clustertest.Cluster) {
	g := startProxy(t, cluster, 0, newUnresponsiveAddress(t))
	assert.Positive(t, countForwardedCalls(t, dialCluster(t, cluster, withAddrs(g.addr), withRetryFor(-1))))
}

func testOtherCluster(t *testing.T, cluster *clustertest.Cluster) {
	// A proxy accepts any key, as a second cluster with the same key would.
	other := startProxy(t, clustertest.Start(t, clustertest.Config{Nodes: 1}), 0, "")
	other.setCallHook(func(call *pb.Call) proxyAction {
		assert.Fail(t, "a call went to another cluster", "%v", call)
		return actionForward
	})
	c := dialCluster(t, cluster, withAddrs(startProxy(t, cluster, 0, other.addr).addr), withRetryFor(-1))
	require.Eventually(t, func() bool { return countForwardedCalls(t, c) > 0 && other.handshakeCount.Load() >= 2 }, testTimeout, pollInterval)
}

func testLostReplies(t *testing.T, cluster *clustertest.Cluster) {
	g := startProxy(t, cluster, 0, newUnresponsiveAddress(t))
	var replies atomic.Int64
	g.setReplyHook(func(*pb.Reply) proxyAction {
		if replies.Add(1)%2 == 1 {
			return actionResetStream
		}
		return actionForward
	})
	ctx, c := t.Context(), dialCluster(t, cluster, withAddrs(g.addr))
	q, m := client.NewQueue[int](c, t.Name()), client.NewHashMap[int](c, t.Name())
	must(q.Add(ctx, 1))
	must(q.Add(ctx, 2))
	assert.Equal(t, []int{1}, must(q.Read(ctx, 1)).Values())
	assert.Equal(t, 1, must(q.VisibleSize(ctx)))
	assert.False(t, must(m.Set(ctx, "k", 1)))
	_, _, err := m.Update(ctx, "k", incrementCounter)
	require.NoError(t, err)
	assert.Equal(t, 2, mustGetValue(t, m, "k"))
}

func testUnknownOutcome(t *testing.T, cluster *clustertest.Cluster) {
	ctx, g := t.Context(), startProxy(t, cluster, 0, newUnresponsiveAddress(t))
	q := client.NewQueue[int](dialCluster(t, cluster, withAddrs(g.addr), withRetryFor(50*time.Millisecond)), t.Name())
	g.setReplyHook(func(*pb.Reply) proxyAction { return actionResetStream })
	err := getError(q.Add(ctx, 1))
	assert.ErrorIs(t, err, client.ErrInternalError)
	assert.ErrorIs(t, err, client.ErrOutcomeUnknown)
	assert.NotErrorIs(t, getError(q.Size(ctx)), client.ErrOutcomeUnknown)

	// The first copy is applied, and the second comes after its id has expired. A new id would add twice.
	q = client.NewQueue[int](dialCluster(t, cluster, withAddrs(g.addr)), t.Name())
	g.setReplyHook(func(reply *pb.Reply) proxyAction {
		if reply.GetAdd() == nil {
			return actionForward
		}
		cluster.Advance(time.Hour)
		return actionResetStream
	})
	assert.ErrorIs(t, getError(q.Add(ctx, 2)), client.ErrOutcomeUnknown)

	cancellable, cancel := context.WithCancel(ctx)
	g.setCallHook(func(*pb.Call) proxyAction {
		cancel()
		return actionDrop
	})
	err = getError(q.Add(cancellable, 3))
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, err, client.ErrOutcomeUnknown)
	assert.Equal(t, []int{1, 2}, must(client.NewQueue[int](dialCluster(t, cluster), t.Name()).Read(ctx, 9)).Values())
}

// newQueueWithTwoProxies returns a queue whose calls go to the first of two proxies.
func newQueueWithTwoProxies(t *testing.T, cluster *clustertest.Cluster) (*client.Queue[int], *faultProxy) {
	leader := startProxy(t, cluster, 0, "")
	spare := startProxy(t, cluster, 1, leader.addr)
	q := client.NewQueue[int](dialCluster(t, cluster, withAddrs(leader.addr, spare.addr)), t.Name())
	var reached atomic.Bool
	leader.setCallHook(func(*pb.Call) proxyAction {
		reached.Store(true)
		return actionForward
	})
	require.Eventually(t, func() bool { return must(q.Size(t.Context())) == 0 && reached.Load() }, testTimeout, pollInterval)
	return q, leader
}

func testPausedNode(t *testing.T, cluster *clustertest.Cluster) {
	q, leader := newQueueWithTwoProxies(t, cluster)
	leader.paused.Store(true)
	must(q.Add(t.Context(), 1))
	assert.Equal(t, 1, must(q.Size(t.Context())))
}

func testPartitionedNode(t *testing.T, cluster *clustertest.Cluster) {
	q, leader := newQueueWithTwoProxies(t, cluster)
	leader.setReplyHook(func(reply *pb.Reply) proxyAction {
		reply.Response = pb.Failed(pb.Unavailablef("no leader that this node can reach")).Response
		return actionForward
	})
	must(q.Add(t.Context(), 1))
	assert.Equal(t, 1, must(q.Size(t.Context())))
}

func TestFailoverFailsNoCallAndAppliesEachWriteOnce(t *testing.T) {
	t.Parallel()
	cluster := clustertest.Start(t, clustertest.Config{LimitsOff: true, HeartbeatTimeout: time.Second})
	crashedNode := cluster.LeaderOf(partition.Of(64, clustertest.Universe, client.Live, pb.Kind_QUEUE, "waiting", ""))
	ctx, c := t.Context(), dialCluster(t, cluster, withAddrs(cluster.Nodes[crashedNode].GRPC))
	waitForDirectRouting(t, c)
	waiting := client.NewQueue[string](c, "waiting")
	read := startAsync(t, func() (client.Batch[string], error) { return waiting.Read(ctx, 1) })

	var rounds [12]atomic.Int64
	var stop atomic.Bool
	var writers sync.WaitGroup
	counters := client.NewHashMap[int](c, "counters")
	for i := range rounds {
		writers.Go(func() {
			for q := client.NewQueue[int](c, fmt.Sprint(i)); !stop.Load() && !t.Failed(); rounds[i].Add(1) {
				_, _, err := counters.Update(ctx, fmt.Sprint(i), incrementCounter)
				assert.NoError(t, err)
				assert.NoError(t, getError(q.Add(ctx, i)))
			}
		})
	}
	defer writers.Wait()
	defer stop.Store(true)
	waitForProgress := func() {
		for i := range rounds {
			before := rounds[i].Load()
			require.Eventually(t, func() bool { return rounds[i].Load() > before+2 }, testTimeout, pollInterval)
		}
	}
	waitForProgress()
	cluster.Crash(crashedNode)
	waitForProgress()
	cluster.Restart(crashedNode)
	cluster.WaitHealthy()
	waitForProgress()
	stop.Store(true)
	writers.Wait()

	for i := range rounds {
		assert.EqualValues(t, rounds[i].Load(), mustGetValue(t, counters, fmt.Sprint(i)))
		assert.EqualValues(t, rounds[i].Load(), must(client.NewQueue[int](c, fmt.Sprint(i)).Size(ctx)))
	}
	must(waiting.Add(ctx, "late"))
	assert.Equal(t, []string{"late"}, must(read()).Values())
	waitForDirectRouting(t, c)
}

func TestClusterOutageIsRetriedUntilRetryFor(t *testing.T) {
	cluster := clustertest.Start(t, clustertest.Config{Nodes: 1, HeartbeatTimeout: 200 * time.Millisecond})
	ctx := t.Context()
	longRetry := client.NewQueue[int](dialCluster(t, cluster), "q")
	shortRetry := client.NewQueue[int](dialCluster(t, cluster, withRetryFor(20*time.Millisecond)), "q")
	cluster.Stop(0)
	add := startAsync(t, func() (string, error) { return longRetry.Add(ctx, 1) })

	err := getError(shortRetry.Add(ctx, 2))
	assert.ErrorIs(t, err, client.ErrInternalError)
	assert.NotErrorIs(t, err, client.ErrOutcomeUnknown, "no copy left this process")

	cluster.Restart(0)
	require.NoError(t, getError(add()))
	assert.Equal(t, []int{1}, must(longRetry.Read(ctx, 9)).Values())
}
