package client_test

import (
	"context"
	"errors"
	"iter"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

// TestDataStores gives each test a universe. They run sequentially, because they share the cluster's clock,
// which is frozen and is the clients' too.
func TestDataStores(t *testing.T) {
	t.Parallel()
	cluster := clustertest.Start(t, clustertest.Config{HeartbeatTimeout: clustertest.StableHeartbeatTimeout, FrozenClock: true, DurableGroups: 2})
	universe := int64(clustertest.Universe)
	for name, test := range map[string]func(*dataFixture){
		"entries": testEntries, "scopes": testStoreScopes, "update": testDataUpdate, "versions": testVersions, "listings": testListings,
		"ordered": testOrdered, "bad input": testBadDataInput, "raised sizes": testRaisedSizes, "largest value": testLargestValue,
		"rejections": testDataRejections, "lost responses": testLostDataResponses, "first-time players": testFirstTimePlayers,
		"each budget": testEachBudget, "set rate limit": testSetRateLimit, "limits off": testLimitsOff,
		"full queues": testFullQueues, "queue order": testQueueOrder, "cancel a queued call": testCancelQueuedCall,
		"writes in order": testWritesInOrder, "throttle delays later calls": testThrottleDelaysLaterCalls, "transform throttle": testTransformThrottle,
		"cache": testCache, "cache copies": testCacheCopies, "routing": testDataRouting,
		"update keeps attributes": testUpdateKeepsAttributes, "update keeps text": testUpdateNeverAltersText, "invalid text": testInvalidTextIsRejected,
		"write in a transform": testWriteInsideTransform, "update of a key that is removed meanwhile": testUpdateOfConcurrentlyRemovedKey,
	} {
		universe++
		t.Run(name, func(t *testing.T) {
			g := &dataFixture{T: t, ctx: t.Context(), cluster: cluster, universe: universe, control: pb.NewControlClient(cluster.Conn(0))}
			cluster.MustCreateUniverse(0, &pb.CreateUniverseRequest{Universe: universe, Users: 1000})
			cluster.WaitHealthy()
			test(g)
		})
	}
}

// dataFixture is a test and its universe, which has 1,000 users, so that a server's budgets run out first.
type dataFixture struct {
	*testing.T
	ctx      context.Context
	cluster  *clustertest.Cluster
	control  pb.ControlClient
	universe int64
}

// newServerClient returns the client of a game server that has just started.
func (g *dataFixture) newServerClient(changes ...func(*client.Config)) *client.Client {
	own := func(cfg *client.Config) { cfg.Universe, cfg.Now = g.universe, g.cluster.Now }
	return dialCluster(g, g.cluster, append(changes, own)...)
}

func (g *dataFixture) setLimits(limits *pb.Limits) {
	must(g.control.UpdateUniverse(g.ctx, &pb.UpdateUniverseRequest{Universe: g.universe, Overrides: limits}))
	g.cluster.WaitHealthy()
}

// startQueuedCall starts a call, and returns once it waits in one of the client's queues.
func (g *dataFixture) startQueuedCall(c *client.Client, call func() error) (outcome func() error) {
	g.Helper()
	before := c.QueuedRequests()
	done := make(chan error, 1)
	go func() { done <- call() }()
	require.Eventually(g, func() bool { return c.QueuedRequests() > before }, testTimeout, pollInterval/10, "the call was not queued")
	return func() error { return testutil.ReceiveWithTimeout(g.T, done) }
}

// drainBudget empties a budget, and leaves it a rate.
func drainBudget(c *client.Client, t client.RequestType, perMinute int) {
	check(c.SetRateLimitForRequestType(t, 0, 0))
	check(c.SetRateLimitForRequestType(t, perMinute, 0))
}

func (g *dataFixture) assertError(err error, code int, name, reason string) {
	g.Helper()
	e, ok := errors.AsType[*client.Error](err)
	require.True(g, ok, "expected %s, got %v", name, err)
	assert.Equal(g, []any{code, name, reason}, []any{e.Code, e.Name, e.Reason}, err)
}

// mustFind returns the value of a call that finds one.
func mustFind[T any](value T, found bool, err error) T {
	if err == nil && !found {
		err = errors.New("nothing was found")
	}
	return must(value, err)
}

func isFound[T any](_ T, found bool, err error) bool { return must(found, err) }

func getLookupError[T any](_ T, _ bool, err error) error { return err }

func collectAll[T any](items iter.Seq2[T, error]) (all []T) {
	for item, err := range items {
		all = append(all, must(item, err))
	}
	return all
}

//nolint:unparam // It has the signature of a transform.
func addOne[N int | int64](old N, _ bool) (N, error) { return old + 1, nil }
