package api

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/playshard/playshard/node/devstate"
	"github.com/playshard/playshard/node/fair"
	"github.com/playshard/playshard/node/memstore"
	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/dispatch"
	"github.com/playshard/playshard/router/routing"
)

const (
	// MaxWatches bounds one universe's watches at one node. One of a whole hash map counts once for each memory group.
	MaxWatches = 5_000
	// keepAliveInterval is the longest that a watch sends nothing.
	keepAliveInterval = 15 * time.Second
)

var watchPermissions = map[pb.Kind]pb.Permission{
	pb.Kind_HASH_MAP: pb.PermitHashMapRead, pb.Kind_SORTED_MAP: pb.PermitSortedMapRead, pb.Kind_QUEUE: pb.PermitQueueDequeue,
}

// Watch is an open watch.
type Watch struct {
	// call is the call that opened the watch. It reports to the observer, and its Op names what is watched.
	call          *Call
	subscriptions []*groupSubscription
	// table is the last routing table that subscriptions were compared with.
	table *routing.Table
	query pageQuery
	// start is the cursor that the watch was opened with, if any.
	start     []span
	slotCount int64
	// startSubscription is set by Run.
	startSubscription func(*groupSubscription)
	units             uint32 // The cost of opening the watch.
}

// Watch opens a watch. The caller must then call Run.
func (s *Session) Watch(ctx context.Context, r *pb.WatchRequest) (*Watch, *pb.Error) {
	w := &Watch{call: &Call{sendReply: func(*pb.Reply) {}}}
	w.call.Begin(ctx, s, ReadUptime(), nil)
	err := w.parseRequest(r)
	if err == nil {
		err = w.acquireSlots()
	}
	if err == nil {
		if err = s.service.runWithFaults(ctx, devstate.WatchMethod, r.Name, func() *pb.Error { return w.openFeeds(ctx) }); err != nil {
			w.releaseSlots()
		}
	}
	if err != nil {
		w.call.Fail(err)
		return nil, err
	}
	w.call.finishCall(buildDoneReply(nil, &peerv1.Result{Units: w.units}))
	return w, nil
}

// parseRequest checks the request and its cursor.
func (w *Watch) parseRequest(r *pb.WatchRequest) *pb.Error {
	c := w.call
	permission, ok := watchPermissions[r.Kind]
	if !ok {
		return pb.Invalidf("kind must be HASH_MAP, SORTED_MAP or QUEUE, not %s", r.Kind)
	}
	c.outcome.Method = method.Watch
	if err := c.authorizeStructure(r, r.Kind, permission); err != nil {
		return err
	}
	if r.Key != nil && r.Kind == pb.Kind_QUEUE {
		return pb.Invalidf("a queue has no keys, and can only be watched whole")
	}
	if c.op.Key = r.GetKey(); r.Key != nil {
		if err := checkKey(c.op.Key, c.universe.Limits); err != nil {
			return err
		}
	}
	var partitionCount int
	if w.query, w.slotCount = newPageQuery(&c.op), 1; w.spansPartitions() {
		partitionCount, w.slotCount = c.table.PartitionCount, int64(len(c.table.MemorySets))
	}
	var err *pb.Error
	w.start, err = parseCursor(w.query, r.Cursor, partitionCount)
	return err
}

func (w *Watch) spansPartitions() bool { return memstore.GetTopic(&w.call.op).SpansPartitions() }

// newSubscriptions returns a subscription for each group of table that the watch covers, with no position yet.
func (w *Watch) newSubscriptions(table *routing.Table) (subscriptions []*groupSubscription) {
	c := w.call
	if !w.spansPartitions() {
		return []*groupSubscription{{call: c, partition: table.FindPartition(&c.op, c.op.Key)}}
	}
	for _, partitions := range table.MemorySets {
		subscriptions = append(subscriptions, &groupSubscription{call: c, partitions: partitions, partition: partitions[0]})
	}
	return subscriptions
}

// openFeeds ensures that every group has a feed. A cursor keeps its positions even if their changes are
// lost, until the watcher has received MISSED.
func (w *Watch) openFeeds(ctx context.Context) *pb.Error {
	cfg, billing := &w.call.service.cfg, peerv1.Op_BATCH_READ
	for retries := cfg.Dispatcher.NewSender(dispatch.RetryTimeout).NewMoveRetries(); ; {
		table := cfg.Routes.Table()
		w.subscriptions = w.newSubscriptions(table)
		results := make([]*peerv1.Result, len(w.subscriptions))
		var opens sync.WaitGroup
		for i, subscription := range w.subscriptions {
			opens.Go(func() { results[i] = subscription.runOp(ctx, peerv1.Verb_WATCH, billing) })
		}
		opens.Wait()
		for _, result := range results {
			w.units += result.Units
		}
		var err *pb.Error
		if !slices.ContainsFunc(results, func(result *peerv1.Result) bool { return result.Code == peerv1.Code_WRONG_GROUP }) {
			err = w.setPositions(results)
		} else if err = retries.WaitToRetry(ctx, table); err == nil {
			if w.units > 0 {
				billing = peerv1.Op_FREE
			}
			continue
		}
		if err != nil {
			err.Units = w.units
		}
		return err
	}
}

