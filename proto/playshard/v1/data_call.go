package playshardv1

import "google.golang.org/protobuf/proto"

// GlobalScope is the scope of a data-store call that names none.
const GlobalScope = "global"

// DataBudgets is one more than the last DataBudget.
const DataBudgets = DataBudget_V1_WRITE_BYTES + 1

// DataTarget is what a data-store call is about. The parts that the call lacks are empty.
type DataTarget struct {
	Universe          int64
	Kind              Kind
	Store, Scope, Key string
}

// RequestMessage returns the message inside the call, or nil.
func (c *DataCall) RequestMessage() proto.Message { return unwrapOneof(c.GetRequest()) }

// Cost returns how much of its budget the call spends.
func (c *DataCall) Cost() int64 { return max(int64(len(c.GetOrderedBatchGet().GetKeys())), 1) }

// Status returns the status of a call that the budget rejects.
func (b DataBudget) Status() Status {
	switch b {
	case DataBudget_V1_STANDARD_READ, DataBudget_V1_READ_BYTES:
		return Status_StandardReadExperienceThrottled
	case DataBudget_V1_STANDARD_WRITE, DataBudget_V1_WRITE_BYTES, DataBudget_SNAPSHOTS:
		return Status_StandardWriteExperienceThrottled
	case DataBudget_V1_ORDERED_READ:
		return Status_OrderedReadExperienceThrottled
	case DataBudget_V1_ORDERED_WRITE:
		return Status_OrderedWriteExperienceThrottled
	default:
		return Status_StandardReadExperienceThrottled + Status(b-DataBudget_STANDARD_READ)
	}
}

// DataBudgets returns the size of each budget, for a number of concurrent users.
func (l *Limits) DataBudgets(users int64) [DataBudgets]int64 {
	computeBudget := func(perUser int64) int64 { return l.GetDataBaseRequests() + perUser*users }
	return [DataBudgets]int64{
		DataBudget_STANDARD_READ:     computeBudget(l.GetStandardReadsPerUser()),
		DataBudget_STANDARD_WRITE:    computeBudget(l.GetStandardWritesPerUser()),
		DataBudget_STANDARD_LIST:     computeBudget(l.GetStandardListsPerUser()),
		DataBudget_STANDARD_REMOVE:   computeBudget(l.GetStandardRemovesPerUser()),
		DataBudget_ORDERED_READ:      computeBudget(l.GetOrderedReadsPerUser()),
		DataBudget_ORDERED_WRITE:     computeBudget(l.GetOrderedWritesPerUser()),
		DataBudget_ORDERED_LIST:      computeBudget(l.GetOrderedListsPerUser()),
		DataBudget_ORDERED_REMOVE:    computeBudget(l.GetOrderedRemovesPerUser()),
		DataBudget_SNAPSHOTS:         l.GetSnapshotRequests(),
		DataBudget_V1_STANDARD_READ:  l.GetV1Requests(),
		DataBudget_V1_STANDARD_WRITE: l.GetV1Requests(),
		DataBudget_V1_ORDERED_READ:   l.GetV1Requests(),
		DataBudget_V1_ORDERED_WRITE:  l.GetV1Requests(),
		DataBudget_V1_READ_BYTES:     l.GetV1ReadBytes(),
		DataBudget_V1_WRITE_BYTES:    l.GetV1WriteBytes(),
	}
}
