//go:build !race

// This test is mostly a wait for other processes. The race detector has steps_test.go.

package arena

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/examples/arena/bot"
	"github.com/playshard/playshard/examples/arena/game"
	"github.com/playshard/playshard/test/devcluster"
	"github.com/playshard/playshard/test/testutil"
)

func TestGameContinuesAfterCrashes(t *testing.T) {
	t.Parallel()
	cluster := devcluster.Start(t, "--users", "0")
	began := time.Now()
	servers := startServerGroup(t, cluster)
	c := dialCluster(t, cluster)
	r := startDealMonitor(t, c)
	bots := startBots(t, 200, bot.Bot{Servers: servers.urls, Turn: bot.DefaultTurn})
	waitForDeals := func(matches, auctions int) {
		t.Helper()
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			assert.GreaterOrEqual(collect, len(r.listClosedDeals(isPlayed)), matches, "matches")
			assert.GreaterOrEqual(collect, len(r.listClosedDeals(isSold)), auctions, "auctions")
		}, testutil.Timeout, pollInterval)
	}

	waitForDeals(30, 0)
	var calls callTotals
	node := waitForGroupLeader(t, cluster, "durable-0")
	calls.addNodeMetrics(t, cluster, func(name string) bool { return name == node }) // Its counters are lost when it is killed.
	_, err := cluster.Run("dev", "kill", node)
	require.NoError(t, err)
	waitForDeals(len(r.listClosedDeals(isPlayed))+30, len(r.listClosedDeals(isSold))+1)

	killedServer, auction := servers.killServerDuringSettlement(t)
	killed := time.Now()
	_, err = c.ReportPlayers(t.Context(), killedServer, 0) // Or its players would count twice for a minute.
	require.NoError(t, err)
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		idle := slices.Clone(bots.names)
		for _, deal := range r.listClosedDeals(func(d game.Deal) bool { return isPlayed(d) && d.Ends.After(killed.Add(5*time.Second)) }) {
			idle = slices.DeleteFunc(idle, func(name string) bool { return name == deal.Match[0].Player || name == deal.Match[1].Player })
		}
		assert.Empty(collect, idle, "these have not played since the kill")
	}, testutil.Timeout, 5*pollInterval)
	waitForDeals(300, 30)

	calls.addNodeMetrics(t, cluster, func(name string) bool { return name != node })
	calls.throttled += float64(strings.Count(servers.readLogs(t), "GameServerThrottled")) // These never reach a node.
	t.Logf("in %.0f s: %d matches, %d auctions with a winner, %.0f calls, %.0f throttled, %.0f units",
		time.Since(began).Seconds(), len(r.listClosedDeals(isPlayed)), len(r.listClosedDeals(isSold)), calls.all, calls.throttled, calls.units)
	assert.Less(t, calls.throttled, calls.all/100)

	testutil.WaitUntil(t, "the limits are off", func() error { // An election can leave the command's outcome unknown.
		_, err := cluster.Run("universe", "set", "1", "--limits", "off")
		return err
	})
	auditor := dialCluster(t, cluster)
	auditStoredData(t, auditor, bots, r)
	result, _, err := client.NewDataStore[game.Deal](auditor, "results").GetEntry(t.Context(), auction)
	require.NoError(t, err)
	require.True(t, isSold(result.Value), "the interrupted auction has its winner")
	assert.Contains(t, slices.DeleteFunc(servers.names, func(name string) bool { return name == killedServer }), result.Metadata["settledBy"])
}

func dialCluster(t *testing.T, cluster *devcluster.Cluster) *client.Client {
	c, err := client.Dial(t.Context(), client.Config{Addrs: cluster.Addrs(), APIKey: cluster.Info().APIKey, Universe: 1})
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func waitForGroupLeader(t *testing.T, cluster *devcluster.Cluster, id string) (leader string) {
	testutil.WaitUntil(t, "a leader of "+id, func() error {
		output, err := cluster.Run("status", "--json")
		if err != nil {
			return err
		}
		type group struct{ ID, Leader string }
		var status struct{ Groups []group }
		require.NoError(t, json.Unmarshal([]byte(output), &status))
		i := slices.IndexFunc(status.Groups, func(g group) bool { return g.ID == id })
		require.GreaterOrEqual(t, i, 0, output)
		if leader = status.Groups[i].Leader; leader == "" {
			return fmt.Errorf("the status is %s", output)
		}
		return nil
	})
	return leader
}

// serverGroup is three game servers, each a process.
type serverGroup struct {
	names, urls  []string
	trigger, log string
	exits        chan serverExit
}

type serverExit struct{ server, output string }

func startServerGroup(t *testing.T, cluster *devcluster.Cluster) *serverGroup {
	dir := t.TempDir()
	f := &serverGroup{
		names: []string{"amber", "birch", "coral"}, exits: make(chan serverExit, 3),
		trigger: filepath.Join(dir, "trigger"), log: filepath.Join(dir, "servers.log"),
	}
	log, err := os.OpenFile(f.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer log.Close()
	self, err := os.Executable()
	require.NoError(t, err)
	t.Cleanup(func() { t.Logf("the game servers' log:\n%s", f.readLogs(t)) })
	for _, name := range f.names {
		cmd := exec.CommandContext(t.Context(), self, serveAs, name, strings.Join(cluster.Addrs(), ","), f.trigger)
		cmd.Env, cmd.Stderr = append(os.Environ(), "PLAYSHARD_API_KEY="+cluster.Info().APIKey), log
		f.startServer(t, name, cmd)
	}
	return f
}

func (f *serverGroup) startServer(t *testing.T, name string, cmd *exec.Cmd) {
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines := bufio.NewReader(stdout)
	url, err := lines.ReadString('\n')
	require.NoError(t, err)
	f.urls = append(f.urls, strings.TrimSpace(url))

	exited := make(chan struct{})
	t.Cleanup(func() { <-exited })
	go func() {
		defer close(exited)
		output, _ := io.ReadAll(lines) // Partial output is sufficient.
		_ = cmd.Wait()                 // It is always killed.
		f.exits <- serverExit{name, strings.TrimSpace(string(output))}
	}()
}

// killServerDuringSettlement returns once a server has died between closing an auction and recording its result.
func (f *serverGroup) killServerDuringSettlement(t *testing.T) (server, auction string) {
	require.NoError(t, os.WriteFile(f.trigger, nil, 0o600))
	select {
	case d := <-f.exits:
		require.NotEmpty(t, d.output, "%s exited for another reason", d.server)
		return d.server, d.output
	case <-time.After(testutil.Timeout):
		require.FailNow(t, "no server has settled an auction")
		return "", ""
	}
}

func (f *serverGroup) readLogs(t *testing.T) string {
	logs, err := os.ReadFile(f.log)
	require.NoError(t, err)
	return string(logs)
}

// callTotals adds up the nodes' metrics, for memory stores and data stores together.
type callTotals struct{ all, throttled, units float64 }

func (c *callTotals) addNodeMetrics(t *testing.T, cluster *devcluster.Cluster, include func(node string) bool) {
	for _, node := range cluster.Info().Nodes {
		if !include(node.Name) {
			continue
		}
		metrics := testutil.ScrapeMetrics(t, node.HTTP, "")
		for name, total := range map[string]*float64{
			"playshard_calls_total": &c.all, "playshard_data_calls_total": &c.all, "playshard_request_units_total": &c.units,
			"playshard_refusals_total": &c.throttled, "playshard_data_refusals_total": &c.throttled,
		} {
			sum, found := metrics.Sum(name)
			require.True(t, found, name)
			*total += sum
		}
	}
}
