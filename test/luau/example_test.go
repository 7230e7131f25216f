package luau

import (
	"io"
	"os"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/load"
	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/report"
	"github.com/playshard/playshard/load/simulator"
	"github.com/playshard/playshard/load/workload"
	"github.com/playshard/playshard/luau/roblox"
	"github.com/playshard/playshard/luau/roblox/project"
	"github.com/playshard/playshard/node/gctuner"
)

const (
	throttledLobby = "../../examples/lobby"
	fixedLobby     = "../../examples/lobby/fixed.project.json"
)

func loadDesign(t testing.TB, path string, playerCount int, duration time.Duration) game.Design {
	t.Helper()
	p, err := project.Load(path, project.Options{})
	require.NoError(t, err)
	return roblox.NewDesign(p, roblox.Config{Session: game.DefaultSession}, playerCount, duration)
}

func simulateDesign(t *testing.T, design game.Design) *report.Report {
	t.Helper()
	r, err := load.Simulate(t.Context(), load.SimulateConfig{Design: design, Seed: 1, Effort: 0.05, Progress: &report.Progress{Out: io.Discard}})
	require.NoError(t, err)
	return r
}

func TestLobbyBreaksWhereItsWorkloadDoes(t *testing.T) {
	if testing.Short() {
		t.Skip("the search repeats the other tests' runs with thousands of players")
	}
	t.Parallel()
	w, err := workload.ReadFile("testdata/lobby.yaml")
	require.NoError(t, err)
	expected, actual := simulateDesign(t, w.BuildDesign(0)), simulateDesign(t, loadDesign(t, throttledLobby, 3500, time.Second))
	t.Logf("workload: %d players; Luau: %s", *expected.BreaksAtPlayers, actual.Verdict)
	assert.InEpsilon(t, *expected.BreaksAtPlayers, *actual.BreaksAtPlayers, 0.05)
	assert.Contains(t, actual.Verdict, "throttled/ServerBrowser.server.luau:16, GetRangeAsync on servers")
	source, err := os.ReadFile(throttledLobby + "/throttled/ServerBrowser.server.luau")
	require.NoError(t, err)
	assert.Contains(t, strings.Split(string(source), "\n")[16-1], "GetRangeAsync")
}

func TestFixedLobbyIsNotThrottled(t *testing.T) {
	t.Parallel()
	playerCount := 5000
	if testing.Short() {
		playerCount = 500
	}
	outcome, err := simulator.Run(t.Context(), simulator.Config{Design: loadDesign(t, fixedLobby, playerCount, time.Minute), Seed: 1}, nil)
	require.NoError(t, err)
	assert.Greater(t, outcome.Accepted, int64(2*playerCount))
	assert.Zero(t, outcome.Rejected)
	assert.Empty(t, outcome.ScriptErrors)
	assert.Empty(t, outcome.Notes)
}

func TestSeedDeterminesRunOfGame(t *testing.T) {
	t.Parallel()
	design := loadDesign(t, throttledLobby, 300, time.Minute)
	runWithSeed := func(seed uint64) []game.Second {
		outcome, err := simulator.Run(t.Context(), simulator.Config{Design: design, Seed: seed}, nil)
		require.NoError(t, err)
		return outcome.Timeline
	}
	assert.Equal(t, runWithSeed(1), runWithSeed(1))
	assert.NotEqual(t, runWithSeed(1), runWithSeed(2))
}

// BenchmarkLobbyMinute runs 1,000 servers and 50,000 players for a simulated minute, their start and shutdown included.
// In the form "wait", each player has four loops around task.wait in place of the example's task.delay.
func BenchmarkLobbyMinute(b *testing.B) {
	defer gctuner.Start(gctuner.ComputeSimulationPercent)()
	waitingLobby := b.TempDir()
	require.NoError(b, os.CopyFS(waitingLobby, os.DirFS(throttledLobby)))
	require.NoError(b, os.WriteFile(waitingLobby+"/src/Repeat.luau", []byte(readFile(b, "testdata/RepeatWithWait.luau")), 0o666))
	for _, form := range []struct{ name, path string }{{"delay", fixedLobby}, {"wait", waitingLobby + "/fixed.project.json"}} {
		b.Run(form.name, func(b *testing.B) {
			design := loadDesign(b, form.path, 50_000, time.Minute)
			for b.Loop() {
				outcome, err := simulator.Run(b.Context(), simulator.Config{Design: design, Seed: 1}, nil)
				require.NoError(b, err)
				require.Empty(b, outcome.ScriptErrors)
				b.ReportMetric(float64(outcome.Accepted), "calls")
			}
			sample := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
			metrics.Read(sample)
			b.ReportMetric(float64(sample[0].Value.Uint64())/1e6, "peak-MB") // Go never unmaps memory, so this is the process's peak.
		})
	}
}
