// Package game is one server of Arena, a browser game. Servers never talk to each other: all that they
// share is in Playshard, and any of them may die at any moment. ../README.md walks through the code.
package game

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/playshard/playshard/client"
)

// Config describes a server. Only Name is required, and no two servers may share one.
type Config struct {
	Name string
	// MoveTime is how long a match waits for its moves, and AuctionTime how long an auction takes bids.
	MoveTime, AuctionTime time.Duration
	Log                   *slog.Logger
}

// Server holds no state that its death would lose.
type Server struct {
	cfg    Config
	client *client.Client

	profiles *client.DataStore[Profile] // By player.
	results  *client.DataStore[Deal]    // By deal; each is written once.
	counters *client.DataStore[int64]

	locks     *client.Locks             // By player.
	cache     *client.HashMap[Profile]  // By player.
	chests    *client.HashMap[Chest]    // By guild.
	deals     *client.SortedMap[Deal]   // By id, in order of deadline.
	standings *client.SortedMap[Score]  // By player, in order of rating.
	servers   *client.SortedMap[string] // The URL of each running server, by name.
	tickets   *client.Queue[Ticket]

	mirror mirror
	top    sharedRead[[]Standing]
	others sharedRead[[]ServerLink]

	mu       sync.Mutex
	sessions map[string]*session  // By secret.
	dropped  map[string]time.Time // When each player was disconnected by a fault.
}

// New returns a server that keeps its state in the client's universe. It makes no call.
func New(c *client.Client, cfg Config) *Server {
	cfg.MoveTime = cmp.Or(cfg.MoveTime, 15*time.Second)
	cfg.AuctionTime = cmp.Or(cfg.AuctionTime, 30*time.Second)
	cfg.Log = cmp.Or(cfg.Log, slog.Default())
	return &Server{
		cfg: cfg, client: c, sessions: map[string]*session{}, dropped: map[string]time.Time{},

		profiles: client.NewDataStore[Profile](c, "profiles"),
		results:  client.NewDataStore[Deal](c, "results"),
		counters: client.NewDataStore[int64](c, "counters"),

		locks:     client.NewLocks(c, "profile-locks").WithTTL(lockTTL).WithOwner(cfg.Name),
		cache:     client.NewHashMap[Profile](c, "profile-cache"),
		chests:    client.NewHashMap[Chest](c, "chests"),
		deals:     client.NewSortedMap[Deal](c, "deals"),
		standings: client.NewSortedMap[Score](c, "standings"),
		servers:   client.NewSortedMap[string](c, "servers"),
		tickets:   client.NewQueue[Ticket](c, "tickets").WithInvisibility(5 * time.Second),
	}
}

// Run serves players until ctx ends, and then frees their profiles.
func (s *Server) Run(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	web := &http.Server{
		Handler: s.newHandler(), ReadHeaderTimeout: 10 * time.Second,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer stop()
	jobs.Go(func() { s.repeatJob(ctx, "reporting players", time.Second, s.reportPlayers) })
	jobs.Go(func() { s.repeatJob(ctx, "watching deals", time.Second, s.watchDeals) })
	jobs.Go(func() { s.repeatJob(ctx, "settling deals", 500*time.Millisecond, s.settleOverdueDeals) })
	jobs.Go(func() { s.repeatJob(ctx, "making matches", time.Second, s.makeMatches) })
	jobs.Go(func() {
		s.repeatJob(ctx, "registering the server", serverTTL/3, func(ctx context.Context) error { return s.registerURL(ctx, listener.Addr()) })
	})
	jobs.Go(func() {
		<-ctx.Done()
		s.logIfError(context.Background(), "stopping", web.Shutdown(context.Background()))
	})
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// repeatJob runs job until ctx ends, and logs its errors. Every job is safe to run again after an error.
func (s *Server) repeatJob(ctx context.Context, operation string, interval time.Duration, job func(context.Context) error) {
	for ctx.Err() == nil {
		s.logIfError(ctx, operation, job(ctx))
		select {
		case <-time.After(interval):
		case <-ctx.Done():
		}
	}
}

func (s *Server) logIfError(ctx context.Context, operation string, err error) {
	if err != nil && ctx.Err() == nil {
		s.cfg.Log.Warn(operation+" failed", "error", err)
	}
}

// reportPlayers reports the player count, which sets the universe's quotas and this server's data-store
// budgets.
func (s *Server) reportPlayers(ctx context.Context) error {
	return s.client.KeepReportingPlayers(ctx, s.cfg.Name, s.countPlayers)
}

// countPlayers includes recently dropped players. Otherwise an outage that expires every lock would also
// remove the quota that the players need to join again.
func (s *Server) countPlayers() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.dropped, func(_ string, at time.Time) bool { return time.Since(at) > 3*lockTTL })
	return len(s.sessions) + len(s.dropped)
}

// ruleError is an error for the player to read: the game's rules do not allow the action.
type ruleError string

func (r ruleError) Error() string { return string(r) }

func newID() string { return rand.Text()[:13] }
