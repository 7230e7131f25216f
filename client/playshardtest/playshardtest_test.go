package playshardtest_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/client/playshardtest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func TestFrozenClock(t *testing.T) {
	start := time.Date(2020, time.March, 1, 12, 0, 0, 0, time.UTC)
	store := playshardtest.Start(t, playshardtest.Config{StartAt: start, Limits: &pb.Limits{KeyWriteUnits: new(int64(3))}})
	c := store.Client()
	ctx, cancel := context.WithTimeout(t.Context(), testutil.Timeout)
	defer cancel()

	t.Run("is frozen", func(t *testing.T) {
		m := client.NewHashMap[int](c, "still")
		must(m.Set(ctx, "k", 1, client.TTL(time.Millisecond)))
		item, found, err := m.GetItem(ctx, "k")
		require.NoError(t, err)
		require.True(t, found)
		require.Equal(t, start.Add(time.Millisecond), item.ExpiresAt.UTC())
	})

	t.Run("expires items, and tells a watcher", func(t *testing.T) {
		m := client.NewHashMap[int](c, "expiry")
		must(m.Set(ctx, "k", 1, client.TTL(24*time.Hour)))
		w := must(m.WatchKey(ctx, "k"))
		defer w.Close()
		store.Advance(24 * time.Hour)
		require.Equal(t, client.ChangeExpired, must(w.Next()).Type)
		require.False(t, must(m.Set(ctx, "k", 2)), "a write goes through after the jump, and finds no item")
	})

	t.Run("lets a batch through after a jump", func(t *testing.T) {
		store.Advance(time.Hour)
		results := must(client.NewHashMap[int](c, "batch").SetBatch(ctx, client.Write[int]{Key: "k", Value: 1}))
		require.NoError(t, results[0].Err)
	})

	t.Run("renews request limits", func(t *testing.T) {
		m := client.NewHashMap[int](c, "limits")
		for i := range 3 {
			must(m.Set(ctx, "k", i))
		}
		require.ErrorIs(t, getError(m.Set(ctx, "k", 4)), client.ErrPartitionRequestsOverLimit)
		store.Advance(61 * time.Second)
		must(m.Set(ctx, "k", 4))
	})

	t.Run("dates data-store versions, and ends the cache", func(t *testing.T) {
		mine, other := client.NewDataStore[int](c, "players"), client.NewDataStore[int](store.NewClient(), "players")
		must(mine.Set(ctx, "ana", 1))
		first := store.Now()
		get := func() int {
			value, _, err := other.Get(ctx, "ana")
			require.NoError(t, err)
			return value
		}
		require.Equal(t, 1, get())
		must(mine.Set(ctx, "ana", 2))
		require.Equal(t, 1, get(), "from the cache")
		store.Advance(2 * time.Hour)
		require.Equal(t, 2, get())

		must(mine.Set(ctx, "ana", 3))
		versions := must(mine.ListVersions(ctx, "ana", client.VersionQuery{}, "")).Items
		require.Len(t, versions, 2, "one for each hour that had writes")
		old, _, err := mine.GetVersionAt(ctx, "ana", first.Add(time.Hour))
		require.NoError(t, err)
		require.Equal(t, 2, old.Value)
	})

	t.Run("refills a client's budgets", func(t *testing.T) {
		c := store.NewClient()
		before := c.GetRequestBudgetForRequestType(client.StandardWrite)
		must(client.NewDataStore[int](c, "budgets").Set(ctx, "k", 1))
		require.Equal(t, before-1, c.GetRequestBudgetForRequestType(client.StandardWrite))
		store.Advance(time.Minute)
		require.GreaterOrEqual(t, c.GetRequestBudgetForRequestType(client.StandardWrite), before)
	})

	t.Run("serves REST", func(t *testing.T) {
		request := must(http.NewRequestWithContext(ctx, http.MethodGet, store.URL()+"/readyz", nil))
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		require.Equal(t, http.StatusOK, response.StatusCode)
	})
}

