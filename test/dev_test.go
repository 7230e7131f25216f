package test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/local"
	"github.com/playshard/playshard/test/devcluster"
	"github.com/playshard/playshard/test/testutil"
)

func dialDevCluster(t *testing.T, c *devcluster.Cluster) *client.Client {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testutil.Timeout)
	defer cancel()
	conn, err := client.Dial(ctx, client.Config{Addrs: c.Addrs(), APIKey: c.Info().APIKey, Universe: 1, RetryFor: testutil.Timeout})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func runDevCommand(t *testing.T, c *devcluster.Cluster, args ...string) string {
	t.Helper()
	stdout, err := c.Run(args...)
	require.NoError(t, err)
	return stdout
}

// requireOneLineError requires a failure that prints one line that contains all of phrases.
func requireOneLineError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	failure, ok := errors.AsType[*devcluster.CommandError](err)
	require.True(t, ok, "the command did not fail")
	require.Equal(t, 1, strings.Count(failure.Stderr, "\n"), failure.Stderr)
	for _, phrase := range phrases {
		require.Contains(t, failure.Stderr, phrase)
	}
}

func isNodeReady(node local.NodeInfo) bool {
	prober := http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := prober.Get("http://" + node.HTTP + "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// waitForBalance waits until every node is up and leaders are balanced.
func waitForBalance(t *testing.T, c *devcluster.Cluster) {
	t.Helper()
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		stdout, err := c.Run("status", "--json")
		require.NoError(collect, err)
		var status struct{ Healthy, Balanced bool }
		require.NoError(collect, json.Unmarshal([]byte(stdout), &status))
		require.True(collect, status.Healthy && status.Balanced, stdout)
	}, testutil.Timeout, 5*testutil.PollInterval)
}

func TestDevPrintsConnectionDetails(t *testing.T) {
	t.Parallel()
	c := devcluster.Start(t)
	info := c.Info()
	require.Len(t, info.Nodes, 3)
	_, first, err := net.SplitHostPort(info.Nodes[0].GRPC)
	require.NoError(t, err)
	port, err := strconv.Atoi(first)
	require.NoError(t, err)
	for i, node := range info.Nodes {
		require.Equal(t, "n"+strconv.Itoa(i+1), node.Name)
		require.Equal(t, "127.0.0.1:"+strconv.Itoa(port+10*i), node.GRPC)
		require.Equal(t, "127.0.0.1:"+strconv.Itoa(port+10*i+1), node.HTTP)
		require.Contains(t, c.Output(), node.GRPC)
		require.Eventually(t, func() bool { return isNodeReady(node) }, testutil.Timeout, testutil.PollInterval)
		log, err := os.ReadFile(filepath.Join(c.Dir, node.Name+".log"))
		require.NoError(t, err)
		require.NotContains(t, string(log), info.APIKey)
	}
	require.Contains(t, c.Output(), "http://"+info.Nodes[0].HTTP+"/#key="+info.APIKey)
	require.Contains(t, c.Output(), "121000 request units a minute, 1294336 bytes")
	if runtime.GOOS != "windows" {
		file, err := os.Stat(filepath.Join(c.Dir, "cluster.json"))
		require.NoError(t, err)
		require.EqualValues(t, 0o600, file.Mode().Perm())
	}

	require.Contains(t, c.Output(), "hashmap set coins ana 100 --dir ")
	runDevCommand(t, c, "hashmap", "set", "coins", "ana", "100")
	require.Equal(t, "100\n", runDevCommand(t, c, "hashmap", "get", "coins", "ana"))
}

func TestDevTracksItsNodes(t *testing.T) {
	t.Parallel()
	c := devcluster.Start(t)
	before := c.Info().Nodes[1].PID
	process, err := os.FindProcess(before)
	require.NoError(t, err)
	require.NoError(t, process.Kill())
	require.Eventually(t, func() bool { return strings.Contains(c.Output(), "n2 ended") }, testutil.Timeout, testutil.PollInterval)
	require.Zero(t, c.Info().Nodes[1].PID)

	for _, requireRejected := range [][3]string{
		{"kill", "n2", "playshard dev start n2"},
		{"start", "n1", "n1 is running already"},
		{"resume", "n1", "n1 is not paused"},
		{"stop", "n4", "the nodes are n1, n2, n3"},
	} {
		_, err := c.Run("dev", requireRejected[0], requireRejected[1])
		requireOneLineError(t, err, requireRejected[2])
	}

	require.Equal(t, "n2 started\n", runDevCommand(t, c, "dev", "start", "n2"))
	require.NotContains(t, []int{0, before}, c.Info().Nodes[1].PID)
	waitForBalance(t, c)
}

func TestDevSupervisorRejectsWrongToken(t *testing.T) {
	t.Parallel()
	c := devcluster.Start(t, "--nodes", "1")
	var controlEndpoint map[string]string
	content, err := os.ReadFile(filepath.Join(c.Dir, "supervisor.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(content, &controlEndpoint))
	controlEndpoint["token"] = "stale"
	content, err = json.Marshal(controlEndpoint)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(c.Dir, "supervisor.json"), content, 0o600))

	_, err = devcluster.Run(t, "dev", "kill", "n1", "--dir", c.Dir)
	requireOneLineError(t, err, "the token is wrong")
	require.NotZero(t, c.Info().Nodes[0].PID)
}

