package admission

import (
	"context"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// requestAllowance has the coordinator raise the group's allowance and submits the Op again, or
// rejects it if the universe's memory is full.
func (a *admittedOp) requestAllowance(shortfall *peerv1.Result) {
	c, op := a.controller, a.op
	if a.firstAllowanceRequest.IsZero() {
		a.firstAllowanceRequest = time.Now()
	}
	ctx, cancel := context.WithDeadline(c.cfg.Tasks.Context(), a.firstAllowanceRequest.Add(waitTimeout))
	defer cancel()
	response, err := c.cfg.Coordinator.RequestAllowance(ctx, &peerv1.AllowanceRequest{
		Universe: op.Universe, Scope: op.Scope, Group: uint32(a.groupIndex),
		Bytes: shortfall.Bytes, GrowthBytes: shortfall.GrowthBytes,
	})
	switch {
	case err != nil:
		a.finalizeCharge(peerv1.NewRejectedResult(a.policy.convertAllowanceError(pb.ErrorFrom(err))))
	case response.Full:
		a.finalizeCharge(peerv1.NewRejectedResult(a.policy.newCapacityError(op, response, shortfall.GrowthBytes)))
	default:
		a.submitToGroup()
	}
}

// convertAllowanceError turns an internal error of the allowance request into a retryable one, because the
// caller's write was not applied.
func (p *familyPolicy) convertAllowanceError(err *pb.Error) *pb.Error {
	if err.Status != pb.Status_InternalError {
		return err
	}
	return pb.Unavailablef("the %s cannot be checked: %s", p.capacityName, err.Message)
}

func newMemoryQuotaError(op *peerv1.Op, response *peerv1.AllowanceResponse, growthBytes int64) *pb.Error {
	return pb.Errorf(pb.Status_TotalMemoryOverLimit, pb.Cause_UNIVERSE_MEMORY,
		"universe %d (%s) uses %d bytes of its memory quota of %d, and the write needs %d more",
		op.Universe, op.Scope, response.UsedBytes, response.QuotaBytes, growthBytes).WithLimit(response.QuotaBytes)
}

func newStorageLimitError(op *peerv1.Op, response *peerv1.AllowanceResponse, growthBytes int64) *pb.Error {
	return pb.Errorf(pb.Status_StorageOverLimit, pb.Cause_UNIVERSE_STORAGE,
		"universe %d uses %d bytes of its storage limit of %d, and the write needs %d more",
		op.Universe, response.UsedBytes, response.QuotaBytes, growthBytes).WithLimit(response.QuotaBytes)
}
