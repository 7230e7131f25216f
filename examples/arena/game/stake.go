package game

import (
	"context"
	"slices"
	"time"

	"github.com/playshard/playshard/client"
)

const maxStakes = 8

// Purpose says what a stake is for.
type Purpose string

// The purposes.
const (
	ForMatch Purpose = "match"
	ForSale  Purpose = "sale"
	ForBid   Purpose = "bid"
)

// Stake is coins or an item that a player has set aside for a deal. It stays in their profile, so
// nothing of value is ever only in the deal, or only in a server's memory.
type Stake struct {
	ID    string    `json:"id"`
	For   Purpose   `json:"for"`
	Deal  string    `json:"deal"`
	Ends  time.Time `json:"ends"`
	Coins int       `json:"coins,omitempty"`
	Item  Item      `json:"item,omitempty"`
}

func newStake(purpose Purpose, deal Deal, coins int, item Item) Stake {
	return Stake{ID: newID(), For: purpose, Deal: deal.ID, Ends: deal.Ends, Coins: coins, Item: item}
}

func (p *Profile) findStake(deal string) (Stake, bool) {
	return p.findStakeFunc(func(stake Stake) bool { return stake.Deal == deal })
}

func (p *Profile) findStakeFunc(matches func(Stake) bool) (Stake, bool) {
	for _, stake := range p.Stakes {
		if matches(stake) {
			return stake, true
		}
	}
	return Stake{}, false
}

// placeStake saves a stake in the profile, before the deal refers to it. If the deal never does, its result
// refunds the stake.
func (p *session) placeStake(ctx context.Context, stake Stake) error {
	return p.updateProfile(ctx, func(profile *Profile) error {
		if _, playing := profile.findMatchStake(); playing && stake.For == ForMatch {
			return errPlaying
		}
		if len(profile.Stakes) >= maxStakes && stake.For != ForMatch {
			return ruleError("Wait for some of your auctions to end.")
		}
		profile.Stakes = append(profile.Stakes, stake)
		return profile.spend(stake.Coins, stake.Item)
	})
}

const errInsufficientCoins = ruleError("You do not have enough coins.")

func (p *Profile) spend(coins int, item Item) error {
	if p.Coins < coins {
		return errInsufficientCoins
	}
	p.Coins -= coins
	if item != "" {
		if p.Items[item] == 0 {
			return ruleError("You do not have that item.")
		}
		p.Items[item]--
	}
	return nil
}

// collectStake replaces a stake with its payout, once its deal has a result. One write does both, so a stake
// is paid once.
func (p *session) collectStake(ctx context.Context, stake Stake) error {
	overdue := time.Since(stake.Ends) > settleGracePeriod
	if _, open := p.mirror.getDeal(stake.Deal); open && !overdue {
		return nil
	}
	result, found, err := p.results.Get(ctx, stake.Deal, client.SkipCache)
	switch {
	case err != nil:
		return err
	case !found && overdue: // Perhaps no server knows of the deal.
		return p.settleDeal(ctx, stake.Deal)
	case !found:
		return nil
	}
	var news string
	err = p.updateProfile(ctx, func(profile *Profile) error {
		if i := slices.IndexFunc(profile.Stakes, func(s Stake) bool { return s.ID == stake.ID }); i >= 0 {
			profile.Stakes = slices.Delete(profile.Stakes, i, i+1)
			news = payouts[stake.For](profile, stake, result)
		}
		return nil
	})
	if err == nil {
		p.addNews(news)
		if stake.Deal == p.match {
			p.match, p.lastMatch = "", news
		}
	}
	return err
}

// payouts add a stake's payout to a profile, and return a message for the player. They depend only on the
// result, so every player's server computes the same amounts.
var payouts = map[Purpose]func(*Profile, Stake, Deal) string{ForMatch: payMatch, ForSale: paySale, ForBid: payBid}
