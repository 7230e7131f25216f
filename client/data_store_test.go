package client_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func testEntries(g *dataFixture) {
	s := client.NewDataStore[int](g.newServerClient(), "coins")
	assert.False(g, isFound(s.Get(g.ctx, "ana")))
	assert.False(g, isFound(s.Remove(g.ctx, "ana")))

	created := g.cluster.Now()
	version := must(s.Set(g.ctx, "ana", 5, client.UserIDs{7, 8}, client.Metadata{"id": int64(math.MaxInt64)}))
	expected := client.DataEntry[int]{
		Key: "ana", Value: 5, Version: version, CreatedAt: created, UpdatedAt: created,
		UserIDs: client.UserIDs{7, 8}, Metadata: client.Metadata{"id": json.Number("9223372036854775807")},
	}
	assert.Equal(g, expected, mustFind(s.GetEntry(g.ctx, "ana")), "from the cache")
	assert.Equal(g, expected, mustFind(s.GetEntry(g.ctx, "ana", client.SkipCache)))

	g.cluster.Advance(time.Second)
	sum := must(s.Increment(g.ctx, "ana", -7, client.UserIDs{9}))
	assert.NotEqual(g, version, sum.Version)
	assert.Equal(g, client.DataEntry[int64]{
		Key: "ana", Value: -2, Version: sum.Version, CreatedAt: created, UpdatedAt: g.cluster.Now(), UserIDs: client.UserIDs{9},
	}, sum, "the metadata is erased")

	assert.Equal(g, -2, mustFind(s.Remove(g.ctx, "ana")).Value)
	assert.False(g, isFound(s.Remove(g.ctx, "ana")))
	assert.False(g, isFound(s.Get(g.ctx, "ana", client.SkipCache)))

	must(client.NewDataStore[string](g.newServerClient(), "coins").Set(g.ctx, "text", "<b>&é😀"))
	decodeErr, _ := errors.AsType[*client.DecodeError](getLookupError(s.Get(g.ctx, "text")))
	require.NotNil(g, decodeErr)
	assert.Equal(g, `"<b>&é😀"`, string(decodeErr.Value))
}

func testStoreScopes(g *dataFixture) {
	c := g.newServerClient()
	s := client.NewDataStore[int](c, "s")
	must(s.Set(g.ctx, "k", 1))
	must(s.WithScope("vip").Set(g.ctx, "k", 2))
	must(s.AllScopes().Set(g.ctx, "vip/a/b", 3))
	must(client.NewGlobalDataStore[int](c).Set(g.ctx, "k", 4))

	assert.Equal(g, 1, mustFind(s.AllScopes().Get(g.ctx, "global/k")))
	assert.Equal(g, "vip/k", mustFind(s.AllScopes().GetEntry(g.ctx, "vip/k")).Key)
	assert.Equal(g, 3, mustFind(s.WithScope("vip").Get(g.ctx, "a/b")))
	assert.Equal(g, 4, mustFind(client.NewDataStore[int](c, "__global__").AllScopes().Get(g.ctx, "u/k")))
	assert.Equal(g, []string{"global/k", "vip/a/b", "vip/k"}, collectAll(s.AllScopes().Keys(g.ctx, client.KeyQuery{})))
	assert.Equal(g, []string{"a/b", "k"}, collectAll(s.WithScope("vip").Keys(g.ctx, client.KeyQuery{})))
}

