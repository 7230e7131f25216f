package test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

const movePartitions = 4

// moveFixture moves the partitions of a cluster whose balancer is paused.
type moveFixture struct {
	*clustertest.Cluster
	control pb.ControlClient
}

func newMoveFixture(t *testing.T, c *clustertest.Cluster) moveFixture {
	f := moveFixture{c, pb.NewControlClient(c.Conn(0))}
	_, err := f.control.SetBalancer(t.Context(), &pb.SetBalancerRequest{Paused: true})
	require.NoError(t, err)
	return f
}

// moveToNextGroup moves each partition to the next group of its kind, and waits for the end of the move.
func (f moveFixture) moveToNextGroup(t *testing.T, partitions ...uint32) {
	t.Helper()
	for _, number := range partitions {
		var target string
		testutil.WaitUntil(t, fmt.Sprintf("partition %d has moved", number), func() error {
			status, err := f.control.GetClusterStatus(t.Context(), &pb.GetClusterStatusRequest{})
			if err != nil || len(status.Moves) > 0 {
				return fmt.Errorf("the moves are %v, and the error is %w", status.GetMoves(), err)
			}
			index := slices.IndexFunc(status.Groups, func(g *pb.ClusterStatus_Group) bool { return slices.Contains(g.Partitions, number) })
			owner := status.Groups[index].Id
			if owner == target {
				return nil
			}
			if target = owner[:len(owner)-1] + "0"; index+1 < len(status.Groups) && status.Groups[index+1].Id[0] == owner[0] {
				target = status.Groups[index+1].Id
			}
			_, err = f.control.MovePartition(t.Context(), &pb.MovePartitionRequest{Partition: number, Group: target})
			return fmt.Errorf("the partition is in %s, and the request to move it returned %w", owner, err)
		})
	}
}

func TestHotPartitionIsHeldToItsLimitWhileItMoves(t *testing.T) {
	t.Parallel()
	limit := 30_000
	var overrides *pb.Limits
	if testing.Short() {
		limit, overrides = 3000, &pb.Limits{PartitionUnits: new(int64(3000))}
	}
	f := startThrottleFixture(t, clustertest.Config{Overrides: overrides})
	mover, calls := newMoveFixture(t, f.Cluster), newSortedMapCalls("hot")
	hot := partition.Of(throttlePartitions, 1, pb.Scope_LIVE, pb.Kind_SORTED_MAP, "hot", "")
	firstLeader := f.LeaderOf(hot)
	f.requireAccepted(limit/3, calls)

	// Calls arrive through every node at each step of the move.
	var isMoved atomic.Bool
	var moves errgroup.Group
	moves.Go(func() error {
		defer isMoved.Store(true)
		mover.moveToNextGroup(t, hot)
		return nil
	})
	acceptedCount := limit / 3
	for !isMoved.Load() && acceptedCount < limit*9/10 {
		acceptedCount += f.countAccepted(30, calls, pb.Cause_PARTITION_UNITS)
	}
	require.NoError(t, moves.Wait())
	require.NotEqual(t, firstLeader, f.LeaderOf(hot))
	assert.Equal(t, limit, acceptedCount+f.countAccepted(limit-acceptedCount+100, calls, pb.Cause_PARTITION_UNITS))

	f.Advance(time.Second)
	mover.moveToNextGroup(t, hot)
	assert.EqualValues(t, 59_000, f.requireNextRejected(calls).RetryAfterMs)
}

func TestCallersNoticeNoMove(t *testing.T) {
	t.Parallel()
	f := newMoveFixture(t, clustertest.Start(t, clustertest.Config{
		LimitsOff: true, DurableGroups: 2, Node: func(_ int, cfg *cluster.Config) { cfg.Partitions = movePartitions },
	}))
	ctx, cancel := context.WithTimeout(t.Context(), testutil.Timeout)
	defer cancel()
	c, err := client.Dial(ctx, client.Config{Addrs: f.Addrs(), APIKey: f.APIKey, Universe: clustertest.Universe})
	require.NoError(t, err)
	defer c.Close()

	// Each function prepares something, and returns the check that follows the moves.
	var checks []func()
	for _, prepare := range []func(context.Context, *testing.T, moveFixture, *client.Client) func(){
		prepareQueueReads, prepareRetries, prepareOldCursors, prepareDeletedStore, startCounters, startListings,
	} {
		checks = append(checks, prepare(ctx, t, f, c))
	}
	f.moveToNextGroup(t, 0, 4, 1, 5, 2, 6, 3, 7, 0, 3) // Some groups have no partition for a while, and some partitions return.
	for _, check := range slices.Backward(checks) {
		check()
	}
}

