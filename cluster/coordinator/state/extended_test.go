package state

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/cluster/coordinator/costs"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const gigabyte = 1 << 30

// newMeteredFixture has universe 1 with no memory or storage quota, at the start of April 2027.
func newMeteredFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.nowMs, f.mayStepBack = time.Date(2027, time.April, 1, 0, 0, 0, 0, time.UTC).UnixMilli(), true
	f.mustApply(&pb.CreateUniverseRequest{Universe: 1, Overrides: &pb.Limits{MemoryQuotaBytes: new(int64(0))}})
	return f
}

func (r *fixture) setBudget(resource pb.Resource, cents int64) {
	r.mustApply(&pb.UpdateUniverseRequest{Universe: 1, Budgets: []*pb.MonthlyBudget{{Resource: resource, Cents: cents}}})
}

func (r *fixture) sampleStorage(resource pb.Resource, usedBytes int64) {
	r.mustApply(&peerv1.StorageSample{Universe: 1, Resource: resource, UsedBytes: usedBytes})
}

// newCount returns units of this minute that were admitted under a budget, with a quota of 1,000.
func (r *fixture) newCount(resource pb.Resource, units int64) *peerv1.RequestCount {
	return &peerv1.RequestCount{Universe: 1, Resource: resource, Minute: r.nowMs / 60_000, Units: units, ExtendedUnits: units, QuotaUnits: 1000}
}

func (r *fixture) reportCounts(runID uint64, counts ...*peerv1.RequestCount) *peerv1.RequestReport {
	report := &peerv1.RequestReport{RunId: runID, Serial: r.index, Counts: counts}
	r.mustApply(report)
	return report
}

func (r *fixture) getCosts() *pb.Costs {
	return costs.BuildReport(r.Universe(1), time.UnixMilli(r.nowMs))
}

func (r *fixture) getAmount(resource pb.Resource) int64 {
	return r.Universe(1).FindUse(pb.FormatMonth(time.UnixMilli(r.nowMs)), resource).GetAmount()
}

func TestMonthOfEveryResourceCostsRobloxPrices(t *testing.T) {
	f := newMeteredFixture(t)
	for _, resource := range pb.Resources {
		f.setBudget(resource, 100_000)
	}
	f.sampleStorage(pb.Resource_MEMORY_STORAGE, 3*gigabyte/2)
	for dayIndex := range 30 {
		if dayIndex == 15 {
			f.sampleStorage(pb.Resource_DATA_STORAGE, 250*gigabyte)
		}
		for _, resource := range pb.Resources {
			if !resource.IsStorage() { // Two nodes pass the quota by a million together, and the first repeats its report.
				report := f.reportCounts(1, f.newCount(resource, 600_000))
				f.reloadFromSnapshot()
				f.reportCounts(2, f.newCount(resource, 401_000))
				f.mustApply(report)
			}
		}
		f.advanceClock(day)
	}
	report, centsByResource := f.getCosts(), map[pb.Resource]int64{}
	require.Len(t, report.Past, 1)
	for _, line := range report.Past[0].Lines {
		centsByResource[line.Resource] = line.CostCents
	}
	require.Equal(t, map[pb.Resource]int64{
		pb.Resource_MEMORY_REQUESTS: 9, pb.Resource_MEMORY_STORAGE: 108_00, pb.Resource_DATA_STORAGE: 15_00,
		pb.Resource_STANDARD_READS: 2_40, pb.Resource_STANDARD_WRITES: 24_00, pb.Resource_STANDARD_LISTS: 18_00, pb.Resource_STANDARD_REMOVES: 24_00,
		pb.Resource_ORDERED_READS: 2_40, pb.Resource_ORDERED_WRITES: 7_50, pb.Resource_ORDERED_LISTS: 9_60, pb.Resource_ORDERED_REMOVES: 7_50,
	}, centsByResource)
	require.EqualValues(t, 218_49, report.Past[0].TotalCents)
	require.Equal(t, "2027-05", report.Current.Month)
	require.Zero(t, report.Current.TotalCents)
}

func TestEachMinuteIsChargedAboveItsOwnQuota(t *testing.T) {
	const resource = pb.Resource_MEMORY_REQUESTS
	f := newMeteredFixture(t)
	f.setBudget(resource, 50)
	f.reportCounts(1, f.newCount(resource, 900))
	late := f.newCount(resource, 150)
	f.advanceClock(time.Hour)
	f.reportCounts(1, f.newCount(resource, 1000))
	require.Zero(t, f.getAmount(resource))
	f.reportCounts(2, late)
	require.EqualValues(t, 50, f.getAmount(resource))

	f.advanceClock(time.Minute)
	withoutBudget := f.newCount(resource, 1070)
	withoutBudget.ExtendedUnits = 0
	f.reportCounts(1, withoutBudget)
	require.EqualValues(t, 50, f.getAmount(resource))

	for range 100 {
		f.advanceClock(time.Minute)
		f.reportCounts(1, f.newCount(resource, 1))
	}
	require.Less(t, len(f.universes[1].Meter.Counts), 50)
}

