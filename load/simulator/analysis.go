package simulator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/load/game"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Analysis is the verdict on a design in steady state.
type Analysis struct {
	BreakPoint BreakPoint
	// Bottlenecks has one entry for each limit that the design uses, in order of break point.
	Bottlenecks []Bottleneck
	Failures    []Failure
	// Collision is nil if placement does not matter, or the design names its universe.
	Collision *Collision
	// LargestProbe is the most players that were simulated.
	LargestProbe int
}

// Bottleneck is the demand on one limit.
type Bottleneck struct {
	game.Bottleneck
	// Partition is set for a limit that concerns one, if the design names its universe.
	Partition *uint32
	// Demand and Allowed are at the design's own size: a minute's worth, or what is stored.
	Demand, Allowed float64
	Exceeded        bool
	BreakPoint      BreakPoint
	// FullAfter is how long the game runs before it exceeds a storage limit, if it does.
	FullAfter time.Duration
	Curve     []Point
	Advice    []Advice
}

// Point is the demand of a number of players.
type Point struct {
	Players         int
	Demand, Allowed float64
}

// Advice is a remedy that was simulated, and raised a break point.
type Advice struct {
	Kind, Description string
	// LimitBreakPoint is that of the bottleneck's own limit, with the remedy applied.
	LimitBreakPoint BreakPoint
	// BreakPoint is that of the whole design, and NextLimit its limit. They are set if the remedy raises it.
	BreakPoint *BreakPoint
	NextLimit  game.Limit
	// MonthlyCostCents is set for the remedy that buys Extended Services, which is computed and not simulated.
	MonthlyCostCents *int64
}

// Analyze finds the design's break point, its bottlenecks and their remedies.
func Analyze(ctx context.Context, cfg Config) (*Analysis, error) {
	s := newSearch(ctx, &cfg, verdictBudget, &sharedState{})
	a := s.analyze()
	a.Collision = s.assessCollision(a.BreakPoint)
	s.addAdvice(a)
	s.addCostAdvice(a)
	return a, s.getError()
}

// FindBreakPoint returns the BreakPoint that Analyze would, for less work.
func FindBreakPoint(ctx context.Context, cfg Config) (BreakPoint, error) {
	s := newSearch(ctx, &cfg, verdictBudget, &sharedState{})
	_, point, _ := s.findBreakPoint()
	return point, s.getError()
}

// FindFirstRejection returns when a request limit or a budget first rejects a call, if the design's run went
// on for two minutes past its last stage.
func FindFirstRejection(ctx context.Context, cfg Config) (at time.Duration, found bool) {
	return newSearch(ctx, &cfg, verdictBudget, &sharedState{}).findFirstRejection()
}

// advisedCount is the number of bottlenecks that get advice.
const advisedCount = 3

func (s *search) analyze() *Analysis {
	first, point, broken := s.findBreakPoint()
	limits := s.listLimits()
	if point.Players > 0 && !slices.Contains(limits, first) {
		limits = append(limits, first)
	}
	for _, l := range limits {
		if estimate := s.estimateLimit(l).Players; l != first && estimate > 0 && s.estimateWorkPerMinute(estimate) <= s.scaleWork(2*s.budget.ladderWork) {
			s.refineLimit(l)
		}
	}
	a := &Analysis{BreakPoint: point, Failures: s.listFailures(), LargestProbe: s.samples[len(s.samples)-1].players}
	for _, l := range limits {
		b := s.describeBottleneck(l)
		if l == first || b.BreakPoint.isBefore(point) {
			b.BreakPoint = point
		}
		if l == first && b.Site == (game.Label{}) { // No demand probe met the limit.
			b.Site, b.Location, b.Allowed = broken.site, broken.location, cmp.Or(b.Allowed, MaxLimitedShare*retryScale)
		}
		if l == game.UpdateRetries && b.BreakPoint.Players > 0 { // The share that gives up is far from proportional to the load.
			b.Utilization = float64(s.players) / float64(b.BreakPoint.Players)
		}
		b.Exceeded = b.BreakPoint.Players > 0 && b.BreakPoint.Players <= s.players
		a.Bottlenecks = append(a.Bottlenecks, b)
	}
	getOrder := func(b Bottleneck) int {
		if b.Limit == first {
			return 0
		}
		return b.BreakPoint.getRank()
	}
	slices.SortStableFunc(a.Bottlenecks, func(x, y Bottleneck) int {
		return cmp.Or(cmp.Compare(getOrder(x), getOrder(y)), cmp.Compare(y.Utilization, x.Utilization))
	})
	return a
}

