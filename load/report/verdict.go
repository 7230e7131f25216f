package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/simulator"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (r *Report) addAnalysis(in *Input) {
	design, analysis := in.Design, in.Analysis
	r.BreaksAtPlayers = new(int64(analysis.BreakPoint.Players))
	r.AlreadyBroken = analysis.BreakPoint.Players > 0 && analysis.BreakPoint.Players <= r.Players
	r.Assumptions = &Assumptions{
		SessionSeconds: toSeconds(design.Session), ServerSize: design.ServerSize, LatencyMs: toMilliseconds(design.Latency), Placement: "apart",
	}
	if design.Universe != 0 {
		r.Assumptions.Placement = "universe " + strconv.FormatInt(design.Universe, 10)
	}
	for _, bottleneck := range analysis.Bottlenecks {
		limit := convertBottleneck(bottleneck)
		r.Limits = append(r.Limits, limit)
		for _, remedy := range limit.Remedies {
			r.Advice = append(r.Advice, fmt.Sprintf("For %s: %s", limit.FormatSubject(), remedy))
		}
		if bottleneck.Limit.Cause == pb.Cause_UNIVERSE_UNITS { // Each call counts against just one of these.
			r.Rate.UnitsPerMinute += limit.Demand
		}
	}
	if c := analysis.Collision; c != nil {
		r.Collision = &Collision{
			c.StructureCount, math.Round(c.Probability*1e4) / 1e4,
			[2]string{c.Structures[0].Structure, c.Structures[1].Structure}, convertBreakPoint(c.BreakPoint),
		}
	}
	if slices.ContainsFunc(analysis.Bottlenecks, func(b simulator.Bottleneck) bool { return b.Limit.IsStorage() && b.BreakPoint.Players > 0 }) {
		r.Notes = append(r.Notes, "Stored bytes and items are extrapolated: until items expire, and for data stores over a year in which each player who joins is a new user.")
	}
	if slices.ContainsFunc(r.Limits, func(l Limit) bool { return l.Extrapolated || l.BreaksAtPlayers == 0 }) {
		r.Notes = append(r.Notes, fmt.Sprintf(`The search simulated up to %s. Beyond that, "about" and "never" are extrapolated.`, formatPlayers(analysis.LargestProbe)))
	}
}

func convertBreakPoint(point simulator.BreakPoint) BreakPoint {
	return BreakPoint{int64(point.Players), point.Extrapolated}
}

func convertBottleneck(b simulator.Bottleneck) Limit {
	limit := Limit{
		Cause: b.Limit.Cause.String(), Partition: b.Partition, Call: b.Site.Name, Script: b.Site.Script, Line: b.Site.Line,
		Demand: round(b.Demand), Allowed: round(b.Allowed), Exceeded: b.Exceeded, BreakPoint: convertBreakPoint(b.BreakPoint), Curve: []Point{},
	}
	limit.Name, limit.Unit = describeLimit(b.Limit)
	if b.Limit.Status != pb.Status_Success {
		limit.Status = b.Limit.Status.String()
	}
	switch b.Limit.Cause {
	case pb.Cause_KEY_READ_UNITS, pb.Cause_KEY_WRITE_UNITS, pb.Cause_VERSION_MISMATCH:
		limit.Structure, limit.Key = b.Structure, b.Key
	case pb.Cause_PARTITION_UNITS, pb.Cause_STRUCTURE_UNITS, pb.Cause_STRUCTURE_ITEMS, pb.Cause_STRUCTURE_BYTES, pb.Cause_TOPIC_MESSAGES:
		limit.Structure = b.Structure
	}
	if b.Limit.IsStorage() && b.Exceeded {
		limit.FullAfterSeconds = new(toSeconds(b.FullAfter))
	}
	for _, point := range b.Curve {
		limit.Curve = append(limit.Curve, Point{point.Players, round(point.Demand), round(point.Allowed)})
	}
	for _, advice := range b.Advice {
		remedy := Remedy{Kind: advice.Kind, Description: advice.Description, BreakPoint: convertBreakPoint(advice.LimitBreakPoint)}
		remedy.MonthlyCostCents = advice.MonthlyCostCents
		if advice.BreakPoint != nil {
			remedy.Design = new(convertBreakPoint(*advice.BreakPoint))
			remedy.NextLimit, _ = describeLimit(advice.NextLimit)
		}
		limit.Remedies = append(limit.Remedies, remedy)
	}
	return limit
}

