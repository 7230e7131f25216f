package simulator

import (
	"math"
	"slices"

	"github.com/playshard/playshard/load/game"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// MaxPlayers is the largest number of players that a search considers.
const MaxPlayers = 1_000_000

// roundingError keeps a demand that equals its limit from counting as above it.
const roundingError = 1e-9

func (d demand) isExceeded() bool { return d.getUtilization() > 1+roundingError }

// findCrossing returns the fewest players who exceed a limit, or 0 if up to MaxPlayers none do. A quota that
// grows with the players may be exceeded by few of them and not by more, so the search starts from
// ownPlayers, and goes down only if that many exceed the limit.
func findCrossing(ownPlayers int, getDemand func(players int) demand) int {
	const ratio = 1.5
	low, high := ownPlayers, ownPlayers
	for getDemand(low).isExceeded() {
		if high, low = low, int(float64(low)/ratio); low == 0 {
			return 1
		}
	}
	for !getDemand(high).isExceeded() {
		if high >= MaxPlayers {
			return 0
		}
		low, high = high, min(int(float64(high)*ratio)+1, MaxPlayers)
	}
	for high-low > 1 {
		if middle := (low + high) / 2; getDemand(middle).isExceeded() {
			high = middle
		} else {
			low = middle
		}
	}
	return high
}

// estimateDemand interpolates between the samples, and extrapolates beyond the largest.
func (s *search) estimateDemand(l game.Limit, players int) demand {
	if l.IsStorage() {
		return s.estimateStorage(l, players).demand
	}
	index, exact := slices.BinarySearchFunc(s.samples, players, func(sample *demandSample, players int) int { return sample.players - players })
	switch {
	case exact || index == 0:
		return s.samples[index].demands[l]
	case index == len(s.samples):
		return s.extrapolateDemand(l, players)
	}
	low, high := s.samples[index-1], s.samples[index]
	from, d := low.demands[l], high.demands[l]
	if d.allowed == 0 {
		return from
	}
	if from.allowed == 0 { // The smaller probe happened not to touch the limit.
		from.amount, from.allowed = min(d.amount, d.allowed)/1000, d.allowed
	}
	logFraction := math.Log(float64(players)/float64(low.players)) / math.Log(float64(high.players)/float64(low.players))
	d.amount = from.amount * math.Pow(d.amount/from.amount, logFraction)
	d.allowed = interpolate(low.players, from.allowed, high.players, d.allowed, players)
	return d
}

func interpolate(x0 int, y0 float64, x1 int, y1 float64, x int) float64 {
	return y0 + (y1-y0)*float64(x-x0)/float64(x1-x0)
}

// extrapolateDemand continues the line through the largest sample and one of at most half its size.
func (s *search) extrapolateDemand(l game.Limit, players int) demand {
	const proportionalTolerance = 0.15
	high, low := s.samples[len(s.samples)-1], s.samples[0]
	for _, sample := range s.samples {
		if 2*sample.players <= high.players {
			low = sample
		}
	}
	from, d := low.demands[l], high.demands[l]
	switch scale := float64(players) / float64(high.players); {
	case l.Bucket != 0 || l == game.UpdateRetries || d.allowed == 0:
	case low == high || from.allowed == 0:
		d.amount *= scale
	default:
		exponent := math.Log(d.amount/from.amount) / math.Log(float64(high.players)/float64(low.players))
		// The busiest of many keys also rises by chance, which does not happen to the other limits.
		isOnKey := l.Cause == pb.Cause_KEY_READ_UNITS || l.Cause == pb.Cause_KEY_WRITE_UNITS
		if math.Abs(exponent-1) < proportionalTolerance && (!isOnKey || d.amount > significance*d.deviation) {
			d.amount *= scale
		} else if d.amount-from.amount > significance*d.deviation || !isOnKey && exponent > 0.25 {
			d.amount = interpolate(low.players, from.amount, high.players, d.amount, players)
		}
		d.allowed = interpolate(low.players, from.allowed, high.players, d.allowed, players)
	}
	return d
}

func (s *search) estimateCrossing(l game.Limit) int {
	return findCrossing(s.players, func(players int) demand { return s.estimateDemand(l, players) })
}

// getNearestSample returns the sample whose number of players has the smallest ratio to players.
func (s *search) getNearestSample(players int) *demandSample {
	nearest := s.samples[0]
	for _, sample := range s.samples {
		if getDistance(sample.players, players) < getDistance(nearest.players, players) {
			nearest = sample
		}
	}
	return nearest
}

func getDistance(a, b int) float64 { return math.Abs(math.Log(float64(a) / float64(b))) }

func (s *search) estimateWorkPerMinute(players int) float64 {
	if len(s.samples) == 0 {
		return 0
	}
	nearest := s.getNearestSample(players)
	return nearest.workPerMinute * float64(players) / float64(nearest.players)
}
