package transfer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// A bucket's burst is its requests per minute divided by burstsPerMinute.
	burstsPerMinute = 20
	// throttleTimeout is how long one call may stay throttled. It is longer than two rate windows.
	throttleTimeout = 2*time.Minute + 10*time.Second
	minRetryDelay   = 50 * time.Millisecond
)

// Pace is the most that a transfer may spend of each budget in any minute. Zero means no bound. The calls
// of memory stores have the entry of NO_BUDGET.
type Pace [pb.DataBudgets]int64

// FixedPace is the same for every budget.
func FixedPace(perMinute int64) (p Pace) {
	for budget := range p {
		p[budget] = perMinute
	}
	return p
}

// DefaultPace is half of each budget. For an ordered store, it is also at most half of the limit of the one
// partition that holds the store.
func DefaultPace(limits *pb.Limits, users int64, ordered bool) (p Pace) {
	for budget, perMinute := range limits.DataBudgets(users) {
		if ordered {
			perMinute = min(perMinute, limits.GetDataPartitionRequests())
		}
		p[budget] = max(1, perMinute/2)
	}
	return p
}

// DefaultMemoryPace is half of the lowest of a universe's request quota, a structure's limit and a partition's.
func DefaultMemoryPace(limits *pb.Limits, quota *pb.Quota) Pace {
	return FixedPace(max(1, min(quota.GetRequestUnits(), limits.GetStructureUnits(), limits.GetPartitionUnits())/2))
}

// newBucket subtracts the burst from the rate, because the cluster counts both in one window.
func newBucket(perMinute int64) *rate.Limiter {
	if perMinute == 0 {
		return rate.NewLimiter(rate.Inf, maxBatchEntries)
	}
	burst := max(1, perMinute/burstsPerMinute)
	return rate.NewLimiter(rate.Limit(perMinute-burst+1)/60, int(burst))
}

// pacer sends a transfer's calls at the rate of its Pace.
type pacer struct {
	client  *client.Client
	buckets [pb.DataBudgets]*rate.Limiter
}

func (s *Store) newPacer() *pacer {
	p := &pacer{client: s.Client}
	for budget, perMinute := range s.Pace {
		p.buckets[budget] = newBucket(perMinute)
	}
	return p
}

// getMaxBatchEntries limits a batch to a few seconds of requests, so that a slow transfer reports progress.
func (p *pacer) getMaxBatchEntries(budget pb.DataBudget) int {
	return min(p.buckets[budget].Burst(), maxBatchEntries)
}

func (p *pacer) sendDataCall(ctx context.Context, call *pb.DataCall) (*pb.DataReply, error) {
	reply, err := p.sendCall(ctx, &pb.Call{Request: &pb.Call_Data{Data: call}})
	return reply.GetData(), err
}

func getBudget(call *pb.Call) pb.DataBudget {
	m, _ := method.Unwrap(call)
	return m.Budget
}

// sendCall waits for a token of the call's budget, and sends the call. It retries a throttled call for up to
// throttleTimeout.
func (p *pacer) sendCall(ctx context.Context, call *pb.Call) (*pb.Reply, error) {
	for waited := time.Duration(0); ; {
		if err := p.buckets[getBudget(call)].Wait(ctx); err != nil {
			return nil, err
		}
		reply, err := p.client.Do(ctx, call)
		rejection, ok := errors.AsType[*client.Error](err)
		if !ok || !errors.Is(err, client.ErrThrottled) {
			return reply, err
		}
		delay := max(rejection.RetryAfter, minRetryDelay)
		if waited += delay; waited > throttleTimeout {
			return nil, fmt.Errorf("still throttled after %s: %w", (waited - delay).Round(time.Second), err)
		}
		if !concurrency.Sleep(ctx, delay) {
			return nil, ctx.Err()
		}
	}
}
