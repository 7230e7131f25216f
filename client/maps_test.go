package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// TestHandlesReadAndWriteEachStructure shares one cluster among the tests that leave its nodes alone.
func TestHandlesReadAndWriteEachStructure(t *testing.T) {
	t.Parallel()
	cluster := clustertest.Start(t, clustertest.Config{HeartbeatTimeout: clustertest.StableHeartbeatTimeout, LimitsOff: true, FrozenClock: true})
	for name, test := range map[string]func(*testing.T, *clustertest.Cluster){
		"hash map": testHashMap, "listing": testListing, "sorted map": testSortedMap, "ranges": testRanges,
		"text stays text": testTextRoundTrips, "decode errors": testDecodeErrors, "bad input": testBadInput, "scopes": testScopes,
		"update": testUpdate, "sorted update": testSortedUpdate, "failed transform": testFailedTransform,
		"small pages": testSmallPages, "cancelled update of an absent key": testCancelledUpdateIsCharted,
		"update conflict": testUpdateConflict, "concurrent updates": testConcurrentUpdates,
		"queue": testQueue, "waiting read": testWaitingRead, "cancelled reads": testCancelledReads,
		"direct routing": testDirectRouting, "oversized call": testOversizedCall, "clock jump": testClockJump,
		"dial": testDial, "close": testClose, "revoked key": testRevokedKey, "players": testPlayers,
		"lost replies": testLostReplies, "unknown outcome": testUnknownOutcome, "abandon": testAbandon,
		"wait across retries": testWaitAcrossRetries, "one reachable port": testOneReachablePort,
		"other cluster": testOtherCluster, "paused node": testPausedNode, "partitioned node": testPartitionedNode,
	} {
		t.Run(name, func(t *testing.T) { test(t, cluster) })
	}
}

func testHashMap(t *testing.T, cluster *clustertest.Cluster) {
	c := dialCluster(t, cluster)
	ctx, meter := client.WithMeter(t.Context())
	m := client.NewHashMap[int](c, t.Name())
	assert.False(t, must(m.Set(ctx, "a", 1)))
	assert.True(t, must(m.Set(ctx, "a", 2, client.TTL(time.Second))))
	must(m.Set(ctx, "b", 3))

	item, found, err := m.GetItem(ctx, "a")
	require.NoError(t, err)
	assert.True(t, found)
	assert.Equal(t, 2, item.Value)
	assert.WithinDuration(t, cluster.Now().Add(time.Second), item.ExpiresAt, 0)
	assert.EqualValues(t, 4, meter.Units())
	assert.EqualValues(t, 4, c.Units())
	assert.Equal(t, []string{"b", "a"}, listKeys(must(m.GetMany(ctx, "b", "absent", "a"))))

	cluster.Advance(time.Second)
	require.NoError(t, m.Remove(ctx, "b"))
	for _, key := range []string{"a", "b"} {
		_, found, err = m.Get(ctx, key)
		require.NoError(t, err)
		assert.False(t, found, key)
	}
}

func testListing(t *testing.T, cluster *clustertest.Cluster) {
	ctx := t.Context()
	m := client.NewHashMap[int](dialCluster(t, cluster), t.Name())
	var expected, paged, iterated []string
	for i := range client.DefaultPageSize + 30 {
		expected = append(expected, fmt.Sprint(i))
		must(m.Set(ctx, expected[i], i))
	}
	for page := must(m.List(ctx, 50, "")); ; page = must(m.List(ctx, 50, page.Next)) {
		if paged = append(paged, listKeys(page.Items)...); page.Next == "" {
			break
		}
	}
	for item, err := range m.All(ctx) {
		require.NoError(t, err)
		iterated = append(iterated, fmt.Sprint(item.Value))
		require.NoError(t, m.Remove(ctx, item.Key))
	}
	assert.ElementsMatch(t, expected, paged)
	assert.ElementsMatch(t, expected, iterated)
}

func testSortedMap(t *testing.T, cluster *clustertest.Cluster) {
	ctx := t.Context()
	m := client.NewSortedMap[string](dialCluster(t, cluster), t.Name())
	for i, sortKey := range []client.SortKey{client.Number(0), client.Text(""), {}} {
		assert.Equal(t, i > 0, must(m.Set(ctx, "k", "v", sortKey, client.TTL(time.Minute))))
		item, found, err := m.Get(ctx, "k")
		require.NoError(t, err)
		assert.True(t, found)
		assert.Equal(t, sortKey, item.SortKey)
		assert.WithinDuration(t, cluster.Now().Add(time.Minute), item.ExpiresAt, 0)
	}
	assert.Equal(t, 1, must(m.Size(ctx)))
	require.NoError(t, m.Remove(ctx, "k"))
	assert.Zero(t, must(m.Size(ctx)))
}

