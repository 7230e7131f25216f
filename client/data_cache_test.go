package client_test

import (
	"encoding/json"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
)

func testCache(g *dataFixture) {
	c := g.newServerClient()
	s, otherClient := client.NewDataStore[int](c, "s"), client.NewDataStore[int](g.newServerClient(), "s")
	read := func() any {
		if value, found, err := client.NewDataStore[int](c, "s").Get(g.ctx, "k"); must(found, err) {
			return value
		}
		return nil
	}
	for i, step := range []struct {
		call     func() error
		expected any
	}{
		{func() error { return getLookupError(s.Get(g.ctx, "k")) }, nil},
		{func() error { return getError(s.Set(g.ctx, "k", 1)) }, 1},
		{func() error { return getError(s.Increment(g.ctx, "k", 1)) }, 102},
		{func() error { return getLookupError(s.Update(g.ctx, "k", addOne)) }, 103},
		{func() error { return getLookupError(s.Remove(g.ctx, "k")) }, nil},
		{func() error { return getLookupError(s.Get(g.ctx, "k", client.SkipCache)) }, 104},
	} {
		g.cluster.Advance(time.Second)
		require.NoError(g, step.call())
		must(otherClient.Set(g.ctx, "k", 100+i))
		g.cluster.Advance(4*time.Second - time.Millisecond)
		budget := c.GetRequestBudgetForRequestType(client.StandardRead)
		assert.Equal(g, step.expected, read(), "step %d starts the 4 seconds", i)
		assert.Equal(g, budget, c.GetRequestBudgetForRequestType(client.StandardRead), "a hit is free")
		g.cluster.Advance(time.Millisecond)
		assert.Equal(g, 100+i, read(), "and does not extend them")
	}

	must(otherClient.Set(g.ctx, "k", 0))
	assert.Equal(g, 0, mustFind(s.AllScopes().Get(g.ctx, "global/k")), "a handle on all scopes has a cache of its own")
	assert.Equal(g, 105, read())
	assert.Equal(g, 1, mustFind(s.Update(g.ctx, "k", addOne)), "an update reads from the cluster")

	o := client.NewOrderedDataStore(c, "s")
	require.NoError(g, o.Set(g.ctx, "k", 5))
	require.NoError(g, client.NewOrderedDataStore(g.newServerClient(), "s").Set(g.ctx, "k", 6))
	assert.EqualValues(g, 6, must(o.BatchGet(g.ctx, "k"))["k"])
	assert.EqualValues(g, 5, mustFind(o.Get(g.ctx, "k")))
	assert.EqualValues(g, 6, mustFind(o.Get(g.ctx, "k", client.SkipCache)))
}

func testCacheCopies(g *dataFixture) {
	s := client.NewDataStore[json.RawMessage](g.newServerClient(), "s")
	value, ids, metadata := json.RawMessage(`[1, 2]`), client.UserIDs{1}, client.Metadata{"a": "b"}
	must(s.Set(g.ctx, "k", value, ids, metadata))
	for range 2 {
		value[1], ids[0], metadata["a"] = '9', 9, "changed"
		e := mustFind(s.GetEntry(g.ctx, "k"))
		value, ids, metadata = e.Value, e.UserIDs, e.Metadata
		assert.Equal(g, []any{`[1,2]`, client.UserIDs{1}, client.Metadata{"a": "b"}}, []any{string(value), ids, metadata})
	}
}
