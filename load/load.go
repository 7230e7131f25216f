// Package load runs a game's calls, against a cluster or in the simulator, and reports which limit the game
// meets, at how many players, and what to change.
//
// Package game is the interface between sources of calls and backends. Package workload is a source, and live
// and simulator are the backends. Package driver sends a live run's calls, and report explains the outcome.
// This package prepares a live run's universe, watches the cluster meanwhile, and asks the simulator for the verdict.
package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/playshard/playshard/load/driver"
	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/live"
	"github.com/playshard/playshard/load/report"
	"github.com/playshard/playshard/load/simulator"
	"github.com/playshard/playshard/load/workload"
)

// Config describes a live load test.
type Config struct {
	driver.Target
	// Universe is a real universe to load. Zero means a scratch one.
	Universe int64

	// Workload is what runs. If it is nil, Design runs, in a scratch universe and an open loop.
	Workload *workload.Workload
	Design   game.Design
	Seed     uint64
	// Effort is as in simulator.Config.
	Effort float64
	Driver driver.Name
	// Concurrency is the number of callers in a closed loop. Zero means an open loop.
	Concurrency int
	// MaxCalls, if not zero, ends the run once that many of the workload's calls have been made.
	MaxCalls int64
	// NewClient is as in live.Config.
	NewClient func(*game.Server, *live.Backend) game.Client
	// BeforeRun, if set, is called once the universe is ready. The run starts when it returns.
	BeforeRun func()
	// SkipVerdict leaves out the break point and the advice, which come from the simulator.
	SkipVerdict bool

	Progress *report.Progress
}

func (cfg *Config) validate() error {
	switch {
	case !slices.Contains([]driver.Name{driver.Client, driver.GRPC, driver.REST}, cfg.Driver):
		return fmt.Errorf("the driver is %q; it must be client, grpc or rest", cfg.Driver)
	case cfg.Workload == nil && (cfg.Universe != 0 || cfg.Concurrency != 0 || cfg.MaxCalls != 0):
		return errors.New("a real universe, a concurrency and a number of calls need a scenario or a workload file")
	case cfg.Workload == nil:
		return nil
	}
	for _, call := range cfg.Workload.Calls {
		if call.Method.IsMessaging() && cfg.Driver != driver.Client {
			return fmt.Errorf("the workload calls %s, which the %s driver cannot send; use the client driver", call.Method, cfg.Driver)
		}
		if call.Method == workload.Subscribe && cfg.Concurrency != 0 {
			return fmt.Errorf("the workload calls %s, which a run with a concurrency cannot do", call.Method)
		}
		if cfg.Driver == driver.REST && !driver.HasRESTRoute(call.Method.API) {
			return fmt.Errorf("the workload calls %s, which the rest driver cannot send; use the client or grpc driver", call.Method)
		}
	}
	return cfg.Workload.CheckSize()
}

// Run runs a live load test. If ctx ends during the run, the report covers the part that was run.
// A report may come with an error, if the scratch universe could not be deleted afterwards.
func Run(ctx context.Context, cfg Config) (_ *report.Report, err error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	if cfg.Concurrency > 0 {
		constant := *cfg.Workload
		constant.Population, cfg.Workload = game.Population{Initial: constant.Players()}, &constant
	}
	if cfg.Driver == driver.REST && cfg.Workload != nil {
		cfg.Workload = cfg.Workload.WithMaxRange(driver.MaxRESTRange)
	}
	nodes, err := driver.Connect(cfg.Target)
	if err != nil {
		return nil, err
	}
	defer nodes.Close()
	defer cfg.Progress.Clear()

	u, err := newTestUniverse(ctx, cluster{nodes}, &cfg)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, u.deleteUniverse(ctx)) }()
	input, err := runInUniverse(ctx, &cfg, u)
	if err != nil {
		return nil, err
	}
	if cfg.Concurrency == 0 && !cfg.SkipVerdict {
		if err := addVerdict(ctx, input, u.newSimulatorConfig(cfg.Seed, cfg.Effort), cfg.Progress); err != nil {
			return nil, err
		}
		u.locateBottlenecks(input.Analysis)
	}
	return report.New(input), nil
}