func testRanges(t *testing.T, cluster *clustertest.Cluster) {
	ctx := t.Context()
	m := client.NewSortedMap[int](dialCluster(t, cluster), t.Name())
	for key, sortKey := range map[string]client.SortKey{
		"fox": client.Number(-2), "ant": client.Number(7), "eel": client.Number(7), "cat": client.Number(10),
		"dog": client.Text("10"), "gnu": client.Text("9"), "bee": {}, "hen": {},
	} {
		must(m.Set(ctx, key, 0, sortKey))
	}
	for expected, r := range map[string]client.Range{
		"hen bee gnu": {Count: 3, Descending: true},
		"cat dog gnu": {Count: 3, Lower: client.Bound{SortKey: client.Number(7)}},
		"eel cat":     {Count: 2, Lower: must(m.Range(ctx, client.Range{Count: 2}))[1].Bound()},
		"eel ant fox": {Count: 9, Descending: true, Upper: client.Bound{SortKey: client.Number(10)}},
		"hen":         {Count: 9, Lower: client.Bound{Key: "bee"}},
	} {
		assert.Equal(t, strings.Fields(expected), listKeys(must(m.Range(ctx, r))))
	}
	first := must(m.List(ctx, client.Range{Count: 5}, ""))
	last := must(m.List(ctx, client.Range{Count: 5}, first.Next))
	assert.Equal(t, []string{"gnu", "bee", "hen"}, listKeys(last.Items))
	assert.Empty(t, last.Next)

	for i := range client.DefaultPageSize {
		must(m.Set(ctx, fmt.Sprint("z", i), i))
	}
	for count, expected := range map[int]int{0: client.DefaultPageSize + 8, client.DefaultPageSize + 3: client.DefaultPageSize + 3} {
		metered, meter := client.WithMeter(ctx)
		seen := map[string]bool{}
		for item, err := range m.All(metered, client.Range{Count: count}) {
			require.NoError(t, err)
			seen[item.Key] = true
		}
		assert.Len(t, seen, expected)
		assert.EqualValues(t, expected, meter.Units(), "it fetches no more than it yields")
	}
}

func testTextRoundTrips(t *testing.T, cluster *clustertest.Cluster) {
	ctx, c := t.Context(), dialCluster(t, cluster)
	texts := client.NewHashMap[[]string](c, t.Name())
	for _, text := range []string{"<b>&é😀", strings.Repeat("<", 32768-len(`[""]`))} {
		must(texts.Set(ctx, "k", []string{text}))
		actual, _, err := texts.Get(ctx, "k")
		require.NoError(t, err)
		assert.Equal(t, []string{text}, actual)
	}
	const shape = `{"5":"x","a":[],"o":{},"n":null,"big":12345678901234567890.10}`
	raw := client.NewHashMap[json.RawMessage](c, t.Name())
	must(raw.Set(ctx, "k", json.RawMessage(shape)))
	actual, _, err := raw.Get(ctx, "k")
	require.NoError(t, err)
	assert.Equal(t, shape, string(actual))
}

func testDecodeErrors(t *testing.T, cluster *clustertest.Cluster) {
	ctx, c := t.Context(), dialCluster(t, cluster)
	for key, value := range map[string]any{"a": "text", "b": 2} {
		must(client.NewSortedMap[any](c, t.Name()).Set(ctx, key, value))
		must(client.NewQueue[any](c, t.Name()).Add(ctx, value))
	}
	numbers := client.NewSortedMap[int](c, t.Name())
	items, err := numbers.Range(ctx, client.Range{Count: 2})
	var decodeErr *client.DecodeError
	require.ErrorAs(t, err, &decodeErr)
	assert.Equal(t, `a "text"`, fmt.Sprintf("%s %s", decodeErr.Key, decodeErr.Value))
	assert.Equal(t, []string{"b"}, listKeys(items))

	fits := map[string]bool{}
	for item, err := range numbers.All(ctx, client.Range{}) {
		fits[item.Key] = err == nil
	}
	assert.Equal(t, map[string]bool{"a": false, "b": true}, fits)

	batch, err := client.NewQueue[int](c, t.Name()).Read(ctx, 2)
	require.ErrorAs(t, err, &decodeErr)
	assert.Equal(t, []int{2}, batch.Values())
	assert.NotEmpty(t, batch.ReadID)
}