func TestDevNodesExitWithSupervisor(t *testing.T) {
	t.Parallel()
	c := devcluster.Start(t)
	nodes := c.Info().Nodes
	runDevCommand(t, c, "dev", "pause", "n3")
	c.Kill()
	for _, node := range nodes {
		require.False(t, isNodeReady(node))
	}
	_, err := c.Run("dev", "start", "n1")
	requireOneLineError(t, err, "no cluster is running")
}

func TestDevOnOneNodeResumesAndAppliesOnlyTheFlagsGiven(t *testing.T) {
	t.Parallel()
	c := devcluster.Start(t, "--nodes", "1", "--users", "7", "--api-key", "first")
	before := c.Addrs()
	runDevCommand(t, c, "hashmap", "set", "m", "k", "1")
	c.Stop()

	c.Resume("--limits", "off")
	require.Equal(t, before, c.Addrs())
	require.Equal(t, "first", c.Info().APIKey)
	require.Contains(t, c.Output(), "with 7 users")
	require.Contains(t, c.Output(), "limits are off")
	c.Stop()

	c.Resume("--users", "8", "--api-key", "second", "--port", strconv.Itoa(testutil.FreePorts(t)))
	require.NotEqual(t, before, c.Addrs())
	require.Equal(t, "second", c.Info().APIKey)
	require.Contains(t, c.Output(), "with 8 users")
	require.Regexp(t, `Lifetime users +8\n`, runDevCommand(t, c, "universe", "show"))
	require.Contains(t, c.Output(), "limits are off")
	require.Equal(t, "1\n", runDevCommand(t, c, "hashmap", "get", "m", "k"))
	_, err := c.Run("hashmap", "get", "m", "k", "--api-key", "first")
	requireOneLineError(t, err, "AccessDenied")
}

func TestDevFreshErasesOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	c := devcluster.Start(t, "--nodes", "1", "--users", "7")
	key, port := c.Info().APIKey, strconv.Itoa(testutil.FreePorts(t))
	runDevCommand(t, c, "hashmap", "set", "m", "k", "1")
	notes := filepath.Join(c.Dir, "notes.txt")
	require.NoError(t, os.WriteFile(notes, nil, 0o600))
	c.Stop()

	c.Resume("--fresh", "--nodes", "2", "--port", port)
	require.Len(t, c.Addrs(), 2)
	require.NotEqual(t, key, c.Info().APIKey)
	require.Contains(t, c.Output(), "with 1000 users")
	require.Contains(t, c.Output(), fmt.Sprint((500+1000)<<20, " bytes of storage"))
	_, found, err := client.NewHashMap[int](dialDevCluster(t, c), "m").Get(t.Context(), "k")
	require.NoError(t, err)
	require.False(t, found)
	require.FileExists(t, notes)

	for _, name := range []string{"n1", "dev.json", "admin.key"} {
		foreignFile := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(foreignFile, []byte("{}"), 0o600))
		_, err = devcluster.Run(t, "dev", "--fresh", "--dir", filepath.Dir(foreignFile), "--port", strconv.Itoa(testutil.FreePorts(t)))
		requireOneLineError(t, err, "was not made by `playshard dev`")
		require.FileExists(t, foreignFile)
	}
}

func TestDevAndServePrintOneLineErrors(t *testing.T) {
	t.Parallel()
	c, other := devcluster.Start(t, "--nodes", "1"), devcluster.Start(t, "--nodes", "1")
	_, taken, err := net.SplitHostPort(c.Addrs()[0])
	require.NoError(t, err)
	free, n1 := strconv.Itoa(testutil.FreePorts(t)), filepath.Join(c.Dir, "n1")
	requireRejected := func(expected string, args ...string) {
		t.Helper()
		_, err := devcluster.Run(t, args...)
		requireOneLineError(t, err, expected)
	}

	requireRejected("choose another --port", "dev", "--dir", t.TempDir(), "--port", taken)
	requireRejected("choose another --port", "serve", "--dir", t.TempDir(), "--port", taken)
	requireRejected("in use by another `playshard dev`", "dev", "--dir", c.Dir, "--port", free, "--fresh")
	requireRejected("in use by another node", "serve", "--dir", n1, "--port", free)
	requireRejected("of another cluster", "dev", "--dir", n1, "--port", free, "--fresh")
	requireRejected("--allow-plaintext", "serve", "--dir", t.TempDir(), "--port", free, "--bind", "")
	requireRejected("cannot read the admin key", "serve", "--dir", t.TempDir(), "--port", free, "--admin-key-file", filepath.Join(c.Dir, "none"))
	for flag, value := range map[string]string{"--nodes": "0", "--port": "65530", "--users": "-1", "--limits": "on", "--api-key": "a b"} {
		dir := filepath.Join(t.TempDir(), "new")
		requireRejected(flag, "dev", "--dir", dir, "--port", free, flag+"="+value)
		require.NoDirExists(t, dir)
	}

	other.Stop()
	requireRejected("choose another --port", "dev", "--dir", other.Dir, "--port", taken, "--fresh")
	c.Stop()
	require.NoError(t, os.RemoveAll(n1))
	requireRejected("has lost its data", "dev", "--dir", c.Dir)
	require.NoError(t, os.Rename(filepath.Join(other.Dir, "n1"), n1), "a rejected --fresh erases nothing")
	requireRejected("belongs to another cluster", "dev", "--dir", c.Dir)
}