func testDataUpdate(g *dataFixture) {
	c := g.newServerClient()
	s, otherClient := client.NewDataStore[int](c, "s"), client.NewDataStore[int](g.newServerClient(), "s")
	budgets := func() []int {
		return []int{c.GetRequestBudgetForRequestType(client.StandardRead), c.GetRequestBudgetForRequestType(client.StandardWrite)}
	}

	// Another server gets in between: on an absent key, on a value, and on a tombstone.
	var seen []int
	assert.Equal(g, 31, mustFind(s.Update(g.ctx, "k", func(old int, found bool) (int, error) {
		switch seen = append(seen, old); len(seen) {
		case 1:
			must(otherClient.Set(g.ctx, "k", 10))
		case 2:
			mustFind(otherClient.Remove(g.ctx, "k"))
		case 3:
			assert.False(g, found)
			must(otherClient.Set(g.ctx, "k", 30, client.UserIDs{1}, client.Metadata{"a": "b"}))
		}
		return old + 1, nil
	}, client.UserIDs{2})))
	assert.Equal(g, []int{0, 10, 0, 30}, seen)
	assert.Equal(g, []int{96, 96}, budgets(), "each attempt pays")

	entry := mustFind(s.UpdateEntry(g.ctx, "k", func(e client.DataEntry[int], _ bool) (client.DataEntry[int], error) {
		e.Value++
		return e, nil
	}))
	assert.Equal(g, entry, mustFind(otherClient.GetEntry(g.ctx, "k", client.SkipCache)))
	assert.Equal(g, []any{32, client.UserIDs{2}, client.Metadata{"a": "b"}}, []any{entry.Value, entry.UserIDs, entry.Metadata})

	assert.False(g, isFound(s.Update(g.ctx, "k", func(int, bool) (int, error) { return 0, client.ErrCancel })))
	assert.False(g, isFound(client.NewDataStore[*int](c, "s").Update(g.ctx, "k", func(*int, bool) (*int, error) { return nil, nil })))
	g.assertError(getLookupError(s.Update(g.ctx, "k", func(int, bool) (int, error) { panic("oops") })), 0, "TransformCallbackFailed", "")
	g.assertError(getLookupError(client.NewDataStore[float64](c, "s").Update(g.ctx, "k", func(float64, bool) (float64, error) { return math.NaN(), nil })),
		104, "CantStoreValue", "")
	assert.Equal(g, []int{91, 95}, budgets(), "an update that writes nothing pays for its read alone")

	var updates sync.WaitGroup
	for range 20 {
		updates.Go(func() { mustFind(s.Update(g.ctx, "k", addOne)) })
	}
	updates.Wait()
	assert.Equal(g, 52, mustFind(s.Get(g.ctx, "k")))
	assert.Equal(g, []int{71, 75}, budgets(), "one server's updates do not race")
}

func testUpdateOfConcurrentlyRemovedKey(g *dataFixture) {
	c, otherClient := g.newServerClient(), g.newServerClient()
	s, o := client.NewDataStore[int64](otherClient, "s"), client.NewOrderedDataStore(otherClient, "s")
	version := must(s.Set(g.ctx, "k", 10))
	require.NoError(g, o.Set(g.ctx, "k", 10))
	after := func(removeKey func() error) func(int64, bool) (int64, error) {
		return func(old int64, found bool) (int64, error) {
			if found {
				return old + 1, removeKey()
			}
			return old + 1, nil
		}
	}
	assert.EqualValues(g, 1, mustFind(client.NewDataStore[int64](c, "s").Update(g.ctx, "k", after(func() error { return s.RemoveVersion(g.ctx, "k", version) }))))
	assert.EqualValues(g, 1, mustFind(client.NewOrderedDataStore(c, "s").Update(g.ctx, "k", after(func() error { return getLookupError(o.Remove(g.ctx, "k")) }))))
}

func testVersions(g *dataFixture) {
	s := client.NewDataStore[int](g.newServerClient(), "s")
	var expected []client.VersionInfo
	for value := range 3 {
		expected = append(expected, client.VersionInfo{Version: must(s.Set(g.ctx, "k", value)), CreatedAt: g.cluster.Now()})
		g.cluster.Advance(time.Hour)
	}
	assert.Equal(g, expected, collectAll(s.Versions(g.ctx, "k", client.VersionQuery{PageSize: 2})))
	assert.Equal(g, expected[1:2], must(s.ListVersions(g.ctx, "k", client.VersionQuery{From: expected[1].CreatedAt, To: expected[1].CreatedAt}, "")).Items)
	assert.Equal(g, 0, mustFind(s.GetVersion(g.ctx, "k", expected[0].Version)).Value)
	assert.Equal(g, 1, mustFind(s.GetVersionAt(g.ctx, "k", expected[2].CreatedAt.Add(-time.Millisecond))).Value)
	assert.Equal(g, 2, mustFind(s.GetVersionAt(g.ctx, "k", g.cluster.Now().Add(10*time.Minute))).Value)

	assert.Equal(g, 2, mustFind(s.Get(g.ctx, "k")))
	require.NoError(g, s.RemoveVersion(g.ctx, "k", expected[2].Version))
	assert.False(g, isFound(s.Get(g.ctx, "k")), "the cache forgets the key")

	must(s.Set(g.ctx, "k", 3))
	mustFind(s.Remove(g.ctx, "k"))
	latest := must(s.ListVersions(g.ctx, "k", client.VersionQuery{Descending: true}, "")).Items[0]
	assert.True(g, latest.Deleted)
	assert.False(g, isFound(s.GetVersion(g.ctx, "k", latest.Version)))
}

