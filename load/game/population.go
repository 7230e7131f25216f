package game

import (
	"math"
	"time"
)

// Population is the number of concurrent players over time.
type Population struct {
	// Initial is the number at time 0.
	Initial int
	Stages  []Stage
}

// Stage moves the number of players to Players, at an even pace over Duration.
type Stage struct {
	Duration time.Duration
	Players  int
}

// PlayersAt returns the number of players at a time. It is at least 1.
func (p Population) PlayersAt(at time.Duration) int {
	players := p.Initial
	for _, stage := range p.Stages {
		if at < stage.Duration {
			players += int(math.Ceil(float64(stage.Players-players) * float64(at) / float64(stage.Duration)))
			break
		}
		at, players = at-stage.Duration, stage.Players
	}
	return max(players, 1)
}

// PeakPlayers returns the largest number of players.
func (p Population) PeakPlayers() int {
	peak := max(p.Initial, 1)
	for _, stage := range p.Stages {
		peak = max(peak, stage.Players)
	}
	return peak
}

// Duration returns the time from which the number of players is constant.
func (p Population) Duration() time.Duration {
	var total time.Duration
	for _, stage := range p.Stages {
		total += stage.Duration
	}
	return total
}
