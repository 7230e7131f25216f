package client

import (
	"fmt"

	"github.com/playshard/playshard/internal/ratelimit"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// RequestType names one of a game server's data-store budgets. The values are those of Roblox's
// DataStoreRequestType.
type RequestType int

// The legacy types, each of which maps to one of the budgets below, or for none.
const (
	GetAsync RequestType = iota
	SetIncrementAsync
	UpdateAsync
	GetSortedAsync
	SetIncrementSortedAsync
	OnUpdate
	ListAsync
	GetVersionAsync
)

// The types that have a budget of their own.
const (
	RemoveVersionAsync RequestType = iota + ratelimit.RemoveVersionBucket
	StandardRead
	StandardWrite
	StandardList
	StandardRemove
	OrderedRead
	OrderedWrite
	OrderedList
	OrderedRemove
)

// Unlimited is the budget of every type in a universe whose limits are off.
const Unlimited = ratelimit.Unlimited

func (t RequestType) String() string {
	if t < 0 || int(t) >= len(ratelimit.RequestTypes) {
		return fmt.Sprintf("RequestType(%d)", int(t))
	}
	return ratelimit.RequestTypes[t].Name
}

// GetRequestBudgetForRequestType returns how many requests of a type this game server can make right
// now without being queued. It calls no node.
func (c *Client) GetRequestBudgetForRequestType(t RequestType) int {
	return c.data.Limiter.GetRequestBudget(int(t))
}

// SetRateLimitForRequestType makes this game server's budget for a type baseLimit + perPlayerLimit ×
// players requests a minute. The balance is kept, up to three minutes' worth.
func (c *Client) SetRateLimitForRequestType(t RequestType, baseLimit, perPlayerLimit int) error {
	if err := c.data.Limiter.SetRequestRate(int(t), baseLimit, perPlayerLimit); err != nil {
		return newLocalErrorf(pb.Status_InvalidRequest, "%v", err)
	}
	return nil
}

// QueuedRequests returns how many data-store calls wait in the client's four queues.
func (c *Client) QueuedRequests() int { return c.data.Limiter.QueuedCount() }
