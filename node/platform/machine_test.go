package platform

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBootIDIsStable(t *testing.T) {
	first, err := BootID()
	require.NoError(t, err)
	second, err := BootID()
	require.NoError(t, err)
	assert.NotEmpty(t, first)
	assert.Equal(t, first, second)
}

func TestMemoryLimitIsPlausible(t *testing.T) {
	limit, err := MemoryLimit()
	require.NoError(t, err)
	assert.Greater(t, limit, int64(16<<20))
	assert.Less(t, limit, int64(1<<50))
}