func TestStorageIsChargedUntilBudgetIsPassedInEachMonth(t *testing.T) {
	const resource = pb.Resource_MEMORY_STORAGE
	f := newMeteredFixture(t)
	f.setBudget(resource, 60)
	f.sampleStorage(resource, 6*gigabyte) // A cent a minute.
	f.advanceClock(time.Hour)
	require.True(t, f.Universe(1).IsExtended(resource))
	f.advanceClock(10 * day)
	require.EqualValues(t, 61, f.getCosts().Current.TotalCents)
	account, _ := f.Account(live)
	require.Zero(t, account.QuotaBytes)

	f.advanceClock(20*day - time.Hour)
	account, _ = f.Account(live)
	require.EqualValues(t, unlimitedBytes, account.QuotaBytes)
	f.advanceClock(500 * day)
	past := f.getCosts().Past
	require.Len(t, past, 12)
	require.Equal(t, "2028-08", past[0].Month)
	require.EqualValues(t, 61, past[0].TotalCents)
}

func TestStorageIsNotChargedWithLimitsOffOrWithoutBudget(t *testing.T) {
	const resource = pb.Resource_MEMORY_STORAGE
	f := newMeteredFixture(t)
	f.setBudget(resource, 1000)
	f.sampleStorage(resource, 6*gigabyte)
	f.advanceClock(5 * time.Minute)
	f.mustApply(&pb.UpdateUniverseRequest{Universe: 1, LimitsOff: new(true)})
	f.advanceClock(time.Hour)
	f.mustApply(&pb.UpdateUniverseRequest{Universe: 1, LimitsOff: new(false)})
	f.advanceClock(2 * time.Minute)
	f.setBudget(resource, 0)
	f.advanceClock(time.Hour)
	require.EqualValues(t, 7, f.getCosts().Current.TotalCents)
}

func TestStepBackDropsChargesOfFutureMonths(t *testing.T) {
	f := newMeteredFixture(t)
	f.setBudget(pb.Resource_STANDARD_WRITES, 50)
	f.advanceClock(100 * day)
	f.reportCounts(1, f.newCount(pb.Resource_STANDARD_WRITES, 1_001_000))
	require.False(t, f.Universe(1).IsExtended(pb.Resource_STANDARD_WRITES))
	f.advanceClock(-100 * day)
	require.True(t, f.Universe(1).IsExtended(pb.Resource_STANDARD_WRITES))
	require.Empty(t, f.Universe(1).Extended.Uses)
}

func TestReplicaFromSnapshotMetersLikeOthers(t *testing.T) {
	var states [2]*peerv1.CoordinatorState
	for i := range states {
		f := newMeteredFixture(t)
		f.setBudget(pb.Resource_MEMORY_STORAGE, 50)
		for _, usedBytes := range []int64{0, gigabyte, 100 * gigabyte, 0} {
			f.sampleStorage(pb.Resource_MEMORY_STORAGE, usedBytes)
			for range 10 {
				if f.nowMs += 25_000; i == 1 {
					f.reloadFromSnapshot()
				}
				f.mustApply(nil)
			}
		}
		states[i] = f.s
	}
	require.True(t, proto.Equal(states[0], states[1]), "%v\n%v", states[0], states[1])
}

func TestRecoveryFromDirectoryChargesNoMinuteTwice(t *testing.T) {
	var fixtures [2]*fixture
	for i := range fixtures {
		fixtures[i] = newMeteredFixture(t)
		fixtures[i].setBudget(pb.Resource_MEMORY_STORAGE, 1000)
		fixtures[i].sampleStorage(pb.Resource_MEMORY_STORAGE, 6*gigabyte)
	}
	current, stale := fixtures[0], fixtures[1]
	for range 10 {
		current.advanceClock(time.Minute)
	}
	directory := proto.CloneOf(current.Directory())
	directory.RescuedVersion, directory.Layout.Coordinator = directory.Version, &peerv1.Layout_Group{Epoch: 1}
	stale.nowMs = current.nowMs
	stale.mustApply(&peerv1.Command_RecoverQuorum{RecoverQuorum: directory})
	require.EqualValues(t, 10, stale.getCosts().Current.TotalCents)
	require.True(t, stale.Universe(1).IsExtended(pb.Resource_MEMORY_STORAGE))
}
