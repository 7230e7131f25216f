package allowance

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newReconciledAllocator(t *testing.T, quota int64) (*fixture, *Allocator) {
	w := newFixture(t, quota)
	allocator := New(w, w)
	t.Cleanup(allocator.Close)
	require.NoError(t, allocator.Reconcile(t.Context(), space))
	return w, allocator
}

func requireWrite(t *testing.T, w *fixture, allocator *Allocator, group int, key string, size int64, expected bool) {
	t.Helper()
	stored, err := w.writeItem(allocator, group, key, size)
	require.NoError(t, err)
	require.Equal(t, expected, stored)
}

func TestFirstWritesNeedNoRequest(t *testing.T) {
	w, _ := newReconciledAllocator(t, 4000)
	for group := range groupCount {
		require.Nil(t, w.trySet(group, "k", 1000))
	}
}

func TestOneGroupCanTakeTheWholeQuotaInFewEntries(t *testing.T) {
	w, allocator := newReconciledAllocator(t, 1_000_000)
	for i := range 10_000 {
		requireWrite(t, w, allocator, 1, strconv.Itoa(i), 100, true)
	}
	requireWrite(t, w, allocator, 0, "k", 2, false)
	require.Less(t, w.index, uint64(50))
}

func TestConcurrentWritersFillTheQuotaExactly(t *testing.T) {
	w, allocator := newReconciledAllocator(t, 100_000)
	var stored atomic.Int64
	var wg sync.WaitGroup
	for writer := range 64 {
		wg.Go(func() {
			for i := range 30 {
				ok, err := w.writeItem(allocator, writer%groupCount, strconv.Itoa(writer*100+i), 100)
				assert.NoError(t, err)
				if ok {
					stored.Add(1)
				}
			}
		})
	}
	wg.Wait()
	require.EqualValues(t, 1000, stored.Load())
}

func TestFullQuotaLogsNothingAndDetectsFreedBytes(t *testing.T) {
	const callers = 2000
	w, allocator := newReconciledAllocator(t, 1000)
	requireWrite(t, w, allocator, 0, "big", 1000, true)
	entries, recalls := w.index, w.sent[peerv1.Verb_RECALL]
	var wg sync.WaitGroup
	for i := range callers {
		wg.Go(func() {
			stored, err := w.writeItem(allocator, i%groupCount, "k", 10)
			assert.NoError(t, err)
			assert.False(t, stored)
		})
	}
	wg.Wait()
	require.Equal(t, entries, w.index)
	require.Equal(t, recalls, w.sent[peerv1.Verb_RECALL])
	require.Less(t, w.sent[peerv1.Verb_USAGE], callers*groupCount/4, "callers share usage polls")

	w.removeItem(0, "big")
	requireWrite(t, w, allocator, 2, "big", 1000, true)
	w.nowMs += 60_000
	requireWrite(t, w, allocator, 1, "big", 1000, true)
}

func TestUnreachableGroupFailsOnlyWritesThatNeedItsAllowance(t *testing.T) {
	w, allocator := newReconciledAllocator(t, 4000)
	w.down[2] = true
	requireWrite(t, w, allocator, 0, "a", 3000, true)
	requireWrite(t, w, allocator, 1, "b", 1001, false)
	_, err := w.writeItem(allocator, 1, "b", 1000)
	require.True(t, pb.ErrorFrom(err).Retryable(), err)

	w.down[2] = false
	requireWrite(t, w, allocator, 1, "b", 1000, true)
}

func TestGrowthIsRejectedWhileUsageExceedsLoweredQuota(t *testing.T) {
	w, allocator := newReconciledAllocator(t, 4000)
	requireWrite(t, w, allocator, 0, "a", 900, true)
	requireWrite(t, w, allocator, 1, "b", 100, true)
	w.setQuota(500)
	require.NoError(t, allocator.Reconcile(t.Context(), space))
	require.False(t, NeedsReconciliation(w.getAccount()))

	requireWrite(t, w, allocator, 1, "b", 50, true)
	requireWrite(t, w, allocator, 1, "b", 51, false)
	w.removeItem(0, "a")
	requireWrite(t, w, allocator, 1, "b", 501, false)
	requireWrite(t, w, allocator, 1, "b", 500, true)
}
