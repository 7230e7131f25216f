package reconciler

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	balanceInterval = 200 * time.Millisecond
	// A leadership transfer blocks its group's calls, so a failed one is retried only after balanceBackoff.
	balanceBackoff     = 2 * time.Second
	transferRetryDelay = 20 * time.Millisecond
	transferTimeout    = 5 * time.Second
	reportTimeout      = time.Second
)

// RunBalancer transfers each group that this node leads to its preferred leader, until ctx ends.
func (r *Reconciler) RunBalancer(ctx context.Context) {
	for delay := balanceInterval; concurrency.Sleep(ctx, delay); {
		r.IsCaughtUp() // CatchUpGrace is measured from the last check.
		delay = balanceInterval
		if !r.balanceLeaders(ctx) {
			delay = balanceBackoff
		}
	}
}

// balanceLeaders reports whether every transfer that it attempted succeeded.
func (r *Reconciler) balanceLeaders(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	r.transferMu.Lock()
	defer r.transferMu.Unlock()
	for _, group := range r.ListReplicas() {
		assignment := r.cfg.Directories.Layout().FindGroup(group.GroupID)
		if r.isStopping || assignment == nil || assignment.Epoch != group.Epoch {
			continue
		}
		to := assignment.PreferredLeader
		if !group.CanTransfer(to) || !r.isEligible(ctx, to) {
			if !isRetained(assignment, group.Self) {
				r.tryTransferLeader(ctx, group) // A replica cannot leave while it leads, so any successor is acceptable.
			} else if clustertime.IsSkewed(r.cfg.Clock.WallOffset()) {
				r.transferToAny(ctx, group, r.isEligible)
			}
			continue
		}
		if err := group.TransferLeadership(ctx, to); err != nil {
			r.cfg.Logger.Info("a group did not go back to its preferred leader", "group", group.GroupID, "to", to, "error", err)
			return false
		}
	}
	return true
}

// TransferAllLeaders transfers every group that this node leads to a node that is not stopping. The balancer
// does nothing afterwards.
func (r *Reconciler) TransferAllLeaders() {
	r.transferMu.Lock()
	defer r.transferMu.Unlock()
	r.isStopping = true
	ctx, cancel := context.WithTimeout(context.Background(), transferTimeout)
	defer cancel()
	var wg sync.WaitGroup
	for _, group := range r.ListReplicas() {
		wg.Go(func() {
			for !r.tryTransferLeader(ctx, group) {
				if !concurrency.Sleep(ctx, transferRetryDelay) {
					r.cfg.Logger.Warn("no node took over a group in time, so it will hold an election", "group", group.GroupID)
					return
				}
			}
		})
	}
	wg.Wait()
}

// tryTransferLeader reports whether there is no more to do: another node leads the group, or none
// accepts leadership, as when all stop together.
func (r *Reconciler) tryTransferLeader(ctx context.Context, group *Replica) bool {
	// A node with a wrong wall clock is the last resort. It timestamps entries by the cluster time, as any other does.
	return r.transferToAny(ctx, group, r.isEligible) && r.transferToAny(ctx, group, r.acceptsLeadership)
}

// transferToAny is tryTransferLeader among the nodes for which accepts holds.
func (r *Reconciler) transferToAny(ctx context.Context, group *Replica, accepts func(context.Context, string) bool) bool {
	nodes, hasCandidate := r.cfg.Directories.Layout().FindGroup(group.GroupID).Nodes(), false
	for _, i := range rand.Perm(len(nodes)) {
		if group.Leader() != r.cfg.Node {
			return true
		}
		if nodes[i] == r.cfg.Node || !accepts(ctx, nodes[i]) {
			continue
		}
		if group.CanTransfer(nodes[i]) && group.TransferLeadership(ctx, nodes[i]) == nil {
			return true
		}
		hasCandidate = true
	}
	return !hasCandidate && ctx.Err() == nil
}

// acceptsLeadership reports whether node would take over a group. A stopping node would not, so it does not
// get back the groups that it has just transferred.
func (r *Reconciler) acceptsLeadership(ctx context.Context, node string) bool {
	return r.fetchReport(ctx, node).GetAcceptsLeadership()
}

// isEligible reports whether node accepts leadership, and has a wall clock that agrees with the cluster time.
func (r *Reconciler) isEligible(ctx context.Context, node string) bool {
	report := r.fetchReport(ctx, node)
	return report.GetAcceptsLeadership() && !planner.HasSkewedClock(report)
}

func (r *Reconciler) fetchReport(ctx context.Context, node string) *peerv1.NodeReport {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	return r.cfg.GetReport(ctx, node)
}
