package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// needsIntervention reports whether g stays down until nodes return or an operator recovers it.
func (w ClusterState) needsIntervention(g *peerv1.Layout_Group) bool {
	isRecovering := w.canRecoverAutomatically(g) && len(w.filterByHealth(g, unreported)) == 0
	if g == w.Layout.Coordinator {
		isRecovering = w.SelectRecoveryNode() != ""
	}
	return w.lacksQuorum(g) && !w.hasPendingReport(g) && !isRecovering
}

// ListRecoverableGroups describes the groups that an operator may recover.
func (w ClusterState) ListRecoverableGroups() (groups []*pb.RecoverResponse_Group) {
	for _, g := range filterSlice(w.Layout.Groups(), w.needsIntervention) {
		source := w.selectSource(g)
		groups = append(groups, &pb.RecoverResponse_Group{Id: g.Id, Source: source, Extent: w.describeLoss(g, source)})
	}
	return groups
}

// ForceRecovery returns a step that starts the recovery of those store groups in ids that need intervention, or
// nil if there are none.
func (w ClusterState) ForceRecovery(ids []string) *Step {
	d := w.newBuilder()
	var forced []string
	for _, g := range d.Layout.StoreGroups() {
		if slices.Contains(ids, g.Id) && d.needsIntervention(g) {
			d.setPhase(g, peerv1.Layout_FORCED)
			forced = append(forced, g.Id)
		}
	}
	if len(forced) == 0 {
		return nil
	}
	return d.buildStep("the operator recovers " + strings.Join(forced, ", "))
}

// SelectRecoveryNode returns the node that may recover the coordinator without an operator, or "". That requires a
// report on every replica, and enough running replicas that nothing is lost, such as one of two.
func (w ClusterState) SelectRecoveryNode() string {
	g := w.Layout.Coordinator
	left := w.filterByHealth(g, running)
	if !w.lacksQuorum(g) || len(w.filterByHealth(g, running, lost)) < len(g.Replicas) || len(left) == len(g.Replicas) || !intersectsEveryQuorum(g, left) {
		return ""
	}
	source := w.selectSource(g)
	for _, voter := range w.getReport(g, source).Voters {
		if !slices.ContainsFunc(g.Replicas, func(r *peerv1.Layout_Replica) bool { return r.Incarnation == voter }) {
			return "" // The log knows of a move that the layout does not.
		}
	}
	return source
}

// RecoverCoordinator returns the first directory of the coordinator's next epoch. base is the directory of
// w.Layout. The result's version and revision are above any that the previous epoch can have reached.
func (w ClusterState) RecoverCoordinator(base *peerv1.Directory) (recovered *peerv1.Directory, reason string) {
	d := w.newBuilder()
	d.Layout.Revision = peerv1.CombineWithEpoch(d.Layout.Coordinator.Epoch+1, 0)
	if w.describeLoss(w.Layout.Coordinator, "") != extentNone && w.mayLackLaterLayout() {
		d.Layout.RescuedRevisions = append(d.Layout.RescuedRevisions, w.Layout.Revision)
		d.Layout.RaiseSerialEpochs(findMaxSerialEpoch(w.Layout) + maxUnrecordedRecoveries)
	}
	reason = d.forceNewConfiguration(d.Layout.Coordinator)
	recovered = proto.CloneOf(base)
	recovered.Layout, recovered.Version, recovered.RescuedVersion = d.Layout, d.Layout.Revision, cmp.Or(base.RescuedVersion, base.Version)
	return recovered, reason
}

// DescribeProblem says why a group does not serve, or returns "".
func (w ClusterState) DescribeProblem(g *peerv1.Layout_Group) string {
	switch {
	case g.Phase == peerv1.Layout_SERVING && w.FindLeader(g) != "", g.Phase == peerv1.Layout_STARTING && !w.needsIntervention(g):
		return ""
	case w.needsIntervention(g) && w.canRecoverAutomatically(g) && len(w.filterByHealth(g, suspect, lost)) > 0:
		return fmt.Sprintf("it has lost its majority (%s); it will be re-formed after a short wait for the nodes that are down", w.describeFailedReplicas(g))
	case w.needsIntervention(g):
		return fmt.Sprintf("it has lost its majority (%s); start what is down or, if that is gone for good, run `playshard recover`", w.describeFailedReplicas(g))
	case g.Frozen() && w.hasPendingReport(g):
		return "it is being re-formed, and waits for a node that is up to read its log; if this lasts, see the nodes' logs"
	case g.Phase != peerv1.Layout_SERVING || w.lacksQuorum(g) && !w.hasPendingReport(g):
		return "it is being re-formed"
	}
	return "it is electing a leader"
}

func (w ClusterState) describeFailedReplicas(g *peerv1.Layout_Group) string {
	descriptions := map[replicaHealth]string{unreported: "is down", suspect: "lost power", lost: "lost its log"}
	var list []string
	for _, r := range w.filterByHealth(g, unreported, suspect, lost) {
		if w.getReport(g, r.Node).GetDiverged() {
			list = append(list, r.Node+" has writes that a rollback took from the others")
		} else {
			list = append(list, r.Node+" "+descriptions[w.getHealth(g, r)])
		}
	}
	return strings.Join(list, ", ")
}
