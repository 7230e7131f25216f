package arena

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/examples/arena/bot"
	"github.com/playshard/playshard/examples/arena/game"
	"github.com/playshard/playshard/test/testutil"
)

func isSold(d game.Deal) bool { return d.Auction != nil && d.Auction.Best.Coins > 0 }

func isPlayed(d game.Deal) bool {
	return d.Match != nil && d.Match[0].Move != "" && d.Match[1].Move != ""
}

// botGroup is a set of bots that are distributed evenly over the servers.
type botGroup struct {
	names       []string
	stopPlaying func()
}

func startBots(t *testing.T, count int, like bot.Bot) botGroup {
	rest := make(chan struct{})
	c := botGroup{stopPlaying: func() { close(rest) }}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for i := range count {
		first := i % len(like.Servers)
		b := bot.Bot{Name: fmt.Sprint("bot-", i), Servers: slices.Concat(like.Servers[first:], like.Servers[:first]), Turn: like.Turn, Rest: rest}
		c.names = append(c.names, b.Name)
		running.Go(func() { b.Run(t.Context()) })
	}
	return c
}

// dealMonitor checks every change to every deal, in commit order.
type dealMonitor struct {
	mu         sync.Mutex
	closed     map[string]game.Deal // Each deal as it was when it closed.
	bids       map[string]int       // The highest that each auction has had.
	playing    map[string]string    // The open match in which each player has moved.
	violations []string
}

func startDealMonitor(t *testing.T, c *client.Client) *dealMonitor {
	watch, err := client.NewSortedMap[game.Deal](c, "deals").Watch(t.Context())
	require.NoError(t, err)
	r := &dealMonitor{closed: map[string]game.Deal{}, bids: map[string]int{}, playing: map[string]string{}}
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() {
		for change, err := range watch.Changes() {
			r.checkChange(change, err)
		}
	})
	return r
}

func (r *dealMonitor) checkChange(change client.Change[game.Deal], err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	deal := change.Value
	first, wasClosed := r.closed[deal.ID]
	switch {
	case errors.Is(err, context.Canceled):
	case err != nil || (change.Type != client.ChangeSet && change.Type != client.ChangeRemoved):
		r.recordViolation("the watch returned %v, %v", change.Type, err)
	case wasClosed:
		if !assert.ObjectsAreEqual(first, deal) {
			r.recordViolation("deal %s changed after it closed", deal.ID)
		}
	case change.Type == client.ChangeRemoved:
		r.recordViolation("deal %s was removed while it was open", deal.ID)
	default:
		r.checkOpenDeal(deal)
	}
}

func (r *dealMonitor) checkOpenDeal(deal game.Deal) {
	if deal.Closed {
		r.closed[deal.ID] = deal
	}
	if a := deal.Auction; a != nil {
		if a.Best.Coins < r.bids[deal.ID] {
			r.recordViolation("auction %s lost its best bid", deal.ID)
		}
		r.bids[deal.ID] = a.Best.Coins
		return
	}
	for _, seat := range deal.Match {
		if seat.Move == "" {
			continue
		}
		other := r.playing[seat.Player]
		if _, over := r.closed[other]; other != "" && other != deal.ID && !over {
			r.recordViolation("%s is in the matches %s and %s at once", seat.Player, other, deal.ID)
		}
		r.playing[seat.Player] = deal.ID
	}
}

func (r *dealMonitor) recordViolation(format string, args ...any) {
	r.violations = append(r.violations, fmt.Sprintf(format, args...))
}

// listClosedDeals returns the closed deals for which test is true.
func (r *dealMonitor) listClosedDeals(test func(game.Deal) bool) []game.Deal {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(r.closed)), func(d game.Deal) bool { return !test(d) })
}

