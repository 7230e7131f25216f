package client_test

import (
	"encoding/json"
	"errors"

	"github.com/stretchr/testify/assert"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func testUpdateKeepsAttributes(g *dataFixture) {
	const metadata = `{"z":1.50,"a":"\u00e9\ud83d"}`
	raw := pb.NewDataStoreClient(g.cluster.Conn(0))
	s := client.NewDataStore[int](g.newServerClient(), "s")
	assertStored := func(expectedIDs []int64, expectedMetadata string) {
		g.Helper()
		entry := must(raw.Get(g.ctx, &pb.GetEntryRequest{Universe: g.universe, Store: "s", Key: "k"})).Entry
		assert.Equal(g, expectedIDs, entry.UserIds)
		assert.Equal(g, expectedMetadata, entry.Metadata)
		assert.Equal(g, mustFind(s.GetEntry(g.ctx, "k")), mustFind(s.GetEntry(g.ctx, "k", client.SkipCache)), "the cache differs from the cluster")
	}
	reset := func() {
		must(raw.Set(g.ctx, &pb.SetEntryRequest{Universe: g.universe, Store: "s", Key: "k", Value: "1", UserIds: []int64{7}, Metadata: metadata}))
	}

	reset()
	mustFind(s.Update(g.ctx, "k", addOne))
	assertStored([]int64{7}, metadata)
	mustFind(s.UpdateEntry(g.ctx, "k", func(e client.DataEntry[int], _ bool) (client.DataEntry[int], error) { return e, nil }))
	assertStored([]int64{7}, metadata)
	mustFind(s.Update(g.ctx, "k", addOne, client.UserIDs{8}))
	assertStored([]int64{8}, metadata)
	mustFind(s.Update(g.ctx, "k", addOne, client.Metadata{"b": 1}))
	assertStored([]int64{8}, `{"b":1}`)
	mustFind(s.UpdateEntry(g.ctx, "k", func(e client.DataEntry[int], _ bool) (client.DataEntry[int], error) {
		e.Metadata["c"] = 2
		return e, nil
	}))
	assertStored([]int64{8}, `{"b":1,"c":2}`)

	for _, erase := range []func(){
		func() { mustFind(s.Update(g.ctx, "k", addOne, client.UserIDs{}, client.Metadata{})) },
		func() { must(s.Set(g.ctx, "k", 1)) },
		func() {
			mustFind(s.UpdateEntry(g.ctx, "k", func(client.DataEntry[int], bool) (client.DataEntry[int], error) {
				return client.DataEntry[int]{Value: 1}, nil
			}))
		},
		func() {
			mustFind(s.Remove(g.ctx, "k"))
			mustFind(s.Update(g.ctx, "k", addOne))
		},
	} {
		reset()
		erase()
		assertStored(nil, "")
	}
}

func testUpdateNeverAltersText(g *dataFixture) {
	c, stored := g.newServerClient(), json.RawMessage(`"tag\ud83d"`)
	rawMap, rawStore := client.NewHashMap[json.RawMessage](c, "m"), client.NewDataStore[json.RawMessage](c, "s")
	must(rawMap.Set(g.ctx, "k", stored))
	must(rawStore.Set(g.ctx, "k", stored))
	for _, err := range []error{
		getLookupError(client.NewHashMap[string](c, "m").Update(g.ctx, "k", keepValue)),
		getLookupError(client.NewDataStore[string](c, "s").Update(g.ctx, "k", keepValue)),
	} {
		_, isDecodeError := errors.AsType[*client.DecodeError](err)
		assert.True(g, isDecodeError, "%v", err)
	}
	assert.Equal(g, stored, mustFind(rawMap.Update(g.ctx, "k", keepValue)))
	assert.Equal(g, stored, mustFind(rawStore.Update(g.ctx, "k", keepValue)))
}

func keepValue[T any](old T, _ bool) (T, error) { return old, nil }

func testInvalidTextIsRejected(g *dataFixture) {
	const invalid = "a\xffb"
	c := g.newServerClient()
	hash, sorted, store := client.NewHashMap[any](c, "m"), client.NewSortedMap[any](c, "m"), client.NewDataStore[any](c, "s")
	for name, err := range map[string]error{
		"value":         getError(hash.Set(g.ctx, "k", invalid)),
		"map keys":      getError(hash.Set(g.ctx, "k", map[string]int{"\xff": 1, "\xfe": 2})),
		"key":           getError(hash.Set(g.ctx, invalid, 1)),
		"name":          getError(client.NewQueue[int](c, invalid).Add(g.ctx, 1)),
		"queue item":    getError(client.NewQueue[string](c, "q").Add(g.ctx, invalid)),
		"sort key":      getError(sorted.Set(g.ctx, "k", 1, client.Text(invalid))),
		"initial value": getError(sorted.Increment(g.ctx, "k", 1, invalid)),
		"transform":     getLookupError(hash.Update(g.ctx, "k", func(any, bool) (any, error) { return invalid, nil })),
		"watched key":   getError(hash.WatchKey(g.ctx, invalid)),
		"entry key":     getError(store.Set(g.ctx, invalid, 1)),
		"scope":         getError(store.WithScope(invalid).Set(g.ctx, "k", 1)),
		"prefix":        getError(store.ListKeys(g.ctx, client.KeyQuery{Prefix: invalid}, "")),
	} {
		assert.ErrorIs(g, err, client.ErrInvalidRequest, name)
	}
	g.assertError(getError(store.Set(g.ctx, "k", invalid)), 104, "CantStoreValue", "")
	g.assertError(getError(store.Set(g.ctx, "k", 1, client.Metadata{"a": invalid})), 513, "AttributeFormatError", "")
}
