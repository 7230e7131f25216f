// Package planner decides where partitions, replicas and leaders go. It does no I/O and reads no clock.
//
// A plan is never stored. Each step follows from the layout and from what the nodes report, so any coordinator
// leader can plan the next one. A group has at most one replica joining at a time, and removes one only when it
// has one too many, or has lost it already.
package planner

import (
	"maps"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// ReplicasPerGroup is how many replicas a group has, given that many nodes.
const ReplicasPerGroup = 3

// ClusterState is the layout and the nodes' reports at one point in time.
type ClusterState struct {
	Layout *peerv1.Layout
	// Reports has the nodes that are up, members or not, by name.
	Reports map[string]*peerv1.NodeReport
	// Overdue has the nodes that have been down for longer than the grace period.
	Overdue map[string]bool
	// Stalled has the groups whose wait for a replica's report has timed out.
	Stalled map[string]bool
	// ReshapeBlocker says why no partition may start to move, and no group be added or retired. It is usually "".
	ReshapeBlocker string
	// PeakRequests has each partition's recent peak of requests a minute. It counts if it is above the reported rate.
	PeakRequests map[uint32]float64
	// IsImbalanceOverdue means that IsImbalanced has been true for too long to be a burst.
	IsImbalanceOverdue bool
	NowMs              int64

	// unpublishedRevisions is how far a builder's Layout.Revision is ahead of the one that nodes can report.
	unpublishedRevisions uint64
}

// NewClusterState returns a state in which no timeout has expired. It deletes from reports those of removed nodes,
// even if one has the name of a member.
func NewClusterState(layout *peerv1.Layout, reports map[string]*peerv1.NodeReport, nowMs int64) ClusterState {
	maps.DeleteFunc(reports, func(name string, report *peerv1.NodeReport) bool {
		return layout.HasRemoved(name, report.Incarnation)
	})
	return ClusterState{Layout: layout, Reports: reports, NowMs: nowMs}
}

// Step is the next layout.
type Step struct {
	Layout *peerv1.Layout
	// Reason says what changes, for a log.
	Reason string
	// Repair is a group that the step lets serve. It must first be sent its flushes and its partitions.
	Repair *peerv1.Layout_Group
}

// layoutBuilder is a ClusterState whose layout is a mutable copy, at the next revision.
type layoutBuilder struct{ ClusterState }

func (w ClusterState) newBuilder() layoutBuilder {
	w.Layout = proto.CloneOf(w.Layout)
	w.Layout.Revision++
	w.unpublishedRevisions++
	return layoutBuilder{w}
}

// PlanNextStep returns the most urgent step that is safe, or nil if there is none for now.
func (w ClusterState) PlanNextStep() *Step {
	d := w.newBuilder()
	for _, rule := range []func() string{
		d.recordSerialEpochs, d.admitNode, d.markNodeDead, d.recordGroupCounts, d.forEachGroup(d.recoverFrozenGroup), d.forEachGroup(d.freezeGroup), d.forEachGroup(d.finishMove), d.forEachGroup(d.removeDivergedReplica), d.forEachGroup(d.removeFailedReplica),
		d.forEachGroup(d.removeExtraReplica), d.forEachGroup(d.addMissingReplica), d.finishNodeRemoval, d.migrateFormat1,
		d.addGroups, d.retireGroups, d.balanceReplicas, d.balanceLeaders, d.startMoves,
	} {
		if reason := rule(); reason != "" {
			return d.buildStep(reason)
		}
	}
	return nil
}

// PlanRepairs returns a step for each new or recovered store group that has a leader and does not serve yet. They
// are alternatives: each is of the next revision.
//
// A repair deletes the partitions that the group does not own. So the source of a committed move waits until the
// target has proved that it has the partition.
func (w ClusterState) PlanRepairs() (steps []*Step) {
	for _, g := range w.Layout.StoreGroups() {
		if g.NeedsRepair() && w.hasLeaderWithQuorum(g) && !w.awaitsActivation(g) {
			d := w.newBuilder()
			d.setPhase(d.Layout.FindGroup(g.Id), peerv1.Layout_SERVING)
			step := d.buildStep(g.Id + " serves")
			step.Repair = g
			steps = append(steps, step)
		}
	}
	return steps
}

// IsBalanced reports whether every move is done, and every group is led by its preferred leader.
func (w ClusterState) IsBalanced() bool {
	if len(w.Layout.Moves) > 0 || w.NeedsOwnerVerification() {
		return false
	}
	for name, report := range w.Reports {
		if w.Layout.FindMember(name) != nil && !w.isCurrent(report) {
			return false
		}
	}
	for _, g := range w.Layout.Groups() {
		if !w.isStable(g) || w.FindLeader(g) != g.PreferredLeader {
			return false
		}
		for name := range w.Reports {
			if w.Layout.FindMember(name) != nil && w.getReport(g, name) == nil {
				return false
			}
		}
	}
	w.ReshapeBlocker = "" // A move that has to wait is still due.
	return w.PlanNextStep() == nil
}

// forEachGroup returns a rule that tries rule on each group, and stops at the first that it changes.
func (d layoutBuilder) forEachGroup(rule func(*peerv1.Layout_Group) string) func() string {
	return func() string {
		for _, g := range d.Layout.Groups() {
			if reason := rule(g); reason != "" {
				return reason
			}
		}
		return ""
	}
}

func (d layoutBuilder) buildStep(reason string) *Step {
	d.Layout.Nodes = nil
	for _, n := range d.Layout.Members {
		if !n.Dead {
			d.Layout.Nodes = append(d.Layout.Nodes, n.Name)
		}
	}
	return &Step{Layout: d.Layout, Reason: reason}
}

// setPhase also aborts the uncommitted moves of a group that stops serving, because it may lose their steps.
func (d layoutBuilder) setPhase(g *peerv1.Layout_Group, phase peerv1.Layout_Phase) {
	g.Phase, g.Revision = phase, d.Layout.Revision
	if phase != peerv1.Layout_SERVING {
		d.abortMoves(d.listMovesOf(g))
	}
}

// revisionBase is the base of the revision in a replica's incarnation.
const revisionBase = 36

// newReplica returns a replica whose incarnation has never been used.
func (d layoutBuilder) newReplica(node string, role peerv1.Layout_Role) *peerv1.Layout_Replica {
	incarnation := d.Reports[node].Incarnation + "." + strconv.FormatUint(d.Layout.Revision, revisionBase)
	return &peerv1.Layout_Replica{Node: node, Incarnation: incarnation, Role: role}
}

func countMatches[T any](list []T, matches func(T) bool) (count int) {
	for _, item := range list {
		if matches(item) {
			count++
		}
	}
	return count
}

func filterSlice[T any](list []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !matches(item) })
}

// takeLast returns the last limit elements of list.
func takeLast[T any](list []T, limit int) []T { return list[max(0, len(list)-limit):] }
