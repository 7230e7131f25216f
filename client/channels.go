package client

import (
	"context"
	"time"
)

// checkInterrupted returns ErrClosed if closing is closed, and otherwise ctx.Err().
func checkInterrupted(ctx context.Context, closing <-chan struct{}) error {
	if isClosed(closing) {
		return ErrClosed
	}
	return ctx.Err()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// sleepInterruptibly returns after d, or as soon as ctx ends or closing is closed.
func sleepInterruptibly(ctx context.Context, closing <-chan struct{}, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-closing:
	case <-time.After(d):
	}
}

// waitForChannel returns when c yields a value or ctx ends.
func waitForChannel[T any](ctx context.Context, c <-chan T) {
	select {
	case <-ctx.Done():
	case <-c:
	}
}

// notifyChannel sends on c unless that would block.
func notifyChannel(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
