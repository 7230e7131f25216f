package reconciler

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const membersTimeout = 5 * time.Second

// reconcileMembers changes raft's configuration to match the layout, if the local replica leads.
func (c *replicaController) reconcileMembers(ctx context.Context) error {
	running, g := c.running.Load(), c.cfg.Directories.SavedDirectory().Layout.FindGroup(c.groupID)
	if running == nil || g == nil || running.Epoch != g.Epoch || g.Frozen() {
		return nil
	}
	term, leading := running.Leading()
	// A leader that is leaving transfers leadership instead: see balanceLeaders.
	if !leading || !isRetained(g, running.Self) {
		return nil
	}
	if applied := c.appliedMembers.Load(); matchesLayout(g, running.Members()) && (!g.Moving() || applied != nil && applied.Revision == g.Revision) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, membersTimeout)
	defer cancel()
	// An earlier leader may have acted on a later layout, and this one must not undo that.
	latest, err := c.cfg.Coordinator.GetLayout(ctx, &peerv1.Ack{})
	if err != nil {
		return err
	}
	if currentTerm, _ := running.Leading(); currentTerm != term || latest.FindGroup(c.groupID).Revision != g.Revision {
		return errors.New("the layout or the leader has changed")
	}
	if err := changeMembers(ctx, running, g); err != nil {
		return err
	}
	c.appliedMembers.Store(g)
	return nil
}

// changeMembers removes first. The planner has a replica leave while another joins only if it is
// dead, and a dead voter makes a quorum harder to reach.
func changeMembers(ctx context.Context, running *Replica, g *peerv1.Layout_Group) error {
	// Those that are behind go first, because without a healthy one the others might be no quorum.
	for _, isCaughtUp := range []bool{false, true} {
		for _, member := range running.Members() {
			if !isRetained(g, member.ID) && (isCaughtUp || !member.CaughtUp) {
				if err := running.Remove(ctx, member.ID); err != nil {
					return err
				}
			}
		}
	}
	for _, r := range g.Replicas {
		if r.Role != peerv1.Layout_LEAVING {
			if err := addVoter(ctx, running, getReplicaID(r)); err != nil {
				return err
			}
		}
	}
	// This changes nothing, and so proves that a change whose outcome was unknown is committed.
	return running.AddLearner(ctx, running.Self)
}

func addVoter(ctx context.Context, running *Replica, id replica.ID) error {
	members := running.Members()
	i := slices.IndexFunc(members, func(m replica.Member) bool { return m.ID == id })
	if i < 0 {
		if err := running.AddLearner(ctx, id); err != nil {
			return err
		}
	} else if members[i].Voter {
		return nil
	}
	return running.Promote(ctx, id)
}

// isRetained reports whether the layout keeps the replica id in g.
func isRetained(g *peerv1.Layout_Group, id replica.ID) bool {
	r := g.FindReplica(id.Node)
	return r != nil && r.Incarnation == id.Incarnation && r.Role != peerv1.Layout_LEAVING
}

// matchesLayout reports whether the members are the replicas that g retains, and are all voters.
func matchesLayout(g *peerv1.Layout_Group, members []replica.Member) bool {
	missing := -len(members)
	for _, r := range g.Replicas {
		if r.Role != peerv1.Layout_LEAVING {
			missing++
		}
	}
	return missing == 0 && !slices.ContainsFunc(members, func(m replica.Member) bool { return !m.Voter || !isRetained(g, m.ID) })
}
