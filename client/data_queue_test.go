package client_test

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func testFullQueues(g *dataFixture) {
	c := g.newServerClient()
	for t := range initialBalances {
		drainBudget(c, t, 5)
	}
	var waiting []func() error
	for _, queue := range g.listMethodsByQueue(c) {
		for i := range 30 {
			waiting = append(waiting, g.startQueuedCall(c, queue[i%len(queue)].call))
		}
		for _, m := range queue {
			err := m.call()
			g.assertError(err, m.code, m.name, strings.Replace(m.budget.String(), "RemoveVersionAsync", "StandardRemove", 1)+"GameServerThrottled")
			assert.True(g, errors.Is(err, client.ErrQueueFull) && errors.Is(err, client.ErrThrottled) && !errors.Is(err, client.ErrOutcomeUnknown))
		}
	}
	g.assertError(getLookupError(client.NewDataStore[int](c, "s").Update(g.ctx, "k", addOne)), 304, "UpdateAsyncThrottle", "StandardReadGameServerThrottled")
	g.assertError(getLookupError(client.NewOrderedDataStore(c, "s").Update(g.ctx, "k", addOne)), 304, "UpdateAsyncThrottle", "OrderedReadGameServerThrottled")
	assert.Equal(g, 120, c.QueuedRequests())

	require.NoError(g, c.Close())
	for _, outcome := range waiting {
		g.assertError(outcome(), 401, "DataModelNoAccess", "")
	}
	assert.Empty(g, collectAll(g.newServerClient().DataStores(g.ctx, client.StoreQuery{})), "nothing reached the cluster")
}

func testQueueOrder(g *dataFixture) {
	c := g.newServerClient()
	s, o := client.NewDataStore[int](c, "s"), client.NewOrderedDataStore(c, "s")
	drainBudget(c, client.StandardWrite, 60)
	var sets []func() error
	for _, key := range []string{"a", "b", "c"} {
		sets = append(sets, g.startQueuedCall(c, func() error { return getError(s.Set(g.ctx, key, 1)) }))
	}
	assert.False(g, isFound(s.Remove(g.ctx, "d")), "a call with a budget of its own passes")
	remove := g.startQueuedCall(c, func() error { return getError(mustFind(s.Remove(g.ctx, "c")), nil) }) // But not a write to its key.
	for i, set := range sets {
		g.cluster.Advance(999 * time.Millisecond)
		assert.Equal(g, 4-i, c.QueuedRequests())
		g.cluster.Advance(time.Millisecond)
		require.NoError(g, set())
	}
	require.NoError(g, remove())

	drainBudget(c, client.OrderedRead, 60)
	batch := g.startQueuedCall(c, func() error { return getError(o.BatchGet(g.ctx, "a", "b", "c")) })
	g.cluster.Advance(2 * time.Second)
	get := g.startQueuedCall(c, func() error { return getLookupError(o.Get(g.ctx, "k")) }) // It does not take what has accumulated for the batch.
	g.cluster.Advance(time.Second)
	require.NoError(g, batch())
	assert.Equal(g, 1, c.QueuedRequests())
	g.cluster.Advance(time.Second)
	require.NoError(g, get())
}

func testCancelQueuedCall(g *dataFixture) {
	c := g.newServerClient()
	s := client.NewDataStore[int](c, "s")
	drainBudget(c, client.StandardWrite, 60)
	ctx, cancel := context.WithCancel(g.ctx)
	first := g.startQueuedCall(c, func() error { return getError(s.Increment(ctx, "k", 10)) })
	second := g.startQueuedCall(c, func() error { return getError(s.Increment(g.ctx, "k", 1)) })
	cancel()
	assert.Equal(g, context.Canceled, first(), "and the outcome is known")
	g.cluster.Advance(time.Second)
	require.NoError(g, second())
	assert.Equal(g, 1, mustFind(s.Get(g.ctx, "k", client.SkipCache)))
}

// startPausedUpdate returns once an update has read its key, and holds it until finish is called.
func (g *dataFixture) startPausedUpdate(s *client.DataStore[string], key string) (finish func() error) {
	read, resume := make(chan struct{}), make(chan struct{})
	outcome := startAsync(g.T, func() (string, error) {
		return "", getLookupError(s.Update(g.ctx, key, func(string, bool) (string, error) {
			close(read)
			<-resume
			return ">", nil
		}))
	})
	testutil.ReceiveWithTimeout(g.T, read)
	return func() error {
		close(resume)
		return getError(outcome())
	}
}

