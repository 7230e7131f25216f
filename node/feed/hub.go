// Package feed keeps the latest changes to what is watched in one memory group, and serves them.
//
// Every replica keeps them, so a watch continues at the next leader. They are all committed, so serving
// them needs neither a lease nor a barrier. Watchers pull: nothing is queued for one that is slow, and
// applying an entry costs the same however many there are.
package feed

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/fair"
	"github.com/playshard/playshard/node/memstore"
	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// PollInterval is the length of a round. After each, every waiter completes and must poll again, which removes
	// those whose watch has ended.
	PollInterval = 5 * time.Second
	// The leader closes a feed that no watcher has read in this many rounds. They are real time, so that a
	// jump of the cluster's clock closes none.
	maxIdleRounds = 24
	// maxWaiters bounds the watches of one universe that wait at one group.
	maxWaiters = 100_000
)

// Group is the replica that a Hub belongs to.
type Group interface {
	Submit(op *peerv1.Op, done func(*peerv1.Result))
	Leading() (term uint64, ok bool)
	// Changed is closed when the leader next changes.
	Changed() <-chan struct{}
}

// Hub holds one replica's changes and their waiters. It is safe for concurrent use.
type Hub struct {
	signal concurrency.Signal

	mu        sync.Mutex
	histories map[feedKey]*history
	ownership *ownership.Table // As of the last event, and so consistent with histories.
	cache     changeCache
	woken     [][]waiter // For Run to complete.
	waiting   *fair.Pool
	closed    bool
}

type feedKey struct {
	space peerv1.Space
	topic memstore.Topic
}

func getFeedKey(f memstore.Feed) feedKey { return feedKey{f.Space, f.Topic} }

type waiter struct {
	op   *peerv1.Op
	done func(*peerv1.Result)
}

// NewHub returns a hub that has no feeds, and keeps at most maxHistoryBytes of changes.
func NewHub(maxHistoryBytes int) *Hub {
	return &Hub{
		signal: concurrency.NewSignal(), histories: map[feedKey]*history{},
		cache: changeCache{maxBytes: maxHistoryBytes, universes: map[int64]*universeCache{}}, waiting: fair.NewPool(maxWaiters),
	}
}

// AssignID gives a WATCH the id of the feed that it may open. The leader does that for each copy of the Op, so
// that a late copy cannot reuse a closed feed's id.
func AssignID(op *peerv1.Op) { op.Feed = &peerv1.Feed{Id: rand.Uint64(), Starts: op.Feed.GetStarts()} }

// Publish takes the notices of a log entry.
func (hub *Hub) Publish(notices []memstore.FeedEvent) {
	if len(notices) == 0 {
		return
	}
	hub.mu.Lock()
	defer hub.mu.Unlock()
	for i := range notices {
		switch n, h := &notices[i], hub.histories[getFeedKey(notices[i].Feed)]; {
		case n.Ownership != nil:
			hub.ownership = n.Ownership
			for _, h := range hub.histories {
				hub.wakeWaiters(h)
			}
		case n.Joined != nil:
			hub.joinPartition(n.Feed, n.Joined)
		case n.Closed:
			hub.dropHistory(h)
		case n.Change != nil:
			if h.Last = n.Last; n.Change.Type == pb.Change_FLUSHED {
				hub.cache.dropAll(h) // Otherwise a new universe with the same id could read the old data.
			}
			hub.cache.appendEntry(h, n.Change, n.Last, n.Partition)
			hub.cache.enforceLimits(h)
			hub.wakeWaiters(h)
		case h == nil:
			hub.histories[getFeedKey(n.Feed)] = newHistory(n.Feed)
		default:
			h.idleRounds = 0
		}
	}
}

// Reset starts over from the feeds and the ownership of a snapshot.
func (hub *Hub) Reset(feeds []memstore.Feed, owned *ownership.Table) {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	hub.ownership = owned
	for _, h := range hub.histories {
		hub.dropHistory(h)
	}
	for _, f := range feeds {
		hub.histories[getFeedKey(f)] = newHistory(f)
	}
}

func (hub *Hub) dropHistory(h *history) {
	hub.cache.dropAll(h)
	delete(hub.histories, getFeedKey(h.Feed))
	hub.wakeWaiters(h)
}

func (hub *Hub) wakeWaiters(h *history) {
	if len(h.waiters) == 0 {
		return
	}
	hub.woken, h.waiters = append(hub.woken, h.waiters), nil
	hub.signal.Notify()
}

// Serve runs a WAIT_FOR_CHANGES or a CHANGES, and calls done exactly once, now or later.
func (hub *Hub) Serve(op *peerv1.Op, done func(*peerv1.Result)) {
	if result := hub.readOrWait(waiter{op, done}); result != nil {
		done(result)
	}
}

func (hub *Hub) readOrWait(w waiter) *peerv1.Result {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	h, result := hub.readChanges(w.op)
	switch {
	case hub.closed:
		return &peerv1.Result{Code: peerv1.Code_NOT_LEADER}
	case w.op.Verb != peerv1.Verb_WAIT_FOR_CHANGES || result.Code != peerv1.Code_OK || result.Found:
		return result
	case !hub.waiting.TryAcquire(w.op.Universe, 1):
		return peerv1.NewRejectedResult(fair.NewRejection(w.op.Universe, maxWaiters, "watches at one group"))
	}
	h.waiters = append(h.waiters, w)
	return nil
}

// Run completes waiters and closes idle feeds until ctx ends. rounds ticks once per PollInterval.
func (hub *Hub) Run(ctx context.Context, group Group, rounds <-chan time.Time) {
	for changed := group.Changed(); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-hub.signal:
		case <-changed:
			changed = group.Changed()
			hub.wakeAll(false)
		case <-rounds:
			_, leading := group.Leading()
			for _, op := range hub.collectIdleFeeds(leading) {
				group.Submit(op, func(*peerv1.Result) {}) // If it fails, the next round tries again.
			}
			hub.wakeAll(false)
		}
		hub.completeWoken()
	}
	hub.wakeAll(true)
	hub.completeWoken()
}

func (hub *Hub) wakeAll(closing bool) {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	hub.closed = closing
	for _, h := range hub.histories {
		hub.wakeWaiters(h)
	}
}

// completeWoken takes the lock for one waiter at a time, so that many waiters do not block Publish.
func (hub *Hub) completeWoken() {
	hub.mu.Lock()
	woken := hub.woken
	hub.woken = nil
	hub.mu.Unlock()
	for _, waiters := range woken {
		for _, w := range waiters {
			hub.mu.Lock()
			hub.waiting.Release(w.op.Universe, 1)
			_, result := hub.readChanges(w.op)
			hub.mu.Unlock()
			w.done(result)
		}
	}
}

// collectIdleFeeds counts a round, and returns the Ops that close the idle feeds. Only a leader sees the requests, so on
// a follower no feed is idle.
func (hub *Hub) collectIdleFeeds(leading bool) (closes []*peerv1.Op) {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	for _, h := range hub.histories {
		if h.idleRounds++; !leading {
			h.idleRounds = 0
		}
		if h.idleRounds > maxIdleRounds {
			closes = append(closes, &peerv1.Op{
				Verb: peerv1.Verb_UNWATCH, Universe: h.Space.Universe, Scope: h.Space.Scope, Kind: h.Kind, Name: h.Name, Key: h.Key,
			})
		}
	}
	return closes
}
