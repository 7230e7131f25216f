package playshardtest_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/client/playshardtest"
)

// In each example, t stands for the *testing.T of your test.

func Example() {
	t := newExampleT()
	defer t.runCleanups()
	ctx, store := context.Background(), playshardtest.Start(t, playshardtest.Config{Users: 100})
	boosts := client.NewHashMap[int](store.Client(), "boosts")

	_, err := boosts.Set(ctx, "ana", 2, client.TTL(time.Hour))
	fmt.Println(err)
	store.Advance(59 * time.Minute)
	fmt.Println(boosts.Get(ctx, "ana"))
	store.Advance(time.Minute)
	fmt.Println(boosts.Get(ctx, "ana"))
	// Output:
	// <nil>
	// 2 true <nil>
	// 0 false <nil>
}

func ExampleStore_Inject() {
	t := newExampleT()
	defer t.runCleanups()
	ctx, store := context.Background(), playshardtest.Start(t, playshardtest.Config{})
	coins := client.NewHashMap[int](store.Client(), "coins")

	store.Inject(playshardtest.Fault{Failure: playshardtest.UnknownApplied, Method: "HashMapSet", Structure: "coins", Times: 1})
	_, err := coins.Set(ctx, "ana", 100)
	fmt.Println(errors.Is(err, client.ErrOutcomeUnknown))
	fmt.Println(coins.Get(ctx, "ana"))
	// Output:
	// true
	// 100 true <nil>
}
