package simulator

import (
	"math"
	"slices"
	"time"

	"github.com/playshard/playshard/load/game"
)

// This file narrows the break point with limit probes, from where demand probes put it.

// findBreakPoint returns the design's break point and its limit. If limit probes found it, broken is the
// smallest of them that broke.
func (s *search) findBreakPoint() (l game.Limit, point BreakPoint, broken limitSample) {
	l, point = s.findFirstLimit()
	// Demand gives an upper bound. Bursts and conflicts may break the design sooner.
	start, isBounded := point.Players-1, l.IsStorage() || l.Bucket != 0
	if point.Players == 0 || !s.isAffordable(start) {
		start, isBounded = min(s.samples[len(s.samples)-1].players, point.getRank()-1), true
	}
	if size := s.cfg.Design.ServerSize; size > 0 && size < start && s.isNearServerBudget(size) {
		// A server's saved-up budget hides a shortage for minutes, which only a small probe lasts.
		if players, broken := s.bisectPlayerCount(game.NewServerBudget(-1), size, true); players > 0 {
			return broken.limit, BreakPoint{Players: players}, broken
		}
	}
	if start > 0 {
		if players, broken := s.bisectPlayerCount(l, start, isBounded); players > 0 {
			return broken.limit, BreakPoint{Players: players}, broken
		}
	}
	return l, point, limitSample{}
}

func (s *search) isNearServerBudget(players int) bool {
	return slices.ContainsFunc(s.listLimits(), func(l game.Limit) bool {
		return l.Bucket != 0 && s.estimateDemand(l, players).getUtilization() > 0.8
	})
}

// bisectPlayerCount runs limit probes from start, which is just below where demand passes l. It returns the break point,
// or 0 if it found none. With isBounded it looks no higher than start.
func (s *search) bisectPlayerCount(l game.Limit, start int, isBounded bool) (players int, broken limitSample) {
	const maxProbes, tolerance, firstStepUp, growth = 24, 0.012, 0.004, 2.5
	stepUp, stepDown := firstStepUp, min(max(0.01, 1.5*s.getRelativeDeviation(l, start)), 0.1)
	var holding limitSample
	for next, probes := start, 0; probes < maxProbes && s.getError() == nil; probes++ {
		duration := s.chooseDuration(l, next)
		if !isBounded && s.isPooled(l, next) {
			duration /= coarseDivisor
		}
		sample := s.measureRejections(next, duration, 0)
		if sample.isBroken() && sample.limit == game.UpdateRetries {
			return max(s.solveRetries(sample), holding.players+1), sample
		}
		if sample.isBroken() {
			broken, l = sample, sample.limit
		} else {
			holding = sample
		}
		switch low, high := float64(holding.players), float64(broken.players); {
		case high == 0 && (isBounded || next >= MaxPlayers || !s.isAffordable(next)):
			return 0, broken
		case high == 0:
			next, stepUp = max(next+1, int(low*(1+stepUp))), stepUp*growth
		case high-low <= max(1, tolerance*high):
			if players = interpolateBreakPoint(holding, broken, start+1); s.isPooled(l, players) {
				players = s.poolProbes(l, players)
			}
			return players, broken
		case low == 0:
			next, stepDown = max(1, min(next-1, int(high*(1-min(max(stepDown, sample.share), 0.75))))), stepDown*growth
		default:
			next = min(max(int(math.Sqrt(low*high)), holding.players+1), broken.players-1)
		}
	}
	return broken.players, broken
}

// coarseDivisor shortens the probes of a bisection whose result poolProbes corrects.
const coarseDivisor = 4

// isPooled reports whether random bursts decide where l breaks, and probes are long enough to average them.
func (s *search) isPooled(l game.Limit, players int) bool {
	const minDeviation = 0.008
	return l.Bucket == 0 && s.getNearestSample(players).demands[l].isRandom() && s.getRelativeDeviation(l, players) > minDeviation &&
		s.chooseDuration(l, players) > coarseDivisor*time.Minute
}

