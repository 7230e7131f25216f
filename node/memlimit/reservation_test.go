package memlimit

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/fair"
)

const poolBytes = 1 << 20

func newReservation(pool *fair.Pool, universe int64) *Reservation {
	r := new(Reservation)
	r.Init(pool, universe)
	return r
}

func TestReservationHoldsOnlyWhatExceedsTheCall(t *testing.T) {
	pool := fair.NewPool(poolBytes)
	r := newReservation(pool, 1)
	require.True(t, r.Add(t.Context(), CallBytes, 0))
	require.Zero(t, pool.Total())
	require.True(t, r.Add(t.Context(), 1, 0))
	require.EqualValues(t, chunkBytes, pool.Total())

	require.False(t, r.Add(t.Context(), poolBytes, 0))
	r.Subtract(1)
	require.Zero(t, pool.Total(), "a rejected amount is not counted")
}

func TestOversizedReservationTakesTheWholeShareOfItsUniverse(t *testing.T) {
	pool := fair.NewPool(poolBytes)
	require.True(t, newReservation(pool, 1).Add(t.Context(), 3*poolBytes, 0))
	require.False(t, newReservation(pool, 1).Add(t.Context(), chunkBytes, 0))
	require.True(t, newReservation(pool, 2).Add(t.Context(), chunkBytes, 0))
}

func TestClosedReservationHoldsNothing(t *testing.T) {
	pool := fair.NewPool(poolBytes)
	r := newReservation(pool, 1)
	r.Add(t.Context(), 2*chunkBytes, 0)
	r.Close()
	r.Add(t.Context(), 2*chunkBytes, 0)
	r.Subtract(chunkBytes)
	require.Zero(t, pool.Total())
}
