package report

import (
	"github.com/playshard/playshard/internal/ratelimit"
	"github.com/playshard/playshard/load/game"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

var causeNames = map[pb.Cause]string{
	pb.Cause_UNIVERSE_UNITS:   "universe requests",
	pb.Cause_STRUCTURE_UNITS:  "structure requests",
	pb.Cause_PARTITION_UNITS:  "partition requests",
	pb.Cause_KEY_WRITE_UNITS:  "key writes",
	pb.Cause_KEY_READ_UNITS:   "key reads",
	pb.Cause_UNIVERSE_MEMORY:  "universe memory",
	pb.Cause_STRUCTURE_ITEMS:  "structure items",
	pb.Cause_STRUCTURE_BYTES:  "structure size",
	pb.Cause_UNIVERSE_STORAGE: "data-store storage",
	pb.Cause_UNIVERSE_HISTORY: "data-store history",

	pb.Cause_TOPIC_MESSAGES:         "topic messages",
	pb.Cause_UNIVERSE_MESSAGES:      "universe messages",
	pb.Cause_SERVER_PUBLISHES:       "server's publishes",
	pb.Cause_SERVER_SUBSCRIBE_CALLS: "server's subscribe calls",
	pb.Cause_SERVER_SUBSCRIPTIONS:   "server's subscriptions",
}

var bucketNames = map[int]string{
	ratelimit.StandardReadBucket: "standard read", ratelimit.StandardWriteBucket: "standard write",
	ratelimit.StandardListBucket: "standard list", ratelimit.StandardRemoveBucket: "standard remove",
	ratelimit.OrderedReadBucket: "ordered read", ratelimit.OrderedWriteBucket: "ordered write",
	ratelimit.OrderedListBucket: "ordered list", ratelimit.OrderedRemoveBucket: "ordered remove",
	ratelimit.RemoveVersionBucket: "remove-version",
}

// describeLimit returns the name and the unit of a limit.
func describeLimit(l game.Limit) (name, unit string) {
	switch name := causeNames[l.Cause]; {
	case l.Bucket != 0:
		return "server's " + bucketNames[l.Bucket] + " budget", "requests/min"
	case l == game.UpdateRetries:
		return "update retries", "give-ups in 100,000"
	case l.Cause == pb.Cause_TOPIC_MESSAGES, l.Cause == pb.Cause_UNIVERSE_MESSAGES:
		return name, "deliveries/min"
	case l.Cause == pb.Cause_SERVER_PUBLISHES, l.Cause == pb.Cause_SERVER_SUBSCRIBE_CALLS:
		return name, "requests/min"
	case l.Cause == pb.Cause_SERVER_SUBSCRIPTIONS:
		return name, "subscriptions"
	case l == game.StructureItems:
		return name, "items"
	case l.IsStorage(), l.Status == pb.Status_StorageOverLimit:
		return name, "bytes"
	case l.Status == pb.Status_Success:
		return name, "units/min"
	case l.Status == pb.Status_KeyThrottled:
		return "data-store " + name, "bytes/min"
	case l.Status == pb.Status_DatastoreThrottled:
		return "data-store " + name, "requests/min"
	default:
		budget := pb.DataBudget_STANDARD_READ + pb.DataBudget(l.Status-pb.Status_StandardReadExperienceThrottled)
		return bucketNames[ratelimit.GetPoolBucket(budget)] + " budget", "requests/min"
	}
}
