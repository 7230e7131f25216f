package costs

import (
	"math"
	"slices"
	"sort"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// ComputeExcessBytes returns how much of usedBytes is above the quota of a storage resource.
func ComputeExcessBytes(u *pb.Universe, resource pb.Resource, usedBytes int64) int64 {
	switch {
	case u.LimitsOff:
		return 0
	case resource == pb.Resource_DATA_STORAGE:
		return max(usedBytes-u.StorageQuotaBytes, 0)
	default:
		return max(usedBytes-u.Live.GetMemoryBytes(), 0)
	}
}

// FindSample returns the last sample of resource in record, or nil.
func FindSample(record *peerv1.MeterRecord, resource pb.Resource) *peerv1.StorageSample {
	for _, sample := range record.GetSamples() {
		if sample.Resource == resource {
			return sample
		}
	}
	return nil
}

// SetSample records the bytes in use. Each minute is charged for the last sample before its end.
func (m Meter) SetSample(sample *peerv1.StorageSample) {
	m.chargeStorage()
	if last := FindSample(m.Record, sample.Resource); last != nil {
		last.UsedBytes = sample.UsedBytes
	} else {
		m.Record.Samples = append(m.Record.Samples, &peerv1.StorageSample{Resource: sample.Resource, UsedBytes: sample.UsedBytes})
	}
}

// chargeStorage charges the minutes that have ended, month by month.
func (m Meter) chargeStorage() {
	const retainedMinutes = retainedMonths * 31 * 24 * 60
	for _, sample := range m.Record.Samples {
		if sample.UnchargedMinute == 0 {
			continue
		}
		sample.UnchargedMinute = max(sample.UnchargedMinute, m.NowMs/minuteMs-retainedMinutes)
		for sample.UnchargedMinute < m.NowMs/minuteMs {
			_, monthEnd := pb.GetMonthBounds(time.UnixMilli(sample.UnchargedMinute * minuteMs))
			endMinute := min(monthEnd.UnixMilli(), m.NowMs) / minuteMs
			m.chargeMinutes(sample, endMinute-sample.UnchargedMinute)
			sample.UnchargedMinute = endMinute
		}
	}
}

// chargeMinutes charges minuteCount minutes of one month, and stops once the cost has passed the budget.
func (m Meter) chargeMinutes(sample *peerv1.StorageSample, minuteCount int64) {
	budget, excessBytes := m.Universe.FindBudget(sample.Resource), ComputeExcessBytes(m.Universe, sample.Resource, sample.UsedBytes)
	if budget == nil || excessBytes == 0 {
		return
	}
	use := m.ensureUse(sample.UnchargedMinute, sample.Resource)
	initialAmount := use.Amount
	minuteCount = min(minuteCount, (math.MaxInt64-initialAmount)/excessBytes)
	chargedMinutes := sort.Search(int(minuteCount), func(minutes int) bool {
		use.Amount = initialAmount + int64(minutes)*excessBytes
		return exceedsBudget(use, budget)
	})
	use.Amount = initialAmount + int64(chargedMinutes)*excessBytes
}

// scheduleStorage drops the samples without a budget, and returns when the next minute must be charged.
func (m Meter) scheduleStorage() (dueMs int64) {
	m.Record.Samples = slices.DeleteFunc(m.Record.Samples, func(sample *peerv1.StorageSample) bool {
		return m.Universe.FindBudget(sample.Resource) == nil
	})
	dueMs = math.MaxInt64
	for _, sample := range m.Record.Samples {
		sample.UnchargedMinute = 0
		if ComputeExcessBytes(m.Universe, sample.Resource, sample.UsedBytes) > 0 {
			sample.UnchargedMinute = m.NowMs / minuteMs
			dueMs = (sample.UnchargedMinute + 1) * minuteMs
		}
	}
	return dueMs
}
