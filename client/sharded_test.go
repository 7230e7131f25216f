package client_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/client/playshardtest"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestShardedMap(t *testing.T) {
	const partitionUnits = 1000
	store := playshardtest.Start(t, playshardtest.Config{Users: 1000, Limits: &pb.Limits{PartitionUnits: new(int64(partitionUnits))}})
	c, ctx := store.Client(), t.Context()

	t.Run("returns what one map would", func(t *testing.T) {
		reference, board := client.NewSortedMap[int](c, "whole"), client.NewShardedMap[int](c, "board", 5)
		sortKeys := []client.SortKey{client.Number(-2), client.Number(0), client.Number(10), client.Text(""), client.Text("10"), client.Text("9"), {}}
		for n := range 30 {
			must(reference.Set(ctx, strconv.Itoa(n), n, sortKeys[n%len(sortKeys)]))
			must(board.Set(ctx, strconv.Itoa(n), n, sortKeys[n%len(sortKeys)]))
		}
		for _, r := range []client.Range{
			{Count: 200}, {Count: 7, Descending: true},
			{Count: 9, Lower: client.Bound{SortKey: client.Number(0), Key: "15"}},
			{Count: 9, Descending: true, Upper: client.Bound{SortKey: client.Text("9")}},
		} {
			require.Equal(t, listKeys(must(reference.Range(ctx, r))), listKeys(must(board.Range(ctx, r))), "%+v", r)
		}
		for _, descending := range []bool{false, true} {
			for i, item := range must(reference.Range(ctx, client.Range{Count: 200, Descending: descending})) {
				rank, size, err := board.Rank(ctx, item.Key, descending)
				require.NoError(t, err)
				require.Equal(t, []int{i + 1, 30}, []int{rank, size}, item.Key)
			}
		}
		metered, meter := client.WithMeter(ctx)
		rank, size, err := board.Rank(metered, "absent", true)
		require.NoError(t, err)
		require.Equal(t, []int{0, 30, 30}, []int{rank, size, must(board.Size(metered))})
		require.EqualValues(t, 5+5, meter.Units())
	})

	t.Run("another client finds each key", func(t *testing.T) {
		mine, other := client.NewShardedMap[string](c, "scores", 8), client.NewShardedMap[string](store.NewClient(), "scores", 8)
		must(mine.Increment(ctx, "ana", 5, "new"))
		_, _, err := other.Update(ctx, "ana", func(old client.Item[string], _ bool) (string, client.SortKey, error) {
			return old.Value + "er", old.SortKey, nil
		})
		require.NoError(t, err)
		item, _, err := mine.Get(ctx, "ana")
		require.NoError(t, err)
		require.Equal(t, []any{"newer", client.Number(5)}, []any{item.Value, item.SortKey})
		require.NoError(t, other.Remove(ctx, "ana"))
		require.Empty(t, must(mine.Top(ctx, 1)))
	})

	t.Run("every shard has a partition of its own", func(t *testing.T) {
		taken := map[uint32]bool{}
		for _, shard := range must(client.NewShardedMap[int](c, "wide", 64).Shards()) {
			taken[partition.Of(64, 1, client.Live, pb.Kind_SORTED_MAP, shard.Name(), "")] = true
		}
		require.Len(t, taken, 64)
	})

	t.Run("stored data stays where it is", func(t *testing.T) {
		board := client.NewShardedMap[int](c, "leaderboard", 12)
		var names []string
		for _, shard := range must(board.Shards()) {
			names = append(names, shard.Name()[len("leaderboard-"):])
		}
		require.Equal(t, "[0 1 2 3 4 5 6 7 9 11 12 13] leaderboard-4", fmt.Sprint(names, " ", must(board.Shard("ana")).Name()))
	})

	t.Run("takes more than a partition allows", func(*testing.T) {
		board := client.NewShardedMap[int](c, "busy", 8)
		for n := range partitionUnits + 200 {
			must(board.Set(ctx, strconv.Itoa(n), n))
		}
	})

	t.Run("a shard that fails leaves no partial result", func(t *testing.T) {
		board := client.NewShardedMap[int](c, "partial", 4)
		must(board.Set(ctx, "ana", 1))
		for _, shard := range must(board.Shards()) {
			fault := store.Inject(playshardtest.Fault{Failure: playshardtest.Throttled, Structure: shard.Name()})
			items, err := board.Top(ctx, 1)
			require.ErrorIs(t, err, client.ErrThrottled)
			require.Empty(t, items)
			require.ErrorIs(t, getError(board.Size(ctx)), client.ErrThrottled)
			_, _, err = board.Rank(ctx, "ana", true)
			require.ErrorIs(t, err, client.ErrThrottled)
			fault.Stop()
		}
	})

	t.Run("bad input", func(t *testing.T) {
		for _, shards := range []int{-1, 0, 65} {
			require.ErrorContains(t, getError(client.NewShardedMap[int](c, "m", shards).Set(ctx, "k", 1)), "shards must be 1 to 64")
		}
		require.ErrorIs(t, getError(client.NewShardedMap[int](c, " ", 2).Size(ctx)), client.ErrInvalidRequest)
		for _, n := range []int{-1, 0, 201} {
			require.ErrorContains(t, getError(client.NewShardedMap[int](c, "m", 2).Top(ctx, n)), "count must be 1 to 200")
		}
	})
}

func ExampleShardedMap() {
	ctx := context.Background()
	c := must(client.Dial(ctx, config))
	defer c.Close()

	board := client.NewShardedMap[string](c, "season", 8)
	for player, score := range map[string]float64{"ana": 90, "bo": 70, "cy": 95} {
		must(board.Set(ctx, player, "knight", client.Number(score)))
	}
	for _, item := range must(board.Top(ctx, 2)) {
		fmt.Println(item.Key, item.SortKey)
	}
	fmt.Println(board.Rank(ctx, "bo", true))
	// Output:
	// cy 95
	// ana 90
	// 3 3 <nil>
}
