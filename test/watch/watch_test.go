package watch

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
	"github.com/playshard/playshard/test/testutil"
)

// The groupCount of a cluster of three nodes.
const groupCount = 3

func TestWatchDeliversChanges(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{FrozenClock: true})
	for name, test := range map[string]func(*fixture){
		"key": testWatchKey, "hash map": testWatchHashMap, "sorted map": testWatchSortedMap, "queue": testWatchQueue, "flush": testWatchReportsFlush,
		"extensions": testWatchIncrementBatchAndCancel, "cursor": testWatchResumesFromCursor, "a value of another type": testWatchReportsDecodeError, "a slow watcher": testSlowWatcherMissesChanges,
		"bad input": testWatchRejectsBadInput, "termination": testWatchTermination,
		"events": testServerSentEvents, "rejected event streams": testRejectedEventStreams, "the command line": testWatchCommand,
	} {
		t.Run(name, func(t *testing.T) { test(newFixture(t, c, &pb.CreateUniverseRequest{LimitsOff: true})) })
	}
	for limitErr, limits := range map[error]*pb.Limits{
		client.ErrPartitionRequestsOverLimit: {PartitionUnits: new(int64(6))},
		client.ErrTotalRequestsOverLimit:     {RequestQuotaUnits: new(int64(6))},
	} {
		t.Run(limitErr.Error(), func(t *testing.T) {
			testWatchRequestLimit(newFixture(t, c, &pb.CreateUniverseRequest{Users: 100, Overrides: limits}), limitErr)
		})
	}
	t.Run("limit per node", func(t *testing.T) {
		testWatchLimitPerNode(newFixture(t, c, &pb.CreateUniverseRequest{LimitsOff: true}))
	})
}

func testWatchKey(f *fixture) {
	m := client.NewHashMap[int](f.client, "m")
	must(m.Set(f.ctx, "k", 0))
	ctx, meter := client.WithMeter(f.ctx)
	w := must(m.WatchKey(ctx, "k"))
	must(m.Set(f.ctx, "other", 9))
	must(client.NewSortedMap[int](f.client, "m").Set(f.ctx, "k", 9))
	must(m.Set(f.ctx, "k", 1))
	stored, _, err := m.GetItem(f.ctx, "k")
	require.NoError(f, err)
	require.Equal(f, client.Change[int]{Type: client.ChangeSet, Item: stored}, must(w.Next()))

	require.NoError(f, m.Remove(f.ctx, "k"))
	require.NoError(f, m.Remove(f.ctx, "k"))
	must(m.Set(f.ctx, "k", 2))
	must(m.Set(f.ctx, "k", 3, client.TTL(0)))
	must(m.Set(f.ctx, "k", 4, client.TTL(time.Hour)))
	f.cluster.Advance(time.Hour)
	requireChanges(f, w, "REMOVED k 1", "SET k 2", "REMOVED k 2", "SET k 4", "EXPIRED k 4")
	require.EqualValues(f, 1+6, meter.Units())
}

func testWatchHashMap(f *fixture) {
	const keys, rounds = 30, 5
	m := client.NewHashMap[int](f.client, "m")
	ctx, meter := client.WithMeter(f.ctx)
	w := must(m.Watch(ctx))
	for n := range keys * rounds {
		must(m.Set(f.ctx, strconv.Itoa(n%keys), n/keys))
	}
	next := map[string]int{}
	for range keys * rounds {
		change := must(w.Next())
		require.Equal(f, next[change.Key], change.Value)
		next[change.Key]++
	}
	require.EqualValues(f, groupCount+keys*rounds, meter.Units())
}

func testWatchSortedMap(f *fixture) {
	m := client.NewSortedMap[int](f.client, "m")
	whole, one := must(m.Watch(f.ctx)), must(m.WatchKey(f.ctx, "b"))
	must(m.Set(f.ctx, "a", 1, client.TTL(time.Second)))
	must(m.Set(f.ctx, "b", 2, client.Number(7)))
	f.cluster.Advance(time.Second)
	requireChanges(f, whole, "SET a 1", "SET b 2", "EXPIRED a 1")
	require.Equal(f, client.Number(7), must(one.Next()).SortKey)
}

func testWatchQueue(f *fixture) {
	q := client.NewQueue[int](f.client, "q")
	w := must(q.Watch(f.ctx))
	first, second := must(q.Add(f.ctx, 1, client.Priority(3))), must(q.Add(f.ctx, 2, client.TTL(time.Minute)))
	require.NoError(f, q.Remove(f.ctx, must(q.Read(f.ctx, 1)).ReadID))
	must(q.Read(f.ctx, 1))
	f.cluster.Advance(time.Minute)
	require.InDelta(f, 3, must(w.Next()).Priority, 0)
	requireChanges(f, w, "SET "+second+" 2", "REMOVED "+first+" 1", "EXPIRED "+second+" 2")
}

