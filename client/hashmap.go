package client

import (
	"context"
	"iter"
	"math"
	"slices"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// HashMap is an unordered map of keys to values of type T, spread over all partitions.
type HashMap[T any] struct{ handle }

// NewHashMap returns a handle, at no cost. The first write creates the map, and a bad name fails on
// first use.
func NewHashMap[T any](c *Client, name string) *HashMap[T] {
	return &HashMap[T]{c.newHandle(pb.Kind_HASH_MAP, name)}
}

// Get returns a key's value, and whether the key is there. It costs 1 unit.
func (m *HashMap[T]) Get(ctx context.Context, key string) (value T, found bool, err error) {
	item, found, err := m.GetItem(ctx, key)
	return item.Value, found, err
}

// GetItem is Get, with the item's version and deadline.
func (m *HashMap[T]) GetItem(ctx context.Context, key string) (item Item[T], found bool, err error) {
	return getItem[T](ctx, &m.handle, key)
}

// GetMany returns the items of 1 to 200 keys in their order, without absent and repeated ones.
func (m *HashMap[T]) GetMany(ctx context.Context, keys ...string) ([]Item[T], error) {
	page, err := readPage[T](ctx, m.client, &pb.Call{Request: &pb.Call_HashMapBatchGet{HashMapBatchGet: &pb.BatchGetRequest{
		Universe: m.universe, Scope: m.scope, Name: m.name, Keys: slices.Clone(keys),
	}}})
	return page.Items, err
}

// Set stores a value, and reports whether the key was there before. It costs 1 unit.
func (m *HashMap[T]) Set(ctx context.Context, key string, value T, opts ...WriteOption) (overwrote bool, err error) {
	return setItem(ctx, &m.handle, key, value, collectWriteOptions(opts))
}

// Update replaces a key's value with what transform makes of it, and returns that. If another write
// gets in between, it runs transform again on the fresh value, up to 10 times in all. A transform
// that returns ErrCancel changes nothing, and written is false. Each attempt costs 2 units.
func (m *HashMap[T]) Update(
	ctx context.Context, key string, transform func(old T, found bool) (T, error), opts ...WriteOption,
) (value T, written bool, err error) {
	item, written, err := updateItem(ctx, &m.handle, key, collectWriteOptions(opts), func(old Item[T], found bool) (T, SortKey, error) {
		value, err := transform(old.Value, found)
		return value, SortKey{}, err
	})
	return item.Value, written, err
}

// Remove deletes a key, if it is there. It costs 1 unit.
func (m *HashMap[T]) Remove(ctx context.Context, key string) error {
	_, err := m.client.Do(ctx, &pb.Call{Request: &pb.Call_HashMapRemove{HashMapRemove: m.newRemoveRequest(key)}})
	return err
}

// List returns a page of up to count items, 1 to 200. The first page's token is empty. It costs a
// unit for each item that it returns and each partition that it scans, of which a whole map counts 512.
func (m *HashMap[T]) List(ctx context.Context, count int, token string) (Page[T], error) {
	return readPage[T](ctx, m.client, m.newListCall(count, token))
}

// All yields every item, in no useful order. A key that is there throughout appears exactly once.
// After an error other than a DecodeError, nothing more follows.
func (m *HashMap[T]) All(ctx context.Context) iter.Seq2[Item[T], error] {
	return iterateItems[T](ctx, m.client, math.MaxInt, m.newListCall)
}

func (m *HashMap[T]) newListCall(count int, token string) *pb.Call {
	return &pb.Call{Request: &pb.Call_HashMapList{HashMapList: &pb.ListRequest{
		Universe: m.universe, Scope: m.scope, Name: m.name, Count: clampToInt32(count), PageToken: token,
	}}}
}
