package client

import (
	"cmp"
	"context"
	"iter"
	"math"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// SortedMap is a map of keys to values of type T, ordered by sort key and then by key. It lies whole
// on one partition.
type SortedMap[T any] struct{ handle }

// NewSortedMap returns a handle, at no cost. The first write creates the map, and a bad name fails
// on first use.
func NewSortedMap[T any](c *Client, name string) *SortedMap[T] {
	return &SortedMap[T]{c.newHandle(pb.Kind_SORTED_MAP, name)}
}

// Get returns a key's item, and whether the key is there. It costs 1 unit.
func (m *SortedMap[T]) Get(ctx context.Context, key string) (item Item[T], found bool, err error) {
	return getItem[T](ctx, &m.handle, key)
}

// Set stores a value, and reports whether the key was there before. Pass a SortKey as an option:
// without one, the item loses the one that it had. It costs 1 unit.
func (m *SortedMap[T]) Set(ctx context.Context, key string, value T, opts ...SortedOption) (overwrote bool, err error) {
	return setItem(ctx, &m.handle, key, value, collectWriteOptions(opts))
}

// Update is like HashMap.Update, but transform makes a sort key as well. Each attempt costs 1 unit.
func (m *SortedMap[T]) Update(
	ctx context.Context, key string, transform func(old Item[T], found bool) (T, SortKey, error), opts ...WriteOption,
) (item Item[T], written bool, err error) {
	return updateItem(ctx, &m.handle, key, collectWriteOptions(opts), transform)
}

// Remove deletes a key, if it is there. It costs 1 unit.
func (m *SortedMap[T]) Remove(ctx context.Context, key string) error {
	_, err := m.client.Do(ctx, &pb.Call{Request: &pb.Call_SortedMapRemove{SortedMapRemove: m.newRemoveRequest(key)}})
	return err
}

// Size returns the number of items. It costs 1 unit.
func (m *SortedMap[T]) Size(ctx context.Context) (int, error) {
	reply, err := m.client.Do(ctx, &pb.Call{Request: &pb.Call_SortedMapSize{SortedMapSize: m.newSizeRequest(false)}})
	return int(reply.GetSize().GetSize()), err
}

// Bound is a position in a sorted map's order, which need not be an item's. With only a sort key, it
// covers all the items that have that sort key. The zero Bound bounds nothing.
type Bound struct {
	SortKey SortKey
	Key     string
}

// Bound returns the item's position, to start or end a Range at.
func (i Item[T]) Bound() Bound { return Bound{SortKey: i.SortKey, Key: i.Key} }

func (b Bound) toProto() *pb.Bound {
	if b == (Bound{}) {
		return nil
	}
	bound := &pb.Bound{SortKey: b.SortKey.toProto()}
	if b.Key != "" {
		bound.Key = new(b.Key)
	}
	return bound
}

// Range selects the items strictly between two bounds. The zero Range is the whole map, ascending.
type Range struct {
	// Descending starts just under Upper. It does not swap the bounds.
	Descending   bool
	Lower, Upper Bound
	// Count is the most items to return: 1 to 200 for a page, or any number for All, where 0 means no end.
	Count int
}

// Range returns the first r.Count items of a range. It costs a unit for each, and at least 1.
func (m *SortedMap[T]) Range(ctx context.Context, r Range) ([]Item[T], error) {
	page, err := m.List(ctx, r, "")
	return page.Items, err
}

// List is Range a page at a time. The first page's token is empty.
func (m *SortedMap[T]) List(ctx context.Context, r Range, token string) (Page[T], error) {
	return readPage[T](ctx, m.client, m.newRangeCall(r, r.Count, token))
}

// All yields the items of a range, in order. Each page is read at one moment, but not the whole.
// After an error other than a DecodeError, nothing more follows.
func (m *SortedMap[T]) All(ctx context.Context, r Range) iter.Seq2[Item[T], error] {
	return iterateItems[T](ctx, m.client, cmp.Or(r.Count, math.MaxInt), func(count int, token string) *pb.Call {
		return m.newRangeCall(r, count, token)
	})
}

func (m *SortedMap[T]) newRangeCall(r Range, count int, token string) *pb.Call {
	return &pb.Call{Request: &pb.Call_SortedMapRange{SortedMapRange: &pb.RangeRequest{
		Universe: m.universe, Scope: m.scope, Name: m.name, Count: clampToInt32(count), PageToken: token,
		Descending: r.Descending, Lower: r.Lower.toProto(), Upper: r.Upper.toProto(),
	}}}
}
