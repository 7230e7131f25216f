package game

import "time"

// maxOtherAuctions bounds the auctions shown in which the player has no stake.
const maxOtherAuctions = 20

// View is what a player sees. The server pushes a new one whenever it changes.
type View struct {
	// Session goes with each Action.
	Session   string        `json:"session"`
	Server    string        `json:"server"`
	Profile   Profile       `json:"profile"`
	Waiting   bool          `json:"waiting"`
	Match     *MatchView    `json:"match"`
	LastMatch string        `json:"lastMatch"`
	Auctions  []AuctionView `json:"auctions"`
	News      []string      `json:"news"`
}

// MatchView is a match without the opponent's move.
type MatchView struct {
	ID       string    `json:"id"`
	Ends     time.Time `json:"ends"`
	Opponent Ticket    `json:"opponent"`
	Move     Move      `json:"move"`
}

// AuctionView is an open auction, and whether another player has beaten this one's bid.
type AuctionView struct {
	Deal
	Outbid bool `json:"outbid"`
}

func (p *session) listAuctions() (views []AuctionView) {
	otherCount := 0
	for _, deal := range p.mirror.filterDeals(func(d Deal) bool { return d.Auction != nil && !d.Closed }) {
		stake, staked := p.profile.findStake(deal.ID)
		if !staked {
			if otherCount++; otherCount > maxOtherAuctions {
				continue
			}
		}
		// A best bid below the stake is from before the player's own, which the mirror has yet to receive.
		best := deal.Auction.Best
		views = append(views, AuctionView{deal, stake.For == ForBid && best.Stake != stake.ID && best.Coins >= stake.Coins})
	}
	return views
}

func (p *session) buildView() View {
	view := View{
		Session: p.secret, Server: p.cfg.Name, Profile: p.profile, Waiting: p.waiting != nil, LastMatch: p.lastMatch,
		Auctions: p.listAuctions(), News: p.news,
	}
	if deal, open := p.mirror.getDeal(p.match); open {
		mine, theirs := deal.Match.getSeats(p.name)
		view.Match = &MatchView{ID: deal.ID, Ends: deal.Ends, Opponent: theirs.Ticket, Move: mine.Move}
	}
	return view
}
