package usage

import (
	"cmp"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/limit"
)

// limitID identifies a LimitUse. Only a partition's limit sets partition.
type limitID struct {
	cause     pb.Cause
	budget    pb.DataBudget
	partition uint32
	kind      pb.Kind
	name, key string
}

func getLimitID(use *peerv1.LimitUse) limitID {
	id := limitID{cause: use.Cause, budget: use.Budget, kind: use.Kind, name: use.Name, key: use.Key}
	if use.Cause == pb.Cause_PARTITION_UNITS {
		id.partition = use.GetPartition()
	}
	return id
}

// identifyLimit returns the limit that rejected c.
func identifyLimit(c *limit.Charge, rejection *pb.Error) limitID {
	id := limitID{cause: rejection.Cause}
	switch id.cause {
	case pb.Cause_UNIVERSE_UNITS:
		id.budget = c.Budget
		for budget := range c.Budgets { // A v1 call spends a second budget, of bytes.
			if c.Rules.Budgets[budget] == rejection.Limit {
				id.budget = budget
				break
			}
		}
	case pb.Cause_PARTITION_UNITS:
		id.partition = c.Partition
	case pb.Cause_UNIVERSE_MESSAGES:
	case pb.Cause_STRUCTURE_UNITS, pb.Cause_TOPIC_MESSAGES:
		id.kind, id.name = c.Kind, c.Name
	default:
		id.kind, id.name, id.key = c.Kind, c.Name, c.Key
	}
	return id
}

// newUse returns an empty LimitUse. It has partition only if the limit applies to a single one.
func (id limitID) newUse(partition uint32) *peerv1.LimitUse {
	use := &peerv1.LimitUse{Cause: id.cause, Budget: id.budget, Kind: id.kind, Name: id.name, Key: id.key}
	if id.cause == pb.Cause_PARTITION_UNITS || id.key != "" || id.name != "" && !isSharded(id.kind) {
		use.Partition = &partition
	}
	return use
}

// IsUniverseWide reports whether cause is a request limit of a whole universe.
func IsUniverseWide(cause pb.Cause) bool {
	return cause == pb.Cause_UNIVERSE_UNITS || cause == pb.Cause_UNIVERSE_MESSAGES
}

// isSharded reports whether a structure or store of kind is spread over all partitions.
func isSharded(kind pb.Kind) bool { return kind == pb.Kind_HASH_MAP || kind == pb.Kind_DATA_STORE }

// addLimitUse adds the counts of other, which is of another time or node, and keeps the higher peak.
func addLimitUse(into, other *peerv1.LimitUse) {
	into.Rejected += other.Rejected
	into.Throttled += other.Throttled
	if other.Limit != 0 && (into.Limit == 0 || into.Peak == 0 && other.RejectedAtMs >= into.RejectedAtMs) {
		into.Limit = other.Limit
	}
	into.RejectedAtMs = max(into.RejectedAtMs, other.RejectedAtMs)
	raisePeak(into, other.Peak, other.PeakAtMs, other.Limit)
}

// raisePeak records amount if it is higher than the peak of use. A universe's quota and budgets follow its users,
// so their peaks are compared as fractions of limitValue, the limit at that time.
func raisePeak(use *peerv1.LimitUse, amount, atMs, limitValue int64) {
	if !IsUniverseWide(use.Cause) {
		limitValue = use.Limit
	}
	if computeFraction(amount, limitValue) > computeFraction(use.Peak, use.Limit) {
		use.Peak, use.PeakAtMs, use.Limit = amount, atMs, limitValue
	}
}

func computeFraction(amount, limitValue int64) float64 {
	return float64(amount) / float64(max(limitValue, 1))
}

// CompareLimitUses orders the limits that rejected calls first, then those of throttled partitions, structures
// and keys, and the rest by how close their peaks came to them.
func CompareLimitUses(a, b *peerv1.LimitUse) int {
	return cmp.Or(
		cmp.Compare(b.Rejected, a.Rejected), cmp.Compare(b.Throttled, a.Throttled),
		cmp.Compare(computeFraction(b.Peak, b.Limit), computeFraction(a.Peak, a.Limit)),
		cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Budget, b.Budget), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key),
		cmp.Compare(a.GetPartition(), b.GetPartition()),
	)
}
