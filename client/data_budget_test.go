package client_test

import (
	"fmt"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

var initialBalances = map[client.RequestType]int{
	client.StandardRead: 100, client.StandardWrite: 100, client.StandardList: 10, client.StandardRemove: 100,
	client.OrderedRead: 100, client.OrderedWrite: 50, client.OrderedList: 10, client.OrderedRemove: 50,
	client.RemoveVersionAsync: 10,
}

func getBalances(c *client.Client) map[client.RequestType]int {
	all := map[client.RequestType]int{}
	for t := range initialBalances {
		all[t] = c.GetRequestBudgetForRequestType(t)
	}
	return all
}

// dataMethod is a method, the budget that it spends, and its error when its queue is full.
type dataMethod struct {
	budget client.RequestType
	code   int
	name   string
	call   func() error
}

// listMethodsByQueue gives every method but the updates, which spend two budgets.
func (g *dataFixture) listMethodsByQueue(c *client.Client) [4][]dataMethod {
	ctx, s, o := g.ctx, client.NewDataStore[int](c, "s"), client.NewOrderedDataStore(c, "s")
	return [4][]dataMethod{{
		{client.StandardRead, 301, "GetAsyncThrottle", func() error { return getLookupError(s.Get(ctx, "k", client.SkipCache)) }},
		{client.StandardRead, 0, "GetVersionAsyncThrottle", func() error { return getLookupError(s.GetVersion(ctx, "k", "v")) }},
		{client.StandardRead, 0, "GetVersionAtTimeAsyncThrottle", func() error { return getLookupError(s.GetVersionAt(ctx, "k", time.UnixMilli(1))) }},
		{client.StandardList, 0, "ListKeysAsyncThrottle", func() error { return getError(s.ListKeys(ctx, client.KeyQuery{}, "")) }},
		{client.StandardList, 0, "ListVersionsAsyncThrottle", func() error { return getError(s.ListVersions(ctx, "k", client.VersionQuery{}, "")) }},
		{client.StandardList, 0, "ListDataStoresAsyncThrottle", func() error { return getError(c.ListDataStores(ctx, client.StoreQuery{}, "")) }},
	}, {
		{client.StandardWrite, 302, "SetAsyncThrottle", func() error { return getError(s.Set(ctx, "k", 1)) }},
		{client.StandardWrite, 303, "IncreAsyncThrottle", func() error { return getError(s.Increment(ctx, "k", 1)) }},
		{client.StandardRemove, 306, "RemoveAsyncThrottle", func() error { return getLookupError(s.Remove(ctx, "k")) }},
		{client.RemoveVersionAsync, 0, "RemoveVersionAsyncThrottle", func() error { return s.RemoveVersion(ctx, "k", "v") }},
	}, {
		{client.OrderedRead, 301, "GetAsyncThrottle", func() error { return getLookupError(o.Get(ctx, "k", client.SkipCache)) }},
		{client.OrderedRead, 301, "GetAsyncThrottle", func() error { return getError(o.BatchGet(ctx, "k")) }},
		{client.OrderedList, 305, "GetSortedThrottle", func() error { return getError(o.GetSorted(ctx, client.SortedQuery{}, "")) }},
	}, {
		{client.OrderedWrite, 302, "SetAsyncThrottle", func() error { return o.Set(ctx, "k", 1) }},
		{client.OrderedWrite, 303, "IncreAsyncThrottle", func() error { return getError(o.Increment(ctx, "k", 1)) }},
		{client.OrderedRemove, 306, "RemoveAsyncThrottle", func() error { return getLookupError(o.Remove(ctx, "k")) }},
	}}
}

func testEachBudget(g *dataFixture) {
	c := g.newServerClient()
	require.Equal(g, initialBalances, getBalances(c))
	for _, queue := range g.listMethodsByQueue(c) {
		for _, m := range queue {
			expected := getBalances(c)
			expected[m.budget]--
			require.NoError(g, m.call())
			assert.Equal(g, expected, getBalances(c), m.name)
		}
	}

	rates := map[client.RequestType][2]int{
		client.StandardRead: {60, 40}, client.StandardWrite: {60, 40}, client.StandardList: {5, 2}, client.StandardRemove: {60, 40},
		client.OrderedRead: {60, 40}, client.OrderedWrite: {30, 5}, client.OrderedList: {5, 2}, client.OrderedRemove: {30, 5},
		client.RemoveVersionAsync: {5, 2},
	}
	expect := func(cause string, expected func(was, base, perPlayer int) int, change func()) {
		before := getBalances(c)
		change()
		for t, rate := range rates {
			assert.Equal(g, expected(before[t], rate[0], rate[1]), c.GetRequestBudgetForRequestType(t), "%s: %s", t, cause)
		}
	}
	wait := func(d time.Duration) func() { return func() { g.cluster.Advance(d) } }
	join := func(players int) func() { return func() { must(c.ReportPlayers(g.ctx, "eu-1", players)) } }
	expect("it fills continuously", func(was, base, _ int) int { return was + base/5 }, wait(12*time.Second))
	expect("it stops at the ceiling", func(_, base, _ int) int { return 3 * base }, wait(10*time.Minute))
	expect("players bring no burst", func(was, _, _ int) int { return was }, join(10))
	expect("players raise the rate", func(was, base, perPlayer int) int { return was + base + 10*perPlayer }, wait(time.Minute))
	expect("and the ceiling", func(_, base, perPlayer int) int { return 3 * (base + 10*perPlayer) }, wait(10*time.Minute))
	expect("which falls when they leave", func(_, base, perPlayer int) int { return 3 * (base + perPlayer) }, join(1))
}

func testSetRateLimit(g *dataFixture) {
	for t, rule := range map[client.RequestType]struct {
		budget                client.RequestType
		maxBase, maxPerPlayer int
	}{
		0: {client.StandardRead, 60, 40}, 1: {client.StandardWrite, 60, 40}, 3: {client.OrderedList, 5, 2},
		4: {client.OrderedWrite, 30, 5}, 6: {client.StandardList, 5, 2}, 7: {client.StandardRead, 5, 2},
		8: {client.RemoveVersionAsync, 5, 2}, 9: {client.StandardRead, 10_000, 200}, 16: {client.OrderedRemove, 10_000, 200},
	} {
		c := g.newServerClient()
		for _, bad := range [][2]int{{-1, 0}, {0, -1}, {rule.maxBase + 1, 0}, {0, rule.maxPerPlayer + 1}} {
			assert.ErrorIs(g, c.SetRateLimitForRequestType(t, bad[0], bad[1]), client.ErrInvalidRequest, t)
		}
		require.NoError(g, c.SetRateLimitForRequestType(t, rule.maxBase, rule.maxPerPlayer))
		expected := getBalances(c)
		assert.Equal(g, min(initialBalances[rule.budget], 3*rule.maxBase), expected[rule.budget], "%s keeps its balance", t)
		require.NoError(g, c.SetRateLimitForRequestType(t, 1, 0))
		expected[rule.budget] = 3
		assert.Equal(g, expected, getBalances(c), "%s is cut to its new ceiling", t)
		assert.Equal(g, 3, c.GetRequestBudgetForRequestType(t))
		c.Close()
	}

	c := g.newServerClient()
	for _, t := range []client.RequestType{client.UpdateAsync, client.OnUpdate, -1, 17} {
		assert.ErrorIs(g, c.SetRateLimitForRequestType(t, 0, 0), client.ErrInvalidRequest, t)
	}
	assert.Zero(g, c.GetRequestBudgetForRequestType(client.OnUpdate))
	require.NoError(g, c.SetRateLimitForRequestType(client.StandardWrite, 7, 0))
	assert.Equal(g, 21, c.GetRequestBudgetForRequestType(client.UpdateAsync))

	o := client.NewOrderedDataStore(c, "s")
	drainBudget(c, client.OrderedRead, 1)
	g.assertError(getError(o.BatchGet(g.ctx, "a", "b", "c", "d")), 0, "OrderedReadGameServerThrottled", "")
	waiting := g.startQueuedCall(c, func() error { return getLookupError(o.Get(g.ctx, "k")) })
	require.NoError(g, c.SetRateLimitForRequestType(client.OrderedRead, 0, 0))
	g.assertError(waiting(), 0, "OrderedReadGameServerThrottled", "")
}

func testLimitsOff(g *dataFixture) {
	key := must(g.control.CreateKey(g.ctx, &pb.CreateKeyRequest{Key: &pb.ApiKey{
		Name: "game", Universes: []int64{g.universe},
		Permissions: []string{string(pb.PermitStoreCreate), string(pb.PermitEntryCreate), string(pb.PermitEntryUpdate)},
	}}))
	g.cluster.WaitHealthy()
	c := g.newServerClient(func(cfg *client.Config) { cfg.APIKey = key.Secret })
	s := client.NewDataStore[int](c, "s")
	turnOff := func(off bool) {
		must(g.control.UpdateUniverse(g.ctx, &pb.UpdateUniverseRequest{Universe: g.universe, LimitsOff: &off}))
		g.cluster.WaitHealthy()
		require.Eventually(g, func() bool {
			g.cluster.Advance(10 * time.Second)
			return off == (c.GetRequestBudgetForRequestType(client.StandardWrite) == client.Unlimited)
		}, testTimeout, 10*pollInterval)
	}
	turnOff(true)
	require.NoError(g, c.SetRateLimitForRequestType(client.StandardWrite, 0, 0))

	var callers sync.WaitGroup
	for i := range 256 {
		callers.Go(func() { must(s.Increment(g.ctx, fmt.Sprint(min(i, 200)), 1)) })
	}
	callers.Wait()
	assert.EqualValues(g, 57, must(s.Increment(g.ctx, "200", 1)).Value, "more than 30 waited for one key")

	turnOff(false)
	assert.ErrorIs(g, getError(s.Set(g.ctx, "k", 1)), client.ErrThrottled)
}
