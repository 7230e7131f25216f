package admission

import (
	"context"
	"slices"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/router/routing"
)

// drainTimeout bounds how long a transfer of request windows waits for admitted Ops.
const drainTimeout = 250 * time.Millisecond

// TransferLeadership moves the leadership of group to the node to. It rejects new calls with NOT_LEADER, waits for
// the admitted ones, transfers the request windows, and calls transfer.
func (c *Controller) TransferLeadership(ctx context.Context, group int, to string, transfer func() error) error {
	c.transferring[group].Store(true)
	defer c.transferring[group].Store(false)
	if err := c.transferWindows(ctx, to, c.listWindowPartitions(group)); err != nil {
		return err
	}
	return transfer()
}

// listWindowPartitions returns the partitions of a group whose current windows are at its leader. During a move the
// group knows that sooner than the routing table does.
func (c *Controller) listWindowPartitions(group int) (partitions []uint32) {
	owned := routing.GetOwnership(c.cfg.Routes.GetGroup(group))
	if owned == nil {
		return c.cfg.Routes.Table().ListPartitions(group)
	}
	for _, p := range owned.GetState().Partitions {
		if p.Phase.IsServed() || p.Phase == peerv1.Ownership_IMPORTED {
			partitions = append(partitions, p.Partition)
		}
	}
	return partitions
}

// PausePartition rejects a partition's billed Ops with WRONG_GROUP, so that its windows stay as they are, until
// resume is called.
func (c *Controller) PausePartition(partition uint32) (resume func()) {
	c.partitions[partition].pauseCount.Add(1)
	return func() { c.partitions[partition].pauseCount.Add(-1) }
}

// TransferPartition waits for the admitted Ops of a partition that is paused, and sends its windows to the node to.
func (c *Controller) TransferPartition(ctx context.Context, partition uint32, to string) error {
	return c.transferWindows(ctx, to, []uint32{partition})
}

func (c *Controller) transferWindows(ctx context.Context, to string, partitions []uint32) error {
	drain, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	for slices.ContainsFunc(partitions, func(partition uint32) bool { return c.partitions[partition].hasOpsInFlight() }) {
		if !concurrency.Sleep(drain, time.Millisecond) {
			break
		}
	}
	return c.cfg.Limiter.TransferWindows(ctx, to, partitions)
}
