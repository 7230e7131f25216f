package limit

import (
	"fmt"
	"strings"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// decision is the outcome of a check; the zero value admits. It is cheap to create under a lock, and
// buildRejection formats it after the lock is released.
type decision struct {
	// needsShare is a budget whose share is too small for a local decision.
	needsShare *budget

	cause      pb.Cause
	data       pb.DataBudget // The exhausted data-store budget, if any.
	limit      int64
	retryDelay time.Duration
	// brokerUnreachable means that only this node's equal share of the limit is known to be exhausted.
	brokerUnreachable bool
}

func (result decision) isAdmitted() bool {
	return result.needsShare == nil && result.cause == pb.Cause_NO_CAUSE
}

var kindNames = map[pb.Kind]string{pb.Kind_HASH_MAP: "hash map", pb.Kind_SORTED_MAP: "sorted map", pb.Kind_QUEUE: "queue"}

// buildRejection returns the error for c, or nil if it was admitted.
func (result decision) buildRejection(c *Charge) *pb.Error {
	if result.cause == pb.Cause_NO_CAUSE {
		return nil
	}
	if result.cause == pb.Cause_OVERLOADED {
		return pb.Errorf(pb.Status_InternalError, result.cause, "universe %d (%s) has used %d different hash maps through this node "+
			"in the last minute, which is the limit for the node's memory", c.Space.Universe, c.Space.Scope, result.limit)
	}
	e := &pb.Error{
		Status:       pb.Status_PartitionRequestsOverLimit,
		Cause:        result.cause,
		Limit:        result.limit,
		Partition:    new(c.Partition),
		Structure:    c.Name,
		RetryAfterMs: max(roundUpToMs(result.retryDelay), 1),
	}
	if c.Budget == pb.DataBudget_NO_BUDGET {
		result.describeMemoryRejection(e, c)
	} else {
		result.describeDataRejection(e, c)
	}
	if result.brokerUnreachable {
		e.Message += "; while the coordinator is unreachable, each node admits an equal share of that"
	}
	return e
}

func (result decision) describeMemoryRejection(e *pb.Error, c *Charge) {
	switch result.cause {
	case pb.Cause_UNIVERSE_UNITS:
		e.Status, e.Structure = pb.Status_TotalRequestsOverLimit, ""
		e.Message = fmt.Sprintf("universe %d (%s) is over its quota of %d request units a minute",
			c.Space.Universe, c.Space.Scope, result.limit)
	case pb.Cause_STRUCTURE_UNITS:
		e.Status = pb.Status_DataStructureRequestsOverLimit
		e.Message = fmt.Sprintf("%s %q is over its limit of %d request units a minute", kindNames[c.Kind], c.Name, result.limit)
	case pb.Cause_PARTITION_UNITS:
		e.Message = fmt.Sprintf("partition %d is over its limit of %d request units a minute", c.Partition, result.limit)
	case pb.Cause_KEY_WRITE_UNITS:
		e.Key = c.Key
		e.Message = fmt.Sprintf("key %q of hash map %q is over its limit of %d write units a minute", c.Key, c.Name, result.limit)
	case pb.Cause_KEY_READ_UNITS:
		e.Key = c.Key
		e.Message = fmt.Sprintf("key %q of hash map %q is over its limit of %d read units a minute", c.Key, c.Name, result.limit)
	}
}

func roundUpToMs(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }

var budgetUnitNames = map[pb.DataBudget]string{
	pb.DataBudget_STANDARD_READ:     "standard reads",
	pb.DataBudget_STANDARD_WRITE:    "standard writes",
	pb.DataBudget_STANDARD_LIST:     "standard listings",
	pb.DataBudget_STANDARD_REMOVE:   "standard removes",
	pb.DataBudget_ORDERED_READ:      "ordered reads",
	pb.DataBudget_ORDERED_WRITE:     "ordered writes",
	pb.DataBudget_ORDERED_LIST:      "ordered listings",
	pb.DataBudget_ORDERED_REMOVE:    "ordered removes",
	pb.DataBudget_SNAPSHOTS:         "snapshot requests",
	pb.DataBudget_V1_STANDARD_READ:  "standard reads through v1",
	pb.DataBudget_V1_STANDARD_WRITE: "standard writes through v1",
	pb.DataBudget_V1_ORDERED_READ:   "ordered reads through v1",
	pb.DataBudget_V1_ORDERED_WRITE:  "ordered writes through v1",
	pb.DataBudget_V1_READ_BYTES:     "bytes read through v1",
	pb.DataBudget_V1_WRITE_BYTES:    "bytes written through v1",
}

func (result decision) describeDataRejection(e *pb.Error, c *Charge) {
	switch result.cause {
	case pb.Cause_UNIVERSE_UNITS:
		e.Status = result.data.Status()
		e.Message = fmt.Sprintf("universe %d is over its budget of %d %s a minute", c.Space.Universe, result.limit, budgetUnitNames[result.data])
	case pb.Cause_PARTITION_UNITS:
		e.Status = pb.Status_DatastoreThrottled
		e.Message = fmt.Sprintf("partition %d is over its limit of %d requests a minute", c.Partition, result.limit)
	default:
		direction := "read"
		if result.cause == pb.Cause_KEY_WRITE_UNITS {
			direction = "written"
		}
		e.Status = pb.Status_KeyThrottled
		_, e.Key, _ = strings.Cut(c.Key, "/")
		e.Message = fmt.Sprintf("key %q of data store %q is over its limit of %d bytes %s a minute", e.Key, c.Name, result.limit, direction)
	}
}
