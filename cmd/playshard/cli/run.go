package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	mathrand "math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/load/driver"
	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/live"
	"github.com/playshard/playshard/luau/roblox"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxRunDuration stands for a run without --duration.
const maxRunDuration = 10 * 365 * 24 * time.Hour

// runFlags are the flags of `playshard run`.
type runFlags struct {
	gameFlags
	cluster  target
	players  int
	duration time.Duration
	universe int64
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run GAME",
		Short: "Run Luau scripts as game servers against a universe, and print their output",
		Long: `Run a Luau script, a directory or a Rojo project on emulated Roblox servers, in real time. The scripts read and
write the universe's real data.

The run ends after --duration or at Ctrl-C. Without players, it also ends once the scripts have nothing left to wait for.
The exit status is 2 if an error ended a thread of a script.`,
		Example: `  playshard run migrate.luau
  playshard run examples/lobby --servers 3 --players 60 --duration 1m`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			design, err := f.readDesign(cmd, args[0])
			if err != nil {
				return err
			}
			result, err := f.runDesign(cmd.Context(), design)
			if err != nil {
				return err
			}
			return summarizeRun(cmd.ErrOrStderr(), result)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&f.config.ServerCount, "servers", 1, "start `N` servers, and more if the players need them")
	flags.IntVar(&f.players, "players", 0, "keep `N` players in the game, and report them to the universe")
	flags.DurationVar(&f.duration, "duration", 0, "shut the servers down after this time")
	flags.Int64Var(&f.universe, "universe", 1, "the universe's `ID`")
	f.addFlags(cmd)
	f.cluster.addFlags(cmd)
	return cmd
}

func (f *runFlags) readDesign(cmd *cobra.Command, path string) (game.Design, error) {
	isGiven := cmd.Flags().Changed
	if err := cmp.Or(
		checkFlagRange(isGiven, "servers", f.config.ServerCount, 1, maxGameServers),
		checkFlagRange(isGiven, "duration", f.duration, time.Millisecond, maxRunDuration),
		checkFlagRange(isGiven, "universe", f.universe, 1, math.MaxInt64),
	); err != nil {
		return game.Design{}, err
	}
	p, err := f.loadProject(path, f.players, isGiven)
	if err != nil {
		return game.Design{}, err
	}
	cfg := f.config
	cfg.NoPlayers, cfg.StopWhenIdle, cfg.JoinPeriod = f.players == 0, f.players == 0, time.Second
	cfg.Output = func(serverNumber int, level roblox.Level, text string) {
		out, prefix := cmd.OutOrStdout(), ""
		if cfg.ServerCount > 1 || f.players > 0 {
			prefix = fmt.Sprintf("[server %d] ", serverNumber)
		}
		if level != roblox.PrintLevel {
			out = cmd.ErrOrStderr()
		}
		for line := range strings.SplitSeq(text, "\n") {
			fields := strings.Split(line, "\t")
			for index, field := range fields {
				fields[index] = escapeControlChars(field)
			}
			fmt.Fprintln(out, prefix+strings.Join(fields, "\t"))
		}
	}
	return game.Design{
		Name: p.Name, Source: roblox.NewSource(p, cfg), Population: game.Population{Initial: f.players}, Duration: cmp.Or(f.duration, maxRunDuration),
	}, nil
}

func (f *runFlags) runDesign(ctx context.Context, design game.Design) (_ *game.Result, err error) {
	conn, err := f.cluster.dial()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	placement, err := pb.NewMemoryStoreClient(conn).GetPlacement(ctx, &pb.GetPlacementRequest{Universe: f.universe})
	if err != nil {
		return nil, err
	}
	if placement.DataSizes == nil {
		return nil, fmt.Errorf("universe %d does not exist, or the API key does not cover it", f.universe)
	}
	cfg := client.Config{Universe: f.universe}
	if cfg.Addrs, cfg.APIKey, err = f.cluster.resolve(); err != nil {
		return nil, err
	}
	if cfg.TLS, err = f.cluster.loadTLSConfig(); err != nil {
		return nil, err
	}
	d, err := driver.NewClient(ctx, driver.Target{Addrs: cfg.Addrs, APIKey: cfg.APIKey, TLS: cfg.TLS}, f.universe)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	if f.players > 0 {
		stop, reportErr := startReportingPlayers(ctx, cfg, f.players)
		if reportErr != nil {
			return nil, fmt.Errorf("reporting the players: %w", reportErr)
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	return live.Run(ctx, live.Config{Design: design, Driver: d, Universe: f.universe, Seed: mathrand.Uint64(), LimitsOff: placement.LimitsOff})
}

// startReportingPlayers makes the universe's quotas count playerCount players until stop is called.
func startReportingPlayers(ctx context.Context, cfg client.Config, playerCount int) (stop func() error, err error) {
	c, err := client.Dial(ctx, cfg)
	if err != nil {
		return nil, err
	}
	serverName := "run-" + rand.Text()
	if _, err := c.ReportPlayers(ctx, serverName, playerCount); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	reporting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var reporter sync.WaitGroup
	var reportErr error
	reporter.Go(func() { reportErr = c.KeepReportingPlayers(reporting, serverName, func() int { return playerCount }) })
	return func() error {
		cancel()
		reporter.Wait()
		return errors.Join(reportErr, c.Close())
	}, nil
}

// summarizeRun writes the notes and the count of each error, and returns an error that carries the exit status.
func summarizeRun(out io.Writer, result *game.Result) error {
	for _, note := range result.Notes {
		fmt.Fprintln(out, escapeControlChars(note))
	}
	if result.Late > 0 {
		fmt.Fprintf(out, "This machine fell behind: %s started more than %s late.\n", formatCount(result.Late, "call"), live.LateAfter)
	}
	var errorCount int64
	for _, e := range result.ScriptErrors {
		errorCount += e.Count
		fmt.Fprintf(out, "%s:%d: %s\n", escapeControlChars(e.Script), e.Line, formatCount(e.Count, "error"))
	}
	switch {
	case errorCount > 0:
		return loadFailure{fmt.Errorf("the scripts raised %s", formatCount(errorCount, "error")), exitThresholds}
	case result.Interrupted:
		return loadFailure{errors.New("the run was interrupted"), exitInterrupted}
	}
	return nil
}
