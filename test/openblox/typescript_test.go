//go:build realclients

package openblox

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/devcluster"
)

const typeScriptClientDirectory = "../../client/typescript"

func TestTypeScriptClient(t *testing.T) {
	t.Parallel()
	project := installTypeScriptClient(t)
	c := devcluster.Start(t, "--limits", "off")
	var nodes []string
	for _, node := range c.Info().Nodes {
		nodes = append(nodes, "http://"+node.HTTP)
	}
	env := []string{"PLAYSHARD_NODES=" + strings.Join(nodes, ","), "PLAYSHARD_API_KEY=" + c.Info().APIKey}

	t.Run("every call", func(t *testing.T) { runNode(t, env, "--test-reporter=spec", filepath.Join(project, "client.test.ts")) })
	t.Run("killed nodes lose and double nothing", func(t *testing.T) {
		requireExactGrants(t, c, grantCoinsWhileKillingNodes(t, c, env, filepath.Join(project, "grant-coins.ts")))
	})
}

// installTypeScriptClient returns a project outside the checkout that has the client's tests, and the client as
// `npm pack` builds it.
func installTypeScriptClient(t *testing.T) (project string) {
	require.DirExists(t, typeScriptClientDirectory+"/node_modules", "run `npm ci --ignore-scripts` in client/typescript")
	project = t.TempDir()
	runNPM := func(directory string, args ...string) {
		npm := exec.CommandContext(t.Context(), "npm", args...)
		npm.Dir = directory
		output, err := npm.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	require.NoError(t, os.CopyFS(project, os.DirFS(typeScriptClientDirectory+"/test")))
	require.NoError(t, os.WriteFile(filepath.Join(project, "package.json"), []byte(`{"type": "module"}`), 0o600))
	runNPM(typeScriptClientDirectory, "pack", "--ignore-scripts=false", "--pack-destination", project)
	archives, err := filepath.Glob(filepath.Join(project, "playshard-*.tgz"))
	require.NoError(t, err)
	require.Len(t, archives, 1)
	runNPM(project, "install", "--offline", "--no-audit", "--no-fund", archives[0])
	installed, err := filepath.Glob(filepath.Join(project, "node_modules", "[^.]*"))
	require.NoError(t, err)
	require.Len(t, installed, 1, "the client has no dependency")
	return project
}

// grantCoinsWhileKillingNodes kills and restarts each node in turn, and returns the rounds that each worker completed.
func grantCoinsWhileKillingNodes(t *testing.T, c *devcluster.Cluster, env []string, script string) []int {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	node := exec.CommandContext(ctx, "node", script)
	node.Env, node.Stderr = append(os.Environ(), env...), t.Output()
	stdin, err := node.StdinPipe()
	require.NoError(t, err)
	stdout, err := node.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, node.Start())
	defer func() {
		cancel()
		_ = node.Wait() // It has been called already, unless the test has failed.
	}()

	lines := bufio.NewScanner(stdout)
	waitForProgress := func() {
		_, err := fmt.Fprintln(stdin)
		require.NoError(t, err)
		require.True(t, lines.Scan(), "the script has failed")
	}
	waitForProgress()
	for _, victim := range c.Info().Nodes {
		for _, action := range []string{"kill", "start"} {
			_, err := c.Run("dev", action, victim.Name)
			require.NoError(t, err)
			waitForProgress()
		}
	}
	require.NoError(t, stdin.Close())
	require.True(t, lines.Scan(), "the script has failed")
	var summary struct {
		Rounds      []int
		ResendCount int
	}
	require.NoError(t, json.Unmarshal(lines.Bytes(), &summary))
	require.NoError(t, node.Wait())
	t.Logf("%+v", summary)
	require.Positive(t, summary.ResendCount, "no kill interrupted a write")
	return summary.Rounds
}

// requireExactGrants reads over gRPC, so that the client under test does not check itself.
func requireExactGrants(t *testing.T, c *devcluster.Cluster, rounds []int) {
	conn, err := grpc.NewClient(c.Addrs()[0], grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(t, err)
	defer conn.Close()
	ctx, memory := metadata.AppendToOutgoingContext(t.Context(), pb.KeyHeader, c.Info().APIKey), pb.NewMemoryStoreClient(conn)
	requireSavedCoins := func(key string, grantCount int) {
		got, err := pb.NewDataStoreClient(conn).Get(ctx, &pb.GetEntryRequest{Universe: 1, Store: "coins", Key: key})
		require.NoError(t, err)
		require.Equal(t, strconv.Itoa(100*grantCount), got.Entry.GetValue(), key)
	}

	var expectedRewards, rewards []string
	for worker, roundCount := range rounds {
		requireSavedCoins(fmt.Sprint("player-", worker), roundCount)
		for round := range roundCount {
			expectedRewards = append(expectedRewards, fmt.Sprintf(`"%d-%d"`, worker, round+1))
		}
	}
	requireSavedCoins("ana", len(expectedRewards))
	got, err := memory.HashMapGet(ctx, &pb.GetRequest{Universe: 1, Name: "coins", Key: "ana"})
	require.NoError(t, err)
	require.Equal(t, strconv.Itoa(100*len(expectedRewards)), got.Item.GetValue())

	for isEmpty := false; !isEmpty; {
		read, err := memory.QueueRead(ctx, &pb.ReadRequest{Universe: 1, Name: "rewards", Count: 100, InvisibilityMs: new(time.Hour.Milliseconds())})
		require.NoError(t, err)
		for _, item := range read.Items {
			rewards = append(rewards, item.Value)
		}
		isEmpty = len(read.Items) == 0
	}
	require.ElementsMatch(t, expectedRewards, rewards)
}
