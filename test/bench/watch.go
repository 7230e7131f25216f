package main

import (
	"context"
	"fmt"
	"log"
	"strings"
	"sync"
	"time"

	"github.com/playshard/playshard/test/testutil"
)

// feed follows a hash map until the system ends. It calls seen with the key of each change, and with
// "" once the watch is established and whenever it has missed some.
type feed func(seen func(key string)) error

// trackedKeyPrefix marks the keys whose delivery a caller waits for.
const trackedKeyPrefix = "awaited:"

// watcher passes the changes of one feed to the callers that wait for them.
type watcher struct {
	*system
	started chan struct{}
	waiting sync.Map // From a key to the channel that its next change closes.
}

// newWatchOperations returns the operations on a watched hash map, which set writes to. The first call opens the feed.
func newWatchOperations(s *system, follow feed, set call) operations {
	w := &watcher{system: s, started: make(chan struct{})}
	start := sync.OnceValue(func() error {
		s.running.Go(func() { s.cancel(fmt.Errorf("the watch ended: %w", follow(w.newChangeHandler()))) })
		return w.waitForSignal(w.started)
	})
	isEstablished := func(request) error { return start() }
	return operations{
		watchedSet: chainCalls(isEstablished, set),
		watchDelivery: chainCalls(isEstablished, func(r request) error {
			delivered := make(chan struct{})
			r.key = trackedKeyPrefix + r.ownKey
			w.waiting.Store(r.key, delivered)
			if err := set(r); err != nil {
				return err
			}
			return w.waitForSignal(delivered)
		}),
	}
}

func (w *watcher) newChangeHandler() func(key string) {
	isEstablished := false
	return func(key string) {
		switch {
		case !isEstablished:
			isEstablished = true
			close(w.started)
		case key == "":
			log.Printf("%s's watcher fell behind, and missed changes", w.product)
		case strings.HasPrefix(key, trackedKeyPrefix):
			if delivered, ok := w.waiting.LoadAndDelete(key); ok {
				close(delivered.(chan struct{}))
			}
		}
	}
}

func (w *watcher) waitForSignal(signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-w.ctx.Done():
		return context.Cause(w.ctx)
	case <-time.After(testutil.Timeout):
		return fmt.Errorf("the watcher received no change within %s", testutil.Timeout)
	}
}

// getWatchedMapName names a hash map for each API, so that each has one watcher.
func getWatchedMapName(d apiKind) string { return "watched-" + strings.ReplaceAll(string(d), " ", "-") }