func prepareQueueReads(ctx context.Context, t *testing.T, _ moveFixture, c *client.Client) func() {
	queue := client.NewQueue[int](c, "jobs").WithInvisibility(time.Hour)
	_, err := queue.Add(ctx, 1)
	require.NoError(t, err)
	hidden, err := queue.Read(ctx, 1)
	require.NoError(t, err)
	var waiting errgroup.Group
	var taken client.Batch[int]
	waiting.Go(func() (err error) {
		taken, err = queue.Read(ctx, 1)
		return err
	})
	return func() {
		_, err := queue.Add(ctx, 2)
		require.NoError(t, err)
		require.NoError(t, waiting.Wait())
		require.Equal(t, []int{2}, taken.Values(), "a read waits through the moves, and the first item stays hidden")
		require.NoError(t, queue.Remove(ctx, hidden.ReadID))
		size, err := queue.Size(ctx)
		require.NoError(t, err)
		require.Equal(t, 1, size, "a read id outlives the moves")
	}
}

func prepareRetries(ctx context.Context, t *testing.T, f moveFixture, c *client.Client) func() {
	memory, data := pb.NewMemoryStoreClient(f.Conn(1)), pb.NewDataStoreClient(f.Conn(2))
	id := &pb.WriteId{Client: 7, Sequence: 1, FirstAttemptMs: time.Now().Add(time.Minute).UnixMilli()}
	sendWrites := func() []string {
		added, err := memory.QueueAdd(ctx, &pb.AddRequest{Universe: 1, Name: "retried", Value: "1", WriteId: id})
		require.NoError(t, err)
		set, err := data.Set(ctx, &pb.SetEntryRequest{Universe: 1, Store: "retried", Key: "k", Value: "1", WriteId: id})
		require.NoError(t, err)
		return []string{added.Id, set.Entry.Version}
	}
	first := sendWrites()
	locks := client.NewLocks(c, "locks").WithTTL(time.Hour)
	lease, err := locks.Take(ctx, "k")
	require.NoError(t, err)
	return func() {
		require.Equal(t, first, sendWrites(), "a retry gets the first result")
		require.NoError(t, locks.Release(ctx, "k", lease.Token))
		next, err := locks.Take(ctx, "k")
		require.NoError(t, err)
		require.Greater(t, next.Token, lease.Token)
	}
}

// prepareOldCursors leaves changes unread in every partition.
func prepareOldCursors(ctx context.Context, t *testing.T, _ moveFixture, c *client.Client) func() {
	const keyCount = 12
	m := client.NewHashMap[int](c, "unread")
	whole, err := m.Watch(ctx)
	require.NoError(t, err)
	whole.Close()
	single, err := m.WatchKey(ctx, "0")
	require.NoError(t, err)
	single.Close()
	setAll := func(value int) {
		for key := range keyCount {
			_, err := m.Set(ctx, strconv.Itoa(key), value)
			require.NoError(t, err)
		}
	}
	setAll(1)
	return func() {
		setAll(2)
		cursor, values := whole.Cursor(), map[string]int{}
		for range 2 * keyCount { // Each change's cursor is tried.
			w, err := m.Watch(ctx, client.After(cursor))
			require.NoError(t, err)
			change, err := w.Next()
			require.NoError(t, err)
			values[change.Key]++
			require.Equal(t, values[change.Key], change.Value, "%v of key %q", change.Type, change.Key)
			cursor = w.Cursor()
			w.Close()
		}
		w, err := m.WatchKey(ctx, "0", client.After(single.Cursor()))
		require.NoError(t, err)
		defer w.Close()
		for expected := 1; expected <= 2; expected++ {
			change, err := w.Next()
			require.NoError(t, err)
			require.Equal(t, expected, change.Value)
		}
	}
}

