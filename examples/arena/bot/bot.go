// Package bot plays Arena over HTTP. It knows nothing of Playshard.
package bot

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/playshard/playshard/examples/arena/game"
)

// DefaultTurn is a time between turns at which a bot stays within one player's quota.
const DefaultTurn = 12 * time.Second

// Bot is a simulated player. In each turn it may trade or use the chest, and then queues for a match.
type Bot struct {
	Name string
	// Servers holds URLs. The bot starts at the first, and moves to the next whenever it loses one.
	Servers []string
	// Turn is the time between turns.
	Turn time.Duration
	// Once Rest is closed, the bot starts nothing new. It stays in the game to collect its stakes.
	Rest <-chan struct{}
}

// Run plays until ctx ends. Bots that start together arrive over one Turn.
func (b Bot) Run(ctx context.Context) {
	for i, delay := 0, rand.N(b.Turn); ; i, delay = i+1, time.Second+rand.N(time.Second) {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
		if conn, err := Join(ctx, b.Servers[i%len(b.Servers)], b.Name); err == nil {
			b.playSession(ctx, conn)
			conn.Close()
		}
	}
}

func (b Bot) playSession(ctx context.Context, conn *Conn) {
	// A bot ignores a rejected action, and continues from its next view.
	sendAction := func(action game.Action) bool {
		_, err := conn.SendAction(ctx, action)
		return err == nil
	}
	turn := time.NewTimer(0)
	defer turn.Stop()
	view, connected := <-conn.Views
	for movedIn, rest := "", b.Rest; connected; {
		if m := view.Match; m != nil && m.Move == "" && m.ID != movedIn && sendAction(game.Action{Do: "play", Move: pickRandom[game.Move]("rock", "paper", "scissors")}) {
			movedIn = m.ID
		}
		select {
		case view, connected = <-conn.Views:
		case <-rest:
			rest = nil
			turn.Stop()
			sendAction(game.Action{Do: "cancel"})
		case <-turn.C:
			if b.isResting() { // A select chooses at random when rest is ready too.
				continue
			}
			turn.Reset(b.Turn)
			for _, action := range append(b.chooseSideActions(view), game.Action{Do: "queue"}) {
				sendAction(action)
			}
		}
	}
}

func (b Bot) isResting() bool {
	select {
	case <-b.Rest:
		return true
	default:
		return false
	}
}

func (b Bot) chooseSideActions(view game.View) []game.Action {
	item := pickRandom[game.Item]("sword", "shield", "potion")
	switch roll := rand.N(100); {
	case roll < 12:
		return []game.Action{{Do: "sell", Item: item}}
	case roll < 37 && len(view.Auctions) > 0 && view.Profile.Coins > 100:
		deal := pickRandom(view.Auctions...)
		if coins := deal.Auction.Best.Coins + 1 + rand.N(8); coins <= 40 {
			return []game.Action{{Do: "bid", Deal: deal.ID, Coins: coins}}
		}
	case roll >= 90:
		return []game.Action{{Do: pickRandom("give", "take"), Item: item}}
	case roll >= 85:
		return []game.Action{{Do: "queue"}, {Do: "cancel"}}
	case roll >= 80:
		return []game.Action{{Do: "lobby"}}
	}
	return nil
}

func pickRandom[T any](choices ...T) T { return choices[rand.N(len(choices))] }
