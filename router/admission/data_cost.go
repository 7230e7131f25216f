package admission

import (
	"context"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/limit"
)

// A key's throughput is counted in whole kilobytes, and at least one for each call.
const kilobyte = 1 << 10

func roundUpToKilobytes(bytes int64) int64 { return max((bytes+kilobyte-1)/kilobyte, 1) * kilobyte }

func (*Controller) computeDataCharge(op *peerv1.Op, rules *limit.Rules, charge *limit.Charge) {
	data := op.Data
	*charge = limit.Charge{
		Rules: rules.Data, Space: op.Space(), Partition: op.Partition, Kind: op.Kind, Name: op.Name,
		Budget: data.Budget, Units: max(int64(len(data.Keys)), 1),
	}
	switch data.Action {
	case peerv1.DataOp_GET, peerv1.DataOp_LIST_VERSIONS:
		charge.KeyReads = kilobyte
	case peerv1.DataOp_SET, peerv1.DataOp_INCREMENT, peerv1.DataOp_REMOVE:
		charge.KeyWrites = roundUpToKilobytes(data.ValueBytes)
	default:
		return
	}
	charge.Key = data.Scope + "/" + op.Key
}

func (a *admittedOp) finalizeDataCharge(result *peerv1.Result) {
	if isFreeResult(result) || result.Code == peerv1.Code_STORE_DELETED || result.Code == peerv1.Code_NO_STORE && a.op.Writes() {
		a.controller.cfg.Limiter.Refund(a.charge)
		a.sendResult(result)
		return
	}
	bytes := result.Data.GetEntry().GetValueBytes()
	if a.op.Data.Action != peerv1.DataOp_GET || result.Code != peerv1.Code_OK || bytes <= kilobyte {
		a.billData(result)
		return
	}
	// The size of the value is known only after the read, and must also fit the throughput limits.
	remainder := a.charge
	remainder.Units, remainder.KeyReads = 0, roundUpToKilobytes(bytes)-kilobyte
	if rejection, decided := a.controller.cfg.Limiter.TryAdmit(&remainder); decided {
		a.finalizeValueCharge(result, remainder, rejection)
		return
	}
	a.controller.cfg.Tasks.Go(func() {
		ctx, cancel := context.WithTimeout(a.controller.cfg.Tasks.Context(), waitTimeout)
		defer cancel()
		a.finalizeValueCharge(result, remainder, a.controller.cfg.Limiter.Admit(ctx, remainder))
	})
}

// finalizeValueCharge sends the result of a get once the rest of its charge has been admitted or rejected.
func (a *admittedOp) finalizeValueCharge(result *peerv1.Result, remainder limit.Charge, rejection *pb.Error) {
	if rejection != nil {
		a.controller.cfg.Limiter.Refund(a.charge)
		a.sendRejection(rejection)
		return
	}
	a.charge.KeyReads += remainder.KeyReads
	if bytes := result.Data.Entry.ValueBytes; bytes > a.op.MaxBytes {
		a.controller.cfg.Limiter.Refund(a.charge)
		a.sendResult(&peerv1.Result{Code: peerv1.Code_NO_CAPACITY, Bytes: bytes})
		return
	}
	a.billData(result)
}

func (a *admittedOp) billData(result *peerv1.Result) {
	a.controller.cfg.Observer.Spent(a.charge)
	result.Units = uint32(a.charge.Units)
	a.sendResult(result)
}
