package client_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// universeFixture is a universe of a test's own, in a cluster whose clock only the test moves.
type universeFixture struct {
	*testing.T
	cluster  *clustertest.Cluster
	universe int64
}

func TestPlayshardOnlyMethods(t *testing.T) {
	t.Parallel()
	cluster := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
	universe := int64(clustertest.Universe)
	run := func(name string, test func(universeFixture)) {
		universe++
		cluster.MustCreateUniverse(0, &pb.CreateUniverseRequest{Universe: universe, Users: 1000})
		t.Run(name, func(t *testing.T) { test(universeFixture{t, cluster, universe}) })
	}
	for name, test := range map[string]func(universeFixture){
		"increment": testIncrement, "sorted increment": testSortedIncrement, "rank": testRank, "cancel and extend": testCancelAndExtend,
		"create": testCreate, "costs": testMethodCosts, "limits": testMethodLimits, "lost replies": testLostRepliesApplyOnce,
		"batches": testBatches, "batch limits": testBatchLimits, "batch rounds": testBatchRounds, "batch with unknown outcome": testBatchUnknownOutcome,
		"split batch": testSplitBatch, "split batch rejected whole": testSplitBatchIsRejectedAsAWhole,
		"lock is renewed": testLockIsRenewed, "lock is lost": testLockIsLost, "lock without renewals": testLockExpiresWithoutRenewals, "lock waits": testLockWaits,
	} {
		run(name, test)
	}
	run("leader change", testMethodsAcrossLeaderChange)
}

func (a universeFixture) dialUniverse(changes ...func(*client.Config)) *client.Client {
	return dialCluster(a, a.cluster, append(changes, func(cfg *client.Config) { cfg.Universe = a.universe })...)
}

// dialThroughProxy returns a client whose calls all go through a new proxy.
func (a universeFixture) dialThroughProxy(changes ...func(*client.Config)) (*client.Client, *faultProxy) {
	g := startProxy(a.T, a.cluster, 0, newUnresponsiveAddress(a.T))
	return a.dialUniverse(append(changes, withAddrs(g.addr))...), g
}

func (a universeFixture) setLimits(overrides *pb.Limits) {
	must(pb.NewControlClient(a.cluster.Conn(0)).UpdateUniverse(a.Context(), &pb.UpdateUniverseRequest{Universe: a.universe, Overrides: overrides}))
}

func getCause(err error) pb.Cause { return pb.ErrorFrom(err).Cause }

func testIncrement(a universeFixture) {
	ctx, c := a.Context(), a.dialUniverse()
	m := client.NewHashMap[int64](c, "m")
	lifetime := func() time.Duration {
		item, _, err := m.GetItem(ctx, "k")
		require.NoError(a, err)
		return item.ExpiresAt.Sub(a.cluster.Now()).Round(time.Second)
	}
	assert.EqualValues(a, math.MaxInt64-3, must(m.Increment(ctx, "k", math.MaxInt64-3, client.InitialTTL(time.Minute))))
	must(m.Increment(ctx, "k", 1))
	must(m.Increment(ctx, "k", 1, client.InitialTTL(time.Hour)))
	assert.Equal(a, time.Minute, lifetime())
	assert.EqualValues(a, math.MaxInt64, must(m.Increment(ctx, "k", 1, client.TTL(time.Second))))
	assert.Equal(a, pb.Cause_OVERFLOW, getCause(getError(m.Increment(ctx, "k", 1))))
	assert.Equal(a, time.Second, lifetime())
	a.cluster.Advance(time.Second)
	assert.EqualValues(a, -2, must(m.Increment(ctx, "k", -2)))
	assert.Equal(a, 45*24*time.Hour, lifetime())
	assert.Equal(a, -1.5, must(client.NewHashMap[float64](c, "m").Increment(ctx, "k", 0.5)))

	words := client.NewHashMap[string](c, "m")
	must(words.Set(ctx, "k", "5"))
	assert.Equal(a, pb.Cause_NOT_A_NUMBER, getCause(getError(m.Increment(ctx, "k", 1))))
	assert.ErrorIs(a, getError(words.Increment(ctx, "new", "1")), client.ErrInvalidRequest)
}

func testSortedIncrement(a universeFixture) {
	ctx, m := a.Context(), client.NewSortedMap[string](a.dialUniverse(), "m")
	must(m.Increment(ctx, "k", 1<<53-2, "first"))
	item := must(m.Increment(ctx, "k", 1, "second"))
	assert.Equal(a, []any{"first", client.Number(1<<53 - 1)}, []any{item.Value, item.SortKey})
	assert.Equal(a, pb.Cause_OVERFLOW, getCause(getError(m.Increment(ctx, "k", 1, ""))))
	assert.ErrorIs(a, getError(m.Increment(ctx, "k", math.NaN(), "")), client.ErrInvalidRequest)
	must(m.Set(ctx, "k", "v", client.Text("5")))
	assert.Equal(a, pb.Cause_NOT_A_NUMBER, getCause(getError(m.Increment(ctx, "k", 1, ""))))
}

