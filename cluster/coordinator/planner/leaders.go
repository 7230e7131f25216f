package planner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/playshard/playshard/node/clustertime"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// balanceLeaders changes preferred leaders: first away from nodes that are leaving or have a skewed clock, and
// then to equalize the counts, the coordinator last. Equalizing waits for replica moves, which could undo it.
func (d layoutBuilder) balanceLeaders() string {
	for _, g := range d.Layout.Groups() {
		candidates, isLeaving := d.listLeaderCandidates(g), !d.shouldHostReplicas(g.PreferredLeader) || !retainsReplica(g, g.PreferredLeader)
		if isLeaving && len(candidates) == 0 {
			candidates = d.listRunningVoters(g)
		}
		if len(candidates) > 0 && (isLeaving || HasSkewedClock(d.Reports[g.PreferredLeader])) {
			return setPreferredLeader(g, d.findLeastLoaded(g, candidates))
		}
	}
	if slices.ContainsFunc(d.Layout.Groups(), func(g *peerv1.Layout_Group) bool { return !d.isStable(g) }) {
		return ""
	}
	memory := d.Layout.MemoryGroups
	for _, groups := range [][]*peerv1.Layout_Group{memory, d.Layout.DurableGroups} {
		for _, node := range d.Layout.Nodes {
			if to := d.shiftLeadership(groups, node, countPreferredLeaders(groups, node)-2, map[string]bool{node: true}); to != "" {
				return fmt.Sprintf("node %s is to lead one group fewer, and node %s one more", node, to)
			}
		}
	}
	g := d.Layout.Coordinator
	if candidates := d.listLeaderCandidates(g); len(candidates) > 0 && countPreferredLeaders(memory, d.findLeastLoaded(g, candidates)) < countPreferredLeaders(memory, g.PreferredLeader) {
		return setPreferredLeader(g, d.findLeastLoaded(g, candidates))
	}
	return ""
}

func setPreferredLeader(g *peerv1.Layout_Group, node string) string {
	g.PreferredLeader = node
	return fmt.Sprintf("%s is to be led by %s", g.Id, node)
}

// shiftLeadership makes from the preferred leader of one fewer of groups, and returns the node that gains one,
// which led at most limit. If the two share no group, it shifts one group along each edge of a path between them.
func (d layoutBuilder) shiftLeadership(groups []*peerv1.Layout_Group, from string, limit int, seen map[string]bool) string {
	if limit < 0 {
		return ""
	}
	led := filterSlice(groups, func(g *peerv1.Layout_Group) bool { return g.PreferredLeader == from })
	for _, g := range led {
		if candidates := d.listLeaderCandidates(g); len(candidates) > 0 && countPreferredLeaders(groups, d.findLeastLoaded(g, candidates)) <= limit {
			g.PreferredLeader = d.findLeastLoaded(g, candidates)
			return g.PreferredLeader
		}
	}
	for _, g := range led {
		for _, via := range d.listLeaderCandidates(g) {
			if seen[via] {
				continue
			}
			seen[via] = true
			if to := d.shiftLeadership(groups, via, limit, seen); to != "" {
				g.PreferredLeader = via
				return to
			}
		}
	}
	return ""
}

// listLeaderCandidates returns the nodes that may become the preferred leader of g.
func (w ClusterState) listLeaderCandidates(g *peerv1.Layout_Group) []string {
	return filterSlice(w.listRunningVoters(g), func(node string) bool { return !HasSkewedClock(w.Reports[node]) })
}

// HasSkewedClock reports whether a node's wall clock is too far from the cluster time for it to lead. report may be nil.
func HasSkewedClock(report *peerv1.NodeReport) bool {
	return clustertime.IsSkewed(time.Duration(report.GetClockOffsetMs()) * time.Millisecond)
}

// listRunningVoters returns the nodes that should host replicas and have a running voter of g.
func (w ClusterState) listRunningVoters(g *peerv1.Layout_Group) (nodes []string) {
	for _, r := range w.filterByHealth(g, running) {
		if isVoter(r) && w.shouldHostReplicas(r.Node) {
			nodes = append(nodes, r.Node)
		}
	}
	return nodes
}

func (w ClusterState) findLeastLoaded(g *peerv1.Layout_Group, nodes []string) string {
	return slices.MinFunc(nodes, func(a, b string) int {
		return cmp.Compare(countPreferredLeaders(w.listPeerGroups(g), a), countPreferredLeaders(w.listPeerGroups(g), b))
	})
}

// countPreferredLeaders counts the groups whose preferred leader is node.
func countPreferredLeaders(groups []*peerv1.Layout_Group, node string) int {
	return countMatches(groups, func(g *peerv1.Layout_Group) bool { return g.PreferredLeader == node })
}
