package platform

import (
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheChildGetsTheTimerSlack(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var slacks []string
	start := func() error {
		slack, err := exec.CommandContext(t.Context(), "cat", "/proc/self/timerslack_ns").Output()
		slacks = append(slacks, string(slack))
		return err
	}
	require.NoError(t, start())
	require.NoError(t, WithTimerSlack(3*time.Millisecond, start))
	require.NoError(t, WithTimerSlack(0, start))
	require.NoError(t, start())
	assert.Equal(t, []string{slacks[0], "3000000\n", slacks[0], slacks[0]}, slacks)
}