func testListings(g *dataFixture) {
	c := g.newServerClient()
	s := client.NewDataStore[int](c, "a")
	for _, key := range []string{"p1", "p2", "p3", "q"} {
		must(s.Set(g.ctx, key, 1))
	}
	mustFind(s.Remove(g.ctx, "p2"))
	first := must(s.ListKeys(g.ctx, client.KeyQuery{Prefix: "p", PageSize: 2}, ""))
	assert.Equal(g, []string{"p1", "p2"}, first.Items)
	assert.Equal(g, client.Listing[string]{Items: []string{"p3"}}, must(s.ListKeys(g.ctx, client.KeyQuery{Prefix: "p", PageSize: 2}, first.Next)))
	assert.Equal(g, []string{"p1", "p3", "q"}, collectAll(s.Keys(g.ctx, client.KeyQuery{ExcludeDeleted: true})))
	g.assertError(getError(s.ListKeys(g.ctx, client.KeyQuery{}, "nonsense")), 502, "RequestRejected", "InvalidExclusiveStartKey")

	must(client.NewDataStore[int](c, "b").Set(g.ctx, "k", 1))
	g.deleteStore(c, "b")
	now := g.cluster.Now()
	a := client.StoreInfo{Name: "a", CreatedAt: now, UpdatedAt: now}
	b := client.StoreInfo{Name: "b", CreatedAt: now, UpdatedAt: now, ExpiresAt: now.Add(30 * 24 * time.Hour)}
	assert.Equal(g, []client.StoreInfo{a}, collectAll(c.DataStores(g.ctx, client.StoreQuery{})))
	assert.Equal(g, []client.StoreInfo{a, b}, collectAll(c.DataStores(g.ctx, client.StoreQuery{IncludeDeleted: true, PageSize: 1})))
}

func (g *dataFixture) deleteStore(c *client.Client, name string) {
	call := &pb.DataCall{Request: &pb.DataCall_DeleteStore{DeleteStore: &pb.StoreRequest{Universe: g.universe, Store: name}}}
	must(c.Do(g.ctx, &pb.Call{Request: &pb.Call_Data{Data: call}}))
}

func testOrdered(g *dataFixture) {
	c := g.newServerClient()
	s, otherClient := client.NewOrderedDataStore(c, "wins"), client.NewOrderedDataStore(g.newServerClient(), "wins")
	expected := []client.OrderedEntry{{"z", math.MinInt64}, {"zero", 0}, {"a", 5}, {"b", 5}, {"c", 5}}
	for _, e := range expected {
		require.NoError(g, s.Set(g.ctx, e.Key, e.Value))
	}
	require.NoError(g, s.WithScope("eu").Set(g.ctx, "other", 1))
	assert.False(g, isFound(client.NewDataStore[int](c, "wins").Get(g.ctx, "a")))
	assert.Zero(g, mustFind(s.Get(g.ctx, "zero", client.SkipCache)))

	assert.Equal(g, expected, collectAll(s.Sorted(g.ctx, client.SortedQuery{PageSize: 2})))
	assert.Equal(g, expected[1:2], must(s.GetSorted(g.ctx, client.SortedQuery{Min: new(int64(0)), Max: new(int64(4))}, "")).Items)
	slices.Reverse(expected)
	assert.Equal(g, expected, collectAll(s.Sorted(g.ctx, client.SortedQuery{Descending: true})))

	before := c.GetRequestBudgetForRequestType(client.OrderedRead)
	assert.Equal(g, map[string]int64{"a": 5, "zero": 0}, must(s.BatchGet(g.ctx, "a", "absent", "zero")))
	assert.Equal(g, before-3, c.GetRequestBudgetForRequestType(client.OrderedRead))

	assert.EqualValues(g, 3, must(s.Increment(g.ctx, "a", -2)))
	g.assertError(getError(s.Increment(g.ctx, "z", -1)), 103, "ValueNotAllowed", "")
	assert.EqualValues(g, 11, mustFind(s.Update(g.ctx, "new", func(old int64, found bool) (int64, error) {
		if !found {
			check(otherClient.Set(g.ctx, "new", 10))
		}
		return old + 1, nil
	})))
	assert.EqualValues(g, 11, mustFind(s.Remove(g.ctx, "new")))
	assert.False(g, isFound(s.Remove(g.ctx, "new")))
}

