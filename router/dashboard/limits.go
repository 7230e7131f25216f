package dashboard

import (
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/usage"
)

// currentLimits gives the present values of one family's request limits in one scope of a universe.
type currentLimits struct {
	limits   *pb.Limits
	universe *pb.Universe
	scope    pb.Scope
	family   peerv1.UsageFamily
}

// getValue returns 0 for what has no request limit.
func (c currentLimits) getValue(use *peerv1.LimitUse) int64 {
	l := c.limits
	if c.family == peerv1.UsageFamily_DATA_STORES {
		return c.getDataValue(use)
	}
	topicLimit, messageLimit := l.ComputeDeliveryLimits(c.universe, c.scope)
	switch use.Cause {
	case pb.Cause_UNIVERSE_UNITS:
		return c.universe.Quota(c.scope).GetRequestUnits()
	case pb.Cause_STRUCTURE_UNITS:
		if use.Kind == pb.Kind_HASH_MAP {
			return l.GetStructureUnits()
		}
		return min(l.GetStructureUnits(), l.GetPartitionUnits())
	case pb.Cause_PARTITION_UNITS:
		return l.GetPartitionUnits()
	case pb.Cause_KEY_READ_UNITS:
		return l.GetKeyReadUnits()
	case pb.Cause_KEY_WRITE_UNITS:
		return l.GetKeyWriteUnits()
	case pb.Cause_TOPIC_MESSAGES:
		return topicLimit
	case pb.Cause_UNIVERSE_MESSAGES:
		return messageLimit
	default:
		return 0
	}
}

func (c currentLimits) getDataValue(use *peerv1.LimitUse) int64 {
	switch l := c.limits; {
	case use.Cause == pb.Cause_UNIVERSE_UNITS:
		return l.DataBudgets(c.universe.ConcurrentUsers)[use.Budget]
	case use.Cause == pb.Cause_PARTITION_UNITS, use.Cause == pb.Cause_STRUCTURE_UNITS && use.Kind == pb.Kind_ORDERED_DATA_STORE:
		return l.GetDataPartitionRequests()
	case use.Cause == pb.Cause_KEY_READ_UNITS:
		return l.GetDataKeyReadBytes()
	case use.Cause == pb.Cause_KEY_WRITE_UNITS:
		return l.GetDataKeyWriteBytes()
	default:
		return 0
	}
}

// addUniverseLimits adds the limits of the whole universe that uses lacks.
func (c currentLimits) addUniverseLimits(uses []*peerv1.LimitUse) []*peerv1.LimitUse {
	addLimit := func(cause pb.Cause, budget pb.DataBudget) {
		if !slices.ContainsFunc(uses, func(use *peerv1.LimitUse) bool { return use.Cause == cause && use.Budget == budget }) {
			uses = append(uses, &peerv1.LimitUse{Cause: cause, Budget: budget})
		}
	}
	switch c.family {
	case peerv1.UsageFamily_MEMORY_STORES:
		addLimit(pb.Cause_UNIVERSE_UNITS, pb.DataBudget_NO_BUDGET)
	case peerv1.UsageFamily_MESSAGING:
		addLimit(pb.Cause_UNIVERSE_MESSAGES, pb.DataBudget_NO_BUDGET)
	case peerv1.UsageFamily_DATA_STORES:
		for budget := pb.DataBudget_STANDARD_READ; budget < pb.DataBudgets; budget++ {
			addLimit(pb.Cause_UNIVERSE_UNITS, budget)
		}
	}
	return uses
}

// completeUse sets the limit of use where the history has none.
func (c currentLimits) completeUse(use *peerv1.LimitUse) {
	isUniverseWide := usage.IsUniverseWide(use.Cause)
	switch {
	case isUniverseWide && use.Peak > 0: // The limit at the peak was recorded.
	case !isUniverseWide && use.Name == "" && use.Partition == nil: // It stands for several limits.
		use.Limit = 0
	case use.Limit == 0 || use.Peak > use.Limit: // The limit may have been raised since its last rejection.
		use.Limit = max(use.Limit, c.getValue(use))
	}
	// A key's count may be too low, but a call costs its limit one unit, so a rejection proves that it was full.
	if use.Rejected > 0 && use.Key != "" && c.family == peerv1.UsageFamily_MEMORY_STORES {
		use.Peak = max(use.Peak, use.Limit)
	}
}

// statusCauses has the limit that a status of each family stands for, or the likeliest of several.
var statusCauses = map[peerv1.UsageFamily]map[pb.Status]pb.Cause{
	peerv1.UsageFamily_MEMORY_STORES: {
		pb.Status_TotalRequestsOverLimit: pb.Cause_UNIVERSE_UNITS, pb.Status_DataStructureRequestsOverLimit: pb.Cause_STRUCTURE_UNITS,
		pb.Status_PartitionRequestsOverLimit: pb.Cause_PARTITION_UNITS, pb.Status_TotalMemoryOverLimit: pb.Cause_UNIVERSE_MEMORY,
		pb.Status_DataStructureItemsOverLimit: pb.Cause_STRUCTURE_ITEMS, pb.Status_DataStructureMemoryOverLimit: pb.Cause_STRUCTURE_BYTES,
	},
	peerv1.UsageFamily_DATA_STORES: {
		pb.Status_DatastoreThrottled: pb.Cause_PARTITION_UNITS, pb.Status_KeyThrottled: pb.Cause_KEY_WRITE_UNITS,
		pb.Status_StorageOverLimit: pb.Cause_UNIVERSE_STORAGE,
	},
	peerv1.UsageFamily_MESSAGING: {
		pb.Status_TotalRequestsOverLimit: pb.Cause_UNIVERSE_MESSAGES, pb.Status_DataStructureRequestsOverLimit: pb.Cause_TOPIC_MESSAGES,
	},
}

// inferLimit returns NO_CAUSE if status is not that of a rejection by a limit.
func inferLimit(family peerv1.UsageFamily, status pb.Status) (pb.Cause, pb.DataBudget) {
	for budget := pb.DataBudget_STANDARD_READ; budget <= pb.DataBudget_ORDERED_REMOVE; budget++ {
		if budget.Status() == status {
			return pb.Cause_UNIVERSE_UNITS, budget
		}
	}
	return statusCauses[family][status], pb.DataBudget_NO_BUDGET
}

// getRejectionStatus returns the status of the calls that the limit of use rejects.
func getRejectionStatus(family peerv1.UsageFamily, use *peerv1.LimitUse) pb.Status {
	if use.Budget != pb.DataBudget_NO_BUDGET {
		return use.Budget.Status()
	}
	for status, cause := range statusCauses[family] {
		if cause == use.Cause {
			return status
		}
	}
	if family == peerv1.UsageFamily_DATA_STORES {
		return pb.Status_KeyThrottled
	}
	return pb.Status_PartitionRequestsOverLimit
}
