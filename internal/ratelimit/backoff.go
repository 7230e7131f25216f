package ratelimit

import (
	"maps"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxBackoffDeadlines bounds the stored deadlines. A rejection beyond it delays no request.
const maxBackoffDeadlines = 4096

// subject is a key, a store or one of the experience's budgets. The fields that do not apply are zero.
type subject struct {
	pb.DataTarget
	pool pb.DataBudget
}

func (r *Request) listSubjects() (key, store, pool subject) {
	return subject{DataTarget: r.DataTarget}, subject{Kind: r.Kind, Store: r.Store}, subject{pool: r.Pool}
}

// backoffDeadlines holds the time until which the cluster will reject each subject.
type backoffDeadlines map[subject]time.Time

// getDelay returns how long r must still wait. It is not positive if r may be sent.
func (d backoffDeadlines) getDelay(r *Request, now time.Time) time.Duration {
	if len(d) == 0 {
		return 0
	}
	key, store, pool := r.listSubjects()
	delay := max(d[key].Sub(now), d[store].Sub(now), d[pool].Sub(now))
	for _, name := range r.Keys {
		key.Key = name
		delay = max(delay, d[key].Sub(now))
	}
	return delay
}

// RecordThrottle delays, for rejection.RetryAfterMs, every later request under the limit that throttled r.
func (l *Limiter) RecordThrottle(r Request, rejection *pb.Error) {
	key, store, held := r.listSubjects()
	switch rejection.Status {
	case pb.Status_KeyThrottled:
		held = key
	case pb.Status_DatastoreThrottled:
		held = store
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.cfg.Now()
	if len(l.deadlines) >= maxBackoffDeadlines {
		maps.DeleteFunc(l.deadlines, func(_ subject, until time.Time) bool { return !until.After(now) })
	}
	until := now.Add(time.Duration(rejection.RetryAfterMs) * time.Millisecond)
	if len(l.deadlines) < maxBackoffDeadlines && until.After(l.deadlines[held]) {
		l.deadlines[held] = until
	}
}
