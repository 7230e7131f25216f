package game

import (
	"context"
	"fmt"
	"slices"
)

// Auction sells one item to the highest bidder.
type Auction struct {
	Seller string `json:"seller"`
	Item   Item   `json:"item"`
	Best   Bid    `json:"best,omitzero"`
}

// Bid is an offer that a stake covers.
type Bid struct {
	Player string `json:"player"`
	Stake  string `json:"stake"`
	Coins  int    `json:"coins"`
}

func (p *session) sellItem(ctx context.Context, item Item) error {
	if item == "" {
		return ruleError("Choose an item.")
	}
	deal := p.newDeal(p.cfg.AuctionTime)
	deal.Auction = &Auction{Seller: p.name, Item: item}
	if err := p.placeStake(ctx, newStake(ForSale, deal, 0, item)); err != nil {
		return err
	}
	return p.openDeal(ctx, deal)
}

func (p *session) placeBid(ctx context.Context, id string, coins int) error {
	cached, found := p.mirror.getDeal(id)
	if !found || cached.Auction == nil || cached.Closed {
		return errDealClosed
	}
	if err := cached.Auction.checkBid(p.name, coins); err != nil { // A bid that is too low costs no call.
		return err
	}
	stake, err := p.coverBid(ctx, cached, coins)
	if err != nil {
		return err
	}
	_, err = p.updateOpenDeal(ctx, id, func(deal *Deal) error {
		if err := deal.Auction.checkBid(p.name, coins); err != nil {
			return err
		}
		deal.Auction.Best = Bid{Player: p.name, Stake: stake.ID, Coins: coins}
		return nil
	})
	return err
}

// coverBid returns the player's only stake on an auction, once it holds at least coins. A higher bid adds the
// difference. An outbid stake is not refunded early: if `deals` lost its last writes, it could be the best again.
func (p *session) coverBid(ctx context.Context, deal Deal, coins int) (Stake, error) {
	stake, found := p.profile.findStake(deal.ID)
	if !found {
		stake = newStake(ForBid, deal, coins, "")
		return stake, p.placeStake(ctx, stake)
	}
	return stake, p.updateProfile(ctx, func(profile *Profile) error {
		i := slices.IndexFunc(profile.Stakes, func(s Stake) bool { return s.ID == stake.ID })
		if i < 0 {
			return errDealClosed
		}
		difference := max(0, coins-profile.Stakes[i].Coins)
		profile.Stakes[i].Coins += difference
		return profile.spend(difference, "")
	})
}

func (a *Auction) checkBid(player string, coins int) error {
	switch {
	case player == a.Seller:
		return ruleError("That is your own auction.")
	case coins <= a.Best.Coins:
		return ruleError(fmt.Sprintf("Bid more than %d.", a.Best.Coins))
	}
	return nil
}

func paySale(profile *Profile, stake Stake, result Deal) string {
	if a := result.Auction; a != nil && a.Best != (Bid{}) {
		profile.Coins += a.Best.Coins
		return fmt.Sprintf("%s bought your %s for %d.", a.Best.Player, a.Item, a.Best.Coins)
	}
	profile.Items[stake.Item]++
	return fmt.Sprintf("Nobody bought your %s.", stake.Item)
}

func payBid(profile *Profile, stake Stake, result Deal) string {
	if a := result.Auction; a != nil && a.Best.Stake == stake.ID {
		profile.Items[a.Item]++
		profile.Coins += stake.Coins - a.Best.Coins // The stake may cover a higher bid that came too late.
		return fmt.Sprintf("You bought a %s from %s for %d.", a.Item, a.Seller, a.Best.Coins)
	}
	profile.Coins += stake.Coins
	return fmt.Sprintf("Your bid of %d lost, and is back in your purse.", stake.Coins)
}
