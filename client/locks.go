package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// DefaultLockTTL is how long a lock outlasts its last renewal, unless Locks.WithTTL says otherwise.
const DefaultLockTTL = 30 * time.Second

// The bounds of the backoff with which Acquire polls a lock.
const (
	minLockPollDelay = 20 * time.Millisecond
	maxLockPollDelay = time.Second
)

var (
	// ErrLocked matches the failure to take a lock that somebody else has.
	ErrLocked = errors.New("the lock is taken")
	// ErrLockLost matches the error that a token no longer holds its lock, or may not.
	ErrLockLost = errors.New("the lock is lost")
)

// Locks is a set of locks by key. Each is an item of the hash map of the same name, so it has that
// map's limits and permissions, and can be listed and watched. Roblox has no such calls.
//
// Acquire and TryAcquire return a Lock that renews itself. Take, Renew and Release are the calls
// beneath them, which cost 1 unit each.
type Locks struct {
	handle
	ttl   time.Duration
	owner string
}

// NewLocks returns a handle, at no cost.
func NewLocks(c *Client, name string) *Locks {
	return &Locks{handle: c.newHandle(pb.Kind_HASH_MAP, name), ttl: DefaultLockTTL}
}

// WithTTL returns a handle on the same locks that takes and renews them for d. To be kept through a
// failover, a Lock needs about 5 seconds.
func (l *Locks) WithTTL(d time.Duration) *Locks { return &Locks{l.handle, d, l.owner} }

// WithOwner returns a handle on the same locks that marks those it takes with up to 128 characters.
// The owner is for others to read, and gives no right: a lock is not reentrant.
func (l *Locks) WithOwner(owner string) *Locks { return &Locks{l.handle, l.ttl, owner} }

// Lease is a lock as the cluster has it.
type Lease struct {
	// Token is above that of every earlier holder of the lock. Send it along with what the lock
	// guards, so that the receiver can reject a lower one.
	Token     uint64
	Owner     string
	ExpiresAt time.Time
}

// Take tries once to take a lock. If somebody else has it, the error is ErrLocked and the Lease is
// theirs, without the Token.
func (l *Locks) Take(ctx context.Context, key string) (Lease, error) {
	lease, err := l.sendLockCall(ctx, &pb.Call{Request: &pb.Call_LockAcquire{LockAcquire: l.newLockRequest(key, 0)}})
	if err == nil && lease.Token == 0 {
		err = fmt.Errorf("%w: %q is held by %q until %s", ErrLocked, key, lease.Owner, lease.ExpiresAt.UTC().Format(time.RFC3339))
	}
	return lease, err
}

// Renew makes a lock last for the handle's TTL from now, or fails with ErrLockLost.
func (l *Locks) Renew(ctx context.Context, key string, token uint64) (Lease, error) {
	return l.sendLockCall(ctx, &pb.Call{Request: &pb.Call_LockRenew{LockRenew: l.newLockRequest(key, token)}})
}

// Release frees a lock, or fails with ErrLockLost.
func (l *Locks) Release(ctx context.Context, key string, token uint64) error {
	_, err := l.sendLockCall(ctx, &pb.Call{Request: &pb.Call_LockRelease{LockRelease: l.newLockRequest(key, token)}})
	return err
}

func (l *Locks) newLockRequest(key string, token uint64) *pb.LockRequest {
	return &pb.LockRequest{
		Universe: l.universe, Scope: l.scope, Name: l.name, Key: key, TtlMs: new(roundToMs(l.ttl)), Owner: l.owner, Token: token,
	}
}

func (l *Locks) sendLockCall(ctx context.Context, call *pb.Call) (Lease, error) {
	reply, err := l.client.Do(ctx, call)
	if e, ok := errors.AsType[*Error](err); ok && e.Cause == pb.Cause_LOCK_NOT_HELD {
		err = fmt.Errorf("%w: %w", ErrLockLost, err)
	}
	if err != nil {
		return Lease{}, err
	}
	lock := reply.GetLock()
	return Lease{Token: lock.GetToken(), Owner: lock.GetOwner(), ExpiresAt: time.UnixMilli(lock.GetExpiresAtMs())}, nil
}

// TryAcquire takes a lock and keeps it until Lock.Release, or fails with ErrLocked. ctx bounds only
// the taking. After ErrOutcomeUnknown, the lock may be taken and unused for one TTL.
func (l *Locks) TryAcquire(ctx context.Context, key string) (*Lock, error) {
	requestedAt := time.Now()
	lease, err := l.Take(ctx, key)
	if err == nil && time.Since(requestedAt) > l.getRenewInterval() { // After a slow response, the lock may already have expired.
		requestedAt = time.Now()
		lease, err = l.Renew(ctx, key, lease.Token)
	}
	if err != nil {
		return nil, err
	}
	return l.startRenewals(ctx, key, lease.Token, requestedAt)
}

// Acquire is TryAcquire, but waits for the lock and for any request limit until ctx ends. Waiters
// are served in no order. Each reads the lock about once a second, for 1 unit, so that waiting does
// not use up the writes that the holder needs.
func (l *Locks) Acquire(ctx context.Context, key string) (*Lock, error) {
	var holder *pb.Reply
	polls := backoff{minDelay: minLockPollDelay, maxDelay: maxLockPollDelay}
	for free := true; ; {
		var err error
		if free {
			var lock *Lock
			if lock, err = l.TryAcquire(ctx, key); err == nil {
				return lock, nil
			}
		} else if holder, err = l.sendGet(ctx, key, false); err == nil && holder.GetGet().GetItem() == nil {
			free = true
			continue
		}
		wait := addJitter(polls.nextDelay())
		if e, ok := errors.AsType[*Error](err); ok && errors.Is(e, ErrThrottled) {
			wait += e.RetryAfter
		} else if err != nil && !errors.Is(err, ErrLocked) && !errors.Is(err, ErrLockLost) {
			return nil, err
		}
		sleepInterruptibly(ctx, l.client.closing, wait)
		free = false
	}
}

func (l *Locks) getRenewInterval() time.Duration { return l.ttl / 3 }

// getValidDuration returns how long after its request the holder may rely on a lock. The cluster starts the TTL
// later; the remaining tenth covers clock differences, and the time for the holder to stop.
func (l *Locks) getValidDuration() time.Duration { return l.ttl - l.ttl/10 }