func (s *search) describeBottleneck(l game.Limit) Bottleneck {
	d, point := s.estimateDemand(l, s.players), s.estimateLimit(l)
	b := Bottleneck{Demand: d.amount, Allowed: d.allowed, BreakPoint: point,
		Utilization: d.getUtilization()}
	if l.IsStorage() {
		b.FullAfter = s.estimateStorage(l, s.players).fullAfter
	}
	// The location that breaks first may not be the busiest one at the design's own size.
	if point.Players > s.players || d.allowed == 0 {
		d = s.estimateDemand(l, cmp.Or(point.Players, MaxPlayers))
		b.Allowed = cmp.Or(b.Allowed, d.allowed)
	}
	b.Limit, b.Location, b.Site = l, d.location, d.site
	if b.HasPartition() && s.cfg.Design.Universe != 0 {
		b.Partition = &d.partition
	}
	for _, sample := range s.samples {
		if d := s.estimateDemand(l, sample.players); d.allowed > 0 {
			b.Curve = append(b.Curve, Point{sample.players, d.amount, d.allowed})
		}
	}
	return b
}

// HasPartition reports whether the limit applies on one partition.
func (b *Bottleneck) HasPartition() bool {
	cause := b.Limit.Cause
	return cause == pb.Cause_PARTITION_UNITS || cause == pb.Cause_KEY_READ_UNITS || cause == pb.Cause_KEY_WRITE_UNITS
}

// addAdvice tests remedies for the first bottlenecks. Each has a budget of work, which counts once it has advice.
func (s *search) addAdvice(a *Analysis) {
	advisor, ok := s.cfg.Design.Source.(game.Advisor)
	if !ok || len(a.Failures) > 0 {
		return
	}
	variants := map[string]*search{}
	for index := range min(len(a.Bottlenecks), advisedCount) {
		b, maxAdvice, maxWork := &a.Bottlenecks[index], 2, s.shared.work+int64(s.scaleWork(250_000))
		if index == 0 {
			maxAdvice, maxWork = 3, s.shared.work+int64(s.scaleWork(1_500_000))
		}
		if b.BreakPoint.Players == 0 {
			return
		}
		remedies := advisor.ListRemedies(b.Bottleneck)
		for i, remedy := range remedies {
			if len(b.Advice) >= maxAdvice || len(b.Advice) > 0 && s.shared.work > maxWork {
				break
			}
			if slices.ContainsFunc(b.Advice, func(given Advice) bool { return given.Kind == remedy.Kind }) {
				continue
			}
			if variants[remedy.Description] == nil {
				variants[remedy.Description] = s.newVariant(s.applyRemedy(remedy))
			}
			hasStronger := i+1 < len(remedies) && remedies[i+1].Kind == remedy.Kind
			if advice, ok := variants[remedy.Description].testRemedy(b, a.BreakPoint, index == 0, hasStronger); ok &&
				(len(b.Advice) == 0 || advice.LimitBreakPoint.getRank() > s.players/10) { // Beside better advice, a gain that leaves the game far short is noise.
				advice.Kind, advice.Description = remedy.Kind, remedy.Description
				b.Advice = append(b.Advice, advice)
			}
		}
	}
}

func (s *search) applyRemedy(remedy game.Remedy) *Config {
	cfg := *s.cfg
	if remedy.Source != nil {
		cfg.Design.Source = remedy.Source
	}
	if remedy.Overrides != nil {
		cfg.Overrides = &pb.Limits{}
		proto.Merge(cfg.Overrides, s.cfg.Overrides)
		proto.Merge(cfg.Overrides, remedy.Overrides)
	}
	return &cfg
}

// isRaised reports whether after is above before by more than the search's noise.
func isRaised(before, after BreakPoint) bool {
	const minGain = 1.1
	return float64(after.getRank()) > minGain*float64(before.getRank())
}

// isLowered allows for more noise than isRaised, since after may be a rough estimate of a few players.
func isLowered(before, after BreakPoint) bool {
	const maxLoss, roundingPlayers = 0.8, 2
	return float64(after.getRank()) < maxLoss*float64(before.getRank())-roundingPlayers
}

// testRemedy judges s, which is a remedied design, against the original's bottleneck and verdict. With
// mustHold, the limit must also hold the design's own size.
func (s *search) testRemedy(b *Bottleneck, verdict BreakPoint, isFirst, mustHold bool) (advice Advice, helps bool) {
	advice.LimitBreakPoint = s.refineLimit(b.Limit)
	if !isRaised(b.BreakPoint, advice.LimitBreakPoint) || mustHold && advice.LimitBreakPoint.getRank() <= s.players {
		return advice, false
	}
	s.sampleLadder()
	if len(s.listFailures()) > 0 {
		return advice, false
	}
	if !isFirst { // The first bottleneck still decides the verdict, unless the remedy has made another worse.
		return advice, !slices.ContainsFunc(s.listLimits(), func(l game.Limit) bool { return isLowered(verdict, s.estimateLimit(l)) })
	}
	next, point, _ := s.findBreakPoint()
	if next == b.Limit {
		advice.LimitBreakPoint = point
	}
	if isRaised(verdict, point) {
		advice.BreakPoint, advice.NextLimit = &point, next
	}
	return advice, isRaised(b.BreakPoint, advice.LimitBreakPoint) && !isLowered(verdict, point)
}
