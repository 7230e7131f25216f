package reconciler

import (
	"slices"
	"time"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// IsCaughtUp reports whether every replica has caught up, or had within CatchUpGrace. A follower cannot tell
// for a few heartbeats after each change of leader, which should not take its node out of service.
func (r *Reconciler) IsCaughtUp() bool {
	layout, last := r.cfg.Directories.Layout(), r.caughtUpAt.Load()
	member := layout.FindMember(r.cfg.Node)
	if member.GetIncarnation() != r.cfg.Incarnation() {
		return false
	}
	if !slices.ContainsFunc(r.controllers(), func(c *replicaController) bool { return c.isBehind(layout, member, last == nil) }) {
		r.caughtUpAt.Store(new(time.Now()))
		return true
	}
	return last != nil && time.Since(*last) < r.cfg.CatchUpGrace
}

// HasBeenCaughtUp reports whether IsCaughtUp has been true since the start.
func (r *Reconciler) HasBeenCaughtUp() bool { return r.caughtUpAt.Load() != nil }

// isBehind reports whether the group keeps the node from being ready. A node that has just started must
// first replace the replicas that it may have lost, or a rolling restart could continue too soon.
// Later moves do not take it out of service.
func (c *replicaController) isBehind(layout *peerv1.Layout, member *peerv1.Layout_Node, isStarting bool) bool {
	g, running := layout.FindGroup(c.groupID), c.running.Load()
	switch local := c.findLocalReplica(g); {
	case len(g.GetReplicas()) == 0, g.Phase == peerv1.Layout_STARTING: // It has no partition.
		return false
	case local == nil:
		isUnderReplicated := len(g.GetReplicas()) < planner.ReplicasPerGroup && member.Intent == peerv1.Layout_KEEP
		return isStarting && (isUnderReplicated || g.FindReplica(c.cfg.Node) != nil)
	case local.Role != peerv1.Layout_VOTER:
		return isStarting
	}
	return g.Phase != peerv1.Layout_SERVING || running == nil || !running.CaughtUp()
}