func testBadDataInput(g *dataFixture) {
	c := g.newServerClient()
	s, o, long := client.NewDataStore[any](c, "s"), client.NewOrderedDataStore(c, "s"), strings.Repeat("é", 25)+"x"
	set := func(key string, value any, opts ...client.EntryOption) error {
		return getError(s.Set(g.ctx, key, value, opts...))
	}
	sorted := func(q client.SortedQuery) error { return getError(o.GetSorted(g.ctx, q, "")) }
	for expected, failures := range map[string][]error{
		"101: KeyNameEmpty": {
			set("", 1), o.Set(g.ctx, "", 1), getLookupError(s.WithScope("").Get(g.ctx, "k")), o.WithScope("").Set(g.ctx, "k", 1),
			getLookupError(s.AllScopes().Get(g.ctx, "/k")), getLookupError(s.AllScopes().Remove(g.ctx, "a/")),
			getError(client.NewDataStore[int](c, "").ListKeys(g.ctx, client.KeyQuery{}, "")),
		},
		"102: KeyNameLimit":          {set(long, 1), getError(o.BatchGet(g.ctx, "k", long)), getError(s.WithScope(long).Increment(g.ctx, "k", 1))},
		"103: ValueNotAllowed":       {set("k", nil), set("k", json.RawMessage(" null "))},
		"104: CantStoreValue":        {set("k", math.Inf(1)), set("k", "\xff"), set("k", func() {}), set("k", json.RawMessage("{"))},
		"106: PageSizeGreater":       {sorted(client.SortedQuery{PageSize: -1})},
		"106: PageSizeLesser":        {sorted(client.SortedQuery{PageSize: 101})},
		"107: MinMaxOrderInvalid":    {sorted(client.SortedQuery{Min: new(int64(1)), Max: new(int64(0))})},
		"511: AttributeSizeTooLarge": {set("k", 1, client.Metadata{long: 1}), set("k", 1, client.Metadata{"k": strings.Repeat("x", 260)})},
		"512: UserIdLimitExceeded":   {set("k", 1, client.UserIDs{1, 2, 3, 4, 5})},
		"513: AttributeFormatError":  {set("k", 1, client.Metadata{"k": math.NaN()})},
		"InvalidTimestamp": {
			getLookupError(s.GetVersionAt(g.ctx, "k", time.Time{})), getLookupError(s.GetVersionAt(g.ctx, "k", g.cluster.Now().Add(time.Hour))),
		},
		"InvalidRequest": {
			getLookupError(s.AllScopes().Get(g.ctx, "k")), getLookupError(s.WithScope("a/b").Get(g.ctx, "k")), getLookupError(s.GetVersion(g.ctx, "k", "")),
			getError(o.BatchGet(g.ctx)),
		},
	} {
		for i, err := range failures {
			assert.Regexp(g, "^"+expected+": ", fmt.Sprint(err), i)
		}
	}
	assert.ErrorIs(g, set("", 1), client.ErrKeyNameEmpty)
	for t, initial := range initialBalances {
		assert.Equal(g, initial, c.GetRequestBudgetForRequestType(t), "%s: bad input is free", t)
	}
	assert.Empty(g, collectAll(c.DataStores(g.ctx, client.StoreQuery{})))
}

func testRaisedSizes(g *dataFixture) {
	s, key := client.NewDataStore[int](g.newServerClient(), "s"), strings.Repeat("k", 60)
	g.setLimits(&pb.Limits{DataKeyBytes: new(int64(60))})
	require.Eventually(g, func() bool { return getError(s.Set(g.ctx, key, 1)) == nil }, testTimeout, pollInterval, "a running client gets the new limit")
	g.assertError(getError(s.Set(g.ctx, key+"k", 1)), 102, "KeyNameLimit", "")
}

func testLargestValue(g *dataFixture) {
	s, largest := client.NewDataStore[string](g.newServerClient(), "s"), strings.Repeat("<", 4<<20-len(`""`))
	g.assertError(getError(s.Set(g.ctx, "k", largest+"<")), 105, "ValueTooLarge", "")
	must(s.Set(g.ctx, "k", largest))
	assert.True(g, largest == mustFind(s.Get(g.ctx, "k", client.SkipCache)))
}
