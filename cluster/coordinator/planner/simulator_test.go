package planner_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/coordinator"
	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// simulator models a cluster, with raft reduced to the set of voters and each log to its length. Its coordinator
// can always commit a step, which tests the planner harder than a real one does.
type simulator struct {
	t       require.TestingT
	layout  *peerv1.Layout
	nodes   map[string]*simNode
	groups  map[string]*simGroup
	overdue bool // Every timeout has expired.
	serial  int
	copies  int // Replicas that have been added.
	// Every node is configured with these group counts.
	memoryGroups, durableGroups int
}

type simNode struct {
	incarnation      string
	up               bool
	resourcePressure string
	appliedLayout    *peerv1.Layout
	stored           map[string]*simReplica
}

type simReplica struct {
	incarnation   string
	epoch         uint64
	last, synced  uint64
	suspect, runs bool
}

type simGroup struct {
	voters             map[string]string // Incarnations, by node.
	committed          uint64
	durable            uint64 // Every voter that has it has fsynced it.
	reconciledRevision uint64
}

// newSimulator returns a cluster with memoryGroups and one durable group or, if memoryGroups is 0, one whose groups
// follow its nodes.
func newSimulator(t require.TestingT, nodes, memoryGroups int) *simulator {
	s := &simulator{t: t, nodes: map[string]*simNode{}, groups: map[string]*simGroup{}, memoryGroups: memoryGroups, durableGroups: min(memoryGroups, 1)}
	var initialMembers []replica.ID
	for range nodes {
		name := s.addNode()
		initialMembers = append(initialMembers, replica.ID{Node: name, Incarnation: s.nodes[name].incarnation})
	}
	s.layout = coordinator.NewInitialDirectory(initialMembers, planner.Shape{Partitions: 64, MemoryGroups: memoryGroups, DurableGroups: s.durableGroups}, "key").Layout
	for _, n := range s.layout.Members {
		n.MemoryGroups, n.DurableGroups = uint32(s.memoryGroups), uint32(s.durableGroups)
	}
	for _, g := range s.layout.Groups() {
		s.initGroup(g)
	}
	s.deliverAll()
	return s
}

func (s *simulator) initGroup(g *peerv1.Layout_Group) {
	s.groups[g.Id] = &simGroup{voters: map[string]string{}}
	for _, r := range g.Replicas {
		s.groups[g.Id].voters[r.Node] = r.Incarnation
	}
}

func (s *simulator) listNodeNames() []string { return slices.Sorted(maps.Keys(s.nodes)) }

func (s *simulator) addNode() string {
	name := fmt.Sprintf("n%02d", len(s.nodes)+1)
	s.wipeNode(name)
	return name
}

func (s *simulator) wipeNode(name string) {
	s.serial++
	s.nodes[name] = &simNode{incarnation: fmt.Sprint("i", s.serial), up: true, stored: map[string]*simReplica{}}
}

func (s *simulator) cutPower(name string) {
	for id, r := range s.nodes[name].stored {
		if strings.HasPrefix(id, "memory-") {
			r.last, r.suspect, r.runs = r.synced, true, false
		}
	}
}

// deliverLayout has a node act on the layout.
func (s *simulator) deliverLayout(name string) {
	n := s.nodes[name]
	if !n.up {
		return
	}
	n.appliedLayout = s.layout
	for _, g := range slices.Concat(s.layout.Groups(), s.layout.RetiredGroups) {
		own, r := g.FindReplica(name), n.stored[g.Id]
		switch isLocal := own.BelongsTo(n.incarnation); {
		case !isLocal && !planner.IsRecovering(g):
			delete(n.stored, g.Id)
		case !isLocal || g.Frozen():
			if r != nil {
				r.runs = false
			}
		case r != nil && r.incarnation == own.Incarnation:
		case own.Incarnation == g.Founder && g.Source != "":
			require.Equal(s.t, g.Source, r.incarnation)
			n.stored[g.Id] = &simReplica{incarnation: own.Incarnation, epoch: g.Epoch, last: r.last, synced: r.last, runs: true}
		default:
			n.stored[g.Id] = &simReplica{incarnation: own.Incarnation, epoch: g.Epoch, runs: true}
		}
	}
}

func (s *simulator) deliverAll() {
	for _, name := range s.listNodeNames() {
		s.deliverLayout(name)
	}
}

func (s *simulator) findRunningReplica(group, node, incarnation string) *simReplica {
	if r := s.nodes[node].stored[group]; s.nodes[node].up && r != nil && r.runs && r.incarnation == incarnation {
		return r
	}
	return nil
}

