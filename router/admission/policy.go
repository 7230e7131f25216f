package admission

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/limit"
)

// familyPolicy holds the admission rules that differ between memory stores and data stores.
type familyPolicy struct {
	// computeMinimumCharge sets charge, which is zero, to what must fit under the request limits for op to be admitted.
	computeMinimumCharge func(c *Controller, op *peerv1.Op, rules *limit.Rules, charge *limit.Charge)
	// finalizeCharge bills or refunds an admitted Op according to result, and sends the result.
	finalizeCharge func(a *admittedOp, result *peerv1.Result)
	// capacityName is the family's limit on stored bytes, as error messages name it.
	capacityName string
	// newCapacityError returns the rejection of a write whose growthBytes exceed that limit.
	newCapacityError func(op *peerv1.Op, response *peerv1.AllowanceResponse, growthBytes int64) *pb.Error
}

var (
	memoryStorePolicy = familyPolicy{(*Controller).computeMemoryCharge, (*admittedOp).finalizeMemoryCharge, "memory quota", newMemoryQuotaError}
	dataStorePolicy   = familyPolicy{(*Controller).computeDataCharge, (*admittedOp).finalizeDataCharge, "storage limit", newStorageLimitError}
)

func selectPolicy(op *peerv1.Op) *familyPolicy {
	if op.Data != nil {
		return &dataStorePolicy
	}
	return &memoryStorePolicy
}
