// Package testutil holds the helpers that test harnesses share. It imports no other package of
// Playshard, so any test can use it.
package testutil

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"
)

const (
	// Timeout bounds a wait for something that must happen. It is long so that a loaded machine
	// fails no test, and only a failing test waits for all of it.
	Timeout = 2 * time.Minute
	// PollInterval is the delay between two checks of a condition.
	PollInterval = 20 * time.Millisecond
)

// WaitUntil polls until check returns nil. After Timeout it fails the test with check's last error.
// check runs on the calling goroutine, so it may fail the test itself.
func WaitUntil(t testing.TB, description string, check func() error) {
	t.Helper()
	// t.Context is canceled before cleanup functions run, and those may wait too. The testing.TB that a
	// user passes to playshardtest may not implement Context at all.
	if err := Poll(context.Background(), check); err != nil {
		t.Fatalf("waiting for %q: %v", description, err)
	}
}

// Poll calls check until it returns nil, ctx ends or Timeout passes. Its error wraps the cause of
// the end and check's last error.
func Poll(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, fmt.Errorf("timed out after %s", Timeout))
	defer cancel()
	for err := check(); err != nil; err = check() {
		select {
		case <-time.After(PollInterval):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
	}
	return nil
}

// WaitUntilTrue is WaitUntil for a condition that has no error to report.
func WaitUntilTrue(t testing.TB, description string, condition func() bool) {
	t.Helper()
	WaitUntil(t, description, func() error {
		if !condition() {
			return errors.New("the condition is false")
		}
		return nil
	})
}

// ReceiveWithTimeout returns the next value from channel. After Timeout it fails the test.
func ReceiveWithTimeout[T any](t testing.TB, channel <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-channel:
	case <-time.After(Timeout):
		t.Fatalf("received no value from the channel in %s", Timeout)
	}
	return value
}