// describeFailure describes the most frequent failure of the run, or else one that only the analysis met.
func describeFailure(in *Input) string {
	describe := func(site string, share float64, err *pb.Error) string {
		calls := fmt.Sprintf("%.3g%% of the calls", 100*share)
		if share == 1 {
			calls = "every call"
		}
		return escapeControl(fmt.Sprintf("%s of %q got %s (%s)", calls, site, err.Status, err.Message))
	}
	for _, rejection := range in.Result.Rejections {
		if rejection.IsFailure && rejection.Site != nil {
			site := in.Result.Sites[rejection.Site.Index]
			return describe(site.Name, float64(rejection.Count)/float64(site.Accepted+site.Rejected), rejection.Error)
		}
	}
	if in.Analysis != nil && len(in.Analysis.Failures) > 0 {
		failure := in.Analysis.Failures[0]
		return describe(failure.Site.Name, failure.Share, failure.Error)
	}
	return ""
}

func (r *Report) buildVerdict(in *Input) string {
	// A few failures of a live run, as in a failover, say nothing of the design.
	isSystematic := in.Analysis == nil || len(in.Analysis.Failures) > 0 || r.GetPercent(r.Failed) > 100*simulator.MaxLimitedShare
	switch {
	case r.failure != "" && isSystematic:
		return "This design fails: " + r.failure + "."
	case r.Concurrency > 0:
		return fmt.Sprintf("A closed loop has no break point: %s calls a second were accepted, and %.1f%% were throttled.",
			formatCount(round(r.OpsPerSecond)), r.GetPercent(r.Throttled))
	case r.BreaksAtPlayers == nil:
		return "There is no verdict, because the search for the break point did not finish."
	}
	size, burst := formatPlayers(r.Players), ""
	if slices.ContainsFunc(r.Calls, Call.isThrottled) {
		burst = fmt.Sprintf(" in steady state, though %.1f%% of this run's calls were throttled", r.GetPercent(r.Throttled))
	}
	if *r.BreaksAtPlayers == 0 {
		return fmt.Sprintf("This design holds %s%s, and no limit breaks it up to %s.", size, burst, formatPlayers(simulator.MaxPlayers))
	}
	first := r.Limits[0]
	switch {
	case !r.AlreadyBroken:
		return fmt.Sprintf("This design holds %s%s, and breaks at %s, on %s.", size, burst, first.BreakPoint, first.FormatSubject())
	case first.FullAfterSeconds != nil:
		return fmt.Sprintf("With %s this design is already over the limit on %s, which it fills %s: it breaks at %s.",
			size, first.FormatSubject(), formatAge(*first.FullAfterSeconds), first.BreakPoint)
	default:
		return fmt.Sprintf("With %s this design is already throttled: it breaks at %s, on %s.", size, first.BreakPoint, first.FormatSubject())
	}
}

func (c Call) isThrottled() bool {
	return float64(c.Throttled) > simulator.MaxLimitedShare*float64(c.Accepted+c.Rejected)
}

// addRunAdvice covers each cause of rejections that the steady state does not explain.
func (r *Report) addRunAdvice(rejections []game.Rejection) {
	for i, rejection := range r.Rejections {
		var advice string
		switch status := rejections[i].Error.Status; {
		case rejection.LimitName != "" && r.Concurrency > 0:
			advice = "A closed loop calls as fast as it can, so it meets a limit whatever the design. " +
				"Test a design with --rate, and measure speed against `playshard dev --limits off`."
		case rejection.LimitName != "" && r.BreaksAtPlayers != nil && !r.AlreadyBroken && slices.ContainsFunc(r.Calls, Call.isThrottled):
			advice = fmt.Sprintf("The steady state fits the limit on %s, but a burst or other callers passed it in this run: "+
				"spread out the calls of players who join together.", rejection.LimitName)
		case !rejections[i].IsFailure:
		case status == pb.Status_InternalError:
			advice = fmt.Sprintf("The cluster failed to serve %s calls: see `playshard status`. "+
				"Only the client driver retries across a failover.", formatCount(r.Rejected[rejection.Status]))
		default:
			advice = fmt.Sprintf("%s calls got %s: docs/troubleshooting.md gives the remedy.", formatCount(r.Rejected[rejection.Status]), status)
		}
		if advice != "" && !slices.Contains(r.runAdvice, advice) {
			r.runAdvice = append(r.runAdvice, advice)
		}
	}
	r.Advice = append(r.Advice, r.runAdvice...)
}

func (r *Report) locateFirstScriptError() string {
	return fmt.Sprintf("%s:%d", escapeControl(r.ScriptErrors[0].Script), r.ScriptErrors[0].Line)
}
