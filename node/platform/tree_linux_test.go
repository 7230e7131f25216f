package platform

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestProcessTreeIncludesOtherProcessGroups(t *testing.T) {
	requireTreeKilled(t, "setsid sh -c 'echo; sleep 30; echo child'; true", nil, true)
}

func TestProcessTreeIsKilledOnATerminal(t *testing.T) {
	terminal, err := os.Open("/dev/ptmx")
	require.NoError(t, err)
	defer terminal.Close()
	require.True(t, isTerminal(terminal))
	requireTreeKilled(t, "(echo; sleep 30; echo child); true", terminal, true)
}
