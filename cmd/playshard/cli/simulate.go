package cli

import (
	"github.com/spf13/cobra"

	"github.com/playshard/playshard/load"
	"github.com/playshard/playshard/load/report"
	"github.com/playshard/playshard/load/simulator"
	"github.com/playshard/playshard/node/gctuner"
)

func newSimulateCommand() *cobra.Command {
	var flags loadFlags
	cmd := &cobra.Command{
		Use:   "simulate SCENARIO|FILE.yaml|GAME",
		Short: "Find at how many players a design breaks and what to change, with no cluster",
		Long: `Run a Luau game, a workload file or a built-in scenario on a virtual clock, against Playshard's own limiter and stores
with Roblox's limits. The report gives the break point, the bottlenecks, and remedies that were simulated too.
One workload and seed always give the same report. GAME is a Luau script, a directory or a Rojo project.
` + formatScenarioHelp(),
		Example: `  playshard simulate examples/lobby --players 5000
  playshard simulate examples/workloads/leaderboard.yaml
  playshard simulate game.yaml --players 50000 --html report.html
  playshard simulate game.yaml --max-throttled 0.1 --min-players 50000`,
		Args: requireOneWorkload,
		RunE: func(cmd *cobra.Command, args []string) error {
			source, err := flags.readSource(cmd, args[0])
			if err != nil {
				return err
			}
			defer gctuner.Start(gctuner.ComputeSimulationPercent)()
			return flags.runAndReport(cmd, func(progress *report.Progress) (*report.Report, error) {
				cfg := simulator.Config{Design: source.design, Seed: flags.seed, Effort: flags.effort}
				return load.Simulate(cmd.Context(), load.SimulateConfig{Config: cfg, Progress: progress})
			})
		},
	}
	flags.addWorkloadFlags(cmd)
	flags.addReportFlags(cmd)
	return cmd
}
