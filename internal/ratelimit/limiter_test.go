package ratelimit

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestOneWriterOfAKeyAtATimeWhileLimitsComeAndGo(t *testing.T) {
	var limitsOff atomic.Bool
	l := New(Config{Rates: []Rate{{Base: 1e6, Opening: 1e6}}, Now: time.Now, LimitsOff: limitsOff.Load})
	var writers [3]atomic.Int64
	var callers sync.WaitGroup
	for caller := range 50 {
		callers.Go(func() {
			for i := range 100 {
				key := (caller + i) % len(writers)
				r := Request{Key: fmt.Sprint(key), Cost: 1, Access: Claim}
				ctx, cancel := context.WithCancel(t.Context())
				if i%7 == 0 {
					limitsOff.Store(caller%2 == 0)
					cancel()
				}
				if l.WaitForAdmission(ctx, r) == nil {
					assert.EqualValues(t, 1, writers[key].Add(1))
					runtime.Gosched()
					writers[key].Add(-1)
					l.ReleaseClaim(r.DataTarget)
				}
				cancel()
			}
		})
	}
	callers.Wait()
	assert.Zero(t, l.QueuedCount())
	assert.Empty(t, l.claims)
}

func TestLiftingTheLimitsEmptiesTheQueues(t *testing.T) {
	var limitsOff atomic.Bool
	frozen := time.Now()
	l := New(Config{Rates: []Rate{{Base: 1}}, Now: func() time.Time { return frozen }, LimitsOff: limitsOff.Load})
	done := make(chan error)
	go func() { done <- l.WaitForAdmission(t.Context(), Request{Cost: 1}) }()
	require.Eventually(t, func() bool { return l.QueuedCount() == 1 }, 30*time.Second, time.Millisecond)
	limitsOff.Store(true)
	assert.NoError(t, <-done)
}

func TestOnlySoManyHoldsAreRemembered(t *testing.T) {
	now := time.Now()
	l := New(Config{Now: func() time.Time { return now }})
	hold := func(key int) {
		l.RecordThrottle(Request{Key: fmt.Sprint(key)}, &pb.Error{Status: pb.Status_KeyThrottled, RetryAfterMs: 1000})
	}
	for key := range maxBackoffDeadlines + 10 {
		hold(key)
	}
	require.Len(t, l.deadlines, maxBackoffDeadlines)
	now = now.Add(time.Second)
	hold(-1)
	assert.Len(t, l.deadlines, 1)
}

func TestTransformsThatWriteEachOthersKeysDoNotWaitForEver(t *testing.T) {
	write := func(key int) Request {
		return Request{Key: fmt.Sprint(key), Cost: 1, Access: Claim}
	}
	for _, limitsOff := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			l := New(Config{Rates: []Rate{{Base: 100, Opening: 100}}, Now: time.Now, LimitsOff: func() bool { return limitsOff }})
			began := time.Now()
			for key := range 2 {
				require.NoError(t, l.WaitForAdmission(t.Context(), write(key)))
				l.BeginTransform(write(key).DataTarget)
			}
			var transforms sync.WaitGroup
			for key := range 2 {
				transforms.Go(func() { assert.Equal(t, ErrSlowTransform, l.WaitForAdmission(t.Context(), write(1-key))) })
			}
			transforms.Wait()
			assert.Equal(t, MaxTransformTime, time.Since(began))

			// What follows the transform may take as long as it needs.
			l.EndTransform(write(0).DataTarget)
			time.AfterFunc(time.Minute, func() { l.ReleaseClaim(write(0).DataTarget) })
			assert.NoError(t, l.WaitForAdmission(t.Context(), write(0)))
			l.ReleaseClaim(write(1).DataTarget)
			assert.Empty(t, l.transforms)
		})
	}
}

func TestABatchWaitsForItsThrottledKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New(Config{Rates: []Rate{{Base: 100, Opening: 100}}, Now: time.Now, LimitsOff: func() bool { return false }})
		began := time.Now()
		l.RecordThrottle(Request{Key: "hot"}, &pb.Error{Status: pb.Status_KeyThrottled, RetryAfterMs: 1000})
		require.NoError(t, l.WaitForAdmission(t.Context(), Request{Keys: []string{"a", "b"}}))
		assert.Zero(t, time.Since(began))
		require.NoError(t, l.WaitForAdmission(t.Context(), Request{Keys: []string{"b", "hot"}}))
		assert.Equal(t, time.Second, time.Since(began))
	})
}
