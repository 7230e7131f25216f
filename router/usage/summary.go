package usage

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// maxExactRange is the longest range whose points are all fetched for a summary.
	maxExactRange = 2 * time.Hour
	// maxCandidateMinutes bounds the minutes that are fetched for the summary of a longer range.
	maxCandidateMinutes = 16
)

// Summarize returns the use of each request limit in the range of query, and the nodes that are missing from it.
//
// A peak needs the sum over all nodes for each second. That is too much to fetch for a range above maxExactRange,
// so each node then summarizes its own history, and only the minutes around the nodes' own peaks and last
// rejections are fetched. A peak that spans nodes may then be too low, but is never too high.
func (r *Reader) Summarize(ctx context.Context, query *peerv1.UsageQuery) (uses []*peerv1.LimitUse, missing []string, err *pb.Error) {
	if err := r.checkQuery(query); err != nil {
		return nil, nil, err
	}
	if query.ToMs-query.FromMs <= maxExactRange.Milliseconds() {
		uses, missing = r.summarizeExactly(ctx, query)
		return uses, missing, nil
	}
	responses, missing := callAllNodes(ctx, r, selectTimeout(query), peerv1.UsageClient.Summarize, query)
	var parts []*peerv1.LimitUse
	for _, response := range responses {
		parts = append(parts, response.Uses...)
	}
	minutes := selectCandidateMinutes(parts)
	peaks := make([][]*peerv1.LimitUse, len(minutes))
	var fetches sync.WaitGroup
	for i, atMs := range minutes {
		around := query.CloneVT()
		around.FromMs, around.ToMs = max(atMs-windowMs, query.FromMs), min(atMs+2*windowMs, query.ToMs)
		fetches.Go(func() { peaks[i], _ = r.summarizeExactly(ctx, around) })
	}
	fetches.Wait()
	for _, peak := range slices.Concat(peaks...) {
		peak.Rejected, peak.Throttled = 0, 0 // The nodes' summaries have counted them.
		parts = append(parts, peak)
	}
	uses = mergeRows(nil, parts, getLimitID, addLimitUse)
	slices.SortFunc(uses, CompareLimitUses)
	return trimLimitUses(uses, summaryCount), missing, nil
}

func (r *Reader) summarizeExactly(ctx context.Context, query *peerv1.UsageQuery) (uses []*peerv1.LimitUse, missing []string) {
	points, missing := r.fetchPoints(ctx, extendByWindow(query))
	summary := newSummarizer(query)
	for _, point := range points {
		summary.addPoint(point)
	}
	return summary.listUses(), missing
}

// selectCandidateMinutes returns the minutes in which the cluster's peak may be higher than one node's. parts has
// the summaries of all nodes. The limits that rejected calls come first, and then those of the universe.
func selectCandidateMinutes(parts []*peerv1.LimitUse) (minutes []int64) {
	nodeCounts := map[limitID]int{}
	for _, use := range parts {
		nodeCounts[getLimitID(use)]++
	}
	shared := slices.DeleteFunc(slices.Clone(parts), func(use *peerv1.LimitUse) bool { return nodeCounts[getLimitID(use)] == 1 })
	slices.SortFunc(shared, func(a, b *peerv1.LimitUse) int {
		return cmp.Or(cmp.Compare(b.Rejected, a.Rejected), cmp.Compare(a.Cause, b.Cause), CompareLimitUses(a, b))
	})
	for _, use := range shared {
		for _, atMs := range []int64{use.RejectedAtMs, use.PeakAtMs} {
			if minuteMs := atMs - atMs%windowMs; atMs != 0 && len(minutes) < maxCandidateMinutes && !slices.Contains(minutes, minuteMs) {
				minutes = append(minutes, minuteMs)
			}
		}
	}
	return minutes
}
