package ratelimit

import (
	"fmt"
	"time"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// The indexes of a game server's budgets, which are the values of Roblox's DataStoreRequestType.
const (
	RemoveVersionBucket = iota + 8
	StandardReadBucket
	StandardWriteBucket
	StandardListBucket
	StandardRemoveBucket
	OrderedReadBucket
	OrderedWriteBucket
	OrderedListBucket
	OrderedRemoveBucket
)

var (
	largeRate  = Rate{Base: 60, PerPlayer: 40, Opening: 100}
	mediumRate = Rate{Base: 30, PerPlayer: 5, Opening: 50}
	smallRate  = Rate{Base: 5, PerPlayer: 2, Opening: 10}
)

// DefaultRates are Roblox's, by bucket.
var DefaultRates = []Rate{
	StandardReadBucket: largeRate, StandardWriteBucket: largeRate, StandardListBucket: smallRate, StandardRemoveBucket: largeRate,
	OrderedReadBucket: largeRate, OrderedWriteBucket: mediumRate, OrderedListBucket: smallRate, OrderedRemoveBucket: mediumRate,
	RemoveVersionBucket: smallRate,
}

var poolBuckets = [pb.DataBudgets]int{
	pb.DataBudget_STANDARD_READ: StandardReadBucket, pb.DataBudget_STANDARD_WRITE: StandardWriteBucket,
	pb.DataBudget_STANDARD_LIST: StandardListBucket, pb.DataBudget_STANDARD_REMOVE: StandardRemoveBucket,
	pb.DataBudget_ORDERED_READ: OrderedReadBucket, pb.DataBudget_ORDERED_WRITE: OrderedWriteBucket,
	pb.DataBudget_ORDERED_LIST: OrderedListBucket, pb.DataBudget_ORDERED_REMOVE: OrderedRemoveBucket,
}

// GetPoolBucket returns the server budget that corresponds to an experience budget, or 0 if none does.
func GetPoolBucket(pool pb.DataBudget) int { return poolBuckets[pool] }

// NewRequest describes call, which must hold a request.
func NewRequest(call *pb.DataCall, access Access) Request {
	r := Request{DataTarget: method.GetDataTarget(call), Pool: method.OfData(call).Budget, Cost: int(call.Cost()), Access: access}
	r.Bucket, r.Keys = GetPoolBucket(r.Pool), call.GetOrderedBatchGet().GetKeys()
	if call.GetRemoveVersion() != nil {
		r.Bucket = RemoveVersionBucket
	}
	return r
}

// MaxUpdateAttempts bounds the attempts of a memory store's update. A data store's update has no bound.
const MaxUpdateAttempts = 10

// GetConflictBackoff returns the delay after an update's attempt, counted from 1, ends in a conflict.
// jitter is a random number in [0, 1).
func GetConflictBackoff(attempt int, jitter float64) time.Duration {
	const minBackoff, maxBackoff, maxDoublings = 4 * time.Millisecond, 500 * time.Millisecond, 10
	backoff := min(minBackoff<<min(attempt-1, maxDoublings), maxBackoff)
	return time.Duration(float64(backoff) * (1 + jitter) / 2)
}

// NewUpdateConflictError returns the error of an update that has made MaxUpdateAttempts.
func NewUpdateConflictError(structure, key string) *pb.Error {
	return &pb.Error{
		Status: pb.Status_UpdateConflict, Structure: structure, Key: key, Limit: MaxUpdateAttempts,
		Message: fmt.Sprintf("other writes to key %q got in before each of %d attempts", key, MaxUpdateAttempts),
	}
}
