package state

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/cluster/coordinator/costs"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxRequestReports bounds the runs of nodes whose last serial is kept.
const maxRequestReports = 1024

// GetStorageResource returns the resource that extends the quota of scope, or NO_RESOURCE.
func GetStorageResource(scope pb.Scope) pb.Resource {
	switch scope {
	case pb.Scope_LIVE:
		return pb.Resource_MEMORY_STORAGE
	case Storage:
		return pb.Resource_DATA_STORAGE
	default:
		return pb.Resource_NO_RESOURCE
	}
}

// IsQuotaEnforced reports whether the quota of scope limits what u stores there.
func IsQuotaEnforced(u *pb.Universe, scope pb.Scope) bool {
	return !u.LimitsOff && !u.IsExtended(GetStorageResource(scope))
}

// openMeter returns a meter that changes next and u.Meter. refreshCosts must follow.
func (u *universe) openMeter(next *pb.Universe, nowMs int64) costs.Meter {
	if u.Meter == nil {
		u.Meter = &peerv1.MeterRecord{}
	}
	return costs.Meter{Universe: next, Record: u.Meter, NowMs: nowMs}
}

// refreshCosts brings next.Extended up to date. A universe that never had a budget gains no field, so that older
// logs replay to the same state.
func (u *universe) refreshCosts(next *pb.Universe, nowMs int64) {
	u.dueMs = min(u.dueMs, u.openMeter(next, nowMs).Refresh())
	if u.Meter.SizeVT() == 0 {
		u.Meter = nil
	}
}

// updateMeter calls change with the meter of universe id, if that exists, and publishes the result.
func (m *Machine) updateMeter(id int64, change func(costs.Meter)) {
	if u := m.universes[id]; u != nil {
		next := proto.CloneOf(u.Universe)
		change(u.openMeter(next, m.s.NowMs))
		m.publishUniverse(u, next)
	}
}

// applyRequestReport applies report unless it has been applied. The counts of a universe are adjacent in it.
func (m *Machine) applyRequestReport(report *peerv1.RequestReport) {
	reports := m.s.RequestReports
	if index := slices.IndexFunc(reports, func(r *peerv1.RequestReport) bool { return r.RunId == report.RunId }); index >= 0 {
		if report.Serial <= reports[index].Serial {
			return
		}
		reports = slices.Delete(reports, index, index+1)
	}
	reports = append(reports, &peerv1.RequestReport{RunId: report.RunId, Serial: report.Serial})
	m.s.RequestReports = reports[max(len(reports)-maxRequestReports, 0):]

	for counts := report.Counts; len(counts) > 0; {
		end := 1
		for end < len(counts) && counts[end].Universe == counts[0].Universe {
			end++
		}
		m.updateMeter(counts[0].Universe, func(meter costs.Meter) { meter.AddRequests(counts[:end]) })
		counts = counts[end:]
	}
}

func (m *Machine) applyStorageSample(sample *peerv1.StorageSample) {
	m.updateMeter(sample.Universe, func(meter costs.Meter) { meter.SetSample(sample) })
}

// restoreExtended gives a universe the budgets and the use of its backup.
func (m *Machine) restoreExtended(id int64, extended *pb.ExtendedServices) {
	m.updateMeter(id, func(meter costs.Meter) { meter.Universe.Extended = extended })
}

// AffectsCost reports whether sample differs from the last one in its bytes above the quota.
func (m *Machine) AffectsCost(sample *peerv1.StorageSample) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	u := m.universes[sample.Universe]
	if u == nil {
		return false
	}
	lastBytes := costs.FindSample(u.Meter, sample.Resource).GetUsedBytes()
	return costs.ComputeExcessBytes(u.Universe, sample.Resource, sample.UsedBytes) != costs.ComputeExcessBytes(u.Universe, sample.Resource, lastBytes)
}

// NowMs returns the logged time.
func (m *Machine) NowMs() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.s.NowMs
}
