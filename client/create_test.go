package client_test

import (
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/playshard/playshard/client"
)

func testCreate(a universeFixture) {
	ctx, c := a.Context(), a.dialUniverse()
	hash, sorted := client.NewHashMap[int](c, "m"), client.NewSortedMap[int](c, "m")
	for _, value := range []int{1, 2} {
		assert.Equal(a, value == 1, must(hash.Create(ctx, "k", value, client.TTL(time.Second))))
		assert.Equal(a, value == 1, must(sorted.Create(ctx, "k", value, client.Number(float64(value)))))
	}
	assert.EqualValues(a, 4, c.Units())
	item := must(sorted.Range(ctx, client.Range{Count: 1}))[0]
	assert.Equal(a, []any{1, client.Number(1)}, []any{item.Value, item.SortKey})
	a.cluster.Advance(time.Second)
	assert.True(a, must(hash.Create(ctx, "k", 3)), "the first has expired")
	assert.ErrorIs(a, getError(hash.Create(ctx, "", 1)), client.ErrInvalidRequest)

	store, other := client.NewDataStore[int](c, "s"), client.NewDataStore[int](a.dialUniverse(), "s")
	assert.True(a, must(store.Create(ctx, "k", 1, client.UserIDs{7})))
	assert.False(a, must(other.Create(ctx, "k", 2)))
	kept, _, err := other.GetEntry(ctx, "k")
	assert.NoError(a, err)
	assert.Equal(a, []any{1, client.UserIDs{7}}, []any{kept.Value, kept.UserIDs})
	_, _, err = store.Remove(ctx, "k")
	assert.NoError(a, err)
	assert.True(a, must(other.Create(ctx, "k", 3)), "a tombstone is no value")
}
