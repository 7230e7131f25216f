package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cmd/playshard/cli"
	"github.com/playshard/playshard/load/report"
)

func TestLuauGameAgainstCluster(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Nodes: 1})
	writeScript := func(source string) string {
		path := filepath.Join(t.TempDir(), "my game.luau")
		require.NoError(t, os.WriteFile(path, []byte(source), 0o600))
		return path
	}
	runScript := func(source string, flags ...string) (status int, stdout, stderr string) {
		var out, errs strings.Builder
		args := append([]string{"run", writeScript(source), "--addr", c.Addrs()[0], "--api-key", c.APIKey}, flags...)
		status = cli.Main(args, strings.NewReader(""), &out, &errs)
		return status, out.String(), errs.String()
	}
	const prologue = `local store = game:GetService("DataStoreService"):GetDataStore("counters") `

	status, stdout, stderr := runScript(prologue+`print(store:UpdateAsync("n", function(n) return (n or 0) + 1 end) > 0)`, "--servers", "3")
	require.Zero(t, status, stderr)
	assert.ElementsMatch(t, []string{"[server 1] true", "[server 2] true", "[server 3] true"}, strings.Split(strings.TrimSpace(stdout), "\n"))

	status, stdout, stderr = runScript(prologue + "print(store:GetAsync('n'), '\\27[2J')\nerror('failed')")
	assert.Equal(t, 2, status)
	assert.Equal(t, "3\t\\u001b[2J\n", stdout)
	assert.Contains(t, stderr, "my game.luau:2: failed")

	status, stdout, stderr = runScript(prologue+`game.Players.PlayerAdded:Wait() game.ScenarioService:StopGame()
		game:BindToClose(function() task.wait(0.1) print((store:IncrementAsync("n"))) end)`, "--players", "1")
	assert.Zero(t, status, stderr)
	assert.Equal(t, "[server 1] 4\n", stdout)

	for expected, arguments := range map[string][]string{
		"my game.luau:1:7: ":         {"local = 1"},
		"universe 99 does not exist": {"print(1)", "--universe", "99"},
	} {
		status, _, stderr = runScript(arguments[0], arguments[1:]...)
		assert.Equal(t, 1, status)
		assert.Contains(t, stderr, expected)
	}

	r := getLoadReport(t, c, writeScript(prologue+`store:SetAsync("n", 1)`), "--players", "100", "--server-size", "100", "--duration", "1s")
	assert.Equal(t, []report.CallSite{{Script: "my game.luau", Line: 1, Method: "SetAsync", Structure: "counters", Accepted: 1}}, r.CallSites)
}
