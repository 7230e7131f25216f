package local

import (
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/memlimit"
	"github.com/playshard/playshard/node/platform"
)

func TestMemoryLimitIsDividedAmongNodes(t *testing.T) {
	whole, err := platform.MemoryLimit()
	require.NoError(t, err)
	require.Equal(t, []string{"--memory-limit", strconv.FormatInt(whole/3, 10)}, buildMemoryLimitArgs(3))
}

func TestMemoryLimitOfANodeIsAtLeastTheMinimum(t *testing.T) {
	require.Equal(t, []string{"--memory-limit", strconv.Itoa(memlimit.MinLimitBytes)}, buildMemoryLimitArgs(math.MaxInt))
}
