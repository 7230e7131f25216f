package state

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/playshard/playshard/cluster/coordinator/costs"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// MaxUniverses keeps the directory small enough to send whole.
const MaxUniverses = 1_000

// testUsers is how many users a TEST scope has.
const testUsers = 1

// universe is a record and the values that follow from it.
type universe struct {
	*peerv1.UniverseRecord
	reported int64 // The sum of Servers.
	dueMs    int64 // No report, peak or finished flush expires before this.
}

func newUniverse(record *peerv1.UniverseRecord) *universe {
	if record.Servers == nil {
		record.Servers = map[string]*peerv1.PlayerCount{}
	}
	// dueMs is 0, so the next command computes the real value.
	return &universe{UniverseRecord: record, reported: record.Universe.GetReportedUsers()}
}

// buildDescription returns the universe with its number of game servers. That number is not stored, so that logs
// which predate it replay to the same directory versions.
func (u *universe) buildDescription() *pb.Universe {
	if int64(len(u.Servers)) == u.Universe.GetReportedServers() {
		return u.Universe
	}
	description := proto.CloneOf(u.Universe)
	description.ReportedServers = int64(len(u.Servers))
	return description
}

// expireRecords drops the reports and the finished flushes that have expired.
func (u *universe) expireRecords(nowMs int64) {
	u.dueMs = never
	u.expireReports(nowMs)
	for _, space := range u.Spaces {
		u.dueMs = min(u.dueMs, expireFlushes(space, nowMs))
	}
}

// updateQuotas fills in the counts and quotas of next, makes it the universe's description, and reports
// whether that changed anything.
func (u *universe) updateQuotas(next *pb.Universe, nowMs int64) bool {
	limits := next.Limits()
	next.ReportedUsers = u.reported
	next.PeakReportedUsers = u.computePeak(nowMs, limits.GetLookbackSeconds()*1000)
	next.Live = limits.QuotaFor(next.Users+next.ReportedUsers, next.Users+next.PeakReportedUsers)
	next.Test = limits.QuotaFor(testUsers, testUsers)
	u.updateStorageQuota(next, limits)
	u.refreshCosts(next, nowMs)
	if next.Overrides.SizeVT() == 0 {
		next.Overrides = nil
	}
	if proto.Equal(next, u.Universe) {
		return false
	}
	u.Universe = next
	return true
}

// publishUniverse calls updateQuotas, and increments the directory's version if u has changed.
func (m *Machine) publishUniverse(u *universe, next *pb.Universe) Outcome {
	if u.updateQuotas(next, m.s.NowMs) {
		m.s.DirectoryVersion++
	}
	m.dueMs = min(m.dueMs, u.dueMs)
	return Outcome{Universe: u.Universe}
}

func (m *Machine) createUniverse(index uint64, req *pb.CreateUniverseRequest) Outcome {
	id := req.Universe
	switch {
	case m.universes[id] != nil:
		return Outcome{Err: pb.Errorf(pb.Status_DataUpdateConflict, pb.Cause_ALREADY_EXISTS, "universe %d already exists", id)}
	case m.isErasingLocked(id):
		return Outcome{Err: pb.Unavailablef("the data of the deleted universe %d is still being erased", id)}
	case len(m.universes) >= MaxUniverses:
		return Outcome{Err: pb.Invalidf("the cluster has %d universes, which is the limit; delete one first", MaxUniverses)}
	case len(m.s.Deletions) >= m.getMaxDeletions():
		return Outcome{Err: pb.Unavailablef("the data of %d deleted universes is still being erased", MaxUniverses)}
	}
	m.addUniverse(index, id)
	return m.publishUniverse(m.universes[id], &pb.Universe{
		Id: id, Users: req.Users, LifetimeUsers: req.LifetimeUsers, LimitsOff: req.LimitsOff, Overrides: req.Overrides, Label: req.Label,
	})
}

func (m *Machine) addUniverse(index uint64, id int64) {
	record := &peerv1.UniverseRecord{}
	m.s.Universes[id], m.universes[id] = record, newUniverse(record)
	m.addSpaces(index, id)
}

// addSpaces gives a universe the spaces that it lacks.
func (m *Machine) addSpaces(index uint64, id int64) {
	record := m.s.Universes[id]
	for _, space := range ListSpaces(m.s.Layout, id)[len(record.Spaces):] {
		groups := len(ListGroups(m.s.Layout, space.Scope))
		record.Spaces = append(record.Spaces, &peerv1.SpaceRecord{Ledger: &peerv1.Ledger{
			Universe: id, Scope: space.Scope, Generation: index,
			HeldBytes: make([]int64, groups), AllowanceBytes: make([]int64, groups),
		}})
	}
}

func (m *Machine) updateUniverse(req *pb.UpdateUniverseRequest) Outcome {
	u := m.universes[req.Universe]
	if u == nil {
		return Outcome{Err: pb.NoUniverse(req.Universe)}
	}
	next := proto.CloneOf(u.Universe)
	if req.Users != nil {
		next.Users = *req.Users
	}
	if req.LifetimeUsers != nil {
		next.LifetimeUsers = *req.LifetimeUsers
	}
	if req.LimitsOff != nil {
		next.LimitsOff = *req.LimitsOff
	}
	if next.Overrides == nil {
		next.Overrides = &pb.Limits{}
	}
	overrides := next.Overrides.ProtoReflect()
	for _, name := range req.ResetLimits {
		if field := overrides.Descriptor().Fields().ByName(protoreflect.Name(name)); field != nil {
			overrides.Clear(field)
		}
	}
	proto.Merge(next.Overrides, req.Overrides)
	costs.SetBudgets(next, req.Budgets)
	return m.publishUniverse(u, next)
}

func (m *Machine) deleteUniverse(index uint64, id int64) Outcome {
	if m.universes[id] == nil {
		return Outcome{Err: pb.NoUniverse(id)}
	}
	delete(m.universes, id)
	delete(m.s.Universes, id)
	for _, space := range ListSpaces(m.s.Layout, id) {
		m.s.Deletions = append(m.s.Deletions, &peerv1.FlushRecord{
			Universe: id, Scope: space.Scope, Generation: index, Deletion: true,
		})
	}
	m.s.DirectoryVersion++
	return Outcome{}
}

// Universe returns a universe, or nil.
func (m *Machine) Universe(id int64) *pb.Universe {
	m.mu.Lock()
	defer m.mu.Unlock()
	if u := m.universes[id]; u != nil {
		return u.buildDescription()
	}
	return nil
}

// IsErasing reports whether a deleted universe may still have data, so that its id is not yet free.
func (m *Machine) IsErasing(id int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.isErasingLocked(id)
}

func (m *Machine) isErasingLocked(id int64) bool {
	return slices.ContainsFunc(m.s.Deletions, func(f *peerv1.FlushRecord) bool { return f.Universe == id })
}