// auditStoredData lets the bots finish, and then checks everything that is stored. c must have no limits.
func auditStoredData(t *testing.T, c *client.Client, bots botGroup, r *dealMonitor) {
	bots.stopPlaying()
	profiles := waitUntilIdle(t, c, bots.names)
	results := readAllDeals(t, client.NewDataStore[game.Deal](c, "results"))
	for _, deal := range r.listClosedDeals(func(game.Deal) bool { return true }) {
		assert.Equal(t, deal, results[deal.ID], "a result is its deal as it closed")
	}
	r.mu.Lock()
	assert.Empty(t, r.violations)
	r.mu.Unlock()

	expected := computeExpectedProfiles(t, bots.names, results)
	// Chests move items within a guild, so items are counted by guild.
	missing := map[string]int{}
	coins, ratings := 0, 0
	for name, got := range profiles {
		assert.Equal(t, []int{expected[name].Coins, expected[name].Played, expected[name].Wins}, []int{got.Coins, got.Played, got.Wins},
			"the coins, matches and wins of %s", name)
		coins, ratings = coins+got.Coins, ratings+got.Rating
		for item, count := range expected[name].Items {
			assert.GreaterOrEqual(t, got.Items[item], 0)
			missing[fmt.Sprint(got.Guild, "/", item)] += count - got.Items[item]
		}
	}
	for chest, err := range client.NewHashMap[game.Chest](c, "chests").All(t.Context()) {
		require.NoError(t, err)
		for item, count := range chest.Value.Items {
			assert.GreaterOrEqual(t, count, 0)
			missing[fmt.Sprint(chest.Key, "/", item)] -= count
		}
	}
	maps.DeleteFunc(missing, func(_ string, count int) bool { return count == 0 })
	assert.Empty(t, missing, "items that were lost or made, by guild")
	assert.Equal(t, len(profiles)*game.NewProfile().Coins, coins, "all coins")
	assert.Equal(t, len(profiles)*game.NewProfile().Rating, ratings, "all rating points")
}

// waitUntilIdle returns the profiles once nothing is queued, open or uncollected, and the leaderboard agrees.
func waitUntilIdle(t *testing.T, c *client.Client, names []string) (profiles map[string]game.Profile) {
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		for _, size := range []func(context.Context) (int, error){
			client.NewQueue[game.Ticket](c, "tickets").Size, client.NewSortedMap[game.Deal](c, "deals").Size,
		} {
			left, err := size(t.Context())
			require.NoError(collect, err)
			require.Zero(collect, left, "tickets or deals")
		}
		profiles = map[string]game.Profile{}
		for _, name := range names {
			profile, _, err := client.NewDataStore[game.Profile](c, "profiles").Get(t.Context(), name, client.SkipCache)
			require.NoError(collect, err)
			require.Empty(collect, profile.Stakes, name)
			require.False(collect, profile.Transfer.Pending, name)
			ranked, _, err := client.NewSortedMap[game.Score](c, "standings").Get(t.Context(), name)
			require.NoError(collect, err)
			require.Equal(collect, client.Number(float64(profile.Rating)), ranked.SortKey, name)
			require.Equal(collect, profile.Score, ranked.Value, name)
			profiles[name] = profile
		}
	}, testutil.Timeout, 5*pollInterval)
	return profiles
}

func readAllDeals(t *testing.T, store *client.DataStore[game.Deal]) map[string]game.Deal {
	all := map[string]game.Deal{}
	for key, err := range store.Keys(t.Context(), client.KeyQuery{PageSize: 256}) {
		require.NoError(t, err)
		all[key], _, err = store.Get(t.Context(), key)
		require.NoError(t, err)
	}
	return all
}

// computeExpectedProfiles computes the profile of each player from the results alone, with none of the game's code.
func computeExpectedProfiles(t *testing.T, names []string, results map[string]game.Deal) map[string]*game.Profile {
	expected := map[string]*game.Profile{}
	for _, name := range names {
		expected[name] = new(game.NewProfile())
	}
	usedTickets := map[string]bool{}
	for _, deal := range results {
		if a := deal.Auction; isSold(deal) {
			seller, buyer := expected[a.Seller], expected[a.Best.Player]
			seller.Coins, buyer.Coins = seller.Coins+a.Best.Coins, buyer.Coins-a.Best.Coins
			seller.Items[a.Item]--
			buyer.Items[a.Item]++
		}
		if !isPlayed(deal) {
			continue
		}
		for i, seat := range deal.Match {
			assert.False(t, usedTickets[seat.ID], "%s played twice on one ticket", seat.Player)
			usedTickets[seat.ID] = true
			me, other := expected[seat.Player], deal.Match[1-i]
			me.Played++
			if slices.Contains([]game.Move{"rock>scissors", "scissors>paper", "paper>rock"}, seat.Move+">"+other.Move) {
				me.Wins++
				me.Coins += game.Wager
				expected[other.Player].Coins -= game.Wager
			}
		}
	}
	return expected
}
