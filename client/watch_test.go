package client_test

import (
	"context"
	"fmt"
	"time"

	"github.com/playshard/playshard/client"
)

func ExampleHashMap_WatchKey() {
	ctx := context.Background()
	c := must(client.Dial(ctx, config))
	defer c.Close()
	auctions := client.NewHashMap[int](c, "watched-auctions")

	w := must(auctions.WatchKey(ctx, "dragon-egg"))
	defer w.Close()
	must(auctions.Set(ctx, "dragon-egg", 40, client.TTL(10*time.Millisecond)))

	for change, err := range w.Changes() {
		check(err)
		fmt.Println(change.Type, change.Value)
		if change.Type == client.ChangeExpired {
			break
		}
	}
	// Output:
	// SET 40
	// EXPIRED 40
}
