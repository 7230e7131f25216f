package fair

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func acquireAll(p *Pool, universe int64) (count int64) {
	for p.TryAcquire(universe, 1) {
		count++
	}
	return count
}

func TestEachUniverseLeavesAQuarterForTheOthers(t *testing.T) {
	p := NewPool(4800)
	for universe, expected := range []int64{4800, 1200, 300, 75} {
		require.Equal(t, expected, acquireAll(p, int64(universe)))
	}
	require.Less(t, p.total, ComputeCapacity(4800))
}

func TestBusyUniversesConvergeOnEqualShares(t *testing.T) {
	p := NewPool(3000)
	held := []int64{acquireAll(p, 0), 0, 0}
	for range 3000 {
		for universe := range held {
			if held[universe] > 0 {
				p.Release(int64(universe), 1)
				held[universe]--
			}
			held[universe] += acquireAll(p, int64(universe))
		}
	}
	for _, count := range held {
		require.InDelta(t, 1200, count, 5)
	}
}

func TestWaitingUniversesAreServedInRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool(1)
		require.True(t, p.TryAcquire(1, 1))
		served := make(chan int64, 5)
		for _, universe := range []int64{1, 1, 1, 2, 2} {
			go func() {
				if p.Acquire(t.Context(), universe, 1) == nil {
					served <- universe
				}
			}()
			synctest.Wait()
		}
		holder := int64(1)
		for _, expected := range []int64{1, 2, 1, 2, 1} {
			p.Release(holder, 1)
			holder = <-served
			require.Equal(t, expected, holder)
		}
		p.Release(holder, 1)
		require.Empty(t, p.held)
		require.Empty(t, p.queues)
	})
}

func TestCancelledWaiterUnblocksNextWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool(10)
		require.True(t, p.TryAcquire(1, 5))
		ctx, cancel := context.WithCancel(t.Context())
		large, small := make(chan error), make(chan error)
		go func() { large <- p.Acquire(ctx, 1, 6) }()
		synctest.Wait()
		require.False(t, p.TryAcquire(1, 1), "a small request must not overtake its universe's waiter")
		require.True(t, p.TryAcquire(2, 1), "another universe does not wait behind it")
		go func() { small <- p.Acquire(t.Context(), 1, 1) }()
		synctest.Wait()
		cancel()
		require.ErrorIs(t, <-large, context.Canceled)
		require.NoError(t, <-small)
		require.EqualValues(t, 7, p.total)
	})
}
