package transport

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// slowNode responds after as many milliseconds as the request's term.
type slowNode struct {
	*pool
	opened, open atomic.Int64
	dialTime     time.Duration
}

func newSlowNode(t *testing.T) *slowNode {
	n := new(slowNode)
	n.pool = newPool(t.Context(), func(ctx context.Context, _ string) (roundTripper, error) {
		n.opened.Add(1)
		if !concurrency.Sleep(ctx, n.dialTime) {
			return nil, ctx.Err()
		}
		n.open.Add(1)
		context.AfterFunc(ctx, func() { n.open.Add(-1) })
		return func(request *peerv1.RaftRequest) (*peerv1.RaftReply, error) {
			concurrency.Sleep(ctx, time.Duration(request.Term)*time.Millisecond)
			return nil, ctx.Err()
		}, nil
	})
	return n
}

// startRequest sends a request that takes ms milliseconds, with a timeout of one second.
func (n *slowNode) startRequest(ms uint64) <-chan error {
	defer synctest.Wait()
	return runInBackground(func() error {
		_, err := n.sendRequest(context.Background(), "n2", &peerv1.RaftRequest{Term: ms}, time.Second)
		return err
	})
}

func TestTimeoutClosesOnlyConnsWithNoLaterReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newSlowNode(t)
		for _, done := range []<-chan error{n.startRequest(1), n.startRequest(1), n.startRequest(1)} {
			require.NoError(t, <-done)
		}
		overdue := n.startRequest(2000)
		require.NoError(t, <-n.startRequest(1))
		require.Error(t, <-overdue)
		require.NoError(t, <-n.startRequest(1))
		assert.EqualValues(t, 3, n.opened.Load())
		assert.EqualValues(t, 1, n.open.Load())
	})
}

func TestSlowDialOutlivesItsRequestsAndIsShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newSlowNode(t)
		n.dialTime = 1500 * time.Millisecond
		var requests []<-chan error
		for range 10 {
			requests = append(requests, n.startRequest(1))
		}
		for _, done := range requests {
			require.ErrorContains(t, <-done, "no connection")
		}
		assert.EqualValues(t, 1, n.opened.Load())
		require.NoError(t, <-n.startRequest(1))
	})
}

func TestIdleConnIsClosedAndRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newSlowNode(t)
		require.NoError(t, <-n.startRequest(1))
		time.Sleep(idleTimeout - 1)
		require.NoError(t, <-n.startRequest(1))
		assert.EqualValues(t, 1, n.opened.Load())
		time.Sleep(idleTimeout)
		synctest.Wait()
		assert.Zero(t, n.open.Load())
		assert.Empty(t, n.idle)
	})
}
