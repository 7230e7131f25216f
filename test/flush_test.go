package test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func dialDefaultUniverse(t *testing.T, c *clustertest.Cluster) *client.Client {
	store, err := client.Dial(t.Context(), client.Config{Addrs: c.Addrs(), APIKey: c.APIKey, Universe: 1})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return store
}

// writeMixedItems stores items in a space, a third in each kind of structure.
func writeMixedItems(t *testing.T, store *client.Client, universe int64, scope pb.Scope, items int64) {
	var next atomic.Int64
	callers, ctx := errgroup.WithContext(t.Context())
	for range min(items, 1024) {
		callers.Go(func() error {
			for i := next.Add(1); i <= items; i = next.Add(1) {
				if _, err := store.Do(ctx, newMixedWrite(universe, scope, i)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, callers.Wait())
}

func newMixedWrite(universe int64, scope pb.Scope, i int64) *pb.Call {
	name := "s" + strconv.FormatInt(i%10, 10)
	set := &pb.SetRequest{Universe: universe, Scope: scope, Name: name, Key: strconv.FormatInt(1_000_000+i, 10), Value: "123"}
	switch pb.Kind(i % 3) {
	case pb.Kind_HASH_MAP:
		return &pb.Call{Request: &pb.Call_HashMapSet{HashMapSet: set}}
	case pb.Kind_SORTED_MAP:
		return &pb.Call{Request: &pb.Call_SortedMapSet{SortedMapSet: set}}
	default:
		return &pb.Call{Request: &pb.Call_QueueAdd{QueueAdd: &pb.AddRequest{Universe: universe, Scope: scope, Name: name, Value: "1234567890"}}}
	}
}

// mixedItemBytes is the size of each item that flushLoad stores.
const mixedItemBytes = 10

func (o controlClient) startFlush(scope pb.Scope) *pb.GetOperationRequest {
	o.t.Helper()
	operation, err := o.Flush(o.t.Context(), &pb.FlushRequest{Universe: 1, Scope: scope})
	require.NoError(o.t, err)
	return &pb.GetOperationRequest{Universe: 1, Scope: scope, Id: operation.Id}
}

func (o controlClient) waitForFlush(poll *pb.GetOperationRequest) {
	o.t.Helper()
	require.EventuallyWithT(o.t, func(t *assert.CollectT) {
		operation, err := o.GetOperation(o.t.Context(), poll)
		require.NoError(t, err)
		require.True(t, operation.Done)
	}, testutil.Timeout, testutil.PollInterval)
}

func TestFlushAffectsOneUniverseAndScope(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{FrozenClock: true})
	o, store, ctx := newControlClient(t, c, 0), dialDefaultUniverse(t, c), t.Context()
	o.createUniverse(&pb.CreateUniverseRequest{Universe: 2})
	for _, universe := range []int64{1, 2} {
		writeMixedItems(t, store, universe, pb.Scope_LIVE, 90)
		writeMixedItems(t, store, universe, pb.Scope_TEST, 90)
	}
	raw := pb.NewMemoryStoreClient(c.Conn(1))
	hidden, err := raw.QueueRead(ctx, &pb.ReadRequest{Universe: 1, Scope: pb.Scope_TEST, Name: "s2", Count: 1})
	require.NoError(t, err)
	require.Len(t, hidden.Items, 1)

	poll := o.startFlush(pb.Scope_TEST)
	for node := range c.Nodes {
		newControlClient(t, c, node).waitForFlush(poll)
	}
	one, two := o.getUniverse(1), o.getUniverse(2)
	require.Equal(t, []*int64{new(int64(900)), new(int64(0)), new(int64(900)), new(int64(900))},
		[]*int64{one.LiveBytesUsed, one.TestBytesUsed, two.LiveBytesUsed, two.TestBytesUsed})

	writeMixedItems(t, store, 1, pb.Scope_TEST, 90)
	_, err = raw.QueueRemove(ctx, &pb.DiscardRequest{Universe: 1, Scope: pb.Scope_TEST, Name: "s2", ReadId: hidden.ReadId})
	require.NoError(t, err)
	require.EqualValues(t, 900, o.getUniverse(1).GetTestBytesUsed(), "a read id from before the flush")

	for _, wrong := range []*pb.GetOperationRequest{
		{Universe: 2, Scope: pb.Scope_TEST, Id: poll.Id},
		{Universe: 1, Scope: pb.Scope_LIVE, Id: poll.Id},
		{Universe: 1, Scope: pb.Scope_TEST, Id: "0" + poll.Id},
		{Universe: 1, Scope: pb.Scope_TEST, Id: "nonsense"},
	} {
		_, err = o.GetOperation(ctx, wrong)
		requireRejection(t, err, pb.Status_NoItemFound, wrong.Id)
	}
	c.Advance(day - time.Millisecond)
	o.waitForFlush(poll)
	c.Advance(time.Millisecond)
	_, err = o.GetOperation(ctx, poll)
	requireRejection(t, err, pb.Status_NoItemFound, poll.Id)
}

func TestFlushSucceedsWhenQuotasAreExhausted(t *testing.T) {
	limits := &pb.Limits{MemoryQuotaBytes: new(int64(30 * mixedItemBytes)), RequestQuotaUnits: new(int64(30))}
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Overrides: limits, FrozenClock: true})
	o, store := newControlClient(t, c, 0), dialDefaultUniverse(t, c)
	writeMixedItems(t, store, 1, pb.Scope_LIVE, 30)
	o.waitForFlush(o.startFlush(pb.Scope_LIVE))
	require.Zero(t, o.getLiveBytes(1))
	_, err := store.Do(t.Context(), newMixedWrite(1, pb.Scope_LIVE, 1))
	requireRejection(t, err, pb.Status_TotalRequestsOverLimit, "")
}

func TestFlushFinishesAfterLeaderCrash(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{LimitsOff: true})
	writeMixedItems(t, dialDefaultUniverse(t, c), 1, pb.Scope_LIVE, 300)
	leader := c.CoordinatorLeader()
	other, survivor := (leader+1)%3, (leader+2)%3

	// The group that the other node leads cannot apply the flush before it has held an election.
	c.Crash(other)
	o := newControlClient(t, c, survivor)
	poll := o.startFlush(pb.Scope_LIVE)
	c.Crash(leader)
	c.Restart(other)

	o.waitForFlush(poll)
	require.Zero(t, o.getLiveBytes(1))
}

