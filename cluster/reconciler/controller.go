package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/cluster/datadir"
	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	membersRetryDelay = 100 * time.Millisecond
	replicaRetryDelay = 2 * time.Second
)

// replicaController starts, stops and deletes this node's replica of one group, as the layout requires.
// Any goroutine may read it.
type replicaController struct {
	cfg          *Config
	groupID      string
	startReplica func(replica.Config, *peerv1.Directory) (*Replica, error)

	reconcileMu    sync.Mutex                           // Held while the replica is started or stopped.
	running        atomic.Pointer[Replica]              // Nil while the replica is stopped.
	lastReport     atomic.Pointer[peerv1.ReplicaReport] // The result of reconciling the last revision.
	appliedMembers atomic.Pointer[peerv1.Layout_Group]  // What raft's configuration was last changed to.
}

// run reconciles the group after each saved directory, change of leader and reset, until ctx ends.
func (c *replicaController) run(ctx context.Context, resets *concurrency.Broadcast) {
	for ctx.Err() == nil {
		saved, reset, leaderChanged := c.cfg.Directories.NextSave(), resets.Next(), c.nextLeaderChange()
		if err := c.reconcileReplica(); err != nil {
			c.cfg.Logger.Error("cannot reconcile a replica with the layout", "group", c.groupID, "error", err)
			concurrency.Sleep(ctx, replicaRetryDelay)
		} else if err := c.reconcileMembers(ctx); err != nil {
			c.cfg.Logger.Debug("a group's members have not changed yet", "group", c.groupID, "error", err)
			concurrency.Sleep(ctx, membersRetryDelay)
		} else if leaderChanged == c.nextLeaderChange() { // Otherwise the replica has just started or stopped.
			select {
			case <-ctx.Done():
			case <-saved:
			case <-reset:
			case <-leaderChanged:
			}
		}
	}
}

// nextLeaderChange returns a channel that is closed when the leader may have changed, or nil if no replica runs.
func (c *replicaController) nextLeaderChange() <-chan struct{} {
	if running := c.running.Load(); running != nil {
		return running.Changed()
	}
	return nil
}

// reconcileReplica acts on the saved layout, so that a restart never undoes what the node has reported.
func (c *replicaController) reconcileReplica() error {
	c.reconcileMu.Lock()
	defer c.reconcileMu.Unlock()
	if err := c.stopIfDiverged(); err != nil {
		return err
	}
	directory := c.cfg.Directories.SavedDirectory()
	g := directory.Layout.FindGroup(c.groupID)
	if g == nil { // The directory that has the group could not be saved, or the coordinator has lost the group.
		return c.stopReplica()
	}
	if last := c.lastReport.Load(); last != nil && last.Revision == g.Revision {
		return nil
	}
	local := c.findLocalReplica(g)
	if running := c.running.Load(); running != nil && (g.Frozen() || running.Self.Incarnation != local.GetIncarnation()) {
		if err := c.stopReplica(); err != nil {
			return err
		}
	}
	report := &peerv1.ReplicaReport{}
	if c.running.Load() == nil {
		var err error
		if report, err = c.reconcileStoppedReplica(directory, g, local); err != nil {
			return err
		}
	}
	if running := c.running.Load(); running != nil {
		running.SetServing(g.Phase == peerv1.Layout_SERVING)
		report = &peerv1.ReplicaReport{Condition: peerv1.ReplicaReport_RUNNING, Incarnation: local.Incarnation, Epoch: g.Epoch}
	}
	if err := c.pruneQuarantine(directory.Layout, g); err != nil {
		c.cfg.Logger.Warn("cannot delete quarantined replicas", "group", c.groupID, "error", err)
	}
	report.Revision = g.Revision
	c.lastReport.Store(report)
	return nil
}

