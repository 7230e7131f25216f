// Package playshardtest runs a real Playshard store inside a Go test: one node, with its limits, a
// clock that is frozen until the test advances it, and calls that fail on demand.
//
//	store := playshardtest.Start(t, playshardtest.Config{Users: 100})
//	coins := client.NewHashMap[int](store.Client(), "coins")
//	store.Advance(time.Hour)
//	store.Inject(playshardtest.Fault{Failure: playshardtest.Throttled, Method: "HashMapSet", Times: 1})
//
// It imports the whole server, so import it from tests alone.
package playshardtest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// A single node elects itself after one or two of these, and has no peer that could time out.
const heartbeatTimeout = 20 * time.Millisecond

// Config describes the store's one universe. The zero Config has Roblox's limits for a game without players.
type Config struct {
	// Users is the number of concurrent and of lifetime users, which sets the quotas.
	Users int64
	// LimitsOff lifts the request limits and the quotas. Size limits stay.
	LimitsOff bool
	// Limits replaces the limits that it sets.
	Limits *pb.Limits
	// StartAt is the time that the clock starts from. Zero means now.
	StartAt time.Time
}

// Store is a running store. It and its clients stop when the test ends. It is safe for concurrent use.
type Store struct {
	t       testing.TB
	cluster *clustertest.Cluster
	client  *client.Client

	mu             sync.Mutex
	injectedCounts map[uint32]int // By fault id.
}

// Start returns an empty store that is ready for calls.
func Start(t testing.TB, cfg Config) *Store {
	t.Helper()
	s := &Store{t: t, injectedCounts: map[uint32]int{}}
	s.cluster = clustertest.Start(t, clustertest.Config{
		Nodes: 1, Users: cfg.Users, LifetimeUsers: cfg.Users, LimitsOff: cfg.LimitsOff, Overrides: cfg.Limits,
		FrozenClock: true, FrozenAt: cfg.StartAt, HeartbeatTimeout: heartbeatTimeout, LogFS: vfs.NewMem(), DevControl: true,
	})
	s.client = s.NewClient()
	return s
}

// Client returns the same client each time.
func (s *Store) Client() *client.Client { return s.client }

// NewClient returns another client, as a second game server would have.
func (s *Store) NewClient() *client.Client {
	s.t.Helper()
	c, err := client.Dial(context.Background(), s.ClientConfig())
	if err != nil {
		s.t.Fatalf("playshardtest: %v", err)
	}
	s.t.Cleanup(func() { _ = c.Close() }) // It cannot fail.
	return c
}

// ClientConfig is what the store's clients dial with, for code that dials by itself. It has an admin
// key and the store's clock, and never retries, so that each injected failure reaches the caller.
func (s *Store) ClientConfig() client.Config {
	return client.Config{Addrs: s.cluster.Addrs(), APIKey: s.cluster.APIKey, Universe: clustertest.Universe, RetryFor: -1, Now: s.Now}
}

// URL returns the base of the store's REST API, such as http://127.0.0.1:40123.
func (s *Store) URL() string { return "http://" + s.cluster.Nodes[0].HTTP }

// Now returns the store's time.
func (s *Store) Now() time.Time { return s.cluster.Now() }

// Advance moves the store's time forward. The next call sees the effect on expiry, on request limits,
// on data-store versions, and on the budgets and the cache of the store's clients. A call or a watch that
// is waiting sees it within a moment.
func (s *Store) Advance(d time.Duration) {
	s.t.Helper()
	if d < 0 {
		s.t.Fatalf("playshardtest: time cannot go back, but Advance was called with %s", d)
	}
	s.cluster.Advance(d)
}
