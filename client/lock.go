package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// releaseTimeout bounds Lock.Release. It covers a failover.
const releaseTimeout = 10 * time.Second

var errNotRenewed = fmt.Errorf("%w: it could not be renewed in time", ErrLockLost)

// Lock is a lock that this process holds. It is renewed three times in each TTL, for 1 unit a time,
// until it is released or lost. It is safe for concurrent use.
type Lock struct {
	locks *Locks
	key   string
	token uint64

	ctx        context.Context
	cancel     context.CancelCauseFunc
	validUntil atomic.Pointer[time.Time]
	stopped    chan struct{} // Closed when the renewals have ended.

	mu       sync.Mutex
	released bool
}

// startRenewals starts to renew a lock that the cluster granted at or after requestedAt.
func (l *Locks) startRenewals(ctx context.Context, key string, token uint64, requestedAt time.Time) (*Lock, error) {
	k := &Lock{locks: l, key: key, token: token, stopped: make(chan struct{})}
	k.ctx, k.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	k.validUntil.Store(new(requestedAt.Add(l.getValidDuration())))
	if err := k.Err(); err != nil {
		return nil, err
	}
	if !l.client.beginBackgroundTask() {
		k.cancel(ErrClosed)
		return nil, ErrClosed
	}
	go func() {
		defer l.client.backgroundTasks.Done()
		defer close(k.stopped)
		k.cancel(k.renewUntilLost(requestedAt))
	}()
	return k, nil
}

func (k *Lock) renewUntilLost(requestedAt time.Time) error {
	l, closed := k.locks, fmt.Errorf("%w: %w", ErrLockLost, ErrClosed)
	watchdog := time.AfterFunc(time.Until(*k.validUntil.Load()), func() { k.cancel(errNotRenewed) })
	defer watchdog.Stop()
	defer context.AfterFunc(l.client.cleanup, func() { k.cancel(closed) })()
	for delay := l.getRenewInterval() - time.Since(requestedAt); ; {
		if sleepInterruptibly(k.ctx, l.client.closing, delay); k.Err() != nil || isClosed(l.client.closing) {
			return closed // Or whatever has ended the context first.
		}
		requestedAt = time.Now()
		switch _, err := l.Renew(k.ctx, k.key, k.token); {
		case err == nil:
			k.validUntil.Store(new(requestedAt.Add(l.getValidDuration())))
			watchdog.Reset(l.getValidDuration() - time.Since(requestedAt))
			delay = l.getRenewInterval() - time.Since(requestedAt)
		case errors.Is(err, ErrLockLost):
			return err
		default:
			delay = addJitter(l.ttl / 10)
		}
	}
}

// Token returns the fencing token, which is above that of every earlier holder.
func (k *Lock) Token() uint64 { return k.token }

// Context ends when the lock is released or lost, and its cause is then Err. If renewals fail, it
// ends a tenth of the TTL before the cluster could give the lock to another.
func (k *Lock) Context() context.Context { return k.ctx }

// Err returns nil while the lock is held, context.Canceled once it is released, and otherwise
// ErrLockLost. It reads the clock, so it is right even just after the process was paused.
func (k *Lock) Err() error {
	// Without its monotonic part, a time also counts the time for which the machine slept.
	if now, until := time.Now(), *k.validUntil.Load(); now.After(until) || now.Round(0).After(until) {
		k.cancel(errNotRenewed)
	}
	return context.Cause(k.ctx)
}

// Release ends the Context and frees the lock. ErrLockLost means that the cluster no longer had it
// for us. After any other failure, the lock is free within one TTL.
//
// So that it can be deferred, it tries for up to 10 seconds even if ctx has ended, and does nothing
// once it has succeeded.
func (k *Lock) Release(ctx context.Context) error {
	k.cancel(context.Canceled)
	<-k.stopped
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.released {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	err := k.locks.Release(ctx, k.key, k.token)
	k.released = err == nil
	return err
}
