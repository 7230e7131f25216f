// Command load_accuracy compares the simulator with live runs of real Go clients, and prints the table of
// docs/load-testing.md. It needs a running cluster on this machine, and takes about 5 minutes.
// All live runs go on at once, each in its own universe, which shares no limit with the others.
//
//	PLAYSHARD_API_KEY=... go run ./test/load_accuracy examples/workloads/*.yaml
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/load"
	"github.com/playshard/playshard/load/driver"
	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/report"
	"github.com/playshard/playshard/load/simulator"
	"github.com/playshard/playshard/load/workload"
	"github.com/playshard/playshard/node/gctuner"
)

// maxDifference is how many percentage points the simulated share of throttled calls may be from the live one.
const maxDifference = 2

// seed makes a live run and its simulation draw the same calls.
const seed = 1

var (
	port = flag.Int("port", 7400, "the gRPC `port` of a node on loopback")
	// Throttling comes and goes once a window, so whole minutes make its share insensitive to a late start.
	// Where calls are few and costly, a shorter run just above the break point can miss every burst.
	duration = flag.Duration("duration", 4*time.Minute, "the length of each live run")
	latency  = flag.Duration("latency", 2*time.Millisecond, "the round trip with which break points are simulated")
)

// comparison is one row of the table.
type comparison struct {
	workload *workload.Workload
	// own is the live run at the workload's own size. below and above are at 90% and 110% of the break point.
	own, below, above *report.Report
	simulatedPercent  float64
	breakPoint        int
}

func main() {
	flag.Parse()
	if err := compareAll(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func compareAll(paths []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if len(paths) == 0 {
		return errors.New("give one or more workload files")
	}
	var rows []*comparison
	for _, path := range paths {
		w, err := workload.ReadFile(path)
		if err != nil {
			return err
		}
		w.Duration = *duration
		rows = append(rows, &comparison{workload: w})
	}
	slices.SortFunc(rows, func(a, b *comparison) int { return strings.Compare(a.workload.Name, b.workload.Name) })
	// The phases are apart, so that no simulation takes processor time from a live run.
	if err := simulateAll(ctx, rows, (*comparison).findBreakPoint); err != nil {
		return err
	}
	if err := runAllLive(ctx, rows); err != nil {
		return err
	}
	if err := simulateAll(ctx, rows, (*comparison).simulateOwnSize); err != nil {
		return err
	}
	return printTable(rows)
}

func simulateAll(ctx context.Context, rows []*comparison, simulate func(*comparison, context.Context) error) error {
	defer gctuner.Start(gctuner.ComputeSimulationPercent)()
	simulations, ctx := errgroup.WithContext(ctx)
	simulations.SetLimit(runtime.GOMAXPROCS(0))
	for _, row := range rows {
		simulations.Go(func() error { return simulate(row, ctx) })
	}
	return simulations.Wait()
}

// runAllLive starts no run until all are ready, so that no preload stalls the start of another run.
func runAllLive(ctx context.Context, rows []*comparison) error {
	reports := map[*workload.Workload]**report.Report{}
	for _, row := range rows {
		reports[row.workload], reports[row.scaleWorkload(0.9)], reports[row.scaleWorkload(1.1)] = &row.own, &row.below, &row.above
	}
	log.Printf("Starting %d live runs of %s.", len(reports), *duration)
	runs, ctx := errgroup.WithContext(ctx)
	var preparing sync.WaitGroup
	preparing.Add(len(reports))
	for w, into := range reports {
		runs.Go(func() (err error) {
			markReady := sync.OnceFunc(preparing.Done)
			defer markReady()
			*into, err = runLive(ctx, w, func() {
				markReady()
				preparing.Wait()
			})
			return err
		})
	}
	return runs.Wait()
}

func runLive(ctx context.Context, w *workload.Workload, beforeRun func()) (*report.Report, error) {
	pool := &clientPool{target: driver.Target{Addrs: []string{fmt.Sprint("127.0.0.1:", *port)}, APIKey: os.Getenv("PLAYSHARD_API_KEY")}}
	defer pool.close()
	r, err := load.Run(ctx, load.Config{
		Target: pool.target, Workload: w, Seed: seed, Driver: driver.Client, NewClient: pool.newClient, BeforeRun: beforeRun, SkipVerdict: true,
		Progress: &report.Progress{Out: io.Discard},
	})
	if err == nil {
		log.Printf("%s, %d players: %d accepted, %d throttled, %d failed, %d late", w.Name, r.Players, r.Accepted, r.Throttled, r.Failed, r.Rate.Late)
	}
	return r, errors.Join(err, ctx.Err())
}

func (c *comparison) newConfig(latency time.Duration) simulator.Config {
	cfg := simulator.Config{Design: c.workload.BuildDesign(0), Seed: seed}
	cfg.Design.Latency = latency
	return cfg
}

func (c *comparison) findBreakPoint(ctx context.Context) error {
	point, err := simulator.FindBreakPoint(ctx, c.newConfig(*latency))
	if err != nil {
		return err
	}
	if c.breakPoint = point.Players; c.breakPoint == 0 {
		return fmt.Errorf("%s has no break point", c.workload.Name)
	}
	return nil
}

// simulateOwnSize gives the simulator the median latency of the live run.
func (c *comparison) simulateOwnSize(ctx context.Context) error {
	outcome, err := simulator.Run(ctx, c.newConfig(time.Duration(c.own.P50Ms*float64(time.Millisecond))), nil)
	if err != nil {
		return err
	}
	c.simulatedPercent = 100 * float64(outcome.Limited) / float64(outcome.Accepted+outcome.Rejected)
	return ctx.Err()
}

func (c *comparison) scaleWorkload(factor float64) *workload.Workload {
	scaled := *c.workload
	scaled.Population = game.Population{Initial: int(math.Round(factor * float64(c.breakPoint)))}
	return &scaled
}

// getWorstPercent returns the largest share of any one call that was throttled.
func getWorstPercent(r *report.Report) (worst float64) {
	for _, call := range r.Calls {
		worst = max(worst, 100*float64(call.Throttled)/float64(max(1, call.Accepted+call.Rejected)))
	}
	return worst
}

func printTable(rows []*comparison) error {
	fmt.Println("| Example | Players | Latency | Throttled, simulated | Throttled, live | Break point | Worst call at 90% | Worst call at 110% |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|")
	var errs []error
	for _, row := range rows {
		name, livePercent := row.workload.Name, row.own.GetPercent(row.own.Throttled)
		below, above := getWorstPercent(row.below), getWorstPercent(row.above)
		fmt.Printf("| `%s` | %s | %.1f ms | %.1f%% | %.1f%% | %s | %.2f%% | %.2f%% |\n", name, humanize.Comma(int64(row.own.Players)), row.own.P50Ms,
			row.simulatedPercent, livePercent, humanize.Comma(int64(row.breakPoint)), below, above)
		if threshold := 100 * simulator.MaxLimitedShare; math.Abs(livePercent-row.simulatedPercent) > maxDifference || below > threshold || above <= threshold {
			errs = append(errs, fmt.Errorf("%s: the live runs disagree with the simulator", name))
		}
		for _, r := range []*report.Report{row.own, row.below, row.above} {
			if !r.Rate.Kept || r.Failed > 0 {
				errs = append(errs, fmt.Errorf("%s, %d players: %d calls were late, %d unsent and %d failed", name, r.Players, r.Rate.Late, r.Rate.Unsent, r.Failed))
			}
		}
	}
	return errors.Join(errs...)
}
