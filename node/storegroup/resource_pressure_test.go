package storegroup

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/memlimit"
	"github.com/playshard/playshard/node/memstore"
	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/node/replica/replicatest"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (f *fixture) requireEqualReplicas() {
	require.Eventually(f.t, func() bool {
		hashes := map[uint64]bool{}
		for _, g := range f.groups {
			hashes[g.machine.Snapshot().(memstore.Snapshot).Hash()] = true
		}
		return len(hashes) == 1
	}, replicatest.WaitTimeout, 50*time.Millisecond)
}

// growUntilRejected stores one-byte items, each in a map of its own, and returns their quota size.
func (f *fixture) growUntilRejected(maxItemCount int) (quotaBytes int64, _ *pb.Error) {
	var rejection atomic.Pointer[pb.Error]
	for n := 0; rejection.Load() == nil; {
		require.Less(f.t, n, maxItemCount, "growth was never rejected")
		leader, _ := f.runUntilSuccess(-1, newMapOp(peerv1.Verb_GET, "k", ""))
		var completed sync.WaitGroup
		for range 100 {
			op := newMapOp(peerv1.Verb_SET, "k", "1")
			op.Name = fmt.Sprint(n)
			n++
			completed.Add(1)
			f.groups[leader].Submit(op, func(result *peerv1.Result) {
				rejection.CompareAndSwap(nil, result.Error)
				completed.Done()
			})
		}
		completed.Wait()
		quotaBytes = f.groups[leader].Usage()[peerv1.Space{Universe: 1}]
	}
	return quotaBytes, rejection.Load()
}

func TestFollowerMemoryCeilingStopsGrowthUntilItemsExpire(t *testing.T) {
	runtime.GC()
	var before runtime.MemStats
	runtime.ReadMemStats(&before)
	limit := 2*int64(before.HeapAlloc) + 200<<20
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(memlimit.ComputeSoftLimit(limit)))
	f := startFixtureWith(t, func(n *replicatest.Node, cfg *replica.HostConfig) {
		if n.Name == "n3" {
			cfg.MemoryLimit = limit
		}
	})
	f.runUntilSuccess(-1, newMapOp(peerv1.Verb_SET, "old", "12"))

	quotaBytes, rejection := f.growUntilRejected(1_000_000)
	assert.Equal(t, pb.Cause_NODE_FULL, rejection.Cause)
	assert.Contains(t, rejection.Message, "node n3 is at its memory ceiling")
	assert.Less(t, quotaBytes, limit/100, "no quota would have caught these items")
	runtime.GC()
	var full runtime.MemStats
	runtime.ReadMemStats(&full)
	assert.Less(t, int64(full.HeapAlloc), limit)
	f.requireEqualReplicas()

	f.nowMs.Add(1000)
	f.runUntilSuccess(-1, newMapOp(peerv1.Verb_SET, "new", "1"))
}

type fakeUsageFS struct {
	vfs.FS
	free *atomic.Uint64
}

func (d fakeUsageFS) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: d.free.Load()}, nil
}

func TestNearlyFullDiskRejectsOnlyGrowth(t *testing.T) {
	var free atomic.Uint64
	free.Store(1 << 40)
	f := startFixtureWith(t, func(n *replicatest.Node, cfg *replica.HostConfig) {
		if n.Name == "n2" {
			cfg.LogFS = fakeUsageFS{vfs.Default, &free}
		}
	})
	f.runUntilSuccess(-1, newMapOp(peerv1.Verb_SET, "old", "12"))
	free.Store(10 << 20)
	_, rejection := f.growUntilRejected(1_000_000)
	assert.Equal(t, pb.Cause_NODE_FULL, rejection.Cause)
	assert.Contains(t, rejection.Message, "the disk of node n2 is nearly full")

	f.runUntilSuccess(-1, newMapOp(peerv1.Verb_SET, "old", "34"))
	_, actual := f.runUntilSuccess(-1, newMapOp(peerv1.Verb_GET, "old", ""))
	assert.Equal(t, "34", actual.Items[0].Value)
	f.runUntilSuccess(-1, newMapOp(peerv1.Verb_REMOVE, "old", ""))
	f.requireEqualReplicas()

	free.Store(1 << 40)
	f.runUntilSuccess(-1, newMapOp(peerv1.Verb_SET, "new", "1"))
}

func TestNewEpochHasNewVersionsAndNoAllowance(t *testing.T) {
	f := startFixture(t)
	leader, old := f.runUntilSuccess(-1, newMapOp(peerv1.Verb_SET, "k", "1"))
	for _, g := range f.groups {
		require.NoError(t, g.Close())
	}
	n := f.Nodes[leader]
	g, err := Start(n.Host, replica.Config{Group: "memory-0", Self: replica.ID{Node: n.Name, Incarnation: "second"}, Epoch: 2, ForceNewConfiguration: true},
		f.newClock())
	require.NoError(t, err)
	defer g.Close()
	require.Eventually(t, g.CaughtUp, replicatest.WaitTimeout, time.Millisecond)

	assert.Equal(t, peerv1.Code_NO_ALLOWANCE, (<-submitOp(g, newMapOp(peerv1.Verb_SET, "more", "1"))).Code)
	assert.Equal(t, old.Version, (<-submitOp(g, newMapOp(peerv1.Verb_GET, "k", ""))).Items[0].Version)
	assert.EqualValues(t, 2, (<-submitOp(g, newMapOp(peerv1.Verb_SET, "k", "2"))).Version>>memstore.EpochShift)
}