func prepareDeletedStore(ctx context.Context, t *testing.T, f moveFixture, _ *client.Client) func() {
	data, store := pb.NewDataStoreClient(f.Conn(0)), &pb.StoreRequest{Universe: 1, Store: "deleted"}
	_, err := data.Set(ctx, &pb.SetEntryRequest{Universe: 1, Store: store.Store, Key: "0", Value: "1"})
	require.NoError(t, err)
	_, err = data.DeleteStore(ctx, store)
	require.NoError(t, err)
	return func() {
		for key := range 12 {
			_, err := data.Set(ctx, &pb.SetEntryRequest{Universe: 1, Store: store.Store, Key: strconv.Itoa(key), Value: "2"})
			require.ErrorContains(t, err, "deleted")
		}
		_, err := data.UndeleteStore(ctx, store)
		require.NoError(t, err)
		got, err := data.Get(ctx, &pb.GetEntryRequest{Universe: 1, Store: store.Store, Key: "0"})
		require.NoError(t, err)
		require.Equal(t, "1", got.Entry.Value)
	}
}

// startLoop calls step, with a count from 1, until stop is called. stop returns the number of steps.
func startLoop(t *testing.T, step func(count int) error) (stop func() int) {
	var isStopped atomic.Bool
	var loop errgroup.Group
	count := 0
	loop.Go(func() (err error) {
		for err == nil && !isStopped.Load() {
			count++
			err = step(count)
			time.Sleep(2 * time.Millisecond) // It leaves processor time for the other tests.
		}
		return err
	})
	stop = func() int {
		isStopped.Store(true)
		require.NoError(t, loop.Wait())
		return count
	}
	t.Cleanup(func() { stop() })
	return stop
}

// startCounters increments a key of every partition, and watches the memory store's.
func startCounters(ctx context.Context, t *testing.T, f moveFixture, c *client.Client) func() {
	const keyCount = 12
	counters, data := client.NewHashMap[int](c, "counters"), pb.NewDataStoreClient(f.Conn(1))
	w, err := counters.Watch(ctx)
	require.NoError(t, err)
	stopMemory := startLoop(t, func(count int) error {
		_, err := counters.Increment(ctx, strconv.Itoa(count%keyCount), 1)
		return err
	})
	stopData := startLoop(t, func(count int) error {
		response, err := data.Increment(ctx, &pb.IncrementEntryRequest{Universe: 1, Store: "counters", Key: strconv.Itoa(count % keyCount), Delta: 1})
		if expected := strconv.Itoa((count + keyCount - 1) / keyCount); err == nil && response.Entry.Value != expected {
			return fmt.Errorf("increment %d returned %s, expected %s", count, response.Entry.Value, expected)
		}
		return err
	})
	return func() {
		defer w.Close()
		stopData()
		values := map[string]int{}
		for range stopMemory() {
			change, err := w.Next()
			require.NoError(t, err)
			values[change.Key]++
			require.Equal(t, values[change.Key], change.Value, "%v of key %q", change.Type, change.Key)
		}
	}
}

// startListings pages through a hash map and a data store, so that tokens and pages span the moves.
func startListings(ctx context.Context, t *testing.T, _ moveFixture, c *client.Client) func() {
	m, store := client.NewHashMap[int](c, "listed"), client.NewDataStore[int](c, "listed")
	var expected []string
	for key := range 20 {
		expected = append(expected, strconv.Itoa(10+key))
		_, err := m.Set(ctx, expected[key], key)
		require.NoError(t, err)
		_, err = store.Set(ctx, expected[key], key)
		require.NoError(t, err)
	}
	stop := startLoop(t, func(int) error {
		var mapKeys, storeKeys []string
		for token := ""; len(mapKeys) == 0 || token != ""; {
			page, err := m.List(ctx, 7, token)
			if err != nil {
				return err
			}
			for _, item := range page.Items {
				mapKeys = append(mapKeys, item.Key)
			}
			token = page.Next
		}
		for key, err := range store.Keys(ctx, client.KeyQuery{PageSize: 7}) {
			if err != nil {
				return err
			}
			storeKeys = append(storeKeys, key)
		}
		if slices.Sort(mapKeys); !slices.Equal(mapKeys, expected) || !slices.Equal(storeKeys, expected) {
			return fmt.Errorf("the listings are %v and %v, expected %v", mapKeys, storeKeys, expected)
		}
		return nil
	})
	return func() { stop() }
}
