package game

import (
	"context"
	"fmt"
	"math"
	"time"
)

// Wager is what each player puts into a match. The winner takes both.
const Wager = 5

const (
	errPlaying       = ruleError("You are in a match.")
	cancelledMessage = "The match was called off."
)

// Move is rock, paper or scissors.
type Move string

var beats = map[Move]Move{"rock": "scissors", "paper": "rock", "scissors": "paper"}

// Match is one round. It counts only if both players move in time.
type Match [2]Seat

// Seat is one player's side of a match.
type Seat struct {
	Ticket
	Move  Move   `json:"move,omitempty"`
	Stake string `json:"stake,omitempty"`
	// Before is the player's score when they moved.
	Before Score `json:"before,omitzero"`
}

func newSeat(ticket Ticket) Seat {
	ticket.Since = time.Time{} // It is no longer needed, and every byte counts toward the memory quota.
	return Seat{Ticket: ticket}
}

func (d Deal) hasPlayer(player string) bool {
	return d.Match != nil && (d.Match[0].Player == player || d.Match[1].Player == player)
}

func (d Deal) isPlayedMatch() bool {
	return d.Match != nil && d.Match[0].Move != "" && d.Match[1].Move != ""
}

func (m *Match) getSeats(player string) (mine, theirs *Seat) {
	if m[0].Player == player {
		return &m[0], &m[1]
	}
	return &m[1], &m[0]
}

func (p *Profile) findMatchStake() (Stake, bool) {
	return p.findStakeFunc(func(stake Stake) bool { return stake.For == ForMatch })
}

// resumeMatch returns a joining player to the match that they have a stake in, or else to the one that their page
// was showing.
func (p *session) resumeMatch(id string) {
	if stake, staked := p.profile.findMatchStake(); staked {
		p.match = stake.Deal
	} else if deal, open := p.mirror.getDeal(id); open && deal.hasPlayer(p.name) {
		p.match = id
	}
}

func (p *session) playMove(ctx context.Context, move Move) error {
	if beats[move] == "" {
		return ruleError("Play rock, paper or scissors.")
	}
	cached, found := p.mirror.getDeal(p.match)
	if !found {
		return errDealClosed
	}
	stake, staked := p.profile.findMatchStake() // An earlier try may have got this far.
	if !staked {
		stake = newStake(ForMatch, cached, Wager, "")
		if err := p.placeStake(ctx, stake); err != nil {
			return err
		}
	}
	deal, err := p.updateOpenDeal(ctx, stake.Deal, func(deal *Deal) error {
		mine, theirs := deal.Match.getSeats(p.name)
		if mine.Move != "" {
			return ruleError("You have moved.")
		}
		mine.Move, mine.Stake, mine.Rating, mine.Before = move, stake.ID, p.profile.Rating, p.profile.Score
		deal.Closed = theirs.Move != ""
		return nil
	})
	if err != nil || !deal.Closed {
		return err
	}
	return p.recordResult(ctx, deal)
}

func payMatch(profile *Profile, stake Stake, result Deal) string {
	m := result.Match
	if !result.isPlayedMatch() || (m[0].Stake != stake.ID && m[1].Stake != stake.ID) {
		profile.Coins += stake.Coins
		return cancelledMessage
	}
	mine, theirs := m[0], m[1]
	if theirs.Stake == stake.ID {
		mine, theirs = theirs, mine
	}
	outcome := "You drew with"
	switch profile.Played++; {
	case beats[mine.Move] == theirs.Move:
		outcome = "You beat"
		profile.Wins++
		profile.Coins += 2 * stake.Coins
		profile.Rating += computeEloGain(mine.Rating, theirs.Rating)
	case beats[theirs.Move] == mine.Move:
		outcome = "You lost to"
		profile.Rating -= computeEloGain(theirs.Rating, mine.Rating)
	default:
		profile.Coins += stake.Coins
	}
	return fmt.Sprintf("%s %s: %s against %s.", outcome, theirs.Player, mine.Move, theirs.Move)
}

func computeEloGain(winner, loser int) int {
	return int(math.Round(32 / (1 + math.Pow(10, float64(winner-loser)/400))))
}