// poolProbes corrects an estimate of the break point on l. All probes of a bisection draw the same bursts, so it
// converges on their noise. These draw different ones, and each corrects the estimate by the sum of all so far.
func (s *search) poolProbes(l game.Limit, players int) int {
	// Near MaxLimitedShare, the share grows by a factor of about e² for each standard deviation of the demand.
	const probeCount, growthPerDeviation = 3, 2
	exponent, duration := growthPerDeviation/s.getRelativeDeviation(l, players), s.chooseDuration(l, players)
	var measured, expected float64 // Sums of shares. expected assumes that players is the break point.
	estimate, lowestShare, highestShare := players, 1.0, 0.0
	for stream := range uint64(probeCount) {
		share := s.measureRejections(estimate, duration, stream+1).share
		if lowestShare, highestShare = min(lowestShare, share), max(highestShare, share); lowestShare == 0 && highestShare > 10*MaxLimitedShare {
			return players // The edge is sharp: the bursts were periodic, and the bisection is exact.
		}
		measured += share
		expected += MaxLimitedShare * math.Pow(float64(estimate)/float64(players), exponent)
		estimate = max(1, int(math.Round(float64(players)*math.Pow(min(max(expected/measured, 0.1), 10), 1/exponent))))
	}
	return estimate
}

// solveRetries returns the number of players at which MaxLimitedShare of some update gives up. That share has
// no sharp edge to bisect for. It is about proportional to a power of the players, so each probe corrects
// the estimate, and the last two are long enough to count hundreds of events.
func (s *search) solveRetries(broken limitSample) int {
	const exponent, maxCorrection = 6, 1.5
	correct := func(sample limitSample) float64 {
		correction := math.Pow(MaxLimitedShare/max(sample.share, MaxLimitedShare/10), 1.0/exponent)
		return min(float64(sample.players)*max(correction, 1/maxCorrection), float64(broken.players))
	}
	estimate, previous := correct(broken), 0.0
	for stream, effort := range []float64{0.05, 0.05, 0.25, 3, 3} {
		for isFar := true; isFar && s.getError() == nil; {
			players := max(1, int(math.Round(estimate)))
			minutes := min(max(1, effort*s.scaleWork(s.budget.limitWork)/s.estimateWorkPerMinute(players)), maxLimitMinutes)
			sample := s.measureRejections(players, time.Duration(minutes*float64(time.Minute)), uint64(stream))
			previous, estimate = estimate, correct(sample)
			isFar = sample.share > 10*MaxLimitedShare && int(math.Round(estimate)) < players && players > 1
		}
	}
	return int(math.Ceil((previous + estimate) / 2))
}

// interpolateBreakPoint returns a number above holding's and up to broken's: estimate, if that is one.
func interpolateBreakPoint(holding, broken limitSample, estimate int) int {
	if holding.players < estimate && estimate <= broken.players {
		return estimate
	}
	fraction := (MaxLimitedShare - holding.share) / (broken.share - holding.share)
	return min(holding.players+1+int(fraction*float64(broken.players-holding.players)), broken.players)
}

// getRelativeDeviation returns how much the demand on l varies between minutes, as a fraction of the demand.
func (s *search) getRelativeDeviation(l game.Limit, players int) float64 {
	const unknown, regular = 0.03, 0.003
	d := s.getNearestSample(players).demands[l]
	switch {
	case d.deviation == 0 || l.Bucket != 0:
		return unknown
	case d.isRegular():
		return regular
	default:
		return d.deviation / d.amount
	}
}

// chooseDuration returns the length of a limit probe: longer where the demand on l varies more.
func (s *search) chooseDuration(l game.Limit, players int) time.Duration {
	const precision, margin = 0.002, 5 * time.Second
	work, minutes := s.scaleWork(s.budget.limitWork), math.Pow(s.getRelativeDeviation(l, players)/precision, 2)
	if l.IsStorage() || l == (game.Limit{}) { // No request limit is near.
		minutes = 1
	}
	minutes = min(minutes, work/s.estimateWorkPerMinute(players), maxLimitMinutes)
	return time.Duration(max(1, minutes))*time.Minute + margin
}
