package game

import (
	"sync"
	"time"
)

const sharedReadMaxAge = 5 * time.Second

// sharedRead caches the result of a read for all players of a server.
type sharedRead[T any] struct {
	mu     sync.Mutex
	value  T
	readAt time.Time
}

func (r *sharedRead[T]) getOrRead(read func() (T, error)) (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.readAt) < sharedReadMaxAge {
		return r.value, nil
	}
	value, err := read()
	if err == nil {
		r.value, r.readAt = value, time.Now()
	}
	return value, err
}
