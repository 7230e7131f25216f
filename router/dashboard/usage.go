package dashboard

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	liveSeconds   = 120
	maxChartSteps = 360
	minuteMs      = int64(time.Minute / time.Millisecond)
)

// Usage is what a usage page shows of one space.
type Usage struct {
	FromMs  int64   `json:"fromMs"`
	ToMs    int64   `json:"toMs"`
	StepMs  int64   `json:"stepMs"`
	Points  []Point `json:"points"`
	Summary Summary `json:"summary"`
	// Families counts the range's calls for every UsageFamily, by name.
	Families map[string]FamilyCalls `json:"families"`
	// Universe has the last known settings.
	Universe  any  `json:"universe"`
	IsDeleted bool `json:"isDeleted"`
	// Missing names the nodes that did not respond, and whose counts are left out.
	Missing []string `json:"missing"`
}

func (s server) getMemoryUsage(r request) (any, error) {
	return s.buildUsage(r, peerv1.UsageFamily_MEMORY_STORES)
}

func (s server) getStoreUsage(r request) (any, error) {
	return s.buildUsage(r, peerv1.UsageFamily_DATA_STORES)
}

func (s server) getMessageUsage(r request) (any, error) {
	return s.buildUsage(r, peerv1.UsageFamily_MESSAGING)
}

// buildUsage reads the parameter "minutes": the length of the time range, or empty for the live view. The summary is
// of that range, unless the parameters "from" and "to" give another.
func (s server) buildUsage(r request, family peerv1.UsageFamily) (any, error) {
	space, err := r.authorizeSpace()
	if err != nil {
		return nil, err
	}
	chart, err := s.buildChartQuery(space, r.getParam("minutes"))
	if err != nil {
		return nil, err
	}
	chart.Family = family
	period, err := r.parsePeriod(chart)
	if err != nil {
		return nil, err
	}

	// The queries run together, so that a node which does not respond costs one timeout.
	ctx := r.Context()
	var (
		queries                   sync.WaitGroup
		chartPoints, periodPoints []*peerv1.Point
		uses                      []*peerv1.LimitUse
		missing                   [3][]string
		failures                  [3]*pb.Error
	)
	queries.Go(func() { chartPoints, missing[0], failures[0] = s.Usage.Query(ctx, chart) })
	queries.Go(func() { uses, missing[1], failures[1] = s.Usage.Summarize(ctx, period) })
	if period != chart {
		queries.Go(func() { periodPoints, missing[2], failures[2] = s.Usage.Query(ctx, period) })
	}
	universe, isDeleted := s.findLastKnownUniverse(ctx, space.Universe)
	queries.Wait()
	for _, failure := range failures {
		if failure != nil {
			return nil, failure
		}
	}
	if period == chart {
		periodPoints = chartPoints
	}
	uses = slices.DeleteFunc(uses, func(use *peerv1.LimitUse) bool {
		return family == peerv1.UsageFamily_DATA_STORES && use.Kind == pb.Kind_DATA_STORE && use.Name != "" && !r.session.CoversStore(use.Name)
	})
	return Usage{
		FromMs: chart.FromMs, ToMs: chart.ToMs, StepMs: chart.StepMs, Points: convertPoints(chartPoints, family),
		Summary: s.buildSummary(period, universe, periodPoints, uses), Families: countFamilyCalls(chartPoints),
		Universe: protoJSON{universe}, IsDeleted: isDeleted,
		Missing: slices.Compact(slices.Sorted(slices.Values(slices.Concat(missing[:]...)))),
	}, nil
}

func (s server) buildChartQuery(space peerv1.Space, minutesBack string) (*peerv1.UsageQuery, error) {
	query := &peerv1.UsageQuery{Universe: space.Universe, Scope: space.Scope}
	if minutesBack == "" {
		query.Live, query.StepMs = true, 1000
		query.ToMs = s.Now().Truncate(time.Second).UnixMilli() + 1000
		query.FromMs = query.ToMs - liveSeconds*1000
		return query, nil
	}
	minutes, err := strconv.ParseInt(minutesBack, 10, 32)
	if err != nil {
		return nil, pb.Invalidf("minutes must be a whole number, not %q", minutesBack)
	}
	query.StepMs = (minutes + maxChartSteps - 1) / maxChartSteps * minuteMs
	query.ToMs = s.Now().Truncate(time.Minute).UnixMilli() + minuteMs
	query.FromMs = query.ToMs - minutes*minuteMs
	return query, nil
}

// parsePeriod returns the query for the parameters "from" and "to", or chart itself if there are none.
func (r request) parsePeriod(chart *peerv1.UsageQuery) (*peerv1.UsageQuery, error) {
	if r.getParam("from") == "" && r.getParam("to") == "" {
		return chart, nil
	}
	period := chart.CloneVT()
	period.Live, period.StepMs = false, minuteMs
	for name, bound := range map[string]*int64{"from": &period.FromMs, "to": &period.ToMs} {
		var err error
		if *bound, err = strconv.ParseInt(r.getParam(name), 10, 64); err != nil || *bound%minuteMs != 0 {
			return nil, pb.Invalidf("%s must be the start of a minute in Unix milliseconds, not %q", name, r.getParam(name))
		}
	}
	return period, nil
}

// findLastKnownUniverse returns a universe as it is, or as it was when it was last measured.
func (s server) findLastKnownUniverse(ctx context.Context, id int64) (u *pb.Universe, isDeleted bool) {
	if u := s.findUniverse(id); u != nil {
		return u, false
	}
	measured, _ := s.Usage.ListMeasured(ctx)
	for _, m := range measured {
		if m.Universe.Id == id {
			return m.Universe, true
		}
	}
	return &pb.Universe{Id: id}, true
}
