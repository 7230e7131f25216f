package arena

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/client/playshardtest"
	"github.com/playshard/playshard/examples/arena/bot"
	"github.com/playshard/playshard/examples/arena/game"
	"github.com/playshard/playshard/test/testutil"
)

// startServers runs two game servers in this process, and returns their URLs.
func startServers(t *testing.T, store *playshardtest.Store, cfg game.Config) (urls []string) {
	cfg.Log = slog.New(slog.DiscardHandler)
	for _, cfg.Name = range []string{"amber", "birch"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		server := game.New(store.NewClient(), cfg)
		var running sync.WaitGroup
		t.Cleanup(running.Wait)
		running.Go(func() { assert.NoError(t, server.Run(t.Context(), listener)) })
		urls = append(urls, "http://"+listener.Addr().String())
	}
	return urls
}

// A write whose outcome is unknown leaves what a crash just before it, or just after it, would.
func TestGameToleratesUnknownWriteOutcomes(t *testing.T) {
	t.Parallel()
	store := playshardtest.Start(t, playshardtest.Config{LimitsOff: true})
	var jobs sync.WaitGroup
	t.Cleanup(jobs.Wait)
	jobs.Go(func() { // The servers use the real clock, so the store's clock must advance with it.
		for range time.Tick(pollInterval) {
			if store.Advance(pollInterval); t.Context().Err() != nil {
				return
			}
		}
	})
	urls := startServers(t, store, game.Config{MoveTime: time.Second, AuctionTime: time.Second})
	r := startDealMonitor(t, store.Client())
	bots := startBots(t, 20, bot.Bot{Servers: urls, Turn: 200 * time.Millisecond})

	var injecting sync.WaitGroup
	for structure, times := range map[string]int{"profiles": 20, "results": 10, "deals": 30, "chests": 10, "tickets": 10} {
		if testing.Short() {
			times /= 2
		}
		injecting.Go(func() {
			for i := range times {
				failure := []playshardtest.Failure{playshardtest.UnknownApplied, playshardtest.UnknownNotApplied}[i%2]
				fault := store.Inject(playshardtest.Fault{Failure: failure, Structure: structure, Skip: 2 + i%5, Times: 1})
				assert.Eventually(t, func() bool { return fault.Failed() == 1 }, testutil.Timeout, pollInterval, structure)
			}
		})
	}
	injecting.Wait()
	require.Eventually(t, func() bool { return len(r.listClosedDeals(isPlayed)) >= 10 && len(r.listClosedDeals(isSold)) >= 3 }, testutil.Timeout, pollInterval)
	auditStoredData(t, store.Client(), bots, r)
}

