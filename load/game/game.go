// Package game is the interface between the sources of a load test and its backends.
//
// A Source, such as a workload file, runs game servers that make calls on a clock. A Backend, which is the
// simulator or a live cluster, serves the calls and advances the clock. Everything here runs on the one
// goroutine that runs the Loop, so a source needs no locks. A source that takes its time from the Loop and
// its random numbers from Game.Random is deterministic in the simulator.
package game

import (
	"iter"
	"math/rand/v2"
	"time"

	"github.com/playshard/playshard/internal/ratelimit"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Source makes a game's calls. One source is started many times, with different numbers of players.
type Source interface {
	// Start schedules the first events of a run. State of the run must not be kept in the source.
	Start(g *Game) error
}

// Preloader is a Source whose calls expect items to exist at the start.
type Preloader interface {
	// Preload yields writes that count against no limit. With costsOnly it may omit the items whose absence
	// changes no call's cost.
	Preload(universe int64, players int, costsOnly bool) iter.Seq[*pb.Call]
}

// Backend serves calls.
type Backend interface {
	// Send passes the reply, which holds an error if the call failed, to done in a later event of the loop.
	// A memory store's reply is valid only until done returns. A queue read must not wait.
	Send(site *CallSite, call *pb.Call, done func(*pb.Reply))
}

// Config is what a backend gives to a Game.
type Config struct {
	Loop       *Loop
	Backend    Backend
	Universe   int64
	Population Population
	Seed       uint64
	// StartTime is the wall-clock time at time 0 of the loop.
	StartTime time.Time
	// LimitsOff disables the budgets and queues of the game servers.
	LimitsOff bool
	// MessagingLimits are those of one game server. If nil, they are Roblox's.
	MessagingLimits *pb.ServerMessagingLimits
	// Record receives the outcome of each call. It must not keep the sample.
	Record func(*Sample)
	// OnBudgetRequest, if set, is told of each request for a server's budget, also with LimitsOff.
	OnBudgetRequest func(server *Server, site *CallSite, bucket, cost int)
	// NewClient, if set, replaces the built-in model of the Go client.
	NewClient func(*Server) Client
}

// Game is one run of a source.
type Game struct {
	*Loop
	Universe int64
	// MessagingRates are the limits of each server.
	MessagingRates ratelimit.MessagingRates
	// Population is how many players the source must keep in the game. The backend's quotas follow it.
	Population Population
	// Random is for the source alone, so that its calls do not depend on what the backend replies.
	Random *rand.Rand

	jitter         *rand.Rand // For the backoff of updates.
	cfg            Config
	serverCount    int
	sites          []*CallSite
	sitesByLabel   map[Label]*CallSite
	freeOperations []*Operation
	inFlight       int
	stopped        bool
	stopHooks      []func()
	closeHooks     []func()
	diagnostics    Diagnostics
}

// New returns a game without servers. The backend must Close it.
func New(cfg Config) *Game {
	return &Game{
		Loop: cfg.Loop, Universe: cfg.Universe, Population: cfg.Population, Random: rand.New(rand.NewPCG(cfg.Seed, 0)),
		cfg: cfg, jitter: rand.New(rand.NewPCG(cfg.Seed, 1)), sitesByLabel: map[Label]*CallSite{},
		MessagingRates: ratelimit.NewMessagingRates(cfg.MessagingLimits),
	}
}

// WallTime returns the wall-clock time that corresponds to Now.
func (g *Game) WallTime() time.Time { return g.cfg.StartTime.Add(g.Now()) }

// LimitsOff reports whether no limit or budget rejects a call in this run.
func (g *Game) LimitsOff() bool { return g.cfg.LimitsOff }

// MaxInFlight bounds InFlight in a simulation, where each call in flight takes about 2 KB.
const MaxInFlight = 250_000

// InFlight returns the number of calls that have started and not finished.
func (g *Game) InFlight() int { return g.inFlight }

// DrainTimeout is how long after Stop a backend runs the loop while calls are in flight.
const DrainTimeout = 20 * time.Second

// Stop ends the run. The backend calls it when the duration is over, and a source may call it sooner.
func (g *Game) Stop() {
	if !g.stopped {
		g.stopped = true
		for _, hook := range g.stopHooks {
			hook()
		}
	}
}

// IsStopped reports whether Stop has been called. A source then starts only the calls of its shutdown.
func (g *Game) IsStopped() bool { return g.stopped }

// OnStop has Stop call hook.
func (g *Game) OnStop(hook func()) { g.stopHooks = append(g.stopHooks, hook) }

// OnClose has Close call hook, which frees what the source holds. No event runs afterwards.
func (g *Game) OnClose(hook func()) { g.closeHooks = append(g.closeHooks, hook) }

// Close ends the use of the game, whether or not it was stopped.
func (g *Game) Close() {
	for _, hook := range g.closeHooks {
		hook()
	}
}
