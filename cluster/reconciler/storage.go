package reconciler

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/cluster/datadir"
	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// maxQuarantinedReplicas is how many replicas of one group a node keeps in quarantine once the group serves.
const maxQuarantinedReplicas = 3

// inspectFiles describes the stopped replica, having salvaged it if it is damaged.
func (c *replicaController) inspectFiles(g *peerv1.Layout_Group) (*peerv1.ReplicaReport, error) {
	stored, found, err := c.cfg.Host.InspectReplica(c.groupID)
	if err == nil && !found && c.cfg.Manifest.Get(c.groupID).Incarnation != "" {
		var hasFiles bool
		if hasFiles, err = c.cfg.Host.HasFiles(c.groupID); hasFiles {
			err = errTermsMissing
		}
	}
	if errors.Is(err, replica.ErrCorrupt) {
		c.cfg.Logger.Error("a replica is damaged, and will be replaced", "group", c.groupID, "error", err)
		stored, found, err = c.salvageFiles(g)
	}
	if !found {
		return &peerv1.ReplicaReport{}, err
	}
	record := c.cfg.Manifest.Get(c.groupID)
	report := &peerv1.ReplicaReport{
		Condition: peerv1.ReplicaReport_STOPPED, Incarnation: stored.ID.Incarnation, Diverged: record.Diverged,
		Epoch: stored.Epoch, LastTerm: stored.LastTerm, LastIndex: stored.LastIndex,
	}
	isRolledBack := !(&peerv1.Layout_Replica{Incarnation: stored.ID.Incarnation}).BelongsTo(c.cfg.Incarnation())
	switch {
	case record.Damaged && stored.LastIndex == 0:
		return &peerv1.ReplicaReport{}, nil
	case record.Damaged || isRolledBack:
		report.Condition = peerv1.ReplicaReport_DAMAGED
	case record.Suspect:
		report.Condition = peerv1.ReplicaReport_SUSPECT
	}
	return report, nil
}

var errTermsMissing = fmt.Errorf("%w: the terms and votes are missing", replica.ErrCorrupt)

// salvageFiles records the damage first, because what is left of the replica passes every check.
func (c *replicaController) salvageFiles(g *peerv1.Layout_Group) (stored replica.StoredReplica, found bool, err error) {
	owner, err := c.getOwner(g)
	if err != nil {
		return stored, false, err
	}
	record := c.cfg.Manifest.Get(c.groupID)
	record.Incarnation, record.Damaged = owner.ID.Incarnation, true
	if err := c.cfg.Manifest.Set(c.groupID, record); err != nil {
		return stored, false, err
	}
	if err = c.cfg.Host.RecoverReadablePart(c.groupID, owner.ID, owner.Epoch); err == nil {
		stored, found, err = c.cfg.Host.InspectReplica(c.groupID)
	}
	if err != nil { // Other replicas may make this one unnecessary, so the node continues.
		c.cfg.Logger.Error("cannot salvage a damaged replica", "group", c.groupID, "error", err)
	}
	return stored, found, nil
}

// getOwner returns the replica that the stored files belong to. If the terms and votes were lost, it is
// derived from the manifest and g.
func (c *replicaController) getOwner(g *peerv1.Layout_Group) (replica.StoredReplica, error) {
	owner, found, err := c.cfg.Host.GetOwner(c.groupID)
	if !found {
		owner.ID = replica.ID{Node: c.cfg.Node, Incarnation: c.cfg.Manifest.Get(c.groupID).Incarnation}
		if g.FindReplica(c.cfg.Node).GetIncarnation() == owner.ID.Incarnation {
			owner.Epoch = g.Epoch
		}
	}
	return owner, err
}

// dropFiles deletes or quarantines the stored files. The manifest keeps the incarnation, which is then known to be lost.
func (c *replicaController) dropFiles(layout *peerv1.Layout, g *peerv1.Layout_Group) error {
	hasFiles, err := c.cfg.Host.HasFiles(c.groupID)
	if hasFiles {
		err = c.deleteOrQuarantine(layout, g)
	}
	if err != nil {
		return err
	}
	return c.cfg.Manifest.Set(c.groupID, datadir.ReplicaRecord{Incarnation: c.cfg.Manifest.Get(c.groupID).Incarnation})
}

func (c *replicaController) deleteOrQuarantine(layout *peerv1.Layout, g *peerv1.Layout_Group) error {
	owner, err := c.getOwner(g)
	if err != nil {
		return err
	}
	if !planner.MayHoldLostWrites(layout, g, c.cfg.Node, owner.ID.Incarnation, owner.Epoch) {
		return c.cfg.Host.Drop(c.groupID)
	}
	q := replica.QuarantinedReplica{Group: c.groupID, Epoch: owner.Epoch, Incarnation: cmp.Or(owner.ID.Incarnation, "unknown")}
	c.cfg.Logger.Warn("a replica may have writes that its group has lost, so its files are kept", "group", c.groupID, "moved_to", c.cfg.Host.QuarantineDir(q))
	return c.cfg.Host.Quarantine(q)
}

// pruneQuarantine deletes, while g serves, the quarantined replicas that have nothing which g lacks, and
// the oldest beyond maxQuarantinedReplicas.
func (c *replicaController) pruneQuarantine(layout *peerv1.Layout, g *peerv1.Layout_Group) error {
	if g.Phase != peerv1.Layout_SERVING {
		return nil
	}
	quarantined, err := c.cfg.Host.ListQuarantined(c.groupID)
	keptCount := 0
	for _, q := range slices.Backward(quarantined) {
		isMember := g.FindReplica(c.cfg.Node).GetIncarnation() == q.Incarnation
		mayBeNeeded := planner.IsRecovering(g) || planner.MayHoldLostWrites(layout, g, c.cfg.Node, q.Incarnation, q.Epoch)
		if isMember || mayBeNeeded && keptCount < maxQuarantinedReplicas {
			keptCount++
		} else {
			err = errors.Join(err, c.cfg.Host.RemoveQuarantined(q))
		}
	}
	return err
}

// stopIfDiverged stops a replica permanently if its leader lacks entries that it has committed.
func (c *replicaController) stopIfDiverged() error {
	running := c.running.Load()
	if running == nil || !running.Diverged() {
		return nil
	}
	c.cfg.Logger.Error("a group has lost writes that only this replica has; a data directory has been rolled back", "group", c.groupID)
	if err := c.cfg.Manifest.Set(c.groupID, datadir.ReplicaRecord{Incarnation: running.Self.Incarnation, Damaged: true, Diverged: true}); err != nil {
		return err
	}
	c.lastReport.Store(nil)
	return c.stopReplica()
}
