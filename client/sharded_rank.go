package client

import (
	"context"
	"sync/atomic"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Rank returns a key's position in the order of Range, from 1, or 0 if it is absent; and the number
// of items. It costs a unit for each shard. Roblox has no such call.
func (m *ShardedMap[T]) Rank(ctx context.Context, key string, descending bool) (rank, size int, err error) {
	home, err := m.Shard(key)
	if err != nil {
		return 0, 0, err
	}
	// The key's own shard is queried once, so an item that moves meanwhile cannot count itself.
	own, err := home.sendRank(ctx, &pb.RankRequest{Key: key, Descending: descending})
	if err != nil {
		return 0, 0, err
	}
	at := Bound{Key: key}
	if own.Rank > 0 {
		at.SortKey = convertSortKey(own.Items[0].SortKey)
	}
	var ahead, others atomic.Int64
	if err := m.callAllShards(func(shard *SortedMap[T]) error {
		if shard.name == home.name {
			return nil
		}
		rank, size, err := shard.RankAt(ctx, at, descending)
		ahead.Add(int64(rank - 1))
		others.Add(int64(size))
		return err
	}); err != nil {
		return 0, 0, err
	}
	if own.Rank > 0 {
		rank = int(own.Rank + ahead.Load())
	}
	return rank, int(own.Size + others.Load()), nil
}
