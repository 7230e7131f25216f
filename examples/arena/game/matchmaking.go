package game

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/playshard/playshard/client"
)

const (
	// ticketTTL clears the queue of a dead server's players. A live one queues its own again.
	ticketTTL = 15 * time.Second
	// Two players are matched if their ratings are this close, for each second that one has waited.
	gapPerSecond = 40
)

// Ticket is a player's request for a match.
type Ticket struct {
	ID     string    `json:"id"`
	Player string    `json:"player"`
	Server string    `json:"server"`
	Rating int       `json:"rating"`
	Since  time.Time `json:"since,omitzero"`
}

// queuedTicket is a session's ticket, with its id and expiry in the queue.
type queuedTicket struct {
	ticket  Ticket
	itemID  string
	expires time.Time
}

func (p *session) findMatch(ctx context.Context) error {
	switch {
	case p.match != "":
		return errPlaying
	case p.profile.Coins < Wager:
		return errInsufficientCoins
	case p.waiting == nil:
		p.waiting = &queuedTicket{ticket: Ticket{newID(), p.name, p.cfg.Name, p.profile.Rating, time.Now()}}
	}
	return p.ensureTicketQueued(ctx)
}

// ensureTicketQueued adds the ticket again whenever it may have expired from the queue.
func (p *session) ensureTicketQueued(ctx context.Context) error {
	if p.waiting == nil || time.Now().Before(p.waiting.expires) {
		return nil
	}
	id, err := p.tickets.Add(ctx, p.waiting.ticket, client.TTL(ticketTTL))
	if err == nil {
		p.waiting.itemID, p.waiting.expires = id, time.Now().Add(ticketTTL)
	}
	return err
}

// leaveQueue cancels the ticket. If a matchmaker has already read it, resolveMatchOffers cancels the match.
func (p *session) leaveQueue(ctx context.Context) error {
	left := p.waiting
	if p.waiting = nil; left == nil || left.itemID == "" {
		return nil
	}
	_, err := p.tickets.Cancel(ctx, left.itemID)
	return err
}

// makeMatches is one round of matchmaking. Every server runs it: a read hides its tickets from the rest.
func (s *Server) makeMatches(ctx context.Context) error {
	batch, err := s.tickets.Read(ctx, 50)
	if err != nil {
		return err
	}
	pairs := pairTickets(batch.Items, time.Now())
	for _, pair := range pairs {
		deal := s.newDeal(s.cfg.MoveTime)
		deal.Match = &Match{newSeat(pair[0].Value), newSeat(pair[1].Value)}
		if err := s.openDeal(ctx, deal); err != nil {
			return err
		}
	}
	// Tickets go only once their matches exist. A crash here offers a second match, which is cancelled.
	if 2*len(pairs) == len(batch.Items) {
		return s.tickets.Remove(ctx, batch.ReadID)
	}
	for _, item := range slices.Concat(pairs...) {
		if _, err := s.tickets.Cancel(ctx, item.ID); err != nil {
			return err
		}
	}
	if _, err := s.tickets.Extend(ctx, batch.ReadID, 0); !errors.Is(err, client.ErrNoItemFound) {
		return err // The unpaired tickets are visible again.
	}
	return nil
}

// pairTickets pairs tickets with adjacent ratings. The allowed rating gap grows with the waiting time.
func pairTickets(items []client.QueueItem[Ticket], now time.Time) (pairs [][]client.QueueItem[Ticket]) {
	slices.SortFunc(items, func(a, b client.QueueItem[Ticket]) int { return cmp.Compare(a.Value.Rating, b.Value.Rating) })
	for i := 0; i+1 < len(items); i++ {
		a, b := items[i].Value, items[i+1].Value
		waited := max(now.Sub(a.Since), now.Sub(b.Since), time.Second)
		if a.Player != b.Player && float64(b.Rating-a.Rating) <= gapPerSecond*waited.Seconds() {
			pairs = append(pairs, items[i:i+2])
			i++
		}
	}
	return pairs
}

// resolveMatchOffers accepts the first match that names the player's ticket, and cancels any other. The queue
// delivers at least once. Only one server has the player, so this check makes delivery exactly once.
func (p *session) resolveMatchOffers(ctx context.Context) error {
	for _, deal := range p.mirror.filterDeals(func(d Deal) bool { return !d.Closed && d.ID != p.match && d.hasPlayer(p.name) }) {
		if mine, _ := deal.Match.getSeats(p.name); p.waiting != nil && p.waiting.ticket.ID == mine.ID {
			p.waiting, p.match = nil, deal.ID
		} else if err := p.settleDeal(ctx, deal.ID); err != nil {
			return err
		}
	}
	_, staked := p.profile.findMatchStake()
	if _, open := p.mirror.getDeal(p.match); p.match != "" && !open && !staked {
		p.match, p.lastMatch = "", cancelledMessage
	}
	return nil
}