// setPositions takes the result of each subscription's WATCH.
func (w *Watch) setPositions(results []*peerv1.Result) *pb.Error {
	for i, subscription := range w.subscriptions {
		switch err := subscription.convertResult(results[i]); {
		case err != nil:
			return err
		case w.start == nil:
			subscription.delivered = []span{newSpan(getFeedPosition(results[i].Feed), subscription.partitions)}
		case w.spansPartitions():
			subscription.delivered = selectSpans(w.start, subscription.partitions)
		default:
			subscription.delivered = w.start
		}
	}
	return nil
}

// regroupSubscriptions replaces the subscriptions of groups whose partitions differ in table. The new ones continue
// from what the watcher has been sent.
func (w *Watch) regroupSubscriptions(table *routing.Table) {
	var released []span
	w.subscriptions = slices.DeleteFunc(w.subscriptions, func(subscription *groupSubscription) bool {
		if subscription.isCurrent(table) {
			return false
		}
		subscription.stop()
		released = append(released, subscription.delivered...)
		return true
	})
	if released == nil {
		return
	}
	for _, subscription := range w.newSubscriptions(table) {
		if subscription.delivered = selectSpans(released, subscription.partitions); subscription.delivered != nil {
			w.subscriptions = append(w.subscriptions, subscription)
			w.startSubscription(subscription)
		}
	}
}

func (w *Watch) acquireSlots() *pb.Error {
	if c := w.call; !c.service.watches.TryAcquire(c.op.Universe, w.slotCount) {
		return fair.NewRejection(c.op.Universe, MaxWatches, "watches at this node")
	}
	return nil
}

func (w *Watch) releaseSlots() {
	w.call.service.watches.Release(w.call.op.Universe, w.slotCount)
}

// Run sends STARTED and then the changes, and returns why it stopped. While send blocks, each subscription holds
// at most one batch.
func (w *Watch) Run(ctx context.Context, send func(*pb.WatchResponse) error) *pb.Error {
	defer w.releaseSlots()
	var subscriptions sync.WaitGroup
	defer subscriptions.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	batches := make(chan changeBatch)
	w.startSubscription = func(subscription *groupSubscription) {
		ctx, stop := context.WithCancel(ctx)
		subscription.stop, subscription.fetched = stop, slices.Clone(subscription.delivered)
		subscriptions.Go(func() { subscription.followFeed(ctx, batches) })
	}
	for _, subscription := range w.subscriptions {
		w.startSubscription(subscription)
	}
	response := &pb.WatchResponse{Units: w.units, Changes: []*pb.Change{{Type: pb.Change_STARTED, Cursor: encodeCursor(w.query, w.subscriptions)}}}
	for {
		if err := send(response); err != nil {
			return pb.Unavailablef("the watcher has disconnected, or has not read for %s: %v", wire.StallTimeout, err)
		}
		var err *pb.Error
		if response, err = w.waitForResponse(ctx, batches); err != nil {
			return err
		}
	}
}

// waitForResponse waits for something to send, and checks the caller's access after every event.
func (w *Watch) waitForResponse(ctx context.Context, batches <-chan changeBatch) (response *pb.WatchResponse, err *pb.Error) {
	c, keepAlive := w.call, time.After(keepAliveInterval)
	for {
		table := c.service.cfg.Routes.Table()
		if _, denied := c.session.authorizeUniverse(table, c.op.Universe, watchPermissions[c.op.Kind]); denied != nil {
			return nil, denied
		}
		if response != nil || err != nil {
			return response, err
		}
		if table != w.table {
			w.table = table
			w.regroupSubscriptions(table)
		}
		select {
		case b := <-batches:
			if slices.Contains(w.subscriptions, b.subscription) {
				response, err = w.buildResponse(b)
			}
		case <-keepAlive:
			response = &pb.WatchResponse{}
		case <-table.Replaced:
		case <-ctx.Done():
			return nil, pb.ErrorFrom(context.Cause(ctx))
		case <-c.service.cfg.Tasks.Context().Done():
			return nil, dispatch.NewStoppingError()
		}
	}
}

// buildResponse gives each change its cursor. The changes themselves are shared with other watchers.
func (w *Watch) buildResponse(b changeBatch) (*pb.WatchResponse, *pb.Error) {
	if b.err != nil {
		return nil, b.err
	}
	response, copies := &pb.WatchResponse{Units: b.units, Changes: make([]*pb.Change, len(b.feed.Changes))}, make([]pb.Change, len(b.feed.Changes))
	for i, change := range b.feed.Changes {
		b.subscription.delivered = b.applyChange(b.subscription.delivered, i)
		copies[i].Type, copies[i].Item, copies[i].Cursor = change.Type, change.Item, encodeCursor(w.query, w.subscriptions)
		response.Changes[i] = &copies[i]
	}
	return response, nil
}