func testWatchIncrementBatchAndCancel(f *fixture) {
	m, q := client.NewHashMap[int](f.client, "m"), client.NewQueue[int](f.client, "q")
	ofMap, ofQueue := must(m.Watch(f.ctx)), must(q.Watch(f.ctx))
	must(m.Increment(f.ctx, "k", 5))
	must(m.SetBatch(f.ctx, client.Write[int]{Key: "k", Value: 6}))
	requireChanges(f, ofMap, "SET k 5", "SET k 6")
	id := must(q.Add(f.ctx, 1))
	must(q.Cancel(f.ctx, id))
	requireChanges(f, ofQueue, "SET "+id+" 1", "REMOVED "+id+" 1")
}

func testWatchReportsFlush(f *fixture) {
	m := client.NewHashMap[int](f.client, "m")
	whole, one := must(m.Watch(f.ctx)), must(m.WatchKey(f.ctx, "k"))
	must(f.control.Flush(f.ctx, &pb.FlushRequest{Universe: f.universe}))
	for range groupCount {
		requireChanges(f, whole, "FLUSHED  0")
	}
	must(m.Set(f.ctx, "k", 1))
	requireChanges(f, whole, "SET k 1")
	requireChanges(f, one, "FLUSHED  0", "SET k 1")
}

func testWatchResumesFromCursor(f *fixture) {
	m := client.NewSortedMap[int](f.client, "m")
	w := must(m.Watch(f.ctx))
	start := w.Cursor()
	for n := range 3 {
		must(m.Set(f.ctx, "k", n))
	}
	w.Close()
	w = must(m.Watch(f.ctx, client.After(start)))
	requireChanges(f, w, "SET k 0")
	requireChanges(f, must(m.Watch(f.ctx, client.After(w.Cursor()))), "SET k 1", "SET k 2")

	require.ErrorContains(f, discardResult(m.WatchKey(f.ctx, "k", client.After(start))), "a watch of something else")
	require.ErrorIs(f, discardResult(m.Watch(f.ctx, client.After(start[1:]))), client.ErrInvalidRequest)
}

func testWatchReportsDecodeError(f *fixture) {
	m := client.NewHashMap[int](f.client, "m")
	w := must(m.WatchKey(f.ctx, "k"))
	must(client.NewHashMap[string](f.client, "m").Set(f.ctx, "k", "text"))
	must(m.Set(f.ctx, "k", 1))
	var seen []string
	for change, err := range w.Changes() {
		if seen = append(seen, fmt.Sprint(change.Key, change.Value, err != nil)); len(seen) == 2 {
			w.Close()
		}
	}
	require.Equal(f, []string{"k0 true", "k1 false"}, seen)
}

// More is written than a feed keeps and gRPC buffers together, and no write waits for the watcher.
func testSlowWatcherMissesChanges(f *fixture) {
	const writes = 330
	m, padding := client.NewHashMap[string](f.client, "m"), strings.Repeat("x", 32_000)
	w := must(m.WatchKey(f.ctx, "k"))
	for n := range writes {
		must(m.Set(f.ctx, "k", strconv.Itoa(n)+" "+padding))
	}
	change := must(w.Next())
	for n := 0; change.Type == client.ChangeSet; n++ {
		require.Equal(f, strconv.Itoa(n), strings.Fields(change.Value)[0], "nothing is skipped without a ChangeMissed")
		require.Less(f, n, writes-1)
		change = must(w.Next())
	}
	require.Equal(f, client.ChangeMissed, change.Type)
	must(m.Set(f.ctx, "k", "after"))
	for change.Value != "after" {
		change = must(w.Next())
	}
}

func testWatchRejectsBadInput(f *fixture) {
	for expected, r := range map[string]*pb.WatchRequest{
		"name must have":    {},
		"key must have":     {Name: "m", Key: new("")},
		"the limit is 128":  {Name: "m", Key: new(strings.Repeat("k", 129))},
		"control character": {Name: "m", Key: new("a\nb")},
		"has no keys":       {Name: "q", Kind: pb.Kind_QUEUE, Key: new("k")},
		"kind must be":      {Name: "m", Kind: pb.Kind_DATA_STORE},
		"scope must be":     {Name: "m", Scope: 7},
		"cursor is":         {Name: "m", Cursor: "?"},
	} {
		r.Universe = f.universe
		err := pb.ErrorFrom(discardResult(must(pb.NewWatcherClient(f.cluster.Conn(0)).Watch(f.ctx, r)).Recv()))
		require.Equal(f, pb.Status_InvalidRequest, err.Status, expected)
		require.Contains(f, err.Message, expected)
		require.Zero(f, err.Units)
	}
}

