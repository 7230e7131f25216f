package limit

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestChainTableMatchesMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var table chainTable
	expected := map[uint64]int64{}
	for step := range 40_000 {
		counter, isGrowing := 1+random.Uint64N(300), step/4000%2 == 0
		require.Equal(t, expected[counter], table.getChain(counter).total, "step %d", step)
		if isGrowing && random.IntN(3) > 0 {
			c, existed := table.ensureChain(counter)
			require.Equal(t, expected[counter] > 0, existed)
			c.total++
			expected[counter]++
		} else if expected[counter] > 0 {
			table.deleteAt(table.findIndex(counter))
			table.shrinkSlots()
			delete(expected, counter)
		}
		require.Len(t, expected, table.count)
	}
	require.Len(t, table.slots, 2)
}