func testRank(a universeFixture) {
	ctx, m := a.Context(), client.NewSortedMap[int](a.dialUniverse(), "m")
	writes := make([]client.Write[int], 150)
	for i := range writes {
		writes[i] = client.Write[int]{Key: fmt.Sprint(i), SortKey: client.Number(float64(i % 7)), TTL: time.Duration(1+i%2) * time.Second}
	}
	must(m.SetBatch(ctx, writes...))
	a.cluster.Advance(time.Second)
	assert.Equal(a, client.Ranking[int]{Size: 75}, must(m.Rank(ctx, "0", client.Around{After: 3})))
	for _, descending := range []bool{false, true} {
		all := must(m.Range(ctx, client.Range{Descending: descending, Count: 200}))
		for _, i := range []int{0, 1, 40, 73, 74} {
			expected := client.Ranking[int]{Rank: i + 1, Size: 75, Item: all[i], Items: all[max(i-2, 0):min(i+4, 75)], First: max(i-1, 1)}
			assert.Equal(a, expected, must(m.Rank(ctx, all[i].Key, client.Around{Descending: descending, Before: 2, After: 3})))
			rank, size, err := m.RankAt(ctx, all[i].Bound(), descending)
			assert.Equal(a, []any{i + 1, 75, nil}, []any{rank, size, err})
		}
	}
	_, _, err := m.RankAt(ctx, client.Bound{}, false)
	assert.ErrorIs(a, err, client.ErrInvalidRequest)
}

func testCancelAndExtend(a universeFixture) {
	ctx, q := a.Context(), client.NewQueue[int](a.dialUniverse(), "q")
	first, second, third := must(q.Add(ctx, 1)), must(q.Add(ctx, 2)), must(q.Add(ctx, 3))
	batch := must(q.Read(ctx, 2))
	assert.Equal(a, client.Cancellation{Removed: true}, must(q.Cancel(ctx, third)))
	assert.Equal(a, client.Cancellation{Removed: true, WasHidden: true}, must(q.Cancel(ctx, first)))
	assert.Zero(a, must(q.Cancel(ctx, first)))
	assert.Equal(a, []string{second}, must(q.Extend(ctx, batch.ReadID, time.Minute)).IDs)
	a.cluster.Advance(time.Minute - time.Millisecond)
	assert.Zero(a, must(q.VisibleSize(ctx)))

	waiting := startAsync(a.T, func() (client.Batch[int], error) { return q.Read(ctx, 5) })
	must(q.Extend(ctx, batch.ReadID, 0))
	assert.Equal(a, []int{2}, must(waiting()).Values())
	assert.ErrorIs(a, getError(q.Extend(ctx, batch.ReadID, time.Minute)), client.ErrNoItemFound)
}

func testMethodCosts(a universeFixture) {
	c := a.dialUniverse()
	hash, sorted, q, locks := client.NewHashMap[int](c, "m"), client.NewSortedMap[int](c, "m"), client.NewQueue[int](c, "q"), client.NewLocks(c, "l")
	ctx, meter := client.WithMeter(a.Context())
	var before int64
	assertCost := func(units int64, _ error) {
		a.Helper()
		assert.Equal(a, units, meter.Units()-before)
		before = meter.Units()
	}
	three := []client.Write[int]{{Key: "a"}, {Key: "b"}, {Key: "c"}, {Key: " "}}
	assertCost(3, getError(hash.SetBatch(ctx, three...)))
	assertCost(3, getError(sorted.SetBatch(ctx, three...)))
	assertCost(3, getError(hash.GetBatch(ctx, "a", "a", "absent", "")))
	assertCost(1, getError(hash.Increment(ctx, "a", 1)))
	assertCost(1, getError(hash.Increment(ctx, "a", math.MaxInt)))
	assertCost(1, getError(sorted.Increment(ctx, "a", 1, 0)))
	assertCost(1, getError(sorted.Rank(ctx, "absent", client.Around{After: 9})))
	assertCost(1, getError(sorted.Rank(ctx, "a", client.Around{})))
	assertCost(3, getError(sorted.Rank(ctx, "a", client.Around{Before: 9, After: 9})))
	lease, err := locks.Take(ctx, "k")
	assertCost(1, err)
	assertCost(1, getError(locks.Take(ctx, "k")))
	assertCost(1, getError(locks.Renew(ctx, "k", lease.Token)))
	assertCost(1, locks.Release(ctx, "k", lease.Token))
	assertCost(1, getError(q.Cancel(ctx, "unknown")))
	assertCost(1, getError(q.Extend(ctx, "unknown", 0)))
}

