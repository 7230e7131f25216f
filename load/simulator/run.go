// Package simulator runs a game on a virtual clock against the product's own validation, cost rules, limiter
// and state machines, without raft, sockets or disk. It finds a design's break point by searching over
// such runs, and tests remedies in the same way. One design and seed always give the same result.
package simulator

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/playshard/playshard/load/game"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	defaultPartitionCount = 64
	// maxStoredBytes bounds what a run keeps in this process's memory.
	maxStoredBytes = 400 << 20
	// eventsPerCheck is how often a run looks for a reason to end early.
	eventsPerCheck = 256
)

// Config describes a design and the universe that it runs in.
type Config struct {
	Design game.Design
	Seed   uint64

	// Overrides are the universe's departures from Roblox's limits. They may be nil.
	Overrides *pb.Limits
	// Partitions defaults to 64.
	Partitions int
	// FixedUsers, if set, is the number of users that the quotas follow, in place of the players.
	FixedUsers *int64
	// LifetimeUsers is the number of users that the game has had before the start.
	LifetimeUsers int64

	// Effort scales the length and the size of the search's runs. Zero means 1.
	Effort float64
	// OnStep, if set, is told of each run that the search starts.
	OnStep func(description string)
}

func (cfg *Config) getPartitionCount() int { return cmp.Or(cfg.Partitions, defaultPartitionCount) }

func (cfg *Config) getLimits() *pb.Limits { return (&pb.Universe{Overrides: cfg.Overrides}).Limits() }

func (cfg *Config) countUsers(players int) int64 {
	if cfg.FixedUsers != nil {
		return *cfg.FixedUsers
	}
	return int64(players)
}

// countLifetimeUsers takes each player who joins as a new user.
func (cfg *Config) countLifetimeUsers(players int, age time.Duration) int64 {
	users := max(cfg.LifetimeUsers, int64(players))
	if cfg.Design.Session > 0 {
		users += int64(float64(players) * float64(age) / float64(cfg.Design.Session))
	}
	return users
}

// run is one execution of a source.
type run struct {
	*backend
	game *game.Game
	// shouldStop, if set, ends the run early once it reports true.
	shouldStop func() bool
	eventCount int
	// peakInFlight is the most calls that were in flight after any event. Above game.MaxInFlight the run ends.
	peakInFlight int
}

// newRun returns a run whose source has yet to start. The caller must close it.
func newRun(cfg *Config, placement *placement, gameConfig game.Config) *run {
	b := newBackend(cfg, placement)
	gameConfig.Loop, gameConfig.Backend, gameConfig.Universe, gameConfig.StartTime = b.loop, b, b.universe, startTime
	gameConfig.MessagingLimits = cfg.getLimits().GetServerMessagingLimits()
	return &run{backend: b, game: game.New(gameConfig)}
}

func (r *run) close() {
	r.game.Close()
	r.backend.close()
}

// preload returns the number of items written, and whether that is all of them.
func (r *run) preload(ctx context.Context, costsOnly bool, maxWork int64) (itemCount int64, complete bool) {
	preloader, ok := r.cfg.Design.Source.(game.Preloader)
	if !ok {
		return 0, true
	}
	for write := range preloader.Preload(r.universe, r.game.Population.PeakPlayers(), costsOnly) {
		if r.executeWrite(write) == nil {
			itemCount++
		}
		if r.work > maxWork || ctx.Err() != nil || itemCount%eventsPerCheck == 0 && r.isFull() {
			return itemCount, false
		}
	}
	return itemCount, true
}

func (r *run) isFull() bool {
	memoryBytes, storageBytes := r.getUsage()
	return memoryBytes+storageBytes > maxStoredBytes
}

// advanceTo runs the events before end, and reports whether it got there.
func (r *run) advanceTo(ctx context.Context, end time.Duration) bool {
	defer r.executeDeferred()
	for !r.game.IsStopped() && !r.isOverloaded() && r.loop.RunNext(end) {
		r.peakInFlight = max(r.peakInFlight, r.game.InFlight())
		if r.eventCount++; r.eventCount%eventsPerCheck == 0 {
			if r.executeDeferred(); ctx.Err() != nil || r.shouldStop != nil && r.shouldStop() {
				return false
			}
		}
	}
	return !r.game.IsStopped() && !r.isOverloaded() && ctx.Err() == nil
}

func (r *run) isOverloaded() bool { return r.peakInFlight > game.MaxInFlight }

// followPopulation keeps the quotas a step ahead of the players, as a live run does. Memory follows the peak.
func (r *run) followPopulation(enforceStorage bool) {
	const step = 500 * time.Millisecond
	population, limits, peak := r.game.Population, r.cfg.getLimits(), r.game.Population.PeakPlayers()
	var update func()
	update = func() {
		r.executeDeferred()
		now := r.loop.Now()
		players := max(population.PlayersAt(now), population.PlayersAt(now+step))
		r.setLimits(players, r.game.LimitsOff())
		if users := r.cfg.countUsers(peak); enforceStorage {
			r.setStorageQuotas(limits.QuotaFor(users, users).MemoryBytes, limits.StorageQuotaFor(r.cfg.countLifetimeUsers(peak, now)))
		}
		if now <= population.Duration() {
			r.loop.After(step, update)
		} else {
			r.limiter.Sweep()
			r.loop.After(time.Minute, update)
		}
	}
	update()
}

// Outcome is what Run measured.
type Outcome struct {
	*game.Result
	Universe  int64
	Preloaded int64
}

// Run runs the design for its duration, under every limit. If ctx ends, the result covers the part that was
// run. onSecond may be nil.
func Run(ctx context.Context, cfg Config, onSecond func(game.Second)) (*Outcome, error) {
	design, recorder := cfg.Design, game.NewRecorder()
	r := newRun(&cfg, newPlacement(make([]int64, 2*cfg.getPartitionCount()), nil), game.Config{Population: design.Population, Seed: cfg.Seed, Record: recorder.Record})
	defer r.close()
	preloaded, complete := r.preload(ctx, false, unlimited)
	if !complete && ctx.Err() == nil {
		r.game.AddNote(fmt.Sprintf("Only %d items were preloaded, because the simulator stores at most %d MB.", preloaded, maxStoredBytes>>20))
	}
	r.followPopulation(true)
	if err := design.Source.Start(r.game); err != nil {
		return nil, err
	}
	r.shouldStop = func() bool { return complete && r.eventCount%(16*eventsPerCheck) == 0 && r.isFull() }
	for end := time.Second; r.advanceTo(ctx, min(end, design.Duration)) && end < design.Duration; end += time.Second {
		if second := recorder.CloseSecond(); onSecond != nil {
			onSecond(second)
		}
	}
	elapsed := r.loop.Now()
	if elapsed < design.Duration && complete && r.isFull() {
		r.game.AddNote(fmt.Sprintf("The run ended after %s, because the simulator stores at most %d MB.", elapsed.Round(time.Second), maxStoredBytes>>20))
	}
	if r.isOverloaded() {
		r.game.AddNote(fmt.Sprintf("The run ended after %s, because the simulator holds at most %d calls in flight.", elapsed, game.MaxInFlight))
	}
	r.game.Stop()
	for r.game.InFlight() > 0 && ctx.Err() == nil && r.loop.RunNext(elapsed+game.DrainTimeout) {
		continue
	}
	result := recorder.Finish(r.game)
	result.Elapsed, result.Interrupted = elapsed, ctx.Err() != nil
	return &Outcome{result, r.universe, preloaded}, nil
}
