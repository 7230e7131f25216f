//go:build faults && linux

package faults

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/test/faults/fault"
	"github.com/playshard/playshard/test/faults/hosts"
	"github.com/playshard/playshard/test/faults/model"
	"github.com/playshard/playshard/test/faults/variant"
)

func newBugConfig(t testing.TB, bug string, nodeCount int) hosts.Config {
	cfg := newFaultConfig(t, bugBuild, nodeCount)
	cfg.Env = []string{variant.BugVariable + "=" + bug}
	return cfg
}

func TestPlantedBugsAreCaught(t *testing.T) {
	t.Parallel()
	for bug, rounds := range map[string][]fault.Round{
		variant.StaleRead:   {{fault.IsolateLeader}, {fault.IsolateLeader}},
		variant.DoubleApply: {{fault.StaleWrite}},
		variant.TwoOwners:   {{fault.DelayedRelease}},
	} {
		t.Run(bug, func(t *testing.T) {
			t.Parallel()
			r := startRun(t, startCluster(t, newBugConfig(t, bug, 3)))
			r.runRounds(rounds...)
			findings, _ := r.checkHistory()
			var caught []model.Kind
			for _, finding := range findings {
				require.NotErrorIs(t, finding, model.ErrUndecided)
				caught = append(caught, finding.Object.Kind)
			}
			require.Subset(t, caught, []model.Kind{model.HashMap, model.SortedMap, model.DataStore, model.OrderedStore}, "the suite missed the bug")
		})
	}
}

// errorRecorder keeps the messages of Errorf, which then does not fail the test.
type errorRecorder struct {
	testing.TB
	messages chan string
}

func (r errorRecorder) Errorf(format string, args ...any) { r.messages <- fmt.Sprintf(format, args...) }

func TestWatchdogFailsRunOverMemoryLimit(t *testing.T) {
	t.Parallel()
	for bug, expectedCount := range map[string]int{"none": 0, variant.MemoryLeak: 1} {
		recorder, cfg := errorRecorder{t, make(chan string, 100)}, newBugConfig(t, bug, 1)
		cfg.MemoryLimitBytes = 256 << 20
		c := hosts.Launch(recorder, cfg)
		c.GetStatus()
		c.GetNodes()[0].Kill()
		require.Len(t, recorder.messages, expectedCount, bug)
		if expectedCount > 0 {
			require.Contains(t, <-recorder.messages, "n1 exceeded its memory limit")
		}
	}
}

func TestRelayDelaysAndDropsPackets(t *testing.T) {
	t.Parallel()
	const delay = 100 * time.Millisecond
	n := hosts.Start(t, newFaultConfig(t, faultBuild, 1)).GetNodes()[0]
	connect := func(timeout time.Duration) error {
		conn, err := net.DialTimeout("tcp", strings.TrimPrefix(n.BaseURL, "http://"), timeout)
		if err != nil {
			return err
		}
		return conn.Close()
	}

	n.SetPacketDelay(delay)
	start := time.Now()
	require.NoError(t, connect(hosts.Timeout))
	require.GreaterOrEqual(t, time.Since(start), delay, "each direction takes at least half of the delay")
	n.SetPacketDelay(0)

	n.SetPacketLoss(100)
	require.ErrorContains(t, connect(5*delay), "timeout")
	n.SetPacketLoss(0)
	require.NoError(t, connect(hosts.Timeout))
}
