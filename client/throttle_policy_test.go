package client_test

import (
	"context"
	"errors"
	"fmt"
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

func withThrottlePolicy(policy client.ThrottlePolicy) func(*client.Config) {
	return func(cfg *client.Config) { cfg.OnThrottle = policy }
}

func TestThrottlePoliciesReportOrDelayCalls(t *testing.T) {
	cluster := clustertest.Start(t, clustertest.Config{
		Nodes: 1, Users: 1000, FrozenClock: true, HeartbeatTimeout: 200 * time.Millisecond,
		Overrides: &pb.Limits{KeyWriteUnits: new(int64(2)), PartitionUnits: new(int64(10))},
	})
	for name, test := range map[string]func(*testing.T, *clustertest.Cluster){
		"report": testThrottleReport, "reject key": testLocalRejectionOfKey, "reject partition": testLocalRejectionOfPartition,
		"wait": testThrottleWait, "after a lost reply": testThrottledRetry,
	} {
		cluster.Advance(2 * time.Minute)
		t.Run(name, func(t *testing.T) { test(t, cluster) })
	}
}

// newThrottledMap returns a map whose key "hot" has used up its writes.
func newThrottledMap(t *testing.T, c *client.Client) *client.HashMap[int] {
	m := client.NewHashMap[int](c, t.Name())
	must(m.Set(t.Context(), "hot", 1))
	must(m.Set(t.Context(), "hot", 2))
	return m
}

func testThrottleReport(t *testing.T, cluster *clustertest.Cluster) {
	m := newThrottledMap(t, dialCluster(t, cluster))
	for range 2 {
		err := getError(m.Set(t.Context(), "hot", 3))
		assert.ErrorIs(t, err, client.ErrPartitionRequestsOverLimit)
		assert.ErrorIs(t, err, client.ErrThrottled)
		assert.NotErrorIs(t, err, client.ErrTotalRequestsOverLimit)

		var e *client.Error
		require.ErrorAs(t, err, &e)
		assert.Equal(t, []any{pb.Cause_KEY_WRITE_UNITS, int64(2), t.Name(), "hot"}, []any{e.Cause, e.Limit, e.Structure, e.Key})
		assert.EqualValues(t, partition.Of(64, clustertest.Universe, client.Live, pb.Kind_HASH_MAP, t.Name(), "hot"), e.Partition)
		assert.InDelta(t, 60, e.RetryAfter.Seconds(), 1)
		var sent *pb.Error
		require.ErrorAs(t, err, &sent)
		assert.True(t, sent.Throttled())
	}
}

func testLocalRejectionOfKey(t *testing.T, cluster *clustertest.Cluster) {
	ctx, m := t.Context(), newThrottledMap(t, dialCluster(t, cluster, withThrottlePolicy(client.ThrottleRefuse)))
	assert.ErrorIs(t, getError(m.Set(ctx, "hot", 3)), client.ErrPartitionRequestsOverLimit)
	err := m.Remove(ctx, "hot")
	assert.ErrorIs(t, err, client.ErrRequestThrottled)
	assert.ErrorIs(t, err, client.ErrThrottled)
	e, _ := errors.AsType[*client.Error](err)
	assert.Equal(t, "hot", e.Key)
	assert.Positive(t, e.RetryAfter)

	assert.Equal(t, 2, mustGetValue(t, m, "hot"), "reads have a limit of their own")
	assert.NoError(t, getError(m.Set(ctx, "cold", 1)))
}

func testLocalRejectionOfPartition(t *testing.T, cluster *clustertest.Cluster) {
	ctx, c := t.Context(), dialCluster(t, cluster, withThrottlePolicy(client.ThrottleRefuse))
	q := client.NewQueue[int](c, "full")
	for range 10 {
		must(q.Size(ctx))
	}
	require.ErrorIs(t, getError(q.Size(ctx)), client.ErrPartitionRequestsOverLimit)
	full := partition.Of(64, clustertest.Universe, client.Live, pb.Kind_QUEUE, "full", "")
	rejectedCount := 0
	for i := range 150 {
		err := getError(client.NewSortedMap[int](c, fmt.Sprint(i)).Size(ctx))
		if partition.Of(64, clustertest.Universe, client.Live, pb.Kind_SORTED_MAP, fmt.Sprint(i), "") == full {
			assert.ErrorIs(t, err, client.ErrRequestThrottled)
			rejectedCount++
		} else {
			assert.NoError(t, err)
		}
	}
	assert.Positive(t, rejectedCount)
}

// countRejections counts throttled replies, and ends the window at the first of them.
func countRejections(cluster *clustertest.Cluster, count *atomic.Int64, reply *pb.Reply) {
	if e := reply.GetError(); e != nil && e.Throttled() && count.Add(1) == 1 {
		cluster.Advance(5 * time.Second)
	}
}

func testThrottleWait(t *testing.T, cluster *clustertest.Cluster) {
	shortDeadline := newThrottledMap(t, dialCluster(t, cluster, withThrottlePolicy(client.ThrottleWait)))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, getError(shortDeadline.Set(ctx, "hot", 3)), context.DeadlineExceeded)

	g := startProxy(t, cluster, 0, newUnresponsiveAddress(t))
	var rejections atomic.Int64
	g.setReplyHook(func(reply *pb.Reply) proxyAction {
		countRejections(cluster, &rejections, reply)
		return actionForward
	})
	cluster.Advance(59*time.Second + 900*time.Millisecond)
	m := client.NewHashMap[int](dialCluster(t, cluster, withAddrs(g.addr), withThrottlePolicy(client.ThrottleWait)), t.Name())
	assert.True(t, must(m.Set(t.Context(), "hot", 4)))
	assert.EqualValues(t, 1, rejections.Load())
}

// The write that fills the limit is applied, and its second copy is rejected. That must not read as
// "nothing was written".
func testThrottledRetry(t *testing.T, cluster *clustertest.Cluster) {
	g := startProxy(t, cluster, 0, newUnresponsiveAddress(t))
	m := client.NewHashMap[int](dialCluster(t, cluster, withAddrs(g.addr)), t.Name())
	must(m.Set(t.Context(), "hot", 1))
	g.setReplyHook(func(reply *pb.Reply) proxyAction {
		if reply.GetSet() != nil {
			return actionResetStream
		}
		return actionForward
	})
	err := getError(m.Set(t.Context(), "hot", 2))
	assert.ErrorIs(t, err, client.ErrThrottled)
	assert.ErrorIs(t, err, client.ErrOutcomeUnknown)
	assert.Equal(t, 2, mustGetValue(t, m, "hot"))
}