func TestLargeFlushDoesNotDisruptOtherUniverses(t *testing.T) {
	t.Parallel()
	items := int64(100_000)
	if testing.Short() {
		items = 10_000
	}
	c := clustertest.Start(t, clustertest.Config{LimitsOff: true})
	o, store := newControlClient(t, c, 0), dialDefaultUniverse(t, c)
	o.createUniverse(&pb.CreateUniverseRequest{Universe: 2, LimitsOff: true})
	writeMixedItems(t, store, 1, pb.Scope_LIVE, items)
	require.Equal(t, items*mixedItemBytes, o.getLiveBytes(1))

	// Unary calls are not retried, so an election or a rejection would show as an error.
	flushing, flushed := context.WithCancel(t.Context())
	defer flushed()
	var served atomic.Int64
	var otherCallers errgroup.Group
	for node := range c.Nodes {
		otherCallers.Go(func() error {
			raw := pb.NewMemoryStoreClient(c.Conn(node))
			for flushing.Err() == nil {
				set := &pb.SetRequest{Universe: 2, Name: "m", Key: strconv.FormatInt(1_000_000+served.Add(1), 10), Value: "123"}
				if _, err := raw.HashMapSet(t.Context(), set); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.Eventually(t, func() bool { return served.Load() > 30 }, testutil.Timeout, testutil.PollInterval)
	o.waitForFlush(o.startFlush(pb.Scope_LIVE))
	require.Zero(t, o.getLiveBytes(1))
	flushed()
	require.NoError(t, otherCallers.Wait())
	require.Equal(t, served.Load()*mixedItemBytes, o.getLiveBytes(2))
}