// reconcileStoppedReplica starts the replica if it may run, and otherwise describes its stored files.
func (c *replicaController) reconcileStoppedReplica(directory *peerv1.Directory, g *peerv1.Layout_Group, local *peerv1.Layout_Replica) (*peerv1.ReplicaReport, error) {
	emptyReport := &peerv1.ReplicaReport{}
	if g.FindReplica(c.cfg.Node) == nil && !planner.IsRecovering(g) {
		return emptyReport, c.dropFiles(directory.Layout, g)
	}
	stored, err := c.inspectFiles(g)
	if err != nil || local == nil || g.Frozen() || !c.mayStart(g, local, stored) {
		return stored, err
	}
	inherited := local.Incarnation == g.Founder && g.Source != ""
	if stored.Incarnation != local.Incarnation && !inherited {
		if err := c.dropFiles(directory.Layout, g); err != nil {
			return nil, err
		}
	}
	running, err := c.startReplica(c.buildReplicaConfig(g, local), directory)
	if errors.Is(err, replica.ErrCorrupt) {
		c.cfg.Logger.Error("a replica is damaged, and will be replaced", "group", c.groupID, "error", err)
		if err := c.cfg.Manifest.Set(c.groupID, datadir.ReplicaRecord{Incarnation: local.Incarnation, Damaged: true}); err != nil {
			return nil, err
		}
		return c.inspectFiles(g)
	} else if err != nil {
		return nil, fmt.Errorf("cannot start group %s: %w", c.groupID, err)
	}
	if err := c.cfg.Manifest.Set(c.groupID, datadir.ReplicaRecord{Incarnation: local.Incarnation}); err != nil {
		return nil, errors.Join(err, running.Stop())
	}
	c.running.Store(running)
	return emptyReport, nil
}

// mayStart is false for a replica that may have lost an entry that it acknowledged. It must never
// vote again, and waits to be replaced.
func (c *replicaController) mayStart(g *peerv1.Layout_Group, local *peerv1.Layout_Replica, stored *peerv1.ReplicaReport) bool {
	switch {
	case stored.Incarnation == local.Incarnation:
		return stored.Condition == peerv1.ReplicaReport_STOPPED
	case c.cfg.Manifest.Get(c.groupID).Incarnation == local.Incarnation:
		return false
	case local.Incarnation == g.Founder && g.Source != "":
		return stored.Incarnation == g.Source
	}
	return true
}

func (c *replicaController) stopReplica() error {
	c.appliedMembers.Store(nil)
	if running := c.running.Swap(nil); running != nil {
		return running.Stop()
	}
	return nil
}

// findLocalReplica returns the replica that a group has in this data directory, or nil.
func (c *replicaController) findLocalReplica(g *peerv1.Layout_Group) *peerv1.Layout_Replica {
	if r := g.FindReplica(c.cfg.Node); r.BelongsTo(c.cfg.Incarnation()) {
		return r
	}
	return nil
}

func (c *replicaController) buildReplicaConfig(g *peerv1.Layout_Group, local *peerv1.Layout_Replica) replica.Config {
	cfg := replica.Config{
		Group: g.Id, Self: getReplicaID(local), Epoch: g.Epoch, ForceNewConfiguration: local.Incarnation == g.Founder, Preferred: g.PreferredLeader == c.cfg.Node,
	}
	initialReplicas := g.FirstReplicas
	if len(initialReplicas) == 0 {
		initialReplicas = c.cfg.InitialLayout.FindGroup(g.Id).GetReplicas()
	}
	if slices.ContainsFunc(initialReplicas, func(r *peerv1.Layout_Replica) bool { return getReplicaID(r) == getReplicaID(local) }) {
		for _, member := range initialReplicas {
			cfg.InitialMembers = append(cfg.InitialMembers, getReplicaID(member))
		}
	}
	return cfg
}

func getReplicaID(r *peerv1.Layout_Replica) replica.ID {
	return replica.ID{Node: r.Node, Incarnation: r.Incarnation}
}
