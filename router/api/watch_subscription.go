package api

import (
	"context"
	"slices"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/dispatch"
	"github.com/playshard/playshard/router/routing"
)

// A throttled subscription retries within these bounds, regardless of the limit's retry delay. That keeps its feed
// open.
const (
	minThrottledDelay = 100 * time.Millisecond
	maxThrottledDelay = time.Second
)

// groupSubscription is the part of a watch that follows one group's feed, at whichever node leads.
type groupSubscription struct {
	call *Call
	// partitions are all of the group's, for a whole hash map. Otherwise the subscription follows its one partition
	// to any group.
	partitions []uint32

	// The watch's goroutine uses these. delivered is what the watcher has been sent.
	delivered []span
	stop      context.CancelFunc

	// The subscription's goroutine uses these.
	fetched []span
	// partition is one of the group's: that of the next change, once that is known.
	partition uint32
}

// changeBatch is some changes of one subscription, or the failure that ends it.
type changeBatch struct {
	subscription *groupSubscription
	feed         *peerv1.Feed
	units        uint32
	err          *pb.Error
}

// applyChange returns spans after the batch's change at index.
func (b changeBatch) applyChange(spans []span, index int) []span {
	return advanceSpans(spans, feedPosition{b.feed.Id, b.feed.Sequences[index]}, b.feed.Changes[index].Type == pb.Change_MISSED)
}

// isCurrent reports whether one group of table has exactly the subscription's partitions.
func (subscription *groupSubscription) isCurrent(table *routing.Table) bool {
	return subscription.partitions == nil ||
		slices.ContainsFunc(table.MemorySets, func(partitions []uint32) bool { return slices.Equal(partitions, subscription.partitions) })
}

func (subscription *groupSubscription) followFeed(ctx context.Context, batches chan<- changeBatch) {
	for ctx.Err() == nil {
		b := subscription.fetchChanges(ctx)
		if b.err == nil && b.feed == nil {
			continue
		}
		for i := range b.feed.GetChanges() {
			subscription.fetched = b.applyChange(subscription.fetched, i)
		}
		select {
		case batches <- b:
		case <-ctx.Done():
		}
		if b.err != nil {
			return
		}
	}
}

// fetchChanges waits for changes, which is free, and then has them admitted. It may return none.
func (subscription *groupSubscription) fetchChanges(ctx context.Context) changeBatch {
	c := subscription.call
	result := subscription.runUntilServed(ctx, peerv1.Verb_WAIT_FOR_CHANGES, peerv1.Op_FREE)
	if result.Found {
		if result.Key != "" {
			subscription.partition = c.table.FindPartition(&c.op, result.Key)
		}
		result = subscription.runUntilServed(ctx, peerv1.Verb_CHANGES, peerv1.Op_BATCH_READ)
		c.observeOutcome(Outcome{Space: c.op.Space(), Method: method.WatchDelivery, Units: result.Units, Partial: true})
	}
	b := changeBatch{subscription: subscription, units: result.Units}
	if result.Code == peerv1.Code_NOT_FOUND {
		result = subscription.reopenFeed(ctx)
	}
	switch err := result.Error; {
	case result.Code == peerv1.Code_STALE:
		b.feed = &peerv1.Feed{Id: result.Feed.Id, Changes: []*pb.Change{{Type: pb.Change_MISSED}}, Sequences: []uint64{result.Feed.Sequence}}
	case err != nil && err.Throttled():
		c.observeOutcome(Outcome{Space: c.op.Space(), Method: method.WatchDelivery, Status: err.Status, Cause: err.Cause})
		concurrency.Sleep(ctx, min(max(time.Duration(err.RetryAfterMs)*time.Millisecond, minThrottledDelay), maxThrottledDelay))
	case len(result.Feed.GetChanges()) > 0:
		b.feed = result.Feed
	default:
		b.err = subscription.convertResult(result)
	}
	return b
}

// reopenFeed checks through the log a position that the leader does not know, since the leader may only have been
// lagging.
func (subscription *groupSubscription) reopenFeed(ctx context.Context) *peerv1.Result {
	result := subscription.runUntilServed(ctx, peerv1.Verb_WATCH, peerv1.Op_FREE)
	if result.Code == peerv1.Code_OK && !result.Found {
		result.Code = peerv1.Code_STALE
	}
	return result
}

// runUntilServed repeats an Op while one of the group's partitions moves. Once the routing table shows the move, the
// watch replaces the subscription, and until then it must not fail.
func (subscription *groupSubscription) runUntilServed(ctx context.Context, verb peerv1.Verb, billing peerv1.Op_Billing) *peerv1.Result {
	cfg := &subscription.call.service.cfg
	sender := cfg.Dispatcher.NewSender(dispatch.RetryTimeout)
	for retries := sender.NewMoveRetries(); ; {
		table, result := cfg.Routes.Table(), subscription.runOp(ctx, verb, billing)
		if result.Code != peerv1.Code_WRONG_GROUP {
			return result
		}
		if !subscription.isCurrent(table) {
			retries = sender.NewMoveRetries()
			concurrency.Sleep(ctx, minThrottledDelay)
		}
		if err := retries.WaitToRetry(ctx, table); err != nil {
			return peerv1.NewRejectedResult(err)
		}
	}
}

func (subscription *groupSubscription) runOp(ctx context.Context, verb peerv1.Verb, billing peerv1.Op_Billing) *peerv1.Result {
	op := subscription.call.op.CloneVT()
	op.Verb, op.Billing, op.Partition, op.Partitions, op.Feed = verb, billing, subscription.partition, subscription.partitions, &peerv1.Feed{}
	for _, s := range subscription.fetched {
		op.Feed.Starts = append(op.Feed.Starts, &peerv1.Feed_Start{Partitions: s.partitions, Id: s.feed, Sequence: s.sequence})
	}
	return subscription.call.service.cfg.Dispatcher.Run(ctx, op)
}

// convertResult clears OutcomeUnknown: opening a feed is a write, but not of the caller's data.
func (subscription *groupSubscription) convertResult(result *peerv1.Result) *pb.Error {
	err := convertResultToError(&subscription.call.op, result)
	if err != nil {
		err.OutcomeUnknown = false
	}
	return err
}
