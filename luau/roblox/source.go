// Package roblox emulates the server side of Roblox's engine, so that a game's own scripts run unmodified on many game
// servers. A Source is a game.Source: each server is one Luau VM, and its store services are bindings onto a game.Server.
//
// All servers of a run share the goroutine of the game's loop. A VM runs only inside server.runEvent, and an action on
// another server is always a later event, so no VM ever runs inside another.
package roblox

import (
	"cmp"
	"fmt"
	"time"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/project"
)

// A load test's servers and players arrive over loadTestJoinPeriod. Their calls then stay in the limits' windows for a minute.
const (
	loadTestJoinPeriod = 10 * time.Second
	loadTestWarmUp     = loadTestJoinPeriod + time.Minute
)

// Level is the severity of a line of output.
type Level int

// The levels of print, warn and an error that ends a thread.
const (
	PrintLevel Level = iota
	WarnLevel
	ErrorLevel
)

// Config describes the servers and players of a game.
type Config struct {
	// ServerSize is the most players in a server. The default is game.DefaultServerSize.
	ServerSize int
	// ServerCount, if set, is the number of servers that run even without players. Otherwise servers start as players need them.
	ServerCount int
	// Session is the mean time that a player stays. Zero means that no player leaves.
	Session time.Duration
	// JoinPeriod is the time over which the initial players join.
	JoinPeriod time.Duration
	// NoPlayers ignores the game's population.
	NoPlayers bool
	// StopWhenIdle stops the game once no script has a timer, a call, a frame listener or a subscription left.
	StopWhenIdle bool
	// Output, if set, receives what the scripts write. Servers count from 1. An error is written once for each line that raises it.
	Output func(serverNumber int, level Level, text string)
	Limits luau.Limits
}

// Source runs a project's scripts. It is immutable.
type Source struct {
	project *project.Project
	cfg     Config
}

// NewSource returns the source of a project.
func NewSource(p *project.Project, cfg Config) *Source {
	cfg.ServerSize = cmp.Or(cfg.ServerSize, game.DefaultServerSize)
	return &Source{p, cfg}
}

// NewDesign returns a load test of a project with a constant number of players. It sets cfg.JoinPeriod.
func NewDesign(p *project.Project, cfg Config, players int, duration time.Duration) game.Design {
	cfg.JoinPeriod = loadTestJoinPeriod
	source := NewSource(p, cfg)
	return game.Design{
		Name: p.Name, Source: source, Population: game.Population{Initial: players}, Duration: duration, WarmUp: loadTestWarmUp,
		ServerSize: source.cfg.ServerSize, Session: cfg.Session, Latency: game.DefaultLatency,
	}
}

// run is one run of a Source.
type run struct {
	*Source
	game      *game.Game
	callStack *callStack
	population
	attribution
	// pendingCount is the number of timers, calls and subscriptions of the open servers.
	pendingCount int
	// disabledScripts have exceeded the limit on steps or memory, which each of their copies would take as long to reach.
	disabledScripts map[string]bool
	reportedErrors  map[location]bool
	usedStubs       map[string]bool
}

// Start implements game.Source.
func (s *Source) Start(g *game.Game) error {
	r := &run{
		Source: s, game: g, disabledScripts: map[string]bool{}, reportedErrors: map[location]bool{}, usedStubs: map[string]bool{},
		callStack: newCallStack(), attribution: newAttribution(), reservedServers: map[string]*server{},
	}
	for _, note := range s.project.Notes {
		g.AddNote(note)
	}
	g.OnStop(func() {
		for _, server := range r.listServers() {
			server.shutDown()
		}
		g.After(0, r.reportStubs)
		g.After(0, g.DelayEnd())
	})
	g.OnClose(func() {
		for _, server := range r.listServers() {
			server.vm.Close()
		}
		r.callStack.close()
	})
	g.After(0, r.updatePopulation)
	return nil
}

func (r *run) newGUID() string {
	high, low := r.game.Random.Uint64(), r.game.Random.Uint64()
	return fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", high>>32, high>>16&0xffff, high&0xfff, low>>50|0x8000, low&(1<<48-1))
}
