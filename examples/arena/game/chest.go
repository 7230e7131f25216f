package game

import (
	"context"
	"fmt"
	"strconv"

	"github.com/playshard/playshard/client"
)

// guildSize bounds a chest's receipts, and the writes to its key.
const guildSize = 50

// Chest is the inventory that a guild shares: one key of a hash map.
type Chest struct {
	Items map[Item]int `json:"items"`
	// Receipts has each member's latest transfer, so that a repeat of it changes nothing.
	Receipts map[string]Receipt `json:"receipts"`
}

// Receipt is the result of a transfer.
type Receipt struct {
	Number int  `json:"n"`
	Took   bool `json:"took,omitempty"`
}

// Transfer moves one item into or out of a chest. Each player's are numbered, and go one at a time.
type Transfer struct {
	Number  int  `json:"n"`
	Item    Item `json:"item,omitempty"`
	Take    bool `json:"take,omitempty"`
	Pending bool `json:"pending,omitempty"`
}

func (s *Server) assignGuild(ctx context.Context) (int64, error) {
	players, err := s.counters.Increment(ctx, "players", 1)
	return (players.Value-1)/guildSize + 1, err
}

func (p *session) chestKey() string { return strconv.FormatInt(p.profile.Guild, 10) }

// startTransfer writes the intent into the profile. Whichever server has the player next can finish it.
func (p *session) startTransfer(ctx context.Context, item Item, take bool) error {
	if _, known := p.profile.Items[item]; !known {
		return ruleError("There is no such item.")
	}
	err := p.updateProfile(ctx, func(profile *Profile) error {
		if profile.Transfer.Pending {
			return ruleError("Your last visit to the chest is not over.")
		}
		profile.Transfer = Transfer{Number: profile.Transfer.Number + 1, Item: item, Take: take, Pending: true}
		if take {
			return nil
		}
		return profile.spend(0, item)
	})
	if err != nil {
		return err
	}
	return p.finishTransfer(ctx)
}

func (p *session) finishTransfer(ctx context.Context) error {
	transfer := p.profile.Transfer
	if !transfer.Pending {
		return nil
	}
	var receipt Receipt
	_, _, err := p.chests.Update(ctx, p.chestKey(), func(chest Chest, found bool) (Chest, error) {
		if !found {
			chest = Chest{Items: map[Item]int{}, Receipts: map[string]Receipt{}}
		}
		if receipt = chest.Receipts[p.name]; receipt.Number >= transfer.Number {
			return chest, client.ErrCancel
		}
		receipt = chest.applyTransfer(transfer)
		chest.Receipts[p.name] = receipt
		return chest, nil
	})
	if err != nil {
		return err
	}
	if transfer.Take && !receipt.Took {
		p.addNews(fmt.Sprintf("The chest had no %s left.", transfer.Item))
	}
	return p.updateProfile(ctx, func(profile *Profile) error {
		if profile.Transfer == transfer {
			profile.Transfer = Transfer{Number: transfer.Number}
			if receipt.Took {
				profile.Items[transfer.Item]++
			}
		}
		return nil
	})
}

func (c Chest) applyTransfer(t Transfer) Receipt {
	took := t.Take && c.Items[t.Item] > 0
	if took {
		c.Items[t.Item]--
	} else if !t.Take {
		c.Items[t.Item]++
	}
	return Receipt{Number: t.Number, Took: took}
}
