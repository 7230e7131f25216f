package simulator

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/playshard/playshard/load/game"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// A probe is a run with a constant number of players. A demand probe has the limits off and measures what is
// asked of each. A limit probe has the request limits on and counts the calls that they reject.

const (
	// MaxLimitedShare is the share of one call site's calls that limits may reject below the break point.
	MaxLimitedShare = 0.001
	// retryScale is the number of updates per which those that give up are counted.
	retryScale = 100_000

	maxPreloadWork = 200_000
	// maxProbeWork cuts short a probe whose size was misjudged.
	maxProbeWork = 8_000_000
)

// siteCounts is the outcome of one call site in a probe.
type siteCounts struct {
	calls, limited, failed int64
	byLimit                map[game.Limit]int64
	// lastErrors has the latest error of each limit, and of the zero Limit the latest failure.
	lastErrors map[game.Limit]*pb.Error
}

// probe counts the calls that start after the warm-up.
type probe struct {
	*run
	search *search
	sites  []siteCounts
}

// startProbe runs the warm-up. It returns nil if the search has failed. Otherwise the caller must close the probe.
// Probes with different streams draw independent random numbers.
func (s *search) startProbe(population game.Population, limitsOff bool, stream uint64) *probe {
	if s.getError() != nil {
		return nil
	}
	if s.cfg.OnStep != nil {
		s.cfg.OnStep(fmt.Sprintf("%s (players: %d)", s.purpose, population.PeakPlayers()))
	}
	p := &probe{search: s}
	p.run = newRun(s.cfg, newPlacement(s.hashedLoad, s.colliding), game.Config{
		Population: population, Seed: s.cfg.Seed ^ stream<<48, LimitsOff: limitsOff, Record: p.recordSample,
		OnBudgetRequest: func(server *game.Server, site *game.CallSite, bucket, cost int) {
			if p.meter != nil {
				p.meter.recordBudgetRequest(server, site, bucket, cost)
			}
		},
	})
	p.preload(s.ctx, true, maxPreloadWork)
	p.followPopulation(false)
	p.shouldStop = p.isOverBudget
	if s.shared.err = s.cfg.Design.Source.Start(p.game); s.shared.err != nil {
		p.close()
		return nil
	}
	p.advanceTo(s.ctx, s.cfg.Design.WarmUp)
	return p
}

func (p *probe) isOverBudget() bool { return p.work > maxProbeWork }

func (p *probe) close() {
	p.search.shared.work += p.work
	p.run.close()
}

func (p *probe) recordSample(sample *game.Sample) {
	if sample.Start < p.cfg.Design.WarmUp {
		return
	}
	for len(p.sites) <= sample.Site.Index {
		p.sites = append(p.sites, siteCounts{byLimit: map[game.Limit]int64{}, lastErrors: map[game.Limit]*pb.Error{}})
	}
	site := &p.sites[sample.Site.Index]
	site.calls++
	if sample.Error == nil {
		return
	}
	p.work++
	if limit, limited := sample.GetLimit(); limited {
		site.limited++
		site.byLimit[limit]++
		site.lastErrors[limit] = sample.Error
	} else if sample.IsFailure() {
		site.failed++
		site.lastErrors[game.Limit{}] = sample.Error
	}
}

// Failure is a call site whose calls fail for a reason other than a limit.
type Failure struct {
	Site  game.Label
	Share float64
	Error *pb.Error
}

// demandSample is the result of a demand probe.
type demandSample struct {
	players        int
	workPerMinute  float64
	peakInFlight   int
	demands        map[game.Limit]demand
	failures       []Failure
	busyStructures []game.Location
	growth         storageGrowth
}

