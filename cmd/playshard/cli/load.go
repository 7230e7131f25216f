package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/playshard/playshard/load"
	"github.com/playshard/playshard/load/driver"
	"github.com/playshard/playshard/load/report"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newLoadCommand() *cobra.Command {
	var (
		cluster target
		flags   loadFlags
	)
	cmd := &cobra.Command{
		Use:   "load SCENARIO|FILE.yaml|GAME",
		Short: "Run a workload against a cluster, and find at how many players it breaks",
		Long: `Run a built-in scenario, a workload file or a Luau game against a cluster, and report what the limits make of it.
The break point and the advice come from the simulator, with the cluster's limits.

The run takes place in a scratch universe that copies universe 1's limits and is deleted afterwards.
` + formatScenarioHelp(),
		Example: `  playshard load hot-partition
  playshard load sharded-leaderboard --shards 8 --html report.html
  playshard load game.yaml --max-refused 0 --min-players 5000
  playshard load hash-set --concurrency 256 --duration 10s --json`,
		Args: requireOneWorkload,
		RunE: func(cmd *cobra.Command, args []string) error {
			source, err := flags.readSource(cmd, args[0])
			if err != nil {
				return err
			}
			cfg := load.Config{
				Workload: source.workload, Design: source.design, Seed: flags.seed, Effort: flags.effort, Universe: flags.universe,
				Driver: driver.Name(flags.driver), Concurrency: flags.concurrency, MaxCalls: flags.calls,
			}
			if cfg.Addrs, cfg.APIKey, err = cluster.resolve(); err != nil {
				return err
			}
			if cfg.TLS, err = cluster.loadTLSConfig(); err != nil {
				return err
			}
			err = flags.runAndReport(cmd, func(progress *report.Progress) (*report.Report, error) {
				cfg.Progress = progress
				return load.Run(cmd.Context(), cfg)
			})
			if failure, ok := errors.AsType[*pb.Error](err); ok && failure.Retryable() {
				return cluster.explainTLSMismatch(err)
			}
			return err
		},
	}
	cluster.addFlags(cmd)
	flags.addWorkloadFlags(cmd)
	flags.addLiveFlags(cmd)
	flags.addReportFlags(cmd)
	return cmd
}

// runAndReport runs a load test, writes its report, and returns an error that carries the exit status.
func (f *loadFlags) runAndReport(cmd *cobra.Command, run func(*report.Progress) (*report.Report, error)) error {
	if err := checkReportPath(f.html); err != nil {
		return err
	}
	signal.Ignore(syscall.SIGPIPE) // A reader that leaves must not end the run before it has cleaned up.
	r, err := run(&report.Progress{Out: cmd.ErrOrStderr(), Columns: getTerminalColumns(cmd.ErrOrStderr())})
	if r == nil {
		return err
	}
	failure := r.CheckThresholds(f.thresholds)
	if r.Interrupted {
		failure = loadFailure{errors.New("the run was interrupted"), exitInterrupted}
	} else if failure != nil {
		failure = loadFailure{failure, exitThresholds}
	}
	return errors.Join(failure, writeLoadReport(cmd.OutOrStdout(), r, f), err)
}

// checkReportPath finds a wrong path before the run, which may be long, and not after it.
func checkReportPath(path string) error {
	if path == "" {
		return nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("--html needs a file's name, and %s is a directory", path)
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("--html: there is no directory %s", filepath.Dir(path))
	}
	return nil
}

func writeLoadReport(out io.Writer, r *report.Report, flags *loadFlags) error {
	write := r.WriteText
	if flags.json {
		write = r.WriteJSON
	}
	err := write(out)
	if flags.html == "" {
		return err
	}
	var page bytes.Buffer
	if err := r.WriteHTML(&page); err != nil {
		return err
	}
	return errors.Join(err, os.WriteFile(flags.html, page.Bytes(), 0o666))
}

// getTerminalColumns returns 0 if w is no terminal.
func getTerminalColumns(w io.Writer) int {
	if file, ok := w.(*os.File); ok {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil {
			return columns
		}
	}
	return 0
}

const (
	exitThresholds  = 2
	exitInterrupted = 130
)

// loadFailure is a run that gave a report, but must not count as a pass.
type loadFailure struct {
	error
	status int
}

func (f loadFailure) ExitStatus() int { return f.status }
