package broker

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/limit"
)

// admitInBackground starts a call, and returns a function that waits for its response.
func (r *fixture) admitInBackground(node int, c limit.Charge) func() *pb.Error {
	response := make(chan *pb.Error, 1)
	go func() { response <- r.admitCall(node, c) }()
	return func() *pb.Error { return <-response }
}

func TestNewBrokerRecallsSharesFromAllNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(10_000, unlimited)
		require.Equal(t, 7000, r.sendCalls(0, c, 4000)+r.sendCalls(1, c, 3000))
		r.term.Add(1)
		assert.Equal(t, 3000, r.sendUntilRejected(c, 2))
		assert.Zero(t, r.sendUntilRejected(c, 0, 1))
	})
}

func TestRecreatedUniverseIgnoresShareOfDownNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, small := newFixture(t), newCharge(100, unlimited)
		require.Nil(t, r.admitCall(0, newCharge(1_000_000, unlimited)))
		r.servers[0].Stop()
		require.NotNil(t, r.admitCall(1, small), "it may be using its share of the larger quota")
		r.deleted.Store(7)
		assert.Nil(t, r.admitCall(2, small))
	})
}

func TestBrokerChangesUnderLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(50_000, unlimited)
		r.afterGrant.Store(new(func(*peerv1.ShareRequest) {
			if asks := r.requestCount.Load(); asks%7 == 0 && asks < 60 {
				r.term.Add(1)
			}
		}))
		assert.Equal(t, 50_000, r.sendUntilRejected(c, 0, 1, 2))
		assert.Greater(t, r.term.Load(), uint64(1))
	})
}

func TestLateShareFromEarlierTermIsIgnored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(1000, unlimited)
		held, release := r.holdFirstGrant()
		response := r.admitInBackground(0, c)
		<-held
		r.term.Add(1)
		require.Equal(t, 1000, r.sendUntilRejected(c, 1))
		release()
		assert.Equal(t, pb.Cause_UNIVERSE_UNITS, response().GetCause())
	})
}

func TestRecallWaitsForShareInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(1000, unlimited)
		held, release := r.holdFirstGrant()
		response := r.admitInBackground(0, c)
		<-held
		r.beforeRecall.Store(new(func(node int) {
			if node == 0 {
				time.AfterFunc(20*time.Millisecond, release) // Lets the recall arrive first; either order must work.
			}
		}))
		assert.Equal(t, 999, r.sendUntilRejected(c, 1))
		assert.Nil(t, response())
		assert.Zero(t, r.sendUntilRejected(c, 0))
	})
}

func TestWaitersWithDifferentRulesAllGetResponses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFixture(t)
		require.Equal(t, 1000, r.sendUntilRejected(newCharge(1000, unlimited), 0))
		var callers sync.WaitGroup
		for i := range int64(50) {
			callers.Go(func() {
				assert.Equal(t, pb.Cause_UNIVERSE_UNITS, r.admitCall(1, newCharge(900+i, unlimited)).GetCause())
			})
		}
		callers.Wait()
	})
}

func TestCanceledCallIsNotCharged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(1000, unlimited)
		held, release := r.holdFirstGrant()
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-held; cancel() }()
		assert.Equal(t, pb.Cause_UNAVAILABLE, r.limiters[0].Admit(ctx, c).GetCause())
		release()
		assert.Equal(t, 1000, r.sendUntilRejected(c, 0))
	})
}

func TestCloseEndsWaitingCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFixture(t)
		held, _ := r.holdFirstGrant()
		response := r.admitInBackground(0, newCharge(1000, unlimited))
		<-held
		r.limiters[0].Close()
		assert.Equal(t, pb.Cause_UNAVAILABLE, response().GetCause())
	})
}

func TestOutageLeavesEqualShares(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(3000, unlimited)
		require.Equal(t, 100, r.sendCalls(0, c, 100))
		r.term.Store(0)
		assert.Equal(t, 1900, r.sendUntilRejected(c, 0, 1))
		rejection, decided := r.limiters[0].TryAdmit(&c)
		assert.True(t, decided)
		assert.Contains(t, rejection.GetMessage(), "coordinator is unreachable")

		another := c
		another.Space.Universe = 2
		rejection, decided = r.limiters[0].TryAdmit(&another)
		assert.True(t, decided, "no further call waits")
		assert.Nil(t, rejection)

		r.term.Store(2)
		for node := range 2 {
			require.Eventually(t, func() bool { return r.admitCall(node, c) == nil }, testTimeout, pollInterval)
		}
		assert.Equal(t, 998, r.sendUntilRejected(c, 0), "what was admitted in the outage counts")
	})
}

func TestUnitsOfDeadNodeDecayLinearly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(1000, unlimited)
		require.Equal(t, 1000, r.sendUntilRejected(c, 0))
		r.servers[0].Stop()
		assert.Zero(t, r.sendUntilRejected(c, 1))
		r.advanceClock(peerv1.ShareTTL + 30*time.Second)
		assert.Equal(t, 500, r.sendUntilRejected(c, 1))
		r.advanceClock(30 * time.Second)
		assert.Equal(t, 500, r.sendUntilRejected(c, 2))
	})
}

func TestUnresponsiveNodeBlocksOnlyOneRecall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(10_000, unlimited)
		var hangs atomic.Int64
		r.beforeRecall.Store(new(func(node int) {
			if node == 2 {
				hangs.Add(1)
				<-t.Context().Done() // A response at the recall's own deadline could arrive in time.
			}
		}))
		assert.Equal(t, 10_000, r.sendUntilRejected(c, 0, 1))
		assert.Less(t, hangs.Load(), r.requestCount.Load()/2)

		r.beforeRecall.Store(nil)
		assert.Eventually(t, func() bool {
			return r.broker.recaller.recallShare(r.names[2], &peerv1.ShareRecall{}) != nil
		}, testTimeout, pollInterval)
	})
}

func TestRequestFromEarlierTermKeepsLedgersOfNewTerm(t *testing.T) {
	var b *Broker
	term, name := uint64(1), &peerv1.Budget{Universe: 1}
	var current *account
	b = New(Config{
		Leading: func() (uint64, bool) { return term, true },
		GetDeletionGeneration: func(int64) uint64 {
			if term == 1 { // An election and a later request overtake the first request.
				term = 2
				current, _ = b.acquireAccount(name)
			}
			return 0
		},
	})
	defer b.Close()
	delayed, delayedTerm := b.acquireAccount(name)
	assert.Same(t, current, delayed)
	assert.EqualValues(t, 2, delayedTerm)
}