// measureDemand runs a demand probe of whole minutes. It returns nil if the search has failed.
func (s *search) measureDemand(players, minutes int) *demandSample {
	p := s.startProbe(game.Population{Initial: players}, true, 0)
	if p == nil {
		return nil
	}
	defer p.close()
	start, duration, workBefore := p.loop.Now(), time.Duration(minutes)*time.Minute, p.work
	p.meter = newMeter(p.getTime, s.cfg.getPartitionCount())
	p.advanceTo(s.ctx, start+duration/2)
	growth := p.startGrowthMeasurement()
	p.advanceTo(s.ctx, start+duration)

	elapsedMinutes := max(p.loop.Now()-start, time.Nanosecond).Minutes()
	sample := &demandSample{
		players: players, workPerMinute: max(1, float64(p.work-workBefore)/elapsedMinutes), peakInFlight: p.peakInFlight, growth: growth(),
		demands: p.meter.summarize(elapsedMinutes, p.game.CallSites()), busyStructures: p.meter.listBusyStructures(),
	}
	// Most subscriptions are opened before the measurement, and a larger probe must still afford them.
	sample.workPerMinute += float64(subscribeWork * p.subscriptions.total)
	if peak := p.subscriptions.peak; peak.amount > 0 {
		sample.demands[game.Limit{Cause: pb.Cause_SERVER_SUBSCRIPTIONS}] = peak
	}
	if len(s.samples) == 0 || players > s.samples[len(s.samples)-1].players {
		s.hashedLoad = p.meter.hashedLoad
	}
	for index, site := range p.sites {
		label, calls := p.game.CallSites()[index].Label, float64(site.calls)
		if site.failed > 0 {
			sample.failures = append(sample.failures, Failure{label, float64(site.failed) / calls, site.lastErrors[game.Limit{}]})
		}
		if amount := float64(site.byLimit[game.UpdateRetries]) / calls * retryScale; amount > sample.demands[game.UpdateRetries].amount {
			last := site.lastErrors[game.UpdateRetries]
			sample.demands[game.UpdateRetries] = demand{
				amount: amount, allowed: MaxLimitedShare * retryScale, site: label, location: game.Location{Structure: last.Structure, Key: last.Key},
			}
		}
	}
	return sample
}

// limitSample is the result of a limit probe, for the call site that fared worst.
type limitSample struct {
	players int
	share   float64
	// These are set unless share is zero.
	limit    game.Limit
	site     game.Label
	location game.Location
}

func (s limitSample) isBroken() bool { return s.share > MaxLimitedShare }

// measureRejections runs a limit probe. It ends early once the share cannot fall back near MaxLimitedShare.
func (s *search) measureRejections(players int, duration time.Duration, stream uint64) limitSample {
	const decisiveFactor, decisiveCount = 3, 30
	sample := limitSample{players: players}
	p := s.startProbe(game.Population{Initial: players}, false, stream)
	if p == nil {
		return sample
	}
	defer p.close()
	start := p.loop.Now()
	p.shouldStop = func() bool {
		progress := float64(p.loop.Now()-start) / float64(duration)
		return p.isOverBudget() || p.loop.Now()-start >= time.Minute && slices.ContainsFunc(p.sites, func(site siteCounts) bool {
			return site.limited > decisiveCount && float64(site.limited)*progress > decisiveFactor*MaxLimitedShare*float64(site.calls)
		})
	}
	p.advanceTo(s.ctx, start+duration)
	for index, site := range p.sites {
		if share := float64(site.limited) / float64(max(1, site.calls)); share > sample.share {
			sample.share, sample.limit, sample.site = share, site.findCause(), p.game.CallSites()[index].Label
			sample.location = game.Location{Structure: site.lastErrors[sample.limit].Structure, Key: site.lastErrors[sample.limit].Key}
		}
	}
	return sample
}

// findCause returns the limit that rejected most calls. A server's queue also fills while the server backs
// off from a limit of the cluster, so a server budget counts only if nothing else rejected a call.
func (c *siteCounts) findCause() game.Limit {
	getWeight := func(l game.Limit) int64 {
		if l.Bucket != 0 {
			return 0
		}
		return c.byLimit[l]
	}
	return slices.MaxFunc(slices.SortedFunc(maps.Keys(c.byLimit), game.Limit.Compare), func(a, b game.Limit) int { return int(getWeight(a) - getWeight(b)) })
}

// findFirstRejection returns when a request limit first rejects a call, if the design runs for long enough.
func (s *search) findFirstRejection() (time.Duration, bool) {
	population := s.cfg.Design.Population
	p := s.startProbe(population, false, 0)
	if p == nil {
		return 0, false
	}
	defer p.close()
	const step = 100 * time.Millisecond
	for end := p.loop.Now() + step; end <= population.Duration()+2*time.Minute && p.advanceTo(s.ctx, end); end += step {
		if slices.ContainsFunc(p.sites, func(site siteCounts) bool { return site.limited > site.byLimit[game.UpdateRetries] }) {
			return end - step, true
		}
	}
	return 0, false
}
