package client

import (
	"cmp"
	"context"
	"iter"
	"slices"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// OrderedDataStore is one scope of a durable map of keys to integers, which can be read in order of
// value. It keeps no versions, and lies whole on one partition. Budgets and the cache work as for a
// DataStore.
type OrderedDataStore struct{ dataHandle }

// NewOrderedDataStore returns a handle on the scope "global", at no cost. A standard store of the
// same name is unrelated.
func NewOrderedDataStore(c *Client, name string) *OrderedDataStore {
	return &OrderedDataStore{c.newDataHandle(name)}
}

// WithScope returns a handle on another scope of the same store.
func (s *OrderedDataStore) WithScope(scope string) *OrderedDataStore {
	other := *s
	other.scope = scope
	return &other
}

// Get returns a key's value, and whether the key is there.
func (s *OrderedDataStore) Get(ctx context.Context, key string, opts ...GetOption) (value int64, found bool, err error) {
	if err := s.checkScope(s.scope); err != nil {
		return 0, false, err
	}
	return getOrderedValue(s.readKey(ctx, s.newGetCall(key), opts))
}

func (s *OrderedDataStore) newGetCall(key string) *pb.DataCall {
	return &pb.DataCall{Request: &pb.DataCall_OrderedGet{OrderedGet: &pb.GetOrderedRequest{
		Universe: s.universe, Store: s.name, Scope: s.scope, Key: key,
	}}}
}

// Set stores a value.
func (s *OrderedDataStore) Set(ctx context.Context, key string, value int64) error {
	_, _, err := s.writeValue(ctx, s.newSetCall(key, value), methodSet)
	return err
}

func (s *OrderedDataStore) newSetCall(key string, value int64) *pb.DataCall {
	return &pb.DataCall{Request: &pb.DataCall_OrderedSet{OrderedSet: &pb.SetOrderedRequest{
		Universe: s.universe, Store: s.name, Scope: s.scope, Key: key, Value: value,
	}}}
}

// Update works like DataStore.Update.
func (s *OrderedDataStore) Update(
	ctx context.Context, key string, transform func(old int64, found bool) (int64, error),
) (value int64, written bool, err error) {
	if err := s.checkScope(s.scope); err != nil {
		return 0, false, err
	}
	return getOrderedValue(s.updateKey(ctx, s.newGetCall(key), func(reply *pb.DataReply) (*pb.DataCall, error) {
		old := reply.GetOrdered().GetEntry()
		var value int64
		if proceed, err := runDataTransform(key, func() (err error) {
			value, err = transform(old.GetValue(), old != nil)
			return err
		}); !proceed {
			return nil, err
		}
		return s.newSetCall(key, value), nil
	}))
}

// Increment adds delta to a key's value, and returns the sum. An absent key starts at 0.
func (s *OrderedDataStore) Increment(ctx context.Context, key string, delta int64) (int64, error) {
	sum, _, err := s.writeValue(ctx, &pb.DataCall{Request: &pb.DataCall_OrderedIncrement{OrderedIncrement: &pb.IncrementOrderedRequest{
		Universe: s.universe, Store: s.name, Scope: s.scope, Key: key, Delta: delta,
	}}}, methodIncrement)
	return sum, err
}

// Remove deletes a key permanently, and returns what it held.
func (s *OrderedDataStore) Remove(ctx context.Context, key string) (old int64, found bool, err error) {
	return s.writeValue(ctx, &pb.DataCall{Request: &pb.DataCall_OrderedRemove{OrderedRemove: &pb.RemoveOrderedRequest{
		Universe: s.universe, Store: s.name, Scope: s.scope, Key: key,
	}}}, methodRemove)
}

func (s *OrderedDataStore) writeValue(ctx context.Context, call *pb.DataCall, m engineMethod) (int64, bool, error) {
	if err := s.checkScope(s.scope); err != nil {
		return 0, false, err
	}
	return getOrderedValue(s.writeKey(ctx, call, m))
}

func getOrderedValue(s keyState, err error) (int64, bool, error) {
	return s.ordered.GetValue(), s.ordered != nil, err
}

// BatchGet returns the values of those of 1 to 100 keys that are there. It costs a read for each key,
// and is never cached.
func (s *OrderedDataStore) BatchGet(ctx context.Context, keys ...string) (map[string]int64, error) {
	page, err := s.readPage(ctx, &pb.DataCall{Request: &pb.DataCall_OrderedBatchGet{OrderedBatchGet: &pb.BatchGetOrderedRequest{
		Universe: s.universe, Store: s.name, Scope: s.scope, Keys: slices.Clone(keys),
	}}}, methodGet)
	if err != nil {
		return nil, err
	}
	values := make(map[string]int64, len(page.Items))
	for _, e := range page.Items {
		values[e.Key] = e.Value
	}
	return values, nil
}

// OrderedEntry is a key of an ordered data store.
type OrderedEntry struct {
	Key   string
	Value int64
}

// SortedQuery selects entries of an ordered data store. Equal values are in order of key, and
// descending is the exact reverse.
type SortedQuery struct {
	Descending bool
	// PageSize is 50 by default, and at most 100.
	PageSize int
	// Min and Max are inclusive bounds, if they are set.
	Min, Max *int64
}

// GetSorted returns a page of entries in order of value. The first page's cursor is empty.
func (s *OrderedDataStore) GetSorted(ctx context.Context, q SortedQuery, cursor string) (Listing[OrderedEntry], error) {
	m := &pb.ListOrderedRequest{
		Universe: s.universe, Store: s.name, Scope: s.scope,
		Descending: q.Descending, Count: clampToInt32(cmp.Or(q.PageSize, pb.DefaultOrderedPage)), PageToken: cursor,
	}
	if q.Min != nil {
		m.MinValue = new(*q.Min)
	}
	if q.Max != nil {
		m.MaxValue = new(*q.Max)
	}
	return s.readPage(ctx, &pb.DataCall{Request: &pb.DataCall_OrderedList{OrderedList: m}}, methodGetSorted)
}

// Sorted yields entries in order of value, a page to a request. Nothing follows an error.
func (s *OrderedDataStore) Sorted(ctx context.Context, q SortedQuery) iter.Seq2[OrderedEntry, error] {
	return iteratePages(func(cursor string) (Listing[OrderedEntry], error) { return s.GetSorted(ctx, q, cursor) })
}

func (s *OrderedDataStore) readPage(ctx context.Context, call *pb.DataCall, m engineMethod) (Listing[OrderedEntry], error) {
	if err := s.checkScope(s.scope); err != nil {
		return Listing[OrderedEntry]{}, err
	}
	reply, err := s.client.readUncached(ctx, call, m)
	page := reply.GetOrderedPage()
	return buildListing(page.GetEntries(), page.GetNextPageToken(), func(e *pb.OrderedEntry) OrderedEntry {
		return OrderedEntry{e.Key, e.Value}
	}), err
}
