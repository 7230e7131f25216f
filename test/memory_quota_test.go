package test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

// quotaWriter stores items of exact sizes in universe 1, through the nodes round-robin.
type quotaWriter struct {
	t         *testing.T
	nodes     []pb.MemoryStoreClient
	scope     pb.Scope
	ttlMs     *int64
	callCount atomic.Int64
}

func newQuotaWriter(t *testing.T, c *clustertest.Cluster) *quotaWriter {
	w := &quotaWriter{t: t}
	for node := range c.Nodes {
		w.nodes = append(w.nodes, pb.NewMemoryStoreClient(c.Conn(node)))
	}
	return w
}

func (w *quotaWriter) getNextNode() pb.MemoryStoreClient {
	return w.nodes[int(w.callCount.Add(1))%len(w.nodes)]
}

// tryWriteItem reports whether an item of size bytes was stored. Each key has a structure of its own, so that
// sorted maps and queues too fall on every group. Any error but a full quota fails the test.
func (w *quotaWriter) tryWriteItem(kind pb.Kind, key string, size int) bool {
	newValue := func(bytes int) string { return `"` + strings.Repeat("x", bytes-2) + `"` }
	set := &pb.SetRequest{Universe: 1, Scope: w.scope, Name: key, Key: key, TtlMs: w.ttlMs}
	var err error
	switch kind {
	case pb.Kind_HASH_MAP:
		set.Value = newValue(size - len(key))
		_, err = w.getNextNode().HashMapSet(w.t.Context(), set)
	case pb.Kind_SORTED_MAP:
		set.Value, set.SortKey = newValue(size-len(key)-8), &pb.SortKey{Key: &pb.SortKey_Number{Number: 1}}
		_, err = w.getNextNode().SortedMapSet(w.t.Context(), set)
	case pb.Kind_QUEUE:
		_, err = w.getNextNode().QueueAdd(w.t.Context(), &pb.AddRequest{Universe: 1, Scope: w.scope, Name: key, Value: newValue(size), TtlMs: w.ttlMs})
	}
	if err != nil {
		assert.Equal(w.t, pb.Status_TotalMemoryOverLimit, pb.ErrorFrom(err).Status, err)
	}
	return err == nil
}

// fillQuota has several callers store items of every kind until each is rejected, and counts the items.
func (w *quotaWriter) fillQuota(size int) int {
	var stored atomic.Int64
	var wg sync.WaitGroup
	for caller := range 12 {
		wg.Go(func() {
			for w.tryWriteItem(pb.Kind(caller%3), fmt.Sprint("item", w.callCount.Add(1)), size) {
				stored.Add(1)
			}
		})
	}
	wg.Wait()
	return int(stored.Load())
}

// startQuotaCluster has a fixed memory quota and a request quota that no test reaches.
func startQuotaCluster(t *testing.T, bytes int64) *clustertest.Cluster {
	limits := &pb.Limits{MemoryQuotaBytes: &bytes, RequestQuotaUnits: new(int64(1_000_000))}
	return clustertest.Start(t, clustertest.Config{Overrides: limits, FrozenClock: true})
}

func TestMemoryQuotaIsExactInEachScope(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
	for scope, quota := range map[pb.Scope]int{pb.Scope_LIVE: 1_294_336, pb.Scope_TEST: 66_764} {
		w := newQuotaWriter(t, c)
		w.scope = scope
		require.Equal(t, quota/1000, w.fillQuota(1000))
		for kind := range pb.Kind(3) {
			require.False(t, w.tryWriteItem(kind, "rest", quota%1000+1))
		}
		require.True(t, w.tryWriteItem(pb.Kind_QUEUE, "rest", quota%1000))
	}
	require.EqualValues(t, 1_294_336, newControlClient(t, c, 0).getLiveBytes(1))

	_, err := pb.NewMemoryStoreClient(c.Conn(0)).QueueAdd(t.Context(), &pb.AddRequest{Universe: 1, Name: "q", Value: "1"})
	requireRejection(t, err, pb.Status_TotalMemoryOverLimit, "1294336")
	require.Equal(t, pb.Cause_UNIVERSE_MEMORY, pb.ErrorFrom(err).Cause)
}

