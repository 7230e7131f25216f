package client

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// ShardedMap spreads a sorted map over several, each on a partition of its own, so that it takes
// that many times the calls and the items. A call on one key costs what it does on a SortedMap. Any
// other queries every shard, and does not see them all at the same moment.
type ShardedMap[T any] struct {
	client    *Client
	name      string
	count     int
	placement atomic.Pointer[shardPlacement[T]]
}

// shardPlacement is the shards in a cluster with that number of partitions.
type shardPlacement[T any] struct {
	partitions int
	shards     []*SortedMap[T]
}

// NewShardedMap returns a handle, at no cost. The number of shards is 1 to that of the cluster's
// partitions. It decides where a key lives, so every client must give the same, for as long as the
// map has items. A bad name or number fails on first use.
//
// The shards are the first sorted maps among NAME-0, NAME-1... whose partitions all differ. A key is
// in the one at its XXH64 modulo their number. Stored data depends on both rules, so they never change.
func NewShardedMap[T any](c *Client, name string, shards int) *ShardedMap[T] {
	return &ShardedMap[T]{client: c, name: name, count: shards}
}

// Name returns the name that the shards' names start with.
func (m *ShardedMap[T]) Name() string { return m.name }

// Shards returns the sorted maps that hold the items.
func (m *ShardedMap[T]) Shards() ([]*SortedMap[T], error) {
	shards, err := m.getShards()
	return slices.Clone(shards), err
}

// Shard returns the sorted map that holds a key, for the calls that ShardedMap lacks.
func (m *ShardedMap[T]) Shard(key string) (*SortedMap[T], error) {
	shards, err := m.getShards()
	if err != nil {
		return nil, err
	}
	return shards[xxhash.Sum64String(key)%uint64(len(shards))], nil
}

func (m *ShardedMap[T]) getShards() ([]*SortedMap[T], error) {
	partitions := len(m.client.nodes.routes.Load().partitionGroups)
	if placed := m.placement.Load(); placed != nil && placed.partitions == partitions {
		return placed.shards, nil
	}
	if strings.TrimSpace(m.name) == "" {
		return nil, newErrorf(pb.Status_InvalidRequest, "name must not be empty, or only whitespace")
	}
	if m.count < 1 || m.count > partitions {
		rejection := pb.Invalidf("shards must be 1 to %d, the number of partitions, not %d", partitions, m.count)
		rejection.Limit = int64(partitions)
		return nil, newError(rejection)
	}
	placed, taken := &shardPlacement[T]{partitions: partitions}, map[uint32]bool{}
	for n := 0; len(placed.shards) < m.count; n++ {
		shard := NewSortedMap[T](m.client, m.name+"-"+strconv.Itoa(n))
		if p := partition.Of(partitions, shard.universe, shard.scope, shard.kind, shard.name, ""); !taken[p] {
			taken[p], placed.shards = true, append(placed.shards, shard)
		}
	}
	m.placement.Store(placed)
	return placed.shards, nil
}

// Get is SortedMap.Get.
func (m *ShardedMap[T]) Get(ctx context.Context, key string) (item Item[T], found bool, err error) {
	shard, err := m.Shard(key)
	if err != nil {
		return item, false, err
	}
	return shard.Get(ctx, key)
}

// Set is SortedMap.Set.
func (m *ShardedMap[T]) Set(ctx context.Context, key string, value T, opts ...SortedOption) (overwrote bool, err error) {
	shard, err := m.Shard(key)
	if err != nil {
		return false, err
	}
	return shard.Set(ctx, key, value, opts...)
}

// Update is SortedMap.Update.
func (m *ShardedMap[T]) Update(
	ctx context.Context, key string, transform func(old Item[T], found bool) (T, SortKey, error), opts ...WriteOption,
) (item Item[T], written bool, err error) {
	shard, err := m.Shard(key)
	if err != nil {
		return item, false, err
	}
	return shard.Update(ctx, key, transform, opts...)
}

// Remove is SortedMap.Remove.
func (m *ShardedMap[T]) Remove(ctx context.Context, key string) error {
	shard, err := m.Shard(key)
	if err != nil {
		return err
	}
	return shard.Remove(ctx, key)
}

// Size returns the number of items. It costs a unit for each shard.
func (m *ShardedMap[T]) Size(ctx context.Context) (int, error) {
	var size atomic.Int64
	if err := m.callAllShards(func(shard *SortedMap[T]) error {
		items, err := shard.Size(ctx)
		size.Add(int64(items))
		return err
	}); err != nil {
		return 0, err
	}
	return int(size.Load()), nil
}

// Top returns the last n items of the order, 1 to 200, last first: those with the highest scores. It
// is a descending Range.
func (m *ShardedMap[T]) Top(ctx context.Context, n int) ([]Item[T], error) {
	return m.Range(ctx, Range{Descending: true, Count: n})
}

// Range returns what one sorted map with all the items would. It reads up to r.Count items from every
// shard, and costs a unit for each. For the next page, make the last item's Bound a bound.
func (m *ShardedMap[T]) Range(ctx context.Context, r Range) ([]Item[T], error) {
	var mu sync.Mutex
	var items []*pb.Item
	if err := m.callAllShards(func(shard *SortedMap[T]) error {
		reply, err := m.client.Do(ctx, shard.newRangeCall(r, r.Count, ""))
		mu.Lock()
		defer mu.Unlock()
		items = append(items, reply.GetPage().GetItems()...)
		return err
	}); err != nil {
		return nil, err
	}
	slices.SortFunc(items, compareItems)
	if r.Descending {
		slices.Reverse(items)
	}
	page, err := decodePage[T](items[:min(len(items), r.Count)], "")
	return page.Items, err
}

// callAllShards runs call on all shards concurrently, and returns the error of the first shard that failed.
func (m *ShardedMap[T]) callAllShards(call func(*SortedMap[T]) error) error {
	shards, err := m.getShards()
	if err != nil {
		return err
	}
	failures := make([]error, len(shards))
	var calls sync.WaitGroup
	for i, shard := range shards {
		calls.Go(func() { failures[i] = call(shard) })
	}
	calls.Wait()
	return cmp.Or(failures...)
}

// compareItems is the ascending order of a sorted map.
func compareItems(a, b *pb.Item) int {
	x, y := convertSortKey(a.SortKey), convertSortKey(b.SortKey)
	return cmp.Or(cmp.Compare(x.getTypeOrder(), y.getTypeOrder()), cmp.Compare(x.number, y.number), strings.Compare(x.text, y.text), strings.Compare(a.Key, b.Key))
}

func (k SortKey) getTypeOrder() int {
	switch {
	case k.isNumber:
		return 1
	case k.isText:
		return 2
	default:
		return 3
	}
}

// Increment is SortedMap.Increment.
func (m *ShardedMap[T]) Increment(ctx context.Context, key string, delta float64, initial T, opts ...IncrementOption) (item Item[T], err error) {
	shard, err := m.Shard(key)
	if err != nil {
		return item, err
	}
	return shard.Increment(ctx, key, delta, initial, opts...)
}