func testBadInput(t *testing.T, cluster *clustertest.Cluster) {
	ctx, c := t.Context(), dialCluster(t, cluster)
	m, q := client.NewSortedMap[any](c, t.Name()), client.NewQueue[int](c, t.Name())
	unknownUniverse := dialCluster(t, cluster, func(cfg *client.Config) { cfg.Universe = 404 })
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	for i, row := range []struct{ err, expected error }{
		{getError(m.Set(ctx, "", 1)), client.ErrInvalidRequest},
		{getError(m.Set(ctx, "\xff", 1)), client.ErrInvalidRequest},
		{getError(m.Set(ctx, "k", "\xff")), client.ErrInvalidRequest},
		{getError(m.Set(ctx, "k", nil)), client.ErrInvalidRequest},
		{getError(m.Set(ctx, "k", json.RawMessage("{"))), client.ErrInvalidRequest},
		{getError(m.Set(ctx, "k", 1, client.Text("\xff"))), client.ErrInvalidRequest},
		{getError(m.Set(ctx, "k", 1, client.Number(math.NaN()))), client.ErrInvalidRequest},
		{getError(m.Set(ctx, "k", 1, client.TTL(-1))), client.ErrInvalidExpirationTime},
		{getError(m.Set(ctx, "k", 1, client.TTL(45*24*time.Hour+1))), client.ErrInvalidExpirationTime},
		{getError(m.Set(cancelled, "k", 1)), context.Canceled},
		{getError(m.Range(ctx, client.Range{Count: math.MinInt + 1})), client.ErrInvalidRequest},
		{getError(q.Read(ctx, 101)), client.ErrInvalidRequest},
		{getError(q.Read(ctx, 1, client.Wait(-time.Millisecond))), client.ErrInvalidRequest},
		{q.Remove(ctx, ""), client.ErrInvalidRequest},
		{getError(client.NewQueue[int](c, "\xff").Add(ctx, 1)), client.ErrInvalidRequest},
		{getError(client.NewQueue[int](unknownUniverse, "q").Add(ctx, 1)), client.ErrUnpublishedPlace},
		{getError(c.Do(ctx, &pb.Call{})), client.ErrInvalidRequest},
		{getError(c.Do(ctx, nil)), client.ErrInvalidRequest},
	} {
		assert.ErrorIs(t, row.err, row.expected, "row %d", i)
		assert.NotErrorIs(t, row.err, client.ErrOutcomeUnknown, "row %d", i)
	}
	assert.Zero(t, c.Units())
	assert.Zero(t, must(m.Size(ctx)))
}

func testScopes(t *testing.T, cluster *clustertest.Cluster) {
	studio := dialCluster(t, cluster, func(cfg *client.Config) { cfg.Scope = client.Test })
	must(client.NewQueue[int](studio, t.Name()).Add(t.Context(), 1))
	assert.Equal(t, 1, must(client.NewQueue[int](studio, t.Name()).Size(t.Context())))
	assert.Zero(t, must(client.NewQueue[int](dialCluster(t, cluster), t.Name()).Size(t.Context())))
}

func testSmallPages(t *testing.T, cluster *clustertest.Cluster) {
	const universe = 77
	must(pb.NewControlClient(cluster.Conn(0)).CreateUniverse(t.Context(), &pb.CreateUniverseRequest{
		Universe: universe, Users: 1000, Overrides: &pb.Limits{PageItems: new(int64(2)), NameChars: new(int64(5))},
	}))
	ctx, c := t.Context(), dialCluster(t, cluster, func(cfg *client.Config) { cfg.Universe = universe })
	hash, sorted := client.NewHashMap[int](c, "m"), client.NewSortedMap[int](c, "m")
	keys := []string{"a", "b", "c", "d", "e"}
	for _, key := range keys {
		must(hash.Set(ctx, key, 1))
		must(sorted.Set(ctx, key, 1))
	}
	collect := func(items iter.Seq2[client.Item[int], error]) (keys []string, err error) {
		for item, failure := range items {
			keys, err = append(keys, item.Key), errors.Join(err, failure)
		}
		return keys, err
	}
	assert.ElementsMatch(t, keys, must(collect(hash.All(ctx))))
	assert.Equal(t, keys, must(collect(sorted.All(ctx, client.Range{}))))
	assert.Equal(t, keys[:3], must(collect(sorted.All(ctx, client.Range{Count: 3}))))
	assert.ErrorContains(t, getError(collect(client.NewHashMap[int](c, "too long").All(ctx))), "name has 8 characters")
}

func TestSortKeyStringUsesShortestForm(t *testing.T) {
	for n, expected := range map[float64]string{0: "0", -2.5: "-2.5", 1_700_000_000_000: "1700000000000", 1e300: "1e+300", -1e-300: "-1e-300"} {
		assert.Equal(t, expected, client.Number(n).String())
	}
}
