package client_test

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

const (
	// lockTTL is for locks that a test loses.
	lockTTL = 3 * time.Second
	// renewedLockTTL is for a lock that must stay held. Each renewal may be up to 3.4 seconds late.
	renewedLockTTL = 6 * time.Second
)

func ExampleLocks() {
	ctx := context.Background()
	c, err := client.Dial(ctx, config)
	check(err)
	defer c.Close()

	locks := client.NewLocks(c, "profile-locks").WithOwner("eu-1")
	lock, err := locks.Acquire(ctx, "ana")
	check(err)
	// Work under lock.Context(), which ends if the lock is lost.
	_, err = client.NewHashMap[int](c, "logins").Increment(lock.Context(), "ana", 1)
	check(err)
	holder, _ := locks.Take(ctx, "ana")
	fmt.Println("held by", holder.Owner)
	check(lock.Release(ctx))
	// Output: held by eu-1
}

func testLockIsRenewed(a universeFixture) {
	ctx, c := a.Context(), a.dialUniverse()
	locks := client.NewLocks(c, "l").WithTTL(renewedLockTTL)
	acquireCtx, cancel := context.WithCancel(ctx)
	lock := must(locks.TryAcquire(acquireCtx, "k"))
	cancel()
	a.cluster.Advance(time.Second)
	require.Eventually(a, func() bool {
		holder, _ := locks.Take(ctx, "k")
		return holder.ExpiresAt.UnixMilli() == a.cluster.Now().Add(renewedLockTTL).UnixMilli()
	}, testTimeout, 10*pollInterval)
	assert.ErrorIs(a, getError(locks.TryAcquire(ctx, "k")), client.ErrLocked)
	require.NoError(a, lock.Err())

	require.NoError(a, lock.Release(lock.Context()))
	assert.NoError(a, lock.Release(ctx))
	assert.ErrorIs(a, lock.Err(), context.Canceled)
	next := must(locks.TryAcquire(ctx, "k"))
	assert.Greater(a, next.Token(), lock.Token())

	c.Close()
	assert.ErrorIs(a, next.Err(), client.ErrLockLost)
	assert.ErrorIs(a, next.Err(), client.ErrClosed)
}

func testLockIsLost(a universeFixture) {
	ctx, c := a.Context(), a.dialUniverse()
	locks := client.NewLocks(c, "l").WithTTL(lockTTL)
	lock := must(locks.TryAcquire(ctx, "k"))
	require.NoError(a, client.NewHashMap[string](c, "l").Remove(ctx, "k"))
	next := must(locks.Take(ctx, "k"))
	testutil.ReceiveWithTimeout(a.T, lock.Context().Done())
	assert.ErrorIs(a, context.Cause(lock.Context()), client.ErrLockLost)
	assert.ErrorIs(a, lock.Release(ctx), client.ErrLockLost)
	assert.NoError(a, getError(locks.Renew(ctx, "k", next.Token)))
}

// The cluster's clock is frozen, so the holder can only have found out by its own.
func testLockExpiresWithoutRenewals(a universeFixture) {
	c, g := a.dialThroughProxy()
	ctx, locks := a.Context(), client.NewLocks(c, "l").WithTTL(lockTTL)
	lock := must(locks.TryAcquire(ctx, "k")) // Before the hook is set, because TryAcquire renews after a slow response.
	g.setCallHook(func(call *pb.Call) proxyAction {
		if call.GetLockRenew() != nil {
			return actionDrop
		}
		return actionForward
	})
	testutil.ReceiveWithTimeout(a.T, lock.Context().Done())
	assert.ErrorIs(a, lock.Err(), client.ErrLockLost)
	assert.ErrorIs(a, getError(locks.Take(ctx, "k")), client.ErrLocked)
	assert.NoError(a, lock.Release(ctx))
}

func testLockWaits(a universeFixture) {
	ctx, locks := a.Context(), client.NewLocks(a.dialUniverse(), "l")
	expiring := must(locks.Take(ctx, "k"))
	// An interrupted Acquire may reach the cluster after the Advance below, so its key must still be held then.
	must(locks.WithTTL(time.Hour).Take(ctx, "held"))
	shortCtx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	assert.ErrorIs(a, getError(locks.Acquire(shortCtx, "held")), context.DeadlineExceeded)
	assert.ErrorIs(a, getError(locks.WithTTL(0).Acquire(ctx, "k")), client.ErrInvalidExpirationTime)

	holders := make(chan uint64, 1)
	holders <- expiring.Token
	var waiters sync.WaitGroup
	for range 4 {
		waiters.Go(func() {
			lock := must(locks.Acquire(ctx, "k"))
			assert.Greater(a, lock.Token(), <-holders)
			holders <- lock.Token()
			assert.NoError(a, lock.Release(ctx))
		})
	}
	a.cluster.Advance(client.DefaultLockTTL)
	waiters.Wait()
}
