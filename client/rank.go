package client

import (
	"cmp"
	"context"
	"errors"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Around says how to count a rank, and which neighbours to return. The zero Around counts
// ascending, and returns none.
type Around struct {
	// Descending gives rank 1 to the last item, as on a leaderboard of high scores.
	Descending bool
	// Before and After are the most items to return on each side of the key: 199 together.
	Before, After int
}

// Ranking is a key's position in a sorted map, as of one moment.
type Ranking[T any] struct {
	// Rank counts from 1. It is 0 if the key is absent, and then only Size is set.
	Rank int
	// Size is the number of items in the map.
	Size int
	Item Item[T]
	// Items holds Item among its neighbours, in order. Items[i] has the rank First + i.
	Items []Item[T]
	First int
}

// Rank returns a key's position in the order of Range, and the page around it. An item that does
// not fit T keeps its position with a zero Value, and its DecodeError is returned with the Ranking.
//
// It costs a unit for each item in Items, and at least 1. Roblox has no such call.
func (m *SortedMap[T]) Rank(ctx context.Context, key string, around Around) (Ranking[T], error) {
	ranked, err := m.sendRank(ctx, &pb.RankRequest{
		Key: key, Descending: around.Descending, Before: clampToInt32(around.Before), After: clampToInt32(around.After),
	})
	ranking := Ranking[T]{Rank: int(ranked.GetRank()), Size: int(ranked.GetSize()), First: int(ranked.GetFirstRank())}
	for _, stored := range ranked.GetItems() {
		item, decodeErr := decodeItem[T](stored)
		if decodeErr != nil {
			err = errors.Join(err, decodeErr)
		}
		if ranking.Items = append(ranking.Items, item); item.Key == key {
			ranking.Item = item
		}
	}
	return ranking, err
}

// RankAt returns the rank that an item would have at a position, and the size of the map. A position
// with only a sort key is ahead of the items that have it, so that equal scores share a rank.
//
// It costs 1 unit. Roblox has no such call.
func (m *SortedMap[T]) RankAt(ctx context.Context, at Bound, descending bool) (rank, size int, err error) {
	ranked, err := m.sendRank(ctx, &pb.RankRequest{At: cmp.Or(at.toProto(), new(pb.Bound)), Descending: descending})
	return int(ranked.GetRank()), int(ranked.GetSize()), err
}

func (m *SortedMap[T]) sendRank(ctx context.Context, request *pb.RankRequest) (*pb.RankResponse, error) {
	request.Universe, request.Scope, request.Name = m.universe, m.scope, m.name
	reply, err := m.client.Do(ctx, &pb.Call{Request: &pb.Call_SortedMapRank{SortedMapRank: request}})
	return reply.GetRank(), err
}
