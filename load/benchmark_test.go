//go:build unix

package load

import (
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/simulator"
	"github.com/playshard/playshard/load/workload"
	"github.com/playshard/playshard/node/gctuner"
)

// readUsage returns the CPU time of all of the process's threads so far, and its peak resident memory.
func readUsage(b *testing.B) (cpuSeconds, peakMB float64) {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	peakMB = float64(usage.Maxrss) / 1024
	if runtime.GOOS == "darwin" { // It counts bytes, not KB.
		peakMB /= 1024
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds(), peakMB
}

// BenchmarkSimulatedCalls measures runs in steady state, with the limits on: after the preload and a first
// minute, which fills the windows.
func BenchmarkSimulatedCalls(b *testing.B) {
	defer gctuner.Start(gctuner.ComputeSimulationPercent)()
	const warmUpSeconds, callCount = 60, 1_000_000
	workloads := []*workload.Workload{readWorkload(b, "testdata/large-game.yaml"), readWorkload(b, "../examples/workloads/marketplace.yaml")}
	for _, name := range []string{"hash-get", "hash-set", "hot-partition", "queue"} {
		scenario, _ := workload.FindScenario(name)
		workloads = append(workloads, scenario.Workload(workload.Options{}))
	}
	for _, w := range workloads {
		b.Run(w.Name, func(b *testing.B) {
			w.Duration = workload.MaxDuration
			ctx, stop := context.WithCancel(b.Context())
			defer stop()
			var calls int64
			var cpuBefore float64
			_, err := simulator.Run(ctx, simulator.Config{Design: w.BuildDesign(0)}, func(second game.Second) {
				if second.Index < warmUpSeconds {
					cpuBefore, _ = readUsage(b)
					b.ResetTimer()
				} else if calls += second.Accepted + second.Rejected; calls >= int64(b.N)*callCount {
					cpu, _ := readUsage(b)
					b.ReportMetric(float64(calls)/b.Elapsed().Seconds(), "calls/s")
					b.ReportMetric(float64(calls)/(cpu-cpuBefore), "calls/cpu-s")
					stop()
				}
			})
			require.NoError(b, err)
			require.Error(b, ctx.Err(), "the run ended after %d calls", calls)
		})
	}
}

// BenchmarkVerdict judges a game of 50,000 players, advice included. peak-MB is that of the process.
func BenchmarkVerdict(b *testing.B) {
	defer gctuner.Start(gctuner.ComputeSimulationPercent)()
	cpuBefore, _ := readUsage(b)
	for b.Loop() {
		r := simulateConfig(b, simulator.Config{Design: readWorkload(b, "testdata/large-game.yaml").BuildDesign(0), Seed: 1})
		require.NotEmpty(b, r.Advice)
	}
	cpu, peakMB := readUsage(b)
	b.ReportMetric((cpu-cpuBefore)/float64(b.N), "cpu-s/op")
	b.ReportMetric(peakMB, "peak-MB")
}

// BenchmarkCallsInFlight runs a workload whose rate would put 300 million calls in flight.
func BenchmarkCallsInFlight(b *testing.B) {
	defer gctuner.Start(gctuner.ComputeSimulationPercent)()
	w := parseWorkload(b, `{players: 1000000, calls: [{method: queue.size, structure: q, per_minute: 1000000}]}`)
	for b.Loop() {
		outcome, err := simulator.Run(b.Context(), simulator.Config{Design: w.BuildDesign(0)}, nil)
		require.NoError(b, err)
		require.EqualValues(b, game.MaxInFlight+1, outcome.Accepted+outcome.Rejected)
		require.Contains(b, outcome.Notes[0], "calls in flight")
	}
	_, peakMB := readUsage(b)
	b.ReportMetric(peakMB, "peak-MB")
}

// BenchmarkSeedSpread fails if the break points of ten seeds are more than 3% apart.
func BenchmarkSeedSpread(b *testing.B) {
	defer gctuner.Start(gctuner.ComputeSimulationPercent)()
	paths, err := filepath.Glob("../examples/workloads/*.yaml")
	require.NoError(b, err)
	for _, path := range append(paths, "testdata/boss.yaml") {
		b.Run(strings.TrimSuffix(filepath.Base(path), ".yaml"), func(b *testing.B) {
			design := readWorkload(b, path).BuildDesign(0)
			points := make([]int, 10)
			var searches errgroup.Group
			searches.SetLimit(runtime.GOMAXPROCS(0))
			for index := range points {
				searches.Go(func() error {
					point, err := simulator.FindBreakPoint(b.Context(), simulator.Config{Design: design, Seed: uint64(index + 1)})
					points[index] = point.Players
					return err
				})
			}
			require.NoError(b, searches.Wait())
			spread := 100 * (float64(slices.Max(points))/float64(slices.Min(points)) - 1)
			b.ReportMetric(spread, "%spread")
			b.ReportMetric(float64(slices.Min(points)), "min-players")
			require.LessOrEqual(b, spread, 3.0, "break points: %v", points)
		})
	}
}