// findQuorum returns the voters that run, if they are a majority.
func (s *simulator) findQuorum(group string, voters map[string]string) (live []string) {
	for _, node := range slices.Sorted(maps.Keys(voters)) {
		if s.findRunningReplica(group, node, voters[node]) != nil {
			live = append(live, node)
		}
	}
	if 2*len(live) <= len(voters) {
		return nil
	}
	return live
}

func (s *simulator) findLeader(g *peerv1.Layout_Group) string {
	live := s.findQuorum(g.Id, s.groups[g.Id].voters)
	if slices.Contains(live, g.PreferredLeader) {
		return g.PreferredLeader
	}
	for _, node := range live {
		if g.FindReplica(node).GetRole() != peerv1.Layout_LEAVING {
			return node
		}
	}
	return ""
}

// commitEntry commits an entry on a bare majority, if there is one.
func (s *simulator) commitEntry(id string) {
	group := s.groups[id]
	if live := s.findQuorum(id, group.voters); live != nil {
		group.committed++
		for _, node := range live[:len(group.voters)/2+1] {
			s.nodes[node].stored[id].last = group.committed
		}
	}
}

// fsyncGroup commits an entry, and then fsyncs the group's log on every machine that is up.
func (s *simulator) fsyncGroup(id string) {
	s.commitEntry(id)
	if s.findQuorum(id, s.groups[id].voters) == nil {
		return
	}
	s.groups[id].durable = s.groups[id].committed
	for _, n := range s.nodes {
		if r := n.stored[id]; r != nil && n.up && r.runs {
			r.synced = r.last
		}
	}
}

// reconcileMembers makes one change to a group's voters, as its leader would.
func (s *simulator) reconcileMembers(g *peerv1.Layout_Group) {
	group, leader := s.groups[g.Id], s.findLeader(g)
	if leader == "" || s.nodes[leader].appliedLayout.FindGroup(g.Id).GetRevision() != g.Revision {
		return
	}
	for _, r := range g.Replicas {
		next := maps.Clone(group.voters)
		switch _, votes := next[r.Node]; {
		case votes && r.Role == peerv1.Layout_LEAVING:
			delete(next, r.Node)
		case !votes && r.Role != peerv1.Layout_LEAVING && s.findRunningReplica(g.Id, r.Node, r.Incarnation) != nil:
			next[r.Node] = r.Incarnation
		default:
			continue
		}
		if s.findQuorum(g.Id, next) != nil {
			group.voters = next
			s.fsyncGroup(g.Id)
			return
		}
	}
	if !slices.ContainsFunc(g.Replicas, func(r *peerv1.Layout_Replica) bool {
		return (r.Role == peerv1.Layout_LEAVING) == (group.voters[r.Node] != "")
	}) {
		group.reconciledRevision = g.Revision
	}
}

func (s *simulator) buildClusterState() planner.ClusterState {
	reports := map[string]*peerv1.NodeReport{}
	for name, n := range s.nodes {
		if n.up {
			reports[name] = s.buildReport(name, n)
		}
	}
	w := planner.NewClusterState(s.layout, reports, 1)
	w.Overdue, w.Stalled = map[string]bool{}, map[string]bool{}
	for name, n := range s.nodes {
		w.Overdue[name] = s.overdue && !n.up
	}
	for _, g := range s.layout.Groups() {
		w.Stalled[g.Id] = s.overdue && w.IsWaitingForReport(g)
	}
	return w
}

func (s *simulator) buildReport(name string, n *simNode) *peerv1.NodeReport {
	report := &peerv1.NodeReport{
		Name: name, Incarnation: n.incarnation, AcceptsLeadership: true, Ready: true, ResourcePressure: n.resourcePressure,
		MemoryGroups: uint32(s.memoryGroups), DurableGroups: uint32(s.durableGroups),
		LeaderTerms: map[string]uint64{}, Replicas: map[string]*peerv1.ReplicaReport{},
	}
	if n.appliedLayout == nil {
		return report
	}
	report.LayoutRevision = n.appliedLayout.Revision
	for _, g := range slices.Concat(n.appliedLayout.Groups(), n.appliedLayout.RetiredGroups) {
		description, group := &peerv1.ReplicaReport{Revision: g.Revision}, s.groups[g.Id]
		report.Replicas[g.Id] = description
		r := n.stored[g.Id]
		if r == nil {
			continue
		}
		description.Incarnation, description.Epoch, description.LastIndex = r.incarnation, r.epoch, r.last
		switch {
		case r.suspect:
			description.Condition = peerv1.ReplicaReport_SUSPECT
		case !r.runs:
			description.Condition = peerv1.ReplicaReport_STOPPED
		default:
			description.Condition, description.Voters = peerv1.ReplicaReport_RUNNING, slices.Collect(maps.Values(group.voters))
		}
		if s.findLeader(s.layout.FindGroup(g.Id)) == name {
			report.LeaderTerms[g.Id], description.MembersReconciled = peerv1.CombineWithEpoch(r.epoch, 1), group.reconciledRevision == g.Revision
		}
	}
	return report
}