func openDriver(ctx context.Context, cfg *Config, u *testUniverse) (driver.Driver, error) {
	switch cfg.Driver {
	case driver.GRPC:
		return driver.NewGRPC(cfg.Target)
	case driver.REST:
		addrs, err := u.cluster.listHTTPAddrs(ctx)
		if err != nil {
			return nil, fmt.Errorf("finding the nodes' HTTP addresses: %w", err)
		}
		return driver.NewREST(cfg.Target, addrs), nil
	default:
		return driver.NewClient(ctx, cfg.Target, u.universe.Id)
	}
}

// runInUniverse loads the items that the source reads, then runs it while it watches the cluster.
func runInUniverse(ctx context.Context, cfg *Config, u *testUniverse) (*report.Input, error) {
	d, err := openDriver(ctx, cfg, u)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	preloaded, err := preload(ctx, cfg, u)
	if err != nil {
		return nil, err
	}
	if err := u.enableLimits(ctx); err != nil {
		return nil, err
	}
	if cfg.BeforeRun != nil {
		cfg.BeforeRun()
	}
	design := u.running
	cfg.Progress.Printf("Running %s for %s in universe %d. Ctrl-C ends it early.", design.Name, design.Duration, u.universe.Id)

	leaders := newLeaderMonitor(ctx, u.cluster)
	var helpers sync.WaitGroup
	running, stop := context.WithCancel(ctx)
	helpers.Go(func() { leaders.run(running, cfg.Progress) })
	helpers.Go(func() { u.followPopulation(running) })
	result, err := runLoop(ctx, cfg, live.Config{
		Design: design, Driver: d, Universe: u.universe.Id, Seed: cfg.Seed, LimitsOff: u.universe.LimitsOff, NewClient: cfg.NewClient,
		MessagingLimits: u.universe.Limits().GetServerMessagingLimits(),
		OnSecond:        func(second game.Second) { cfg.Progress.ShowSecond(design.Duration, second) },
	})
	stop()
	helpers.Wait()
	leaders.poll(ctx)
	return &report.Input{
		Design: u.judged, Seed: cfg.Seed, Driver: string(cfg.Driver), Concurrency: cfg.Concurrency, Preloaded: preloaded, Result: result,
		Universe: u.universe.Id, Scratch: u.isScratch, LimitsOff: u.universe.LimitsOff,
		Failovers: leaders.failovers, Notes: append(u.notes, leaders.listNotes()...),
	}, err
}

func runLoop(ctx context.Context, cfg *Config, liveConfig live.Config) (*game.Result, error) {
	if cfg.Concurrency == 0 {
		return live.Run(ctx, liveConfig)
	}
	return live.RunClosedLoop(ctx, liveConfig, live.ClosedLoop{
		Concurrency: cfg.Concurrency, MaxCalls: cfg.MaxCalls, NewCaller: liveConfig.Design.Source.(*workload.Source).NewClosedLoop,
	}), nil
}

// addVerdict has the simulator judge the design. If ctx ends first, the input gets no verdict.
func addVerdict(ctx context.Context, input *report.Input, cfg simulator.Config, progress *report.Progress) error {
	cfg.OnStep = progress.ShowStep
	analysis, err := simulator.Analyze(ctx, cfg)
	if ctx.Err() != nil {
		input.Result.Interrupted = true
		return nil
	}
	if err != nil {
		return err
	}
	input.Analysis = analysis
	throttles := func(b simulator.Bottleneck) bool {
		return b.Exceeded && !b.Limit.IsStorage() && b.Limit != game.UpdateRetries
	}
	if input.Result.Limited == 0 && slices.ContainsFunc(analysis.Bottlenecks, throttles) {
		if at, found := simulator.FindFirstRejection(ctx, cfg); found {
			input.WouldThrottleAt = &at
		}
	}
	return nil
}
