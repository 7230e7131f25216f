package game

import (
	"context"
	"errors"
	"time"

	"github.com/playshard/playshard/client"
)

const (
	// lockTTL is how long the players of a dead server wait before another can take them.
	lockTTL  = 10 * time.Second
	cacheTTL = 5 * time.Minute
)

// Item is a kind of thing that players own.
type Item string

// Score counts a player's matches.
type Score struct {
	Played int `json:"played"`
	Wins   int `json:"wins"`
}

// Profile is everything that a player owns. Only the server that holds the player's lock writes it.
type Profile struct {
	// Fence is the token of the latest lock. It stays on the servers.
	Fence uint64 `json:"fence,omitempty"`

	Coins  int          `json:"coins"`
	Items  map[Item]int `json:"items"`
	Rating int          `json:"rating"`
	Guild  int64        `json:"guild"`
	Score

	// Stakes are what the player has put into deals and not yet collected.
	Stakes []Stake `json:"stakes,omitempty"`
	// Transfer is the latest use of the guild's chest.
	Transfer Transfer `json:"transfer,omitzero"`
}

// NewProfile returns what a player starts with. No coin or item comes from anywhere else.
func NewProfile() Profile {
	return Profile{Coins: 200, Items: map[Item]int{"sword": 2, "shield": 2, "potion": 2}, Rating: 1000}
}

var errFenced = errors.New("another server has taken the profile")

// loadProfile reads or creates the profile, and writes the lock's token to it. From then on, no earlier
// holder's write can succeed.
func (p *session) loadProfile(ctx context.Context) error {
	var isNew bool
	profile, _, err := p.profiles.Update(ctx, p.name, func(profile Profile, found bool) (_ Profile, err error) {
		if isNew = !found; isNew {
			profile = NewProfile()
			profile.Guild, err = p.assignGuild(ctx)
		}
		if profile.Fence > p.lock.Token() {
			return profile, errFenced
		}
		profile.Fence = p.lock.Token()
		return profile, err
	})
	if err != nil {
		return err
	}
	if isNew { // They raise the universe's storage limit.
		p.logIfError(ctx, "counting a new player", p.client.AddFirstTimePlayers(p.cfg.Name, 1))
	}
	p.cacheProfile(ctx, profile)
	return nil
}

// updateProfile applies a change to the profile in one write, or not at all.
func (p *session) updateProfile(ctx context.Context, change func(*Profile) error) error {
	profile, _, err := p.profiles.Update(ctx, p.name, func(profile Profile, _ bool) (Profile, error) {
		if profile.Fence != p.lock.Token() {
			return profile, errFenced
		}
		err := change(&profile)
		return profile, err
	})
	switch {
	case err == nil:
		p.cacheProfile(ctx, profile)
	case errors.Is(err, errFenced), errors.Is(err, client.ErrOutcomeUnknown):
		p.cancel(err) // Our copy may be wrong. Joining again reads the stored profile, as it does after a crash.
	}
	return err
}

func (p *session) cacheProfile(ctx context.Context, profile Profile) {
	profile.Fence = 0
	p.profile = profile
	_, err := p.cache.Set(ctx, p.name, profile, client.TTL(cacheTTL))
	p.logIfError(ctx, "caching a profile", err)
}

// lookUpProfile returns any player's profile, for display only: the cached copy may be stale.
func (s *Server) lookUpProfile(ctx context.Context, name string) (Profile, error) {
	profile, found, err := s.cache.Get(ctx, name)
	if found || err != nil {
		return profile, err
	}
	if profile, found, err = s.profiles.Get(ctx, name); err != nil {
		return profile, err
	} else if !found {
		return profile, ruleError("Nobody has that name.")
	}
	profile.Fence = 0
	// Not Set: whatever the lock's holder has cached meanwhile is newer.
	_, err = s.cache.Create(ctx, name, profile, client.TTL(cacheTTL))
	s.logIfError(ctx, "caching a profile", err)
	return profile, nil
}