func TestFreedMemoryQuotaIsReusableImmediately(t *testing.T) {
	t.Parallel()
	const quota = 20_000
	c := startQuotaCluster(t, quota)
	w := newQuotaWriter(t, c)
	w.ttlMs = new(int64(10_000))
	for i := range 12 { // One item holds the whole quota, which moves from group to group.
		key, kind := fmt.Sprint("key", i), pb.Kind(i%3)
		require.True(t, w.tryWriteItem(kind, key, quota))
		require.False(t, w.tryWriteItem(kind, "other", 20))
		removeQuotaItem(t, w.getNextNode(), kind, key)
	}

	require.True(t, w.tryWriteItem(pb.Kind_HASH_MAP, "big", quota))
	require.True(t, w.tryWriteItem(pb.Kind_HASH_MAP, "big", quota), "a write that does not grow")
	require.True(t, w.tryWriteItem(pb.Kind_HASH_MAP, "big", 1000))
	require.Equal(t, 190, w.fillQuota(100))

	c.Advance(10*time.Second - time.Millisecond)
	require.False(t, w.tryWriteItem(pb.Kind_SORTED_MAP, "late", 20))
	c.Advance(time.Millisecond)
	require.True(t, w.tryWriteItem(pb.Kind_SORTED_MAP, "late", quota))
}

func removeQuotaItem(t *testing.T, store pb.MemoryStoreClient, kind pb.Kind, key string) {
	var err error
	switch remove := (&pb.RemoveRequest{Universe: 1, Name: key, Key: key}); kind {
	case pb.Kind_HASH_MAP:
		_, err = store.HashMapRemove(t.Context(), remove)
	case pb.Kind_SORTED_MAP:
		_, err = store.SortedMapRemove(t.Context(), remove)
	case pb.Kind_QUEUE:
		var read *pb.ReadResponse
		read, err = store.QueueRead(t.Context(), &pb.ReadRequest{Universe: 1, Name: key, Count: 1})
		require.NoError(t, err)
		_, err = store.QueueRemove(t.Context(), &pb.DiscardRequest{Universe: 1, Name: key, ReadId: read.ReadId})
	}
	require.NoError(t, err)
}

func TestMemoryQuotaChangeAppliesBeforeCallReturns(t *testing.T) {
	t.Parallel()
	c := startQuotaCluster(t, 100_000)
	o, w := newControlClient(t, c, 1), newQuotaWriter(t, c)
	setQuota := func(bytes int64) {
		o.updateUniverse(&pb.UpdateUniverseRequest{Universe: 1, Overrides: &pb.Limits{MemoryQuotaBytes: &bytes}})
	}
	require.True(t, w.tryWriteItem(pb.Kind_HASH_MAP, "big", 10_000))
	setQuota(12_000)
	require.Equal(t, 20, w.fillQuota(100))

	setQuota(5_000)
	require.True(t, w.tryWriteItem(pb.Kind_HASH_MAP, "big", 4_000), "a write that shrinks")
	require.False(t, w.tryWriteItem(pb.Kind_HASH_MAP, "big", 4_001))
	require.Zero(t, w.fillQuota(100))

	o.updateUniverse(&pb.UpdateUniverseRequest{Universe: 1, LimitsOff: new(true)})
	require.True(t, w.tryWriteItem(pb.Kind_HASH_MAP, "big", 30_000))
	o.updateUniverse(&pb.UpdateUniverseRequest{Universe: 1, LimitsOff: new(false)})
	require.Zero(t, w.fillQuota(100))
	setQuota(40_000)
	require.Equal(t, 80, w.fillQuota(100))
}

func TestMemoryQuotaStaysExactAcrossLeaderChange(t *testing.T) {
	t.Parallel()
	const items = 2000
	c := startQuotaCluster(t, items*100)
	store := dialDefaultUniverse(t, c)
	stop := c.CoordinatorLeader()
	var tried, stored atomic.Int64
	nearlyFull := make(chan struct{})
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for {
				set := &pb.SetRequest{Universe: 1, Name: "m", Key: fmt.Sprintf("%010d", tried.Add(1)), Value: strings.Repeat("1", 90)}
				if _, err := store.Do(t.Context(), &pb.Call{Request: &pb.Call_HashMapSet{HashMapSet: set}}); err != nil {
					assert.Equal(t, pb.Status_TotalMemoryOverLimit, pb.ErrorFrom(err).Status, err)
					return
				}
				if stored.Add(1) == items*3/4 { // About where the first allowances run out.
					close(nearlyFull)
				}
			}
		})
	}
	select {
	case <-nearlyFull:
		c.Crash(stop)
	case <-time.After(testutil.Timeout):
	}
	wg.Wait()
	require.EqualValues(t, items, stored.Load())
	require.EqualValues(t, items*100, newControlClient(t, c, (stop+1)%3).getLiveBytes(1))
}
