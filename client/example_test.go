package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/playshard/playshard/client"
)

func Example() {
	ctx := context.Background()
	c, err := client.Dial(ctx, client.Config{Addrs: config.Addrs, APIKey: config.APIKey, Universe: 1})
	check(err)
	defer c.Close()

	type Profile struct {
		Level int      `json:"level"`
		Items []string `json:"items"`
	}
	profiles := client.NewHashMap[Profile](c, "profiles")
	_, err = profiles.Set(ctx, "ana", Profile{Level: 4, Items: []string{"sword"}}, client.TTL(time.Hour))
	check(err)

	ana, found, err := profiles.Get(ctx, "ana")
	check(err)
	fmt.Println(ana, found)
	// Output: {4 [sword]} true
}

func ExampleHashMap_Update() {
	ctx := context.Background()
	c, err := client.Dial(ctx, config)
	check(err)
	defer c.Close()

	stock := client.NewHashMap[int](c, "stock")
	_, err = stock.Set(ctx, "dragon-egg", 1)
	check(err)
	for _, player := range []string{"ana", "bo"} {
		_, sold, err := stock.Update(ctx, "dragon-egg", func(remaining int, _ bool) (int, error) {
			if remaining == 0 {
				return 0, client.ErrCancel
			}
			return remaining - 1, nil
		})
		check(err)
		fmt.Println(player, sold)
	}
	// Output:
	// ana true
	// bo false
}

func ExampleSortedMap_All() {
	ctx := context.Background()
	c, err := client.Dial(ctx, config)
	check(err)
	defer c.Close()

	board := client.NewSortedMap[string](c, "leaderboard")
	for player, score := range map[string]float64{"ana": 90, "bo": 120, "cy": 15} {
		_, err := board.Set(ctx, player, strings.ToUpper(player), client.Number(score))
		check(err)
	}
	for item, err := range board.All(ctx, client.Range{Descending: true, Count: 2}) {
		check(err)
		fmt.Println(item.Value, item.SortKey)
	}
	// Output:
	// BO 120
	// ANA 90
}

func ExampleQueue_Read() {
	ctx := context.Background()
	c, err := client.Dial(ctx, config)
	check(err)
	defer c.Close()

	lobby := client.NewQueue[string](c, "lobby")
	_, err = lobby.Add(ctx, "ana")
	check(err)
	_, err = lobby.Add(ctx, "bo", client.Priority(1))
	check(err)

	match, err := lobby.Read(ctx, 2, client.AllOrNothing, client.Wait(5*time.Second))
	check(err)
	fmt.Println(match.Values())
	check(lobby.Remove(ctx, match.ReadID))
	// Output: [bo ana]
}

func ExampleError() {
	ctx := context.Background()
	c, err := client.Dial(ctx, config)
	check(err)
	defer c.Close()

	_, err = client.NewHashMap[string](c, "notes").Set(ctx, "long", strings.Repeat("x", 40_000))
	fmt.Println(errors.Is(err, client.ErrItemValueSizeTooLarge))
	if e, ok := errors.AsType[*client.Error](err); ok {
		fmt.Println(e.Status, e.Limit)
	}
	// Output:
	// true
	// ItemValueSizeTooLarge 32768
}

func ExampleWithMeter() {
	c, err := client.Dial(context.Background(), config)
	check(err)
	defer c.Close()

	ctx, meter := client.WithMeter(context.Background())
	_, _, err = client.NewHashMap[int](c, "visits").Update(ctx, "plaza", func(n int, _ bool) (int, error) { return n + 1, nil })
	check(err)
	fmt.Println(meter.Units(), "units")
	// Output: 2 units
}
