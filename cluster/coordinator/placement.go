package coordinator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// maxReportWait is how long a group waits for a replica's report before it continues without that replica.
	maxReportWait = 30 * time.Second
)

// placementController commits the planner's steps while this replica leads. Its only state is timers, which a new
// leader restarts.
type placementController struct {
	*Coordinator
	down, waiting startTimes // By node, and by group.
	// unplaced has the groups that have been logged as having no node with capacity.
	unplaced map[string]bool
}

// startTimes records, by name, when a condition became true.
type startTimes map[string]time.Time

// findExpired keeps a timer running for each of names, drops the other timers, and returns those that have reached
// limit.
func (s *startTimes) findExpired(names []string, limit time.Duration) map[string]bool {
	running, expired := startTimes{}, map[string]bool{}
	for _, name := range names {
		since, ok := (*s)[name]
		if !ok {
			since = time.Now()
		}
		running[name], expired[name] = since, time.Since(since) >= limit
	}
	*s = running
	return expired
}

func (h *placementController) run(ctx context.Context) {
	for ctx.Err() == nil {
		changed := h.Changed()
		if !h.isServing() {
			h.down, h.waiting = nil, nil
			h.traffic.reset()
		} else if h.applyNextStep(ctx) {
			continue
		}
		h.waitForNextTick(ctx, changed)
	}
}

func (h *placementController) logUnplacedReplicas(w planner.ClusterState) {
	unplaced := map[string]bool{}
	for _, g := range w.Layout.StoreGroups() {
		if unplaced[g.Id] = w.LacksCapacity(g); unplaced[g.Id] && !h.unplaced[g.Id] {
			h.cfg.Logger.Warn("a group needs another replica, and no node has the memory or disk for it; add a node or remove data", "group", g.Id)
		}
	}
	h.unplaced = unplaced
}

// applyNextStep reports whether it committed a step.
func (h *placementController) applyNextStep(ctx context.Context) bool {
	reports, complete := h.publisher.getLatestReports()
	if !complete {
		return false
	}
	w := h.addTimeouts(h.buildClusterState(reports))
	h.traffic.observeState(w)
	if h.holds.isBalancerDelayed() {
		w.ReshapeBlocker = cmp.Or(w.ReshapeBlocker, "the balancer is delayed")
	}
	if step := w.PlanNextStep(); step != nil {
		return h.commitStep(step) == nil
	}
	h.logUnplacedReplicas(w)
	if w.NeedsOwnerVerification() {
		if step := h.verifyOwners(ctx, w); step != nil {
			return h.commitStep(step) == nil
		}
	}
	for _, serve := range w.PlanRepairs() {
		if step := h.repairGroup(ctx, w, serve); step != nil {
			return h.commitStep(step) == nil
		}
	}
	if slices.ContainsFunc(w.Layout.Groups(), func(g *peerv1.Layout_Group) bool {
		return g.Moving() || g.Phase != peerv1.Layout_SERVING || !w.HaveAllReported(g)
	}) {
		h.publisher.requestReports()
	}
	return false
}

func (h *placementController) addTimeouts(w planner.ClusterState) planner.ClusterState {
	var down, waiting []string
	for _, n := range w.Layout.Members {
		if w.Reports[n.Name] == nil {
			down = append(down, n.Name)
		}
	}
	for _, g := range w.Layout.Groups() {
		if w.IsWaitingForReport(g) {
			waiting = append(waiting, g.Id)
		}
	}
	w.Overdue = h.down.findExpired(down, h.cfg.ReplaceAfter)
	w.Stalled = h.waiting.findExpired(waiting, min(h.cfg.ReplaceAfter, maxReportWait))
	return w
}

func (c *Coordinator) buildClusterState(reports map[string]*peerv1.NodeReport) planner.ClusterState {
	w := planner.NewClusterState(c.state.Layout(), reports, c.cfg.Clock.Now().UnixMilli())
	w.PeakRequests, w.IsImbalanceOverdue = c.traffic.getState()
	if _, isHeld := c.holds.findLongestHold(); isHeld {
		w.ReshapeBlocker = "a backup, a restore, a check or a purge of versions is running"
	} else {
		w.ReshapeBlocker = c.state.FindReshapeBlocker()
	}
	return w
}

// commitStep logs a step, unless the layout has changed since it was planned.
func (c *Coordinator) commitStep(step *planner.Step) error {
	if _, err := c.proposeCommand(&peerv1.Command{Change: &peerv1.Command_SetLayout{SetLayout: step.Layout}}); err != nil {
		return err
	}
	c.cfg.Logger.Info("the layout has changed", "change", step.Reason, "revision", step.Layout.Revision)
	c.publisher.startPublishing()
	c.layoutChanged.Notify()
	return nil
}
