package reconciler

import (
	"google.golang.org/protobuf/proto"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

var pressureNames = map[peerv1.ResourcePressure]string{peerv1.ResourcePressure_MEMORY: "memory", peerv1.ResourcePressure_DISK: "disk"}

// FillReport sets the fields of report that describe the node's replicas and resources.
func (r *Reconciler) FillReport(report *peerv1.NodeReport) {
	report.Name, report.Incarnation, report.ClusterId = r.cfg.Node, r.cfg.Incarnation(), r.cfg.InitialLayout.ClusterId
	directory := r.cfg.Directories.SavedDirectory()
	report.DirectoryVersion, report.LayoutRevision = directory.Version, directory.Layout.Revision
	report.ResourcePressure, report.Capacity = pressureNames[r.cfg.Host.ResourcePressure()], r.reportCapacity()
	report.Replicas, report.LeaderTerms = map[string]*peerv1.ReplicaReport{}, map[string]uint64{}
	for _, c := range r.controllers() {
		if replicaReport := c.buildReport(); replicaReport != nil {
			report.Replicas[c.groupID] = replicaReport
		}
	}
	for _, running := range r.ListReplicas() {
		if term, isLeader := running.GetLeaderTerm(); isLeader {
			report.LeaderTerms[running.GroupID] = term
		}
	}
}

// buildReport returns nil until reconcileReplica has first succeeded.
func (c *replicaController) buildReport() *peerv1.ReplicaReport {
	report := proto.CloneOf(c.lastReport.Load())
	running := c.running.Load()
	if report.GetCondition() != peerv1.ReplicaReport_RUNNING {
		return report
	} else if running == nil || running.Self.Incarnation != report.Incarnation {
		return nil // It is between two revisions.
	}
	for _, member := range running.Members() {
		if member.Voter {
			report.Voters = append(report.Voters, member.ID.Incarnation)
		}
	}
	if running.Store != nil {
		report.WriteRejection, report.SerialEpoch = running.Store.DescribeWriteRejection(), running.Store.GetSerialEpoch()
	}
	applied := c.appliedMembers.Load()
	report.MembersReconciled = applied != nil && applied.Revision == report.Revision
	if running.Store == nil || running.Leader() == "" { // Only then are logs compared.
		stored, _, err := c.cfg.Host.InspectReplica(c.groupID)
		if err != nil {
			return nil
		}
		report.LastTerm, report.LastIndex = stored.LastTerm, stored.LastIndex
	}
	return report
}

// reportCapacity returns the memory and disk that the replicas use, and the node's limits.
func (r *Reconciler) reportCapacity() *peerv1.Capacity {
	account := r.cfg.Host.Memory()
	capacity := &peerv1.Capacity{
		MemoryLimitBytes: account.Limit(), SpareDiskBytes: r.cfg.Host.SpareDiskBytes(), Replicas: map[string]*peerv1.Capacity_Replica{},
	}
	var estimatedBytes int64
	for _, group := range r.ListReplicas() {
		if group.Store != nil {
			items, results := group.Store.EstimateHeapBytes()
			capacity.Replicas[group.GroupID] = &peerv1.Capacity_Replica{MemoryBytes: items + results, DiskBytes: group.Store.EstimateDiskBytes()}
			estimatedBytes += items + results
		}
	}
	// A replica that has just been loaded is in the estimate before any collection has measured it.
	capacity.LiveMemoryBytes = max(account.MeasureLiveBytes(), estimatedBytes)
	return capacity
}
