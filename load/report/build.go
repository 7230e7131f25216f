package report

import (
	"fmt"
	"math"
	"time"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/live"
	"github.com/playshard/playshard/load/simulator"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// The rate counts as kept if no more than one call in this many was late or unsent.
const callsPerMiss = 100

// Input is everything that a report is made from.
type Input struct {
	Design      game.Design
	Seed        uint64
	Simulated   bool
	Driver      string
	Concurrency int
	Universe    int64
	Scratch     bool
	LimitsOff   bool
	Preloaded   int64
	Result      *game.Result
	Failovers   []Failover
	Notes       []string

	// Analysis is nil if the design was not judged.
	Analysis *simulator.Analysis
	// WouldThrottleAt is when a run that was not throttled would be, if it went on.
	WouldThrottleAt *time.Duration
}

// New explains a run.
func New(in *Input) *Report {
	result := in.Result
	r := &Report{
		Workload: in.Design.Name, Simulated: in.Simulated, Seed: in.Seed, Driver: in.Driver, Players: in.Design.Population.PeakPlayers(),
		Concurrency: in.Concurrency, Universe: in.Universe, Scratch: in.Scratch, LimitsOff: in.LimitsOff, Preloaded: in.Preloaded,
		Started: result.StartTime.UTC().Truncate(time.Millisecond), Seconds: toSeconds(result.Elapsed), Interrupted: result.Interrupted,

		Accepted: result.Accepted, Throttled: result.Limited, Failed: result.Failed, Units: result.Units,
		OpsPerSecond: math.Round(10*float64(result.Accepted)/max(result.Elapsed, time.Microsecond).Seconds()) / 10,
		P50Ms:        toMilliseconds(result.GetLatency(50)), P90Ms: toMilliseconds(result.GetLatency(90)),
		P99Ms: toMilliseconds(result.GetLatency(99)), P999Ms: toMilliseconds(result.GetLatency(99.9)),
		MaxMs: toMilliseconds(result.GetLatency(100)),

		// Lists are empty in JSON, never null.
		Rejected: map[string]int64{}, Rejections: []Rejection{}, Calls: []Call{}, Limits: []Limit{}, Advice: []string{}, Thresholds: []ThresholdResult{},
		Failovers: append([]Failover{}, in.Failovers...), Notes: append(append([]string{}, in.Notes...), result.Notes...),
		ScriptErrors: result.ScriptErrors,
	}
	if in.WouldThrottleAt != nil {
		r.WouldThrottleAtSeconds = new(toSeconds(*in.WouldThrottleAt))
	}
	r.addCalls(result.Sites)
	r.addRejections(result.Rejections)
	r.addTimeline(in)
	if in.Concurrency == 0 {
		r.addRate(in)
	}
	if in.Analysis != nil {
		r.addAnalysis(in)
	}
	r.addRunAdvice(result.Rejections)
	r.failure = describeFailure(in)
	r.Verdict = r.buildVerdict(in)
	if len(r.ScriptErrors) > 0 {
		r.Verdict = "Script errors ended threads, first at " + r.locateFirstScriptError() + ", so the load may be understated. " + r.Verdict
	}
	return r
}

func (r *Report) addCalls(sites []game.SiteResult) {
	for _, site := range sites {
		r.Calls = append(r.Calls, Call{site.Name, site.Accepted, site.Rejected, site.Limited, site.Conflicts, site.Units})
		if site.Script != "" {
			r.CallSites = append(r.CallSites, CallSite{
				site.Script, site.Line, site.LibraryScript, site.LibraryLine, site.Method, site.Structure, site.Accepted, site.Rejected,
			})
			r.ScriptErrors = append([]game.ScriptError{}, r.ScriptErrors...)
		}
	}
}

func (r *Report) addRejections(rejections []game.Rejection) {
	for _, from := range rejections {
		e, at := from.Error, toSeconds(from.FirstTime)
		rejection := Rejection{
			Status: e.Status.String(), Cause: e.Cause.String(), Location: Location{e.Partition, e.Structure, e.Key},
			Limit: e.Limit, Count: from.Count, FirstAtSeconds: at, Message: e.Message,
		}
		if from.Site != nil {
			rejection.Call = from.Site.Name
		}
		if from.Limit != (game.Limit{}) {
			rejection.LimitName, rejection.Unit = describeLimit(from.Limit)
			if r.ThrottledAtSeconds == nil || at < *r.ThrottledAtSeconds {
				r.ThrottledAtSeconds = &at
			}
		}
		if from.Limit == game.UpdateRetries {
			rejection.Unit = "attempts"
		}
		r.Rejected[rejection.Status] += from.Count
		r.Rejections = append(r.Rejections, rejection)
	}
}

func (r *Report) addTimeline(in *Input) {
	for _, s := range in.Result.Timeline {
		r.Timeline = append(r.Timeline, Second{
			Second: s.Index, Players: in.Design.Population.PlayersAt(time.Duration(s.Index+1) * time.Second),
			Accepted: s.Accepted, Rejected: s.Rejected, Units: s.Units, P50Ms: toMilliseconds(s.P50), P99Ms: toMilliseconds(s.P99),
		})
	}
	if whole := r.getWholeSeconds(); len(whole) >= windowSeconds {
		r.LastMinuteUnits = new(sumWindowUnits(whole))
	}
}

const windowSeconds = int(peerv1.LimitWindow / time.Second)

// getWholeSeconds leaves out the part of a second in which the run ended.
func (r *Report) getWholeSeconds() []Second { return r.Timeline[:min(len(r.Timeline), int(r.Seconds))] }

// sumWindowUnits returns the cost of the last minute of a timeline.
func sumWindowUnits(timeline []Second) int64 {
	var units int64
	for _, s := range timeline[max(0, len(timeline)-windowSeconds):] {
		units += s.Units
	}
	return units
}

func (r *Report) addRate(in *Input) {
	result := in.Result
	r.Rate = &Rate{
		RampSeconds: toSeconds(in.Design.Population.Duration()), Late: result.Late, Unsent: result.Unsent,
		Kept: (result.Late+result.Unsent)*callsPerMiss <= result.Accepted+result.Rejected+result.Unsent,
	}
	if !r.Rate.Kept {
		r.Notes = append(r.Notes, fmt.Sprintf(
			"The generator could not keep the rate: %s calls were sent more than %s late and about %s were never sent. "+
				"Latencies include that wait. Lower the rate, or give the generator and the cluster more CPU.",
			formatCount(result.Late), live.LateAfter, formatCount(result.Unsent)))
	}
}

func toSeconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

func toMilliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func round(x float64) int64 { return int64(math.Round(min(x, 1e18))) }
