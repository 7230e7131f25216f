package simulator

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/playshard/playshard/load/game"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// searchBudget says how much work, at an Effort of 1, the probes of one search may take.
type searchBudget struct {
	// ladderRatio is the ratio between the sizes of the first demand probes. They stop at ladderWork a minute,
	// or go on to the design's own size if reachOwnSize is set.
	ladderRatio  int
	ladderWork   float64
	reachOwnSize bool
	// demandWork and limitWork are what a small probe is lengthened to.
	demandWork, limitWork float64
	// maxWork bounds a minute of any probe that is larger than the design's own size.
	maxWork float64
}

var (
	verdictBudget = searchBudget{ladderRatio: 4, ladderWork: 100_000, reachOwnSize: true, demandWork: 40_000, limitWork: 500_000, maxWork: 1_500_000}
	variantBudget = searchBudget{ladderRatio: 8, ladderWork: 30_000, demandWork: 10_000, limitWork: 60_000, maxWork: 300_000}
)

const (
	// maxOwnWork bounds a minute of a probe at the design's own size.
	maxOwnWork = 6_000_000
	// maxProbeMinutes bounds the length of a probe.
	maxDemandMinutes, maxLimitMinutes = 30, 24 * 60
)

// search finds the break points of one design.
type search struct {
	ctx     context.Context
	cfg     *Config
	limits  *pb.Limits
	budget  searchBudget
	players int // The design's own size.
	purpose string
	shared  *sharedState

	samples    []*demandSample // In order of players.
	hashedLoad []int64
	colliding  *[2]game.Location
	items      map[game.Label]itemMeasurement
}

// sharedState is common to a search and those of its variants.
type sharedState struct {
	work int64
	err  error
}

func newSearch(ctx context.Context, cfg *Config, budget searchBudget, shared *sharedState) *search {
	return &search{
		ctx: ctx, cfg: cfg, limits: cfg.getLimits(), budget: budget, players: cfg.Design.Population.PeakPlayers(), shared: shared,
		purpose: "Searching for the break point", hashedLoad: make([]int64, 2*cfg.getPartitionCount()), items: map[game.Label]itemMeasurement{},
	}
}

// newVariant returns a cheaper search of a changed design.
func (s *search) newVariant(cfg *Config) *search {
	variant := newSearch(s.ctx, cfg, variantBudget, s.shared)
	variant.purpose = "Testing a change"
	return variant
}

func (s *search) getError() error { return cmp.Or(s.shared.err, s.ctx.Err()) }

func (s *search) scaleWork(work float64) float64 { return work * cmp.Or(s.cfg.Effort, 1) }

// BreakPoint is the fewest players at which a design breaks.
type BreakPoint struct {
	// Players is 0 if no number up to MaxPlayers breaks it.
	Players int
	// Extrapolated means that this many players were too many to simulate.
	Extrapolated bool
}

func (b BreakPoint) getRank() int { return cmp.Or(b.Players, math.MaxInt) }

func (b BreakPoint) isBefore(other BreakPoint) bool { return b.getRank() < other.getRank() }

// addSample runs a demand probe.
func (s *search) addSample(players int) {
	minutes := 1
	if len(s.samples) > 0 {
		minutes = int(min(max(1, s.scaleWork(s.budget.demandWork)/s.estimateWorkPerMinute(players)), maxDemandMinutes))
	}
	sample := s.measureDemand(players, minutes)
	if sample == nil { // The search has failed, and its results will be discarded.
		sample = &demandSample{players: players, workPerMinute: math.MaxFloat32}
	}
	s.samples = append(s.samples, sample)
	slices.SortStableFunc(s.samples, func(a, b *demandSample) int { return a.players - b.players })
}

// sampleLadder measures demand at sizes that grow geometrically through the design's own, once.
func (s *search) sampleLadder() {
	if len(s.samples) > 0 {
		return
	}
	sizes := []int{s.players}
	for sizes[0] > 1 {
		sizes = slices.Insert(sizes, 0, max(1, sizes[0]/s.budget.ladderRatio))
	}
	for size := s.players * s.budget.ladderRatio; size <= MaxPlayers; size *= s.budget.ladderRatio {
		sizes = append(sizes, size)
	}
	for _, size := range sizes {
		// Two samples give a slope, and a server's budget stops growing only when the server is full.
		isNeeded := size <= s.players && s.budget.reachOwnSize || len(s.samples) < 2 || s.samples[len(s.samples)-1].players < s.cfg.Design.ServerSize
		if work := s.estimateWorkPerMinute(size); !s.isAffordable(size) || !isNeeded && work > s.scaleWork(s.budget.ladderWork) {
			return
		}
		s.addSample(size)
	}
}

func (s *search) isAffordable(players int) bool {
	const alwaysAffordable = 3000
	work := s.estimateWorkPerMinute(players)
	if len(s.samples) > 0 {
		// A few calls in flight are chance, and say nothing of a larger game.
		const minInFlight = 20
		if nearest := s.getNearestSample(players); nearest.peakInFlight >= minInFlight && nearest.peakInFlight*players > game.MaxInFlight*nearest.players {
			return false
		}
	}
	return work <= alwaysAffordable || work <= s.scaleWork(s.budget.maxWork) || s.budget.reachOwnSize && players <= s.players && work <= maxOwnWork
}

// listLimits returns every limit that the design uses.
func (s *search) listLimits() []game.Limit {
	used := map[game.Limit]bool{}
	for _, sample := range s.samples {
		for l := range sample.demands {
			used[l] = true
		}
	}
	for _, l := range storageLimits {
		if s.estimateDemand(l, s.players).amount > 0 {
			used[l] = true
		}
	}
	return slices.SortedFunc(maps.Keys(used), game.Limit.Compare)
}

// estimateLimit returns where demand passes l, by the samples so far.
func (s *search) estimateLimit(l game.Limit) BreakPoint {
	const reach = 1.25
	players := s.estimateCrossing(l)
	return BreakPoint{players, !l.IsStorage() && float64(players) > reach*float64(s.samples[len(s.samples)-1].players)}
}

// refineLimit is estimateLimit after demand probes near the estimate.
func (s *search) refineLimit(l game.Limit) BreakPoint {
	const maxProbes, tolerance = 4, 0.05
	if _, isModeled := s.cfg.Design.Source.(game.StorageModel); isModeled && l.IsStorage() {
		return BreakPoint{Players: s.estimateCrossing(l)}
	}
	s.sampleLadder()
	for range maxProbes {
		players := s.estimateCrossing(l)
		if players == 0 || getDistance(s.getNearestSample(players).players, players) < tolerance || !s.isAffordable(players) {
			break
		}
		s.addSample(players)
	}
	return s.estimateLimit(l)
}

// findFirstLimit returns the limit whose demand passes it at the fewest players. It leaves out update
// retries, of which a demand probe sees too few.
func (s *search) findFirstLimit() (first game.Limit, point BreakPoint) {
	s.sampleLadder()
	for refined := map[game.Limit]bool{}; ; refined[first] = true {
		first, point = game.Limit{}, BreakPoint{}
		for _, l := range s.listLimits() {
			if estimate := s.estimateLimit(l); l != game.UpdateRetries && estimate.isBefore(point) {
				first, point = l, estimate
			}
		}
		if point.Players == 0 || refined[first] {
			return first, point
		}
		s.refineLimit(first)
	}
}
