//go:build faults && linux

package fault

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPlanOverlapsFaultsWithinDurabilityLimits(t *testing.T) {
	const faultCount = 500
	for seed := range uint64(20) {
		rounds := Plan(rand.New(rand.NewPCG(seed, 0)), Short, faultCount, 80)
		require.Equal(t, fmt.Sprint(rounds), fmt.Sprint(Plan(rand.New(rand.NewPCG(seed, 0)), Short, faultCount, 80)))

		plannedCount, overlapCount, roundsBySize := 0, 0, map[int]int{}
		for _, round := range rounds {
			plannedCount, overlapCount = plannedCount+len(round), overlapCount+round.CountOverlapping()
			roundsBySize[len(round)]++
			for _, exclusive := range []trait{losesData, stepsClock} {
				count := 0
				for _, f := range round {
					if f.hasTrait(exclusive) {
						count++
					}
				}
				require.LessOrEqual(t, count, 1, round)
			}
		}
		require.Equal(t, faultCount, plannedCount)
		require.InDelta(t, 400, overlapCount, 10)
		require.Len(t, roundsBySize, maxFaultsPerRound)
	}
}
