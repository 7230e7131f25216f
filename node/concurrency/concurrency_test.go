package concurrency

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSleepEndsWithContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		start := time.Now()
		assert.True(t, Sleep(ctx, 2*time.Second))
		assert.False(t, Sleep(ctx, 2*time.Second))
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
}

func TestBackoffDoublesUpToMax(t *testing.T) {
	b := Backoff{Min: 2, Max: 10}
	assert.Equal(t, []time.Duration{2, 4, 8, 10, 10}, []time.Duration{b.NextDelay(), b.NextDelay(), b.NextDelay(), b.NextDelay(), b.NextDelay()})
}

func TestSignalMergesNotifications(t *testing.T) {
	s := NewSignal()
	s.Notify()
	s.Notify()
	assert.Len(t, s, 1)
}

func TestBroadcastWakesOnlyEarlierWaiters(t *testing.T) {
	var b Broadcast
	first, second := b.Next(), b.Next()
	b.Notify()
	<-first
	<-second
	select {
	case <-b.Next():
		t.Fatal("a later waiter was woken")
	default:
	}
}

func TestCloseWaitsForTasksAndStartsNoMore(t *testing.T) {
	tasks, finished := NewTasks(), 0
	tasks.Go(func() {
		<-tasks.Context().Done()
		finished++
	})
	tasks.Close()
	assert.Equal(t, 1, finished)
	assert.False(t, tasks.TryGo(func() { finished++ }))
	tasks.Go(func() { finished++ })
	assert.Equal(t, 2, finished)
}

func TestInlineTasksRunInCaller(t *testing.T) {
	tasks := NewInlineTasks()
	defer tasks.Close()
	var order []int
	tasks.Go(func() {
		tasks.Go(func() { order = append(order, 1) })
		order = append(order, 2)
	})
	assert.Equal(t, []int{1, 2}, order)
}