func TestInjectedFaultsFailMatchingCalls(t *testing.T) {
	store := playshardtest.Start(t, playshardtest.Config{Users: 100})
	c := store.Client()
	ctx, cancel := context.WithTimeout(t.Context(), testutil.Timeout)
	defer cancel()

	for _, row := range []struct {
		failure          playshardtest.Failure
		expected         error
		unknown, applied bool
	}{
		{playshardtest.Throttled, client.ErrThrottled, false, false},
		{playshardtest.Unavailable, client.ErrInternalError, false, false},
		{playshardtest.UnknownApplied, client.ErrInternalError, true, true},
		{playshardtest.UnknownNotApplied, client.ErrInternalError, true, false},
	} {
		t.Run(fmt.Sprint("failure ", row.failure), func(t *testing.T) {
			name := fmt.Sprint("failure-", row.failure)
			m, saves := client.NewHashMap[int](c, name), client.NewDataStore[int](c, name)
			store.Advance(time.Hour) // The client's idea of the time is now wrong, which must not use up the fault.
			in := store.Inject(playshardtest.Fault{Failure: row.failure, Structure: name, Times: 2})
			for _, err := range []error{getError(m.Set(ctx, "k", 1)), getError(saves.Set(ctx, "k", 1))} {
				require.ErrorIs(t, err, row.expected)
				require.Equal(t, row.unknown, errors.Is(err, client.ErrOutcomeUnknown))
			}
			require.Equal(t, 2, in.Failed())
			_, inMap, err := m.Get(ctx, "k")
			require.NoError(t, err)
			_, inStore, err := saves.Get(ctx, "k")
			require.NoError(t, err)
			require.Equal(t, []bool{row.applied, row.applied}, []bool{inMap, inStore})
		})
	}

	t.Run("by method, structure and count", func(t *testing.T) {
		q, other := client.NewQueue[int](c, "picked"), client.NewQueue[int](c, "other")
		store.Inject(playshardtest.Fault{Failure: playshardtest.Unavailable, Method: "QueueAdd", Structure: "picked", Skip: 1, Times: 2})
		var failed []bool
		for i := range 4 {
			must(other.Add(ctx, i))
			must(q.Size(ctx))
			failed = append(failed, getError(q.Add(ctx, i)) != nil)
		}
		require.Equal(t, []bool{false, true, true, false}, failed)
	})

	t.Run("until stopped", func(t *testing.T) {
		m := client.NewSortedMap[int](c, "stopped")
		in := store.Inject(playshardtest.Fault{Failure: playshardtest.Throttled})
		require.ErrorIs(t, getError(m.Size(ctx)), client.ErrThrottled)
		require.ErrorIs(t, getError(m.Watch(ctx)), client.ErrThrottled)
		in.Stop()
		must(m.Size(ctx))
	})

	t.Run("a client that retries applies a write once", func(t *testing.T) {
		cfg := store.ClientConfig()
		cfg.RetryFor = testutil.Timeout
		retrying := must(client.Dial(ctx, cfg))
		defer retrying.Close()
		q := client.NewQueue[int](retrying, "once")
		in := store.Inject(playshardtest.Fault{Failure: playshardtest.UnknownApplied, Times: 3})
		must(q.Size(ctx))
		must(q.Add(ctx, 1))
		require.Equal(t, 3, in.Failed())
		require.Equal(t, 1, must(q.Size(ctx)))
	})
}

func TestInvalidArgumentsFailTest(t *testing.T) {
	owner := newExampleT()
	defer owner.runCleanups()
	store := playshardtest.Start(owner, playshardtest.Config{})
	capturePanic := func(misuse func()) (text any) {
		defer func() { text = recover() }()
		misuse()
		return nil
	}
	for expected, fault := range map[string]playshardtest.Fault{
		"Failure is 0":           {},
		"may be negative":        {Failure: playshardtest.Throttled, Times: -1},
		"HashMapSet, ":           {Failure: playshardtest.Throttled, Method: "Set"},
		"DataGet writes nothing": {Failure: playshardtest.UnknownApplied, Method: "DataGet"},
	} {
		require.Contains(t, capturePanic(func() { store.Inject(fault) }), expected)
	}
	require.Contains(t, capturePanic(func() { store.Advance(-time.Second) }), "cannot go back")
}