func testWatchTermination(f *fixture) {
	start := func(ctx context.Context, c *client.Client) *client.Watch[int] {
		return must(client.NewHashMap[int](c, "m").Watch(ctx))
	}
	requireEndsWith := func(w *client.Watch[int], expected error) {
		f.Helper()
		var last error
		for change, err := range w.Changes() {
			require.True(f, err != nil || change.Type == client.ChangeFlushed, "%v", change)
			last = err
		}
		require.ErrorIs(f, last, expected)
		require.ErrorIs(f, discardResult(w.Next()), expected)
	}

	ctx, cancel := context.WithCancel(f.ctx)
	w := start(ctx, f.client)
	go cancel()
	requireEndsWith(w, context.Canceled)

	w = start(f.ctx, f.client)
	go w.Close()
	for _, err := range w.Changes() {
		require.NoError(f, err, "closing a watch ends the loop without an error")
	}
	require.ErrorIs(f, discardResult(w.Next()), client.ErrClosed)
	require.EqualError(f, discardResult(w.Next()), "the watch is closed")

	closing := f.dialWithKey(f.cluster.APIKey)
	w = start(f.ctx, closing)
	go closing.Close()
	requireEndsWith(w, client.ErrClosed)

	key := f.newKey(pb.PermitHashMapRead)
	w = start(f.ctx, f.dialWithKey(key.Secret))
	must(f.control.RevokeKey(f.ctx, &pb.RevokeKeyRequest{Id: key.Key.Id}))
	requireEndsWith(w, client.ErrAccessDenied)

	w = start(f.ctx, f.client)
	must(f.control.DeleteUniverse(f.ctx, &pb.DeleteUniverseRequest{Universe: f.universe}))
	requireEndsWith(w, client.ErrUnpublishedPlace)
}

func testWatchLimitPerNode(f *fixture) {
	watcher := pb.NewWatcherClient(f.cluster.Conn(1))
	open := func(ctx context.Context) error {
		return discardResult(must(watcher.Watch(ctx, &pb.WatchRequest{Universe: f.universe, Name: "m"})).Recv())
	}
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	var callers errgroup.Group
	callers.SetLimit(64)
	var opened atomic.Int64
	for range api.MaxWatches/groupCount + 1 {
		callers.Go(func() error {
			err := open(ctx)
			if err == nil {
				opened.Add(1)
			}
			return err
		})
	}
	require.EqualValues(f, api.MaxWatches, pb.ErrorFrom(callers.Wait()).Limit)
	require.Greater(f, int(opened.Load()), api.MaxWatches/groupCount-64)
	cancel()
	require.Eventually(f, func() bool { return open(f.ctx) == nil }, testutil.Timeout, 10*time.Millisecond)
}

// Opening a watch counts toward the request limit. Deliveries have a separate budget of the same size.
func testWatchRequestLimit(f *fixture, limitErr error) {
	m := client.NewSortedMap[int](f.client, "m")
	first, second := must(m.Watch(f.ctx)), must(m.Watch(f.ctx))
	for n := range 3 {
		must(m.Set(f.ctx, "k", n))
		requireChanges(f, first, fmt.Sprint("SET k ", n))
		requireChanges(f, second, fmt.Sprint("SET k ", n))
	}
	must(m.Set(f.ctx, "k", 3)) // The calls' sixth unit, after the deliveries' sixth.
	require.ErrorIs(f, discardResult(m.Watch(f.ctx)), limitErr)
	paused := regexp.MustCompile(`method="WatchDelivery",status="` + limitErr.Error() + `"} [1-9]`)
	require.Eventually(f, func() bool { return paused.MatchString(f.scrapeAllMetrics()) }, testutil.Timeout, 50*time.Millisecond)

	f.cluster.Advance(61 * time.Second)
	requireChanges(f, first, "SET k 3")
	requireChanges(f, second, "SET k 3")
}

// scrapeAllMetrics concatenates the /metrics pages of all nodes.
func (f *fixture) scrapeAllMetrics() string {
	var all strings.Builder
	for _, node := range f.cluster.Nodes {
		all.WriteString(testutil.ScrapeMetrics(f.T, node.HTTP, "").Text)
	}
	return all.String()
}
