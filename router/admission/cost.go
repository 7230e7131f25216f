package admission

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/limit"
)

func (c *Controller) computeMemoryCharge(op *peerv1.Op, rules *limit.Rules, charge *limit.Charge) {
	charge.Rules, charge.Space, charge.Partition, charge.Kind, charge.Name = rules, op.Space(), op.Partition, op.Kind, op.Name
	if op.Billing == peerv1.Op_FOLLOW_UP || op.Billing == peerv1.Op_PREPAID && (rules.Off || c.credits.spendCredit(op, c.cfg.Monotonic())) {
		return
	}
	charge.Units = 1
	if op.Kind != pb.Kind_HASH_MAP || op.Verb == peerv1.Verb_SCAN || op.Billing == peerv1.Op_BATCH_READ || op.Billing == peerv1.Op_REFUND {
		if op.Verb == peerv1.Verb_CHANGES {
			charge.AsDelivery()
		}
		return
	}
	charge.Key = op.Key
	switch {
	case op.Billing == peerv1.Op_UPDATE_READ:
		charge.Units, charge.KeyReads, charge.KeyWrites = 2, 1, 1
	case op.Writes():
		charge.KeyWrites = 1
	default:
		charge.KeyReads = 1
	}
}

func (a *admittedOp) finalizeMemoryCharge(result *peerv1.Result) {
	if isFreeResult(result) {
		a.controller.refundCharge(a.op, a.charge)
	} else {
		result.Units = a.controller.billResult(a.op, &a.charge, result)
	}
	a.sendResult(result)
}

// isFreeResult reports whether an admitted Op was invalid, or was not served and may be sent again.
func isFreeResult(result *peerv1.Result) bool {
	switch result.Code {
	case peerv1.Code_NO_VALUE, peerv1.Code_STALE, peerv1.Code_ABANDONED, peerv1.Code_NOT_LEADER, peerv1.Code_INTERRUPTED, peerv1.Code_HISTORY_FULL,
		peerv1.Code_WRONG_GROUP:
		return true
	case peerv1.Code_REJECTED:
		return result.Error.Status != pb.Status_TotalMemoryOverLimit
	default:
		return false
	}
}

func (c *Controller) refundCharge(op *peerv1.Op, admitted limit.Charge) {
	if admitted.Units > 0 {
		c.cfg.Limiter.Refund(admitted)
	} else if op.Billing == peerv1.Op_PREPAID && !admitted.Rules.Off {
		c.credits.grantCredit(op, c.cfg.Monotonic())
	}
}

// revertBilledCharge undoes a charge that has been billed.
func (c *Controller) revertBilledCharge(charge limit.Charge) {
	c.cfg.Limiter.Refund(charge)
	charge.Units = -charge.Units
	c.cfg.Observer.Spent(charge)
}

// billResult charges the actual cost of op beyond admitted, and returns the total units.
func (c *Controller) billResult(op *peerv1.Op, admitted *limit.Charge, result *peerv1.Result) uint32 {
	if admitted.Units > 0 {
		c.cfg.Observer.Spent(*admitted)
	}
	units := admitted.Units
	if result.Code != peerv1.Code_OK {
		return uint32(units)
	}
	if prepays := op.Billing == peerv1.Op_UPDATE_READ || op.Verb == peerv1.Verb_TAKE; prepays && units > 0 && !admitted.Rules.Off {
		c.credits.grantCredit(op, c.cfg.Monotonic())
	}
	switch op.Verb {
	case peerv1.Verb_RANGE, peerv1.Verb_RANK, peerv1.Verb_TAKE:
		units += c.chargeExtraUnits(*admitted, op.Partition, int64(len(result.Items))-1)
	case peerv1.Verb_SCAN:
		units += c.billScan(op, *admitted, result)
	case peerv1.Verb_CHANGES:
		units += c.billChanges(op, *admitted, result.Feed.GetChanges())
	}
	return uint32(units)
}

// billScan charges each partition that was scanned 1, and 1 for each item that it supplied. Roblox has more
// partitions, so the universe and the structure also pay for the others that each of these stands for.
func (c *Controller) billScan(op *peerv1.Op, admitted limit.Charge, result *peerv1.Result) (units int64) {
	table := c.cfg.Routes.Table()
	pendingUnits := make([]int64, result.Partition-op.Partition+1)
	pendingUnits[0] = -admitted.Units
	for _, item := range result.Items {
		pendingUnits[table.FindPartition(op, item.Key)-op.Partition]++
	}
	for i, items := range pendingUnits {
		units += c.chargeExtraUnits(admitted, op.Partition+uint32(i), 1+items)
	}
	if universe := table.Universes[op.Universe]; universe != nil {
		listed, count := universe.Limits.GetListPartitions(), int64(table.PartitionCount)
		scanned := int64(result.Partition+1)*listed/count - int64(op.Partition)*listed/count
		admitted.SkipsPartition = true
		units += c.chargeExtraUnits(admitted, op.Partition, scanned-int64(len(pendingUnits)))
	}
	return units
}

func (c *Controller) chargeExtraUnits(charge limit.Charge, partition uint32, units int64) int64 {
	if units <= 0 {
		return 0
	}
	charge.Partition, charge.Units = partition, units
	c.cfg.Limiter.Add(charge)
	c.cfg.Observer.Spent(charge)
	return units
}

// billChanges charges each change but the first, which has been admitted, to its key's partition.
func (c *Controller) billChanges(op *peerv1.Op, admitted limit.Charge, changes []*pb.Change) (units int64) {
	if len(changes) < 2 {
		return 0
	}
	table, pendingUnits := c.cfg.Routes.Table(), map[uint32]int64{}
	for _, change := range changes[1:] {
		if change.Item == nil {
			pendingUnits[op.Partition]++
		} else {
			pendingUnits[table.FindPartition(op, change.Item.Key)]++
		}
	}
	for partition, count := range pendingUnits {
		units += c.chargeExtraUnits(admitted, partition, count)
	}
	return units
}
