package ratelimit

import (
	"time"

	"golang.org/x/time/rate"
)

// ceilingMinutes sets a budget's capacity: ceilingMinutes × its requests a minute.
const ceilingMinutes = 3

// Rate is a budget's requests a minute, Base + PerPlayer × players, and its first balance.
type Rate struct {
	Base, PerPlayer, Opening int
}

// PerMinute returns the rate on a game server that has this many players.
func (r Rate) PerMinute(players int) int { return r.Base + r.PerPlayer*players }

type bucket struct {
	Rate
	tokens *rate.Limiter
}

func newBucket(r Rate, now time.Time) bucket {
	b := bucket{r, rate.NewLimiter(0, r.Opening)}
	b.setPlayers(0, now)
	return b
}

// setPlayers keeps the balance, as far as it fits under the new ceiling.
func (b *bucket) setPlayers(players int, now time.Time) {
	perMinute := b.PerMinute(players)
	b.tokens.SetLimitAt(now, rate.Limit(perMinute)/60)
	b.tokens.SetBurstAt(now, ceilingMinutes*perMinute)
}

func (b *bucket) getCapacity() int { return b.tokens.Burst() }

func (b *bucket) getBalance(now time.Time) int {
	const roundingError = 1e-9
	return int(b.tokens.TokensAt(now) + roundingError)
}

func (b *bucket) takeTokens(cost int, now time.Time) bool {
	return b.getBalance(now) >= cost && b.tokens.ReserveN(now, cost).OK()
}

// getRefillDelay returns the time until the balance covers cost, or maxWakeDelay if that is sooner.
func (b *bucket) getRefillDelay(cost int, now time.Time) time.Duration {
	seconds := (float64(cost) - b.tokens.TokensAt(now)) / float64(b.tokens.Limit())
	return time.Duration(min(seconds, maxWakeDelay.Seconds())*float64(time.Second)) + time.Microsecond
}

// SetPlayers gives the number of players on the game server.
func (l *Limiter) SetPlayers(players int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.players = players
	for i := range l.buckets {
		l.buckets[i].setPlayers(players, l.cfg.Now())
	}
}

// SetRate replaces the rate of one budget.
func (l *Limiter) SetRate(bucket, base, perPlayer int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := &l.buckets[bucket]
	b.Base, b.PerPlayer = base, perPlayer
	b.setPlayers(l.players, l.cfg.Now())
}

// Balance returns the whole requests that a budget has left, after it has admitted the queued requests.
func (l *Limiter) Balance(bucket int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.admitQueued()
	return l.buckets[bucket].getBalance(l.cfg.Now())
}