func TestGameRules(t *testing.T) {
	t.Parallel()
	// No budget refills on the frozen clock, and the number of the servers' background calls depends on timing.
	store := playshardtest.Start(t, playshardtest.Config{LimitsOff: true})
	c, urls := store.Client(), startServers(t, store, game.Config{MoveTime: time.Hour, AuctionTime: time.Hour})
	join := func(t *testing.T, server int, name string) *bot.Conn {
		conn, err := bot.Join(t.Context(), urls[server], name)
		require.NoError(t, err)
		t.Cleanup(conn.Close)
		return conn
	}
	sendAction := func(t *testing.T, conn *bot.Conn, action game.Action) []byte {
		response, err := conn.SendAction(t.Context(), action)
		require.NoError(t, err)
		return response
	}
	getProfile := func(t *testing.T, name string) game.Profile {
		profile, _, err := client.NewDataStore[game.Profile](c, "profiles").Get(t.Context(), name, client.SkipCache)
		require.NoError(t, err)
		return profile
	}

	t.Run("a profile is on one server, and an old holder is fenced out", func(t *testing.T) {
		old := join(t, 0, "ana")
		_, err := bot.Join(t.Context(), urls[1], "ana")
		require.ErrorContains(t, err, "is in the game")

		// To its holder, a broken lock is like one that ran out during a pause.
		require.NoError(t, client.NewHashMap[string](c, "profile-locks").Remove(t.Context(), "ana"))
		current := join(t, 1, "ana")
		_, err = old.SendAction(t.Context(), game.Action{Do: "sell", Item: "sword"})
		require.Error(t, err)
		sendAction(t, current, game.Action{Do: "give", Item: "potion"})
		require.Equal(t, map[game.Item]int{"sword": 2, "shield": 2, "potion": 1}, getProfile(t, "ana").Items)

		for connected := true; connected; {
			_, connected = <-old.Views
		}
		join(t, 0, "al")
		require.Eventually(t, func() bool {
			report, err := c.ReportPlayers(t.Context(), "probe", 0)
			return err == nil && report.Users == 3
		}, testutil.Timeout, pollInterval, "a disconnected player still counts toward the quota")
	})

	t.Run("a cancelled ticket leaves the queue", func(t *testing.T) {
		conn := join(t, 0, "bo")
		for expected, do := range []string{"queue", "cancel"} {
			sendAction(t, conn, game.Action{Do: do})
			size, err := client.NewQueue[game.Ticket](c, "tickets").Size(t.Context())
			require.NoError(t, err)
			require.Equal(t, 1-expected, size)
		}
	})

	t.Run("a profile that has left the cache is read from the data store", func(t *testing.T) {
		cache := client.NewHashMap[game.Profile](c, "profile-cache")
		join(t, 0, "cy")
		require.NoError(t, cache.Remove(t.Context(), "cy"))
		var shown game.Profile
		require.NoError(t, json.Unmarshal(sendAction(t, join(t, 1, "di"), game.Action{Do: "inspect", Name: "cy"}), &shown))
		cached, _, err := cache.Get(t.Context(), "cy")
		require.NoError(t, err)
		require.Equal(t, 200, shown.Coins)
		require.Equal(t, shown, cached)
	})

	t.Run("bad requests change nothing", func(t *testing.T) {
		for _, name := range []string{"", "a\nb", "\x1b[2J", strings.Repeat("é", 21)} {
			_, err := bot.Join(t.Context(), urls[0], name)
			require.ErrorContains(t, err, "1 to 40 bytes")
		}
		sendAction(t, join(t, 0, "eve"), game.Action{Do: "sell", Item: "shield"})
		conn := join(t, 1, "fay")
		view := waitForView(t, conn, func(v game.View) bool { return len(v.Auctions) > 0 })
		before, auction := getProfile(t, "fay"), view.Auctions[0].ID
		for action, expected := range map[game.Action]string{
			{Do: "bid", Deal: auction, Coins: -5}:  "Bid more than 0",
			{Do: "bid", Deal: auction, Coins: 201}: "not have enough coins",
			{Do: "bid", Deal: "none", Coins: 5}:    "over",
			{Do: "sell", Item: "crown"}:            "not have that item",
			{Do: "sell"}:                           "Choose an item",
			{Do: "give"}:                           "no such item",
			{Do: "take", Item: "crown"}:            "no such item",
			{Do: "play", Move: "rock"}:             "over",
			{Do: "play", Move: "lizard"}:           "rock, paper or scissors",
			{Do: "inspect", Name: "nobody"}:        "Nobody has that name",
			{Do: strings.Repeat("x", 2000)}:        "up to 1024 bytes",
			{Do: "fly"}:                            "no such action",
		} {
			_, err := conn.SendAction(t.Context(), action)
			assert.ErrorContains(t, err, expected)
		}
		require.Equal(t, before, getProfile(t, "fay"))
	})

	t.Run("higher bids on one auction share a stake", func(t *testing.T) {
		conn := join(t, 0, "gil")
		auction := waitForView(t, conn, func(v game.View) bool { return len(v.Auctions) > 0 }).Auctions[0].ID
		for coins := 20; coins <= 200; coins += 20 {
			sendAction(t, conn, game.Action{Do: "bid", Deal: auction, Coins: coins})
			require.Equal(t, 200-coins, getProfile(t, "gil").Coins)
		}
	})

	t.Run("a seller sees their auction behind 20 others", func(t *testing.T) {
		for i := range 4 {
			conn := join(t, 0, fmt.Sprint("seller-", i))
			for _, item := range []game.Item{"sword", "shield", "potion", "sword", "shield", "potion"} {
				sendAction(t, conn, game.Action{Do: "sell", Item: item})
			}
		}
		conn := join(t, 0, "hal")
		sendAction(t, conn, game.Action{Do: "sell", Item: "sword"})
		view := waitForView(t, conn, func(v game.View) bool {
			return slices.ContainsFunc(v.Auctions, func(a game.AuctionView) bool { return a.Auction.Seller == "hal" })
		})
		require.Len(t, view.Auctions, 21)
	})

	t.Run("the leaderboard has the loss of a player who has left", func(t *testing.T) {
		loser, winner := join(t, 0, "ida"), join(t, 1, "jo")
		for _, conn := range []*bot.Conn{loser, winner} {
			sendAction(t, conn, game.Action{Do: "queue"})
		}
		for _, conn := range []*bot.Conn{loser, winner} {
			waitForView(t, conn, func(v game.View) bool { return v.Match != nil })
		}
		sendAction(t, loser, game.Action{Do: "play", Move: "rock"})
		loser.Close()
		sendAction(t, winner, game.Action{Do: "play", Move: "paper"})
		standing, _, err := client.NewSortedMap[game.Score](c, "standings").Get(t.Context(), "ida")
		require.NoError(t, err)
		require.Equal(t, client.Number(984), standing.SortKey)
	})
}

func waitForView(t *testing.T, conn *bot.Conn, condition func(game.View) bool) game.View {
	t.Helper()
	for timeout := time.After(testutil.Timeout); ; {
		select {
		case view, connected := <-conn.Views:
			require.True(t, connected)
			if condition(view) {
				return view
			}
		case <-timeout:
			require.FailNow(t, "no view has met the condition")
		}
	}
}
