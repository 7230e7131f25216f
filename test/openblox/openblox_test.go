//go:build realclients

// Package openblox runs the published npm packages openblox and noblox.js, and the Node.js examples, against a cluster.
// It needs Node.js 26 or later, and `npm ci --ignore-scripts` in this directory.
package openblox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestNodeClients(t *testing.T) {
	require.DirExists(t, "node_modules/openblox", "run `npm ci --ignore-scripts` in test/openblox")
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
	env := []string{"PLAYSHARD_HTTP=" + c.Nodes[0].HTTP, "PLAYSHARD_API_KEY=" + c.APIKey}

	t.Run("openblox on memory stores", func(t *testing.T) {
		runNode(t, env, "--test-reporter=spec", "openblox.test.js")
		// REST cannot tell a dequeued item from a hidden one.
		left, err := pb.NewBrowserClient(c.Conn(0)).ListItems(t.Context(), &pb.ListItemsRequest{Universe: 1, Kind: pb.Kind_QUEUE, Name: "lobby", Count: 9})
		require.NoError(t, err)
		require.Len(t, left.Items, 1)
		require.JSONEq(t, `{"name": "ana", "value": 1}`, left.Items[0].Value)
	})
	t.Run("openblox on data stores", func(t *testing.T) { runNode(t, env, "--test-reporter=spec", "data-stores.test.js") })
	t.Run("the example", func(t *testing.T) { testExample(t, c) })
}

// testExample gives the script more entries than a page holds, under keys that are awkward in a URL.
func testExample(t *testing.T, c *clustertest.Cluster) {
	const store = "Inventory"
	ctx, data := t.Context(), pb.NewDataStoreClient(c.Conn(0))
	keys := []string{"1", "2", "3", "eu::7", "/a//b", `50%?#\`, "a+é😀<", "tab\t", "a b ", "ana@example", "k:increment", "k:listRevisions"}
	set := func(scope, key, value string) {
		_, err := data.Set(ctx, &pb.SetEntryRequest{Universe: 1, Store: store, Scope: scope, Key: key, Value: value, UserIds: []int64{9}})
		require.NoError(t, err)
	}
	scopes := []string{"global", "eu west"}
	for i, key := range keys {
		set(scopes[i%2], key, fmt.Sprintf(`{"currency":%d,"items":["rope"]}`, i))
	}
	set("global", "no-wallet", "null")
	set("global", "removed", `{"currency":0}`)
	_, err := data.Remove(ctx, &pb.RemoveEntryRequest{Universe: 1, Store: store, Key: "removed"})
	require.NoError(t, err)

	key, err := pb.NewControlClient(c.Conn(0)).CreateKey(ctx, &pb.CreateKeyRequest{Key: &pb.ApiKey{
		Name: "example", Universes: []int64{1},
		Permissions: []string{string(pb.PermitEntryList), string(pb.PermitEntryRead), string(pb.PermitEntryUpdate)},
	}})
	require.NoError(t, err)
	env := []string{"BASE_URL=http://" + c.Nodes[1].HTTP + "/cloud/v2/", "API_KEY=" + key.Secret, "UNIVERSE="}
	output := runNode(t, env, "../../examples/open-cloud/grant-currency.mjs")
	require.Equal(t, len(keys)+1, strings.Count(output, "\n"))
	require.Contains(t, output, `"global/no-wallet": skipped`)

	for i, key := range keys {
		got, err := data.Get(ctx, &pb.GetEntryRequest{Universe: 1, Store: store, Scope: scopes[i%2], Key: key})
		require.NoError(t, err)
		require.Equal(t, fmt.Sprintf(`{"currency":%d,"items":["rope"]}`, i+10), got.Entry.GetValue(), key)
		require.Equal(t, []int64{9}, got.Entry.UserIds)
	}
}

// runNode runs Node.js, requires it to succeed, and returns what it printed.
func runNode(t *testing.T, env []string, args ...string) string {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	node := exec.CommandContext(ctx, "node", args...)
	node.Env = append(append(os.Environ(), "NO_PROXY=*", "no_proxy=*"), env...)
	output, err := node.CombinedOutput()
	t.Logf("%s", output)
	require.NoError(t, err)
	return string(output)
}
