package dashboard

import (
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/usage"
)

// Summary is one period's totals, and its use of each limit.
type Summary struct {
	FromMs int64 `json:"fromMs"`
	ToMs   int64 `json:"toMs"`
	// Total has the period's calls, its peak bytes and the memory quota at that peak.
	Total Point `json:"total"`
	// Limits is in the order of usage.CompareLimitUses. It always has the limits of the universe.
	Limits []Limit `json:"limits"`

	FirstPartition int   `json:"firstPartition"`
	PartitionCount int   `json:"partitionCount"`
	PartitionLimit int64 `json:"partitionLimit"`
}

// Limit is a peerv1.LimitUse. A standard data store, which has no limit of its own, has Limit == 0.
type Limit struct {
	Cause        string  `json:"cause"`
	Budget       string  `json:"budget,omitempty"`
	Partition    *uint32 `json:"partition,omitempty"`
	Kind         string  `json:"kind,omitempty"`
	Name         string  `json:"name,omitempty"`
	Key          string  `json:"key,omitempty"`
	Limit        int64   `json:"limit"`
	Rejected     int64   `json:"rejected"`
	RejectedAtMs int64   `json:"rejectedAtMs"`
	Throttled    int64   `json:"throttled"`
	Peak         int64   `json:"peak"`
}

func (s server) buildSummary(period *peerv1.UsageQuery, universe *pb.Universe, points []*peerv1.Point, uses []*peerv1.LimitUse) Summary {
	current := currentLimits{universe.Limits(), universe, period.Scope, period.Family}
	layout := s.API.Directory().Layout
	summary := Summary{
		FromMs: period.FromMs, ToMs: period.ToMs, PartitionCount: len(layout.PartitionGroups),
		PartitionLimit: current.getValue(&peerv1.LimitUse{Cause: pb.Cause_PARTITION_UNITS}),
	}
	if period.Family == peerv1.UsageFamily_DATA_STORES {
		summary.FirstPartition = summary.PartitionCount
	}
	points = selectFamilyPoints(points, period.Family)
	summary.Total = sumPoints(points, period.Family)

	uses = addInferredRejections(current.addUniverseLimits(uses), points, period.Family)
	for _, use := range uses {
		current.completeUse(use)
	}
	slices.SortFunc(uses, usage.CompareLimitUses)
	for _, use := range uses {
		summary.Limits = append(summary.Limits, convertLimitUse(use))
	}
	return summary
}

func sumPoints(points []*peerv1.Point, family peerv1.UsageFamily) Point {
	sum := &peerv1.Point{}
	var peakBytes, quotaAtPeak int64
	for _, point := range points {
		usage.AddPoint(sum, point)
		if bytes, _ := usage.SumBytes(point); bytes >= peakBytes {
			peakBytes, quotaAtPeak = bytes, point.Quota.GetMemoryBytes()
		}
	}
	total := convertPoint(sum, family)
	total.Bytes, total.MemoryQuota = peakBytes, quotaAtPeak
	return total
}

// addInferredRejections adds the rejections that only the calls' statuses show: those of storage limits, and those in
// the history of formats 1 and 2.
func addInferredRejections(uses []*peerv1.LimitUse, points []*peerv1.Point, family peerv1.UsageFamily) []*peerv1.LimitUse {
	recordedStatuses := map[pb.Status]bool{}
	for _, use := range uses {
		if use.Rejected > 0 {
			recordedStatuses[getRejectionStatus(family, use)] = true
		}
	}
	for _, point := range points {
		for _, calls := range point.Calls {
			cause, budget := inferLimit(family, calls.Status)
			if cause == pb.Cause_NO_CAUSE || calls.Count == 0 || recordedStatuses[calls.Status] {
				continue
			}
			i := slices.IndexFunc(uses, func(use *peerv1.LimitUse) bool {
				return use.Cause == cause && use.Budget == budget && use.Name == "" && use.Partition == nil
			})
			if i < 0 {
				i, uses = len(uses), append(uses, &peerv1.LimitUse{Cause: cause, Budget: budget})
			}
			uses[i].Rejected += calls.Count
			uses[i].RejectedAtMs = point.AtMs
		}
	}
	return uses
}

func convertLimitUse(use *peerv1.LimitUse) Limit {
	limit := Limit{
		Cause: use.Cause.String(), Partition: use.Partition, Name: use.Name, Key: use.Key,
		Limit: use.Limit, Rejected: use.Rejected, RejectedAtMs: use.RejectedAtMs, Throttled: use.Throttled, Peak: use.Peak,
	}
	if use.Budget != pb.DataBudget_NO_BUDGET {
		limit.Budget = use.Budget.String()
	}
	if use.Name != "" && use.Cause != pb.Cause_TOPIC_MESSAGES {
		limit.Kind = use.Kind.String()
	}
	return limit
}
