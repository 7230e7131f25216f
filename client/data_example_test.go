package client_test

import (
	"context"
	"fmt"

	"github.com/playshard/playshard/client"
)

func ExampleDataStore() {
	ctx := context.Background()
	c, err := client.Dial(ctx, config)
	check(err)
	defer c.Close()

	type Profile struct{ Coins int }
	profiles := client.NewDataStore[Profile](c, "profiles")
	_, err = profiles.Set(ctx, "ana", Profile{Coins: 100}, client.UserIDs{7})
	check(err)

	profile, _, err := profiles.Update(ctx, "ana", func(p Profile, _ bool) (Profile, error) {
		p.Coins += 10
		return p, nil
	}, client.UserIDs{7})
	check(err)
	fmt.Println(profile.Coins)
	// Output: 110
}

func ExampleOrderedDataStore() {
	ctx := context.Background()
	c, err := client.Dial(ctx, config)
	check(err)
	defer c.Close()

	wins := client.NewOrderedDataStore(c, "wins")
	for _, winner := range []string{"ana", "bo", "bo"} {
		_, err := wins.Increment(ctx, winner, 1)
		check(err)
	}
	top, err := wins.GetSorted(ctx, client.SortedQuery{Descending: true, PageSize: 10}, "")
	check(err)
	fmt.Println(top.Items)
	// Output: [{bo 2} {ana 1}]
}