func testWritesInOrder(g *dataFixture) {
	c := g.newServerClient()
	s := client.NewDataStore[string](c, "s")
	// The first write waits for a storage allowance, which must not count toward ratelimit.MaxTransformTime.
	must(s.Set(g.ctx, "other", "first"))
	outcomes := []func() error{g.startPausedUpdate(s, "k")}
	for letter := range strings.SplitSeq("abcdefgh", "") {
		outcomes = append(outcomes, g.startQueuedCall(c, func() error {
			return getLookupError(s.AllScopes().Update(g.ctx, "global/k", func(old string, _ bool) (string, error) { return old + letter, nil }))
		}))
	}
	must(s.Set(g.ctx, "other", "passes"))
	assert.False(g, isFound(s.Get(g.ctx, "k")), "a read does not wait for writes")
	for _, outcome := range outcomes {
		require.NoError(g, outcome())
	}
	assert.Equal(g, ">abcdefgh", mustFind(s.Get(g.ctx, "k", client.SkipCache)))
}

func testTransformThrottle(g *dataFixture) {
	c := g.newServerClient()
	s := client.NewDataStore[string](c, "s")
	finish := g.startPausedUpdate(s, "k")
	drainBudget(c, client.StandardWrite, 1)
	for range 30 {
		g.startQueuedCall(c, func() error { return getError(s.Set(g.ctx, "other", "x")) })
	}
	g.assertError(finish(), 304, "TransformThrottle", "StandardWriteGameServerThrottled")
}

func testThrottleDelaysLaterCalls(g *dataFixture) {
	const other = "another"
	for reason, test := range map[string]struct {
		limits *pb.Limits
		free   func(*client.Client) error
	}{
		"KeyThrottled": {
			&pb.Limits{DataKeyWriteBytes: new(int64(2048)), DataPartitionRequests: new(int64(1000)), OrderedWritesPerUser: new(int64(1))},
			func(c *client.Client) error {
				return client.NewOrderedDataStore(c, "KeyThrottled").Set(g.ctx, other, 1)
			},
		},
		"DatastoreThrottled": {
			&pb.Limits{DataKeyWriteBytes: new(int64(1 << 20)), DataPartitionRequests: new(int64(2)), OrderedWritesPerUser: new(int64(1))},
			func(c *client.Client) error {
				// The cluster may still reject it, since this store may share the partition.
				err := client.NewOrderedDataStore(c, other).Set(g.ctx, other, 1)
				if errors.Is(err, client.ErrDatastoreThrottled) {
					return nil
				}
				return err
			},
		},
		"OrderedWriteExperienceThrottled": {
			&pb.Limits{
				DataKeyWriteBytes: new(int64(1 << 20)), DataPartitionRequests: new(int64(1000)),
				DataBaseRequests: new(int64(2)), OrderedWritesPerUser: new(int64(0)),
			},
			func(c *client.Client) error {
				return getLookupError(client.NewOrderedDataStore(c, "OrderedWriteExperienceThrottled").Remove(g.ctx, other))
			},
		},
	} {
		g.cluster.Advance(2 * time.Minute)
		g.setLimits(test.limits)
		c := g.newServerClient()
		s := client.NewOrderedDataStore(c, reason)
		var err error
		require.Eventually(g, func() bool {
			err = s.Set(g.ctx, "k", 1)
			return err != nil
		}, testTimeout, pollInterval, reason)
		g.assertError(err, 502, "RequestRejected", reason)
		rejection, _ := errors.AsType[*client.Error](err)

		key := map[bool]string{true: "k", false: "k2"}[reason == "KeyThrottled"]
		held := g.startQueuedCall(c, func() error { return s.Set(g.ctx, key, 2) })
		require.NoError(g, test.free(c), reason)
		g.cluster.Advance(rejection.RetryAfter - time.Millisecond)
		assert.Equal(g, 1, c.QueuedRequests(), reason)
		g.cluster.Advance(time.Minute)
		require.NoError(g, held(), reason)
	}
}

func testWriteInsideTransform(g *dataFixture) {
	s := client.NewDataStore[int](g.newServerClient(), "s")
	assert.Equal(g, 1, mustFind(s.Update(g.ctx, "k", func(int, bool) (int, error) {
		must(s.Set(g.ctx, "other", 2))
		err := getError(s.Set(g.ctx, "k", 2))
		g.assertError(err, 0, "InvalidRequest", "")
		assert.ErrorContains(g, err, "must not write its own key")
		return 1, nil
	})))
	assert.EqualValues(g, 2, must(s.Increment(g.ctx, "k", 1)).Value)
}
