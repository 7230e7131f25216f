package game

import (
	"context"
	"time"

	"github.com/playshard/playshard/client"
)

// ratingTTL is below the 8 days for which a player's visit counts toward the memory quota.
const ratingTTL = 7 * 24 * time.Hour

// Standing is a line of the leaderboard.
type Standing struct {
	Player string `json:"player"`
	Rating int    `json:"rating"`
	Wins   int    `json:"wins"`
}

// Lobby is the state that a player polls for. A View is pushed instead.
type Lobby struct {
	Top     []Standing   `json:"top"`
	Rank    int          `json:"rank"`
	Players int          `json:"players"`
	Chest   map[Item]int `json:"chest"`
}

// publishStanding sets a player's line, unless it has as many matches already. A repeat or a late call is
// therefore harmless.
func (s *Server) publishStanding(ctx context.Context, player string, profile Profile) error {
	_, _, err := s.standings.Update(ctx, player, func(old client.Item[Score], found bool) (Score, client.SortKey, error) {
		if found && old.Value.Played >= profile.Played {
			return old.Value, old.SortKey, client.ErrCancel
		}
		return profile.Score, client.Number(float64(profile.Rating)), nil
	}, client.TTL(ratingTTL))
	return err
}

// publishMatchStandings updates the lines of both players of a result, whether or not they are still connected.
func (s *Server) publishMatchStandings(ctx context.Context, result Deal) error {
	if !result.isPlayedMatch() {
		return nil
	}
	for _, seat := range result.Match {
		profile := Profile{Rating: seat.Rating, Score: seat.Before}
		payMatch(&profile, Stake{ID: seat.Stake}, result)
		if err := s.publishStanding(ctx, seat.Player, profile); err != nil {
			return err
		}
	}
	return nil
}

// ensureRanked adds a joining player who is new, or whose line has expired.
func (p *session) ensureRanked(ctx context.Context) error {
	if p.isRanked {
		return nil
	}
	err := p.publishStanding(ctx, p.name, p.profile)
	p.isRanked = err == nil
	return err
}

func (p *session) readLobby(ctx context.Context) (Lobby, error) {
	top, err := p.readTopTen(ctx)
	if err != nil {
		return Lobby{}, err
	}
	mine, err := p.standings.Rank(ctx, p.name, client.Around{Descending: true})
	if err != nil {
		return Lobby{}, err
	}
	chest, _, err := p.chests.Get(ctx, p.chestKey())
	return Lobby{Top: top, Rank: mine.Rank, Players: mine.Size, Chest: chest.Items}, err
}

// readTopTen costs 10 units, so a server's players share one read.
func (s *Server) readTopTen(ctx context.Context) ([]Standing, error) {
	return s.top.getOrRead(func() (lines []Standing, err error) {
		items, err := s.standings.Range(ctx, client.Range{Descending: true, Count: 10})
		for _, item := range items {
			rating, _ := item.SortKey.Number()
			lines = append(lines, Standing{item.Key, int(rating), item.Value.Wins})
		}
		return lines, err
	})
}