// applyNextStep applies the planner's next step, and reports whether there was one.
func (s *simulator) applyNextStep() bool {
	w := s.buildClusterState()
	step := w.PlanNextStep()
	if repairs := w.PlanRepairs(); step == nil && len(repairs) > 0 {
		step = repairs[0]
	}
	if step == nil && w.NeedsOwnerVerification() {
		step = w.VerifyOwners(nil)
	} else if step == nil {
		step = w.AdvanceMoves(w.Layout.Moves)
	}
	s.applyStep(step)
	return step != nil
}

// applyStep checks that step is safe, and applies it.
func (s *simulator) applyStep(step *planner.Step) {
	if step == nil {
		return
	}
	require.Equal(s.t, s.layout.Revision+1, step.Layout.Revision)
	for _, g := range step.Layout.Groups() {
		before := s.layout.FindGroup(g.Id)
		require.Len(s.t, slices.Compact(slices.Sorted(slices.Values(g.Nodes()))), len(g.Replicas), "two replicas share a node")
		if len(before.GetReplicas()) == 0 {
			s.initGroup(g)
			continue
		}
		if g.Epoch != before.Epoch {
			s.checkRecovery(before, g, step)
			continue
		}
		s.copies += max(0, len(g.Replicas)-len(before.Replicas))
		group, staying := s.groups[g.Id], map[string]string{}
		for node, incarnation := range group.voters {
			require.Equal(s.t, incarnation, g.FindReplica(node).GetIncarnation(), "a voter would be dropped: %s", step.Reason)
			if g.FindReplica(node).Role != peerv1.Layout_LEAVING {
				staying[node] = incarnation
			}
		}
		for _, r := range g.Replicas {
			require.True(s.t, r.Role != peerv1.Layout_VOTER || group.voters[r.Node] == r.Incarnation, "%v has no vote: %s", r, step.Reason)
			if r.Role == peerv1.Layout_LEAVING && before.FindReplica(r.Node).Role != r.Role && !before.Moving() {
				require.NotNil(s.t, s.findQuorum(g.Id, staying), "no quorum would be left: %s", step.Reason)
			}
		}
	}
	for partition, index := range step.Layout.PartitionTable() {
		require.NotNil(s.t, step.Layout.StoreGroup(int(index)), "partition %d has no group: %s", partition, step.Reason)
	}
	for _, move := range step.Layout.Moves {
		source, target := step.Layout.StoreGroup(int(move.Source)), step.Layout.StoreGroup(int(move.Target))
		mayCommit := move.Step == peerv1.Layout_Move_COPYING || move.Step == peerv1.Layout_Move_FREEZING
		require.False(s.t, mayCommit && (source.Phase != peerv1.Layout_SERVING || target.Phase != peerv1.Layout_SERVING), "%v may commit: %s", move, step.Reason)
	}
	s.layout = step.Layout
}

func (s *simulator) checkRecovery(before, g *peerv1.Layout_Group, step *planner.Step) {
	group, initialMember, last := s.groups[g.Id], g.Replicas[0], uint64(0)
	if g.Source != "" {
		last = s.nodes[initialMember.Node].stored[g.Id].last
	}
	if before.Phase != peerv1.Layout_FORCED {
		require.NotContains(s.t, g.Id, "durable", "re-formed without the operator")
		require.Nil(s.t, s.findQuorum(g.Id, group.voters), "the old epoch can still commit: %s", step.Reason)
		require.GreaterOrEqual(s.t, last, group.durable, "more than the unsynced tail is lost: %s", step.Reason)
	}
	if last < group.committed {
		require.Greater(s.t, g.Losses, before.Losses, "a loss goes unreported: %s", step.Reason)
	}
	s.groups[g.Id] = &simGroup{voters: map[string]string{initialMember.Node: initialMember.Incarnation}, committed: last, durable: last}
}

// runUntilIdle runs the cluster until nothing more happens.
func (s *simulator) runUntilIdle() {
	for idle, rounds := 0, 0; idle < 4; rounds++ {
		require.Less(s.t, rounds, 2000, "the planner does not converge")
		s.deliverAll()
		for _, g := range s.layout.Groups() {
			s.reconcileMembers(g)
		}
		if idle++; s.applyNextStep() {
			idle = 0
		}
	}
}