func testMethodLimits(a universeFixture) {
	a.setLimits(&pb.Limits{KeyWriteUnits: new(int64(2)), StructureItems: new(int64(1)), MemoryQuotaBytes: new(int64(40))})
	ctx, c := a.Context(), a.dialUniverse()
	hash, sorted, locks := client.NewHashMap[int](c, "m"), client.NewSortedMap[int](c, "m"), client.NewLocks(c, "m")
	must(hash.Increment(ctx, "k", 1))
	assert.ErrorIs(a, getError(locks.Take(ctx, "k")), client.ErrLocked)
	assert.Equal(a, pb.Cause_KEY_WRITE_UNITS, getCause(getError(hash.Increment(ctx, "k", 1))))
	assert.Equal(a, pb.Cause_KEY_WRITE_UNITS, getCause(getError(locks.Take(ctx, "k"))))
	must(sorted.Increment(ctx, "a", 1, 0))
	assert.ErrorIs(a, getError(sorted.Increment(ctx, "b", 1, 0)), client.ErrDataStructureItemsOverLimit)
	long := strings.Repeat("k", 40)
	assert.ErrorIs(a, getError(hash.Increment(ctx, long, 1)), client.ErrTotalMemoryOverLimit)
	assert.ErrorIs(a, getError(locks.Take(ctx, long)), client.ErrTotalMemoryOverLimit)
}

func testLostRepliesApplyOnce(a universeFixture) {
	c, g := a.dialThroughProxy()
	var replies atomic.Int64
	g.setReplyHook(func(*pb.Reply) proxyAction {
		if replies.Add(1)%2 == 1 {
			return actionResetStream
		}
		return actionForward
	})
	ctx, m, q, locks := a.Context(), client.NewHashMap[int](c, "m"), client.NewQueue[int](c, "q"), client.NewLocks(c, "l")
	assert.Equal(a, 1, must(m.Increment(ctx, "k", 1)))
	assert.Equal(a, client.Number(1), must(client.NewSortedMap[int](c, "m").Increment(ctx, "k", 1, 0)).SortKey)
	overflow := getError(m.Increment(ctx, "k", math.MaxInt))
	assert.ErrorIs(a, overflow, client.ErrInvalidRequest)
	assert.NotErrorIs(a, overflow, client.ErrOutcomeUnknown)
	assert.NoError(a, locks.Release(ctx, "k", must(locks.Take(ctx, "k")).Token))
	id := must(q.Add(ctx, 1))
	assert.Len(a, must(q.Extend(ctx, must(q.Read(ctx, 1)).ReadID, 0)).IDs, 1)
	assert.True(a, must(q.Cancel(ctx, id)).Removed)
	for _, result := range must(m.SetBatch(ctx, newCreateWrites(20)...)) {
		assert.NoError(a, result.Err)
	}
}

// Workers count, contend for a lock and create keys in batches while a node stops.
func testMethodsAcrossLeaderChange(a universeFixture) {
	ctx, c := a.Context(), a.dialUniverse()
	counts, locks := client.NewHashMap[int](c, "counts"), client.NewLocks(c, "locks").WithTTL(time.Hour)
	var rounds atomic.Int64
	var lastToken atomic.Uint64
	work := func(worker int) error {
		lease, err := locks.Take(ctx, "k")
		if err == nil {
			assert.Greater(a, lease.Token, lastToken.Swap(lease.Token))
			err = locks.Release(ctx, "k", lease.Token)
		}
		if err != nil && !errors.Is(err, client.ErrLocked) {
			return err
		}
		results, err := client.NewHashMap[int](c, fmt.Sprint("batch ", rounds.Add(1))).SetBatch(ctx, newCreateWrites(6)...)
		for _, result := range results {
			err = errors.Join(err, result.Err)
		}
		return errors.Join(err, getError(counts.Increment(ctx, fmt.Sprint(worker), 1)))
	}
	must(pb.NewControlClient(a.cluster.Conn(0)).UpdateUniverse(ctx, &pb.UpdateUniverseRequest{Universe: a.universe, LimitsOff: new(true)}))
	running, stop := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	for worker := range 4 {
		workers.Go(func() {
			done := 0
			for running.Err() == nil && assert.NoError(a, work(worker)) {
				done++
			}
			count, _, err := counts.Get(ctx, fmt.Sprint(worker))
			assert.Equal(a, []any{done, nil}, []any{count, err})
		})
	}
	waitForRounds := func() {
		target := rounds.Load() + 20
		require.Eventually(a, func() bool { return rounds.Load() >= target }, testTimeout, pollInterval)
	}
	waitForRounds()
	a.cluster.Stop(a.cluster.LeaderOf(0))
	waitForRounds()
}
