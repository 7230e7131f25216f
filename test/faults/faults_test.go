//go:build faults && linux

package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/test/faults/fault"
)

const (
	overlapPercent = 90
	// faultsPerLongPartition keeps the long partitions to a small part of a soak's time.
	faultsPerLongPartition = 250
)

// TestOverlappingFaultsLeaveLinearizableHistory injects each short fault once, on two clusters side by side.
func TestOverlappingFaultsLeaveLinearizableHistory(t *testing.T) {
	t.Parallel()
	kinds := filterFaults(t, fault.Short...)
	require.NotEmpty(t, kinds, "-only matches no short fault")
	rounds := fault.Plan(rand.New(rand.NewPCG(getSeed(), 2)), kinds, len(kinds), overlapPercent)
	for index, half := range slices.Collect(slices.Chunk(rounds, (len(rounds)+1)/2)) {
		t.Run(fmt.Sprint("cluster", index+1), func(t *testing.T) {
			t.Parallel()
			r := startRunWithMoves(t, startCluster(t, newFaultConfig(t, faultBuild, 3)))
			r.runRounds(half...)
			r.waitForMoves()
			r.requireNoViolation()
			r.requireMoves()
		})
	}
}

// TestKillsDuringMovesLeaveLinearizableHistory kills each leader at each step of a move, on two clusters side by side.
func TestKillsDuringMovesLeaveLinearizableHistory(t *testing.T) {
	t.Parallel()
	// Each pair of a step and a leader runs once. The seed decides for which kind of partition.
	var kinds []fault.Fault
	for i, pair := range slices.Collect(slices.Chunk(fault.MoveKills, 2)) {
		kinds = append(kinds, pair[(uint64(i)+getSeed())%2])
	}
	kinds = filterFaults(t, kinds...)
	require.NotEmpty(t, kinds, "-only matches no fault of a move")
	for index, half := range slices.Collect(slices.Chunk(kinds, (len(kinds)+1)/2)) {
		t.Run(fmt.Sprint("cluster", index+1), func(t *testing.T) {
			t.Parallel()
			r := startRunWithMoves(t, startCluster(t, newFaultConfig(t, faultBuild, 3)))
			r.runRounds(fault.Plan(r.Random, half, len(half), 0)...)
			r.waitForMoves()
			r.requireNoViolation()
			r.requireMoves()
		})
	}
}

// BenchmarkSoak is a benchmark so that it runs only on request.
func BenchmarkSoak(b *testing.B) {
	kinds, longPartition := filterFaults(b, slices.Concat(fault.Short, fault.MoveKills, []fault.Fault{fault.DelayedRelease})...), filterFaults(b, fault.LongPartition)
	longCount := len(longPartition) * *faultCount / faultsPerLongPartition
	if len(kinds) == 0 {
		require.NotEmpty(b, longPartition, "-only matches no fault")
		longCount = *faultCount
	}
	r := startRunWithMoves(b, startCluster(b, newFaultConfig(b, faultBuild, 3)))
	rounds := fault.Plan(r.Random, kinds, *faultCount-longCount, overlapPercent)
	for range longCount {
		rounds = slices.Insert(rounds, r.Random.IntN(len(rounds)+1), longPartition)
	}
	for start := time.Now(); len(rounds) > 0 && time.Since(start) < *maxSoakTime && r.Traffic.GetFirstError() == nil; rounds = rounds[1:] {
		r.runRounds(rounds[0])
	}
	stats, moves := r.requireNoViolation(), r.requireMoves()
	if *faultFilter == "" {
		require.GreaterOrEqual(b, 2*r.overlapCount, r.faultCount, "fewer than half of the faults overlapped")
	}
	reportMetrics(b, map[string]float64{
		"faults": float64(r.faultCount), "overlapping-faults": float64(r.overlapCount), "acknowledged-writes": float64(stats.Writes),
		"unknown-outcomes": float64(stats.Unknown), "peak-MB": float64(r.Cluster.GetPeakMemoryBytes() >> 20),
		"moves": float64(moves.Memory + moves.Durable), "aborted-moves": float64(moves.Aborted),
	})
}
