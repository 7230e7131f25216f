package wire

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func TestPipeMatchesResponsesToCallers(t *testing.T) {
	p := newFixture(t, testTimeout, echoKey).newPipe(t)
	var callers sync.WaitGroup
	for caller := range 64 {
		callers.Go(func() {
			for i := range 100 {
				text := fmt.Sprint(caller, "/", i)
				assert.Equal(t, callResult{text: text}, <-sendText(p, text))
			}
		})
	}
	callers.Wait()
}

func TestPipeSplitsBurstsWithinFrameLimits(t *testing.T) {
	p := newFixture(t, testTimeout, echoKey).newPipe(t)
	for text, count := range map[string]int{"small": 3 * MaxFrameCalls, strings.Repeat("x", MaxRequestBytes/2): 5} {
		var pending []<-chan callResult
		for range count {
			pending = append(pending, sendText(p, text))
		}
		for _, done := range pending {
			require.NoError(t, testutil.ReceiveWithTimeout(t, done).err)
		}
	}
}

func TestSlowResponseBlocksNoCallAndKeepsStream(t *testing.T) {
	deferred := make(chan func(), 1)
	r := newFixture(t, testTimeout, newDeferringHandler(deferred))
	p := r.newPipe(t)
	slow := sendText(p, "hold")
	assert.Equal(t, callResult{text: "quick"}, testutil.ReceiveWithTimeout(t, sendText(p, "quick")))
	require.Eventually(t, func() bool { return r.healthCheckCount.Load() >= 2 }, testTimeout, 10*time.Millisecond)
	testutil.ReceiveWithTimeout(t, deferred)()
	assert.Equal(t, callResult{text: "hold"}, testutil.ReceiveWithTimeout(t, slow))
}

func TestPipeFailsSentCallsAndReopensStream(t *testing.T) {
	deferred := make(chan func(), 1)
	r := newFixture(t, testTimeout, newDeferringHandler(deferred))
	p := r.newPipe(t)
	lost := sendText(p, "hold")
	testutil.ReceiveWithTimeout(t, deferred)
	testutil.ReceiveWithTimeout(t, r.streams)()

	err := testutil.ReceiveWithTimeout(t, lost).err
	require.Error(t, err)
	assert.NotErrorIs(t, err, ErrNotSent)
	assert.Equal(t, callResult{text: "again"}, testutil.ReceiveWithTimeout(t, sendText(p, "again")))
}

func TestPipeFailsCallsToPausedNode(t *testing.T) {
	r := newFixture(t, testTimeout, newDeferringHandler(make(chan func(), 1)))
	r.paused.Store(true)
	assert.ErrorIs(t, testutil.ReceiveWithTimeout(t, sendText(r.newPipe(t), "hold")).err, errUnresponsive)
}

func TestPipeReturnsErrNotSentForUnsentCalls(t *testing.T) {
	r := newFixture(t, testTimeout, echoKey)
	r.server.Stop()
	p := r.newPipe(t)
	err := testutil.ReceiveWithTimeout(t, sendText(p, "down")).err
	assert.ErrorIs(t, err, ErrNotSent)
	assert.True(t, pb.ErrorFrom(err).Retryable())

	p.Close()
	assert.ErrorIs(t, testutil.ReceiveWithTimeout(t, sendText(p, "closed")).err, ErrNotSent)
}

func TestEveryCallCompletesOnceAcrossStreamFailuresAndClose(t *testing.T) {
	r := newFixture(t, testTimeout, echoKey)
	p := r.newPipe(t)
	var sent, ended atomic.Int64
	var stop atomic.Bool
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			done := make(chan struct{}, 1)
			for !stop.Load() {
				sent.Add(1)
				p.Send(newCall("x"), func(*pb.Reply, error) {
					ended.Add(1)
					done <- struct{}{}
				})
				<-done
			}
		})
	}
	for range 20 {
		testutil.ReceiveWithTimeout(t, r.streams)()
	}
	p.Close()
	stop.Store(true)
	callers.Wait()
	assert.Equal(t, sent.Load(), ended.Load())
}

func TestBusyFrameWithoutResponseDoesNotBlockNextFrame(t *testing.T) {
	deferred := make(chan func(), 10*minBusyFrameLength)
	p := newFixture(t, testTimeout, newDeferringHandler(deferred)).newPipe(t)
	for range cap(deferred) {
		sendText(p, "hold")
	}
	for range cap(deferred) {
		testutil.ReceiveWithTimeout(t, deferred)
	}
	require.NoError(t, testutil.ReceiveWithTimeout(t, sendText(p, "after")).err)
}
