package client_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func testQueue(t *testing.T, cluster *clustertest.Cluster) {
	ctx := t.Context()
	q := client.NewQueue[string](dialCluster(t, cluster), t.Name()).WithInvisibility(time.Second)
	must(q.Add(ctx, "low", client.Priority(-0.5)))
	id := must(q.Add(ctx, "high", client.TTL(time.Hour), client.Priority(2)))
	assert.Empty(t, must(q.Read(ctx, 3, client.AllOrNothing, client.Wait(0))).Items)

	first := must(q.Read(ctx, 1))
	assert.Equal(t, []client.QueueItem[string]{{
		ID: id, Value: "high", Priority: 2, ExpiresAt: time.UnixMilli(cluster.Now().Add(time.Hour).UnixMilli()),
	}}, first.Items)
	assert.Equal(t, 2, must(q.Size(ctx)))
	assert.Equal(t, 1, must(q.VisibleSize(ctx)))

	cluster.Advance(time.Second)
	second := must(q.Read(ctx, 5))
	assert.Equal(t, []string{"high", "low"}, second.Values())
	require.NoError(t, q.Remove(ctx, second.ReadID))
	assert.Zero(t, must(q.Size(ctx)))
}

func testWaitingRead(t *testing.T, cluster *clustertest.Cluster) {
	ctx := t.Context()
	q := client.NewQueue[int](dialCluster(t, cluster), t.Name())
	read := startAsync(t, func() (client.Batch[int], error) { return q.Read(ctx, 2, client.AllOrNothing) })
	assert.Empty(t, must(q.Read(ctx, 1, client.Wait(50*time.Millisecond))).ReadID)
	must(q.Add(ctx, 1))
	must(q.Add(ctx, 2))
	assert.Equal(t, []int{1, 2}, must(read()).Values())
}

// Whenever a read is cancelled, its item is either returned or visible again. The clock is frozen,
// so only an abandon can bring it back.
func testCancelledReads(t *testing.T, cluster *clustertest.Cluster) {
	q := client.NewQueue[int](dialCluster(t, cluster), t.Name())
	for i := range 40 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*50*time.Microsecond)
		read := startAsync(t, func() (client.Batch[int], error) { return q.Read(ctx, 1) })
		must(q.Add(t.Context(), i))
		batch, err := read()
		cancel()
		if err != nil {
			require.ErrorIs(t, err, context.DeadlineExceeded)
			batch = must(q.Read(t.Context(), 1, client.Wait(testTimeout)))
		}
		require.Equal(t, []int{i}, batch.Values())
	}
}

func testAbandon(t *testing.T, cluster *clustertest.Cluster) {
	direct := client.NewQueue[int](dialCluster(t, cluster), t.Name())
	must(direct.Add(t.Context(), 1))
	visible := func(expected int) func() bool {
		return func() bool { return must(direct.VisibleSize(t.Context())) == expected }
	}
	g := startProxy(t, cluster, 0, newUnresponsiveAddress(t))
	g.setReplyHook(func(reply *pb.Reply) proxyAction {
		if reply.GetRead() != nil {
			return actionDrop
		}
		return actionForward
	})
	c := dialCluster(t, cluster, withAddrs(g.addr))
	ctx, cancel := context.WithCancel(t.Context())
	read := startAsync(t, func() (client.Batch[int], error) { return client.NewQueue[int](c, t.Name()).Read(ctx, 1) })
	require.Eventually(t, visible(0), testTimeout, pollInterval)
	cancel()
	require.Equal(t, context.Canceled, getError(read()))
	require.Eventually(t, visible(1), testTimeout, pollInterval)

	read = startAsync(t, func() (client.Batch[int], error) {
		return client.NewQueue[int](c, t.Name()).Read(t.Context(), 1, client.Wait(0))
	})
	require.Eventually(t, visible(0), testTimeout, pollInterval)
	require.NoError(t, c.Close())
	require.ErrorIs(t, getError(read()), client.ErrClosed)
	require.Eventually(t, visible(1), testTimeout, pollInterval)
}

func testWaitAcrossRetries(t *testing.T, cluster *clustertest.Cluster) {
	g := startProxy(t, cluster, 0, newUnresponsiveAddress(t))
	copies := make(chan *pb.ReadRequest, 100)
	g.setCallHook(func(call *pb.Call) proxyAction {
		copies <- call.GetQueueRead()
		if len(copies) == 1 {
			cluster.Advance(time.Hour) // Far longer than a write id lasts.
			return actionResetStream
		}
		return actionForward
	})
	q := client.NewQueue[int](dialCluster(t, cluster, withAddrs(g.addr)), t.Name())
	must(client.NewQueue[int](dialCluster(t, cluster), t.Name()).Add(t.Context(), 1))
	assert.Equal(t, []int{1}, must(q.Read(t.Context(), 1, client.Wait(time.Hour))).Values())

	first, last := testutil.ReceiveWithTimeout(t, copies), testutil.ReceiveWithTimeout(t, copies)
	for len(copies) > 0 {
		last = <-copies
	}
	assert.Less(t, last.WaitMs, first.WaitMs)
	assert.Greater(t, last.WriteId.FirstAttemptMs, first.WriteId.FirstAttemptMs)
	assert.Equal(t, first.WriteId.Client, last.WriteId.Client)
	assert.Equal(t, first.WriteId.Sequence, last.WriteId.Sequence)
}
