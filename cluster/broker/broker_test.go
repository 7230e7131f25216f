package broker

import (
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestBudgetsHoldWhereverTrafficEnters(t *testing.T) {
	const budget = 20_000
	for name, traffic := range map[string]func(r *fixture, universe, structure int64) int{
		"all nodes": func(r *fixture, u, s int64) int { return r.sendUntilRejected(newCharge(u, s), 0, 1, 2) },
		"one node":  func(r *fixture, u, s int64) int { return r.sendUntilRejected(newCharge(u, s), 1) },
		"moving": func(r *fixture, u, s int64) int {
			return r.sendCalls(0, newCharge(u, s), 9000) + r.sendCalls(1, newCharge(u, s), 9000) + r.sendUntilRejected(newCharge(u, s), 2)
		},
		"latecomers": func(r *fixture, u, s int64) int {
			return r.sendUntilRejected(newCharge(u, s), 0) + r.sendUntilRejected(newCharge(u, s), 1, 2)
		},
	} {
		t.Run("universe/"+name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newFixture(t)
				assert.Equal(t, budget, traffic(r, budget, unlimited))
				rejection := r.admitCall(0, newCharge(budget, unlimited))
				assert.Equal(t, pb.Cause_UNIVERSE_UNITS, rejection.GetCause())
				assert.EqualValues(t, 60_000, rejection.GetRetryAfterMs())
			})
		})
		t.Run("hash map/"+name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, c := newFixture(t), newCharge(unlimited, budget)
				assert.InEpsilon(t, budget, traffic(r, unlimited, budget), 0.005)
				assert.Equal(t, pb.Cause_STRUCTURE_UNITS, r.admitCall(0, c).GetCause())
				c.Name = "another"
				assert.Nil(t, r.admitCall(0, c))
			})
		})
	}
}

func TestExpiredUnitsAreAvailableToAnyNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(1000, unlimited)
		require.Equal(t, 600, r.sendCalls(0, c, 600))
		r.advanceClock(20 * time.Second)
		require.Equal(t, 400, r.sendUntilRejected(c, 1))
		assert.EqualValues(t, 40_000, r.admitCall(2, c).GetRetryAfterMs())

		r.advanceClock(39 * time.Second)
		require.Zero(t, r.sendUntilRejected(c, 2))
		r.advanceClock(time.Second) // The rejection that node 2 has just been given must not be cached.
		assert.Equal(t, 600, r.sendUntilRejected(c, 2))
	})
}

func TestSustainedOverloadGetsTheBudgetEachMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const budget = 6000
		r, c := newFixture(t), newCharge(budget, unlimited)
		var perSecond []int
		for second := range 180 {
			busy := second / 50 % 3
			perSecond = append(perSecond, r.sendCalls(busy, c, 120)+r.sendCalls((busy+1)%3, c, 30))
			r.advanceClock(time.Second)
			if second >= 59 {
				minute := 0
				for _, admitted := range perSecond[second-59:] {
					minute += admitted
				}
				require.Equal(t, budget, minute, "the minute up to second %d", second)
			}
		}
	})
}

func TestChangedQuotaAppliesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFixture(t)
		require.Equal(t, 1000, r.sendUntilRejected(newCharge(1000, unlimited), 0, 1, 2))
		assert.Equal(t, 500, r.sendUntilRejected(newCharge(1500, unlimited), 0, 1, 2))
		require.Equal(t, 300, r.sendCalls(0, newCharge(100_000, unlimited), 300))
		assert.Equal(t, 200, r.sendUntilRejected(newCharge(2000, unlimited), 0, 1, 2), "a share of the larger quota is invalid")
		assert.Zero(t, r.sendUntilRejected(newCharge(0, unlimited), 0, 1, 2))
	})
}

func TestRefundAndOvershootReachOtherNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(1000, unlimited)
		require.Equal(t, 1000, r.sendUntilRejected(c, 0))
		require.NotNil(t, r.admitCall(1, c))
		c.Units = 600
		r.limiters[0].Refund(c)
		c.Units = 1
		require.Eventually(t, func() bool { return r.admitCall(1, c) == nil }, testTimeout, pollInterval, "a rejection expires on a frozen clock")

		c.Units = 500
		r.limiters[2].Add(c)
		c.Units = 1
		require.Eventually(t, func() bool {
			r.advanceClock(100 * time.Millisecond)
			left, _ := r.limiters[1].Remaining(live, c.Rules)
			return left == 99
		}, testTimeout, pollInterval)
		assert.Equal(t, 99, r.sendUntilRejected(c, 0))
	})
}

func TestRemainingIncludesUnitsOfOtherNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(1000, unlimited)
		left, resetIn := r.limiters[0].Remaining(live, c.Rules)
		assert.EqualValues(t, 1000, left)
		assert.Zero(t, resetIn)

		// One call leaves no prefetch in flight, whose report the broker would date after the clock's step.
		c.Units = 300
		require.Nil(t, r.admitCall(0, c))
		r.advanceClock(10 * time.Second)
		assert.Eventually(t, func() bool {
			left, resetIn := r.limiters[1].Remaining(live, c.Rules)
			return left == 700 && resetIn == 50*time.Second
		}, testTimeout, pollInterval, "a node that admits nothing hears of the others")
	})
}

func TestSharesAreRenewedAheadOfNeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(10_000, unlimited)
		require.Nil(t, r.admitCall(0, c))
		for _, step := range []func(){
			func() { require.Equal(t, 300, r.sendCalls(0, c, 300)) }, // Over half of the spare 500.
			func() { r.advanceClock(3 * time.Second) },               // Over half of the share's life.
		} {
			held, release := r.holdFirstGrant()
			step()
			_, decided := r.limiters[0].TryAdmit(&c)
			require.True(t, decided)
			<-held
			release()
			r.advanceClock(peerv1.ShareTTL + time.Second)
			require.Nil(t, r.admitCall(0, c))
		}
	})
}

func TestConcurrentCallsShareARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(100_000, unlimited)
		var callers sync.WaitGroup
		for range 200 {
			callers.Go(func() { assert.Nil(t, r.limiters[0].Admit(t.Context(), c)) })
		}
		callers.Wait()
		assert.EqualValues(t, 1, r.requestCount.Load())
	})
}

func TestThrottledCallsSendFewBrokerRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(100, unlimited)
		require.Equal(t, 100, r.sendUntilRejected(c, 0))
		before, start := r.requestCount.Load(), time.Now()
		require.Zero(t, r.sendCalls(1, c, 20_000))
		assert.LessOrEqual(t, r.requestCount.Load()-before, 2+int64(time.Since(start)/(100*time.Millisecond)))
	})
}

func TestLittleUsedMapsNeedNoShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(unlimited, 100_000)
		for i := range 5000 {
			c.Name = strconv.Itoa(i)
			require.Equal(t, 3, r.sendCalls(i%3, c, 3))
		}
		r.broker.mu.Lock()
		defer r.broker.mu.Unlock()
		assert.Len(t, r.broker.accounts, 1, "only the universe's")
	})
}

func TestIdleLedgersAreFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(1000, unlimited)
		require.Nil(t, r.admitCall(0, c))
		r.advanceClock(ledgerTTL)
		c.Space.Universe = 2
		require.Nil(t, r.admitCall(0, c))
		r.broker.mu.Lock()
		defer r.broker.mu.Unlock()
		assert.Len(t, r.broker.accounts, 1)
	})
}

func TestBrokerRejectsInvalidRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFixture(t)
		for _, corrupt := range []func(*peerv1.ShareRequest){
			func(req *peerv1.ShareRequest) { req.Budget = nil },
			func(req *peerv1.ShareRequest) { req.Report = nil },
			func(req *peerv1.ShareRequest) { req.Node = "" },
			func(req *peerv1.ShareRequest) { req.Limit = -1 },
			func(req *peerv1.ShareRequest) { req.NeededUnits = -1 },
			func(req *peerv1.ShareRequest) { req.Report.Used = 1 },
		} {
			req := &peerv1.ShareRequest{Budget: &peerv1.Budget{}, Node: r.names[0], Report: &peerv1.ShareReport{}}
			corrupt(req)
			_, err := r.broker.RequestShare(t.Context(), req)
			assert.Equal(t, codes.InvalidArgument, status.Code(err), "%v", req)
		}
		r.term.Store(0)
		_, err := r.broker.RequestShare(t.Context(), &peerv1.ShareRequest{Budget: &peerv1.Budget{}, Node: r.names[0], Report: &peerv1.ShareReport{}})
		leader, _ := peerv1.GetLeaderHint(err)
		assert.Equal(t, "elsewhere", leader)
	})
}
