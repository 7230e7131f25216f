package costs

import (
	"cmp"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// A minute's sum is kept for other nodes to add to while it is among the last minRetainedCounts, and for
// countRetentionMs after a report. A later report starts from zero, and so can only be charged too little.
const (
	minRetainedCounts = 32
	countRetentionMs  = 10 * minuteMs
)

// AddRequests adds one node's counts to the sums of their minutes, and charges what those exceed their quotas by.
func (m Meter) AddRequests(counts []*peerv1.RequestCount) {
	for _, count := range counts {
		index, found := slices.BinarySearchFunc(m.Record.Counts, count, func(a, b *peerv1.RequestCount) int {
			return cmp.Or(cmp.Compare(a.Minute, b.Minute), cmp.Compare(a.Resource, b.Resource))
		})
		if !found {
			m.Record.Counts = slices.Insert(m.Record.Counts, index, &peerv1.RequestCount{Resource: count.Resource, Minute: count.Minute})
		}
		sum := m.Record.Counts[index]
		chargedUnits := computeExcessUnits(sum)
		sum.AddCount(count)
		sum.ReportedAtMs = m.NowMs
		m.ensureUse(count.Minute, count.Resource).Amount += computeExcessUnits(sum) - chargedUnits
	}
	older := max(len(m.Record.Counts)-minRetainedCounts, 0)
	m.Record.Counts = append(slices.DeleteFunc(m.Record.Counts[:older], func(sum *peerv1.RequestCount) bool {
		return max(m.NowMs-sum.ReportedAtMs, sum.ReportedAtMs-m.NowMs) > countRetentionMs
	}), m.Record.Counts[older:]...)
}

// computeExcessUnits leaves out what passed the quota without a budget, as the last call of a minute may.
func computeExcessUnits(sum *peerv1.RequestCount) int64 {
	return max(min(sum.Units-sum.QuotaUnits, sum.ExtendedUnits), 0)
}
