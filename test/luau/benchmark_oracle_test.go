//go:build realclients && unix

package luau

import (
	"math"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/gctuner"
)

// getProcessorTime includes the time of the garbage collector's threads.
func getProcessorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkProcessorTime reports the least processor time of 3 runs of each program, here and in official Luau.
// The garbage collector has the settings of `playshard simulate`, unless GOGC is set.
func BenchmarkProcessorTime(b *testing.B) {
	defer gctuner.Start(gctuner.ComputeSimulationPercent)()
	for _, path := range listFiles(b, "benchmarks") {
		b.Run(getBenchmarkName(path), func(b *testing.B) {
			run, least := loadProgram(b, path), time.Duration(math.MaxInt64)
			for range 3 {
				start := getProcessorTime(b)
				run()
				least = min(least, getProcessorTime(b)-start)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(least.Seconds()*1000, "cpu-ms")
			b.ReportMetric(runOracle[float64](b, []string{readFile(b, path)}, "--time")[0], "luau-web-cpu-ms")
		})
	}
}
