package ratelimit

import (
	"fmt"
	"math"
)

// Roblox's error codes for a request that is dropped because its queue is full.
const (
	GetDroppedCode = iota + 301
	SetDroppedCode
	IncrementDroppedCode
	UpdateDroppedCode
	GetSortedDroppedCode
	RemoveDroppedCode
)

// Unlimited is the budget of every request type while limits are off.
const Unlimited = math.MaxInt32

// The request types that have no bucket.
const (
	updateType   = 2
	onUpdateType = 5
)

// RequestType is an item of Roblox's DataStoreRequestType.
type RequestType struct {
	Name string
	// bucket is the budget that the type stands for, and the other fields bound its rate.
	bucket, maxBase, maxPerPlayer int
}

// RequestTypes is indexed by the values of DataStoreRequestType.
var RequestTypes = [...]RequestType{
	{"GetAsync", StandardReadBucket, 60, 40},
	{"SetIncrementAsync", StandardWriteBucket, 60, 40},
	updateType: {Name: "UpdateAsync"},
	{"GetSortedAsync", OrderedListBucket, 5, 2},
	{"SetIncrementSortedAsync", OrderedWriteBucket, 30, 5},
	onUpdateType: {Name: "OnUpdate"},
	{"ListAsync", StandardListBucket, 5, 2},
	{"GetVersionAsync", StandardReadBucket, 5, 2},
	{"RemoveVersionAsync", RemoveVersionBucket, 5, 2},
	{"StandardRead", StandardReadBucket, 10_000, 200},
	{"StandardWrite", StandardWriteBucket, 10_000, 200},
	{"StandardList", StandardListBucket, 10_000, 200},
	{"StandardRemove", StandardRemoveBucket, 10_000, 200},
	{"OrderedRead", OrderedReadBucket, 10_000, 200},
	{"OrderedWrite", OrderedWriteBucket, 10_000, 200},
	{"OrderedList", OrderedListBucket, 10_000, 200},
	{"OrderedRemove", OrderedRemoveBucket, 10_000, 200},
}

// GetRequestBudget returns how many requests of an index of RequestTypes can be sent now without being queued.
func (l *Limiter) GetRequestBudget(requestType int) int {
	switch {
	case requestType < 0 || requestType >= len(RequestTypes) || requestType == onUpdateType:
		return 0
	case l.cfg.LimitsOff():
		return Unlimited
	case requestType == updateType:
		return min(l.Balance(StandardReadBucket), l.Balance(StandardWriteBucket))
	default:
		return l.Balance(RequestTypes[requestType].bucket)
	}
}

// SetRequestRate is SetRate for an index of RequestTypes. It fails if an argument is out of range.
func (l *Limiter) SetRequestRate(requestType, baseLimit, perPlayerLimit int) error {
	if requestType < 0 || requestType >= len(RequestTypes) {
		return fmt.Errorf("RequestType(%d) has no rate limit of its own to set", requestType)
	}
	switch t := RequestTypes[requestType]; {
	case t.bucket == 0:
		return fmt.Errorf("%s has no rate limit of its own to set", t.Name)
	case baseLimit < 0 || baseLimit > t.maxBase:
		return fmt.Errorf("baseLimit is %d, and for %s must be from 0 to %d", baseLimit, t.Name, t.maxBase)
	case perPlayerLimit < 0 || perPlayerLimit > t.maxPerPlayer:
		return fmt.Errorf("perPlayerLimit is %d, and for %s must be from 0 to %d", perPlayerLimit, t.Name, t.maxPerPlayer)
	default:
		l.SetRate(t.bucket, baseLimit, perPlayerLimit)
		return nil
	}
}
