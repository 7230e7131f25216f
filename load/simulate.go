package load

import (
	"context"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/report"
	"github.com/playshard/playshard/load/simulator"
)

// SimulateConfig describes a load test that needs no cluster.
type SimulateConfig struct {
	simulator.Config
	Progress *report.Progress
}

// Simulate runs the design in the simulator, and then judges it. If ctx ends, the report covers the part that
// was run, and has no verdict.
func Simulate(ctx context.Context, cfg SimulateConfig) (*report.Report, error) {
	defer cfg.Progress.Clear()
	design := cfg.Design
	cfg.Progress.Printf("Simulating %s for %s. Ctrl-C ends it early.", design.Name, design.Duration)
	outcome, err := simulator.Run(ctx, cfg.Config, func(second game.Second) { cfg.Progress.ShowSimulatedSecond(design.Duration, second) })
	if err != nil {
		return nil, err
	}
	input := &report.Input{
		Design: design, Seed: cfg.Seed, Simulated: true, Driver: "simulator",
		Universe: outcome.Universe, Preloaded: outcome.Preloaded, Result: outcome.Result,
	}
	if err := addVerdict(ctx, input, cfg.Config, cfg.Progress); err != nil {
		return nil, err
	}
	return report.New(input), nil
}
