package cluster_test

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/datadir"
	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/cluster/peertls"
	"github.com/playshard/playshard/test/testutil"
)

const (
	testTimeout  = 60 * time.Second
	pollInterval = 10 * time.Millisecond
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// newClusterConfigs describes nodes that all join each other.
func newClusterConfigs(t *testing.T, count int) []cluster.Config {
	port, dir := testutil.FreePorts(t), t.TempDir()
	configs := make([]cluster.Config, count)
	var join []string
	secret := peertls.NewSecret()
	for i := range configs {
		name := fmt.Sprintf("n%d", i+1)
		configs[i] = cluster.Config{
			Name: name, Dir: filepath.Join(dir, name), Founders: count, Secret: secret, ProbeInterval: time.Hour,
			Addresses: listen.AddressesFrom("127.0.0.1", port+10*i),
			AdminKey:  func() (string, error) { return "key-of-" + name, nil },
		}
		join = append(join, configs[i].Addresses.Peer)
	}
	for i := range configs {
		configs[i].Join = join
	}
	return configs
}

// startInBackground starts a node in the background, and returns a function that waits for it.
func startInBackground(t *testing.T, cfg cluster.Config) func() (*cluster.Node, error) {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	var node *cluster.Node
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer cancel()
		node, err = cluster.Start(ctx, cfg)
	}()
	t.Cleanup(func() {
		if <-done; node != nil {
			assert.NoError(t, node.Abort())
		}
	})
	return func() (*cluster.Node, error) { <-done; return node, err }
}

// startAll starts each node once the one before it listens, and waits until all are ready.
func startAll(t *testing.T, configs ...cluster.Config) []*cluster.Node {
	var waits []func() (*cluster.Node, error)
	for _, cfg := range configs {
		waits = append(waits, startInBackground(t, cfg))
		require.Eventually(t, func() bool { return getHTTPStatus(cfg.Addresses.HTTP, "/healthz") == 200 }, testTimeout, pollInterval)
	}
	var nodes []*cluster.Node
	for _, wait := range waits {
		node, err := wait()
		require.NoError(t, err)
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		require.Eventually(t, node.Ready, testTimeout, pollInterval)
	}
	return nodes
}

func stopAll(t *testing.T, nodes ...*cluster.Node) {
	for _, node := range nodes {
		require.NoError(t, node.Abort())
	}
}

func requireStartError(t *testing.T, cfg cluster.Config, expected string) {
	t.Helper()
	_, err := startInBackground(t, cfg)()
	require.ErrorContains(t, err, expected)
	require.NotContains(t, err.Error(), "\n")
}

func TestNodesInAnyOrderFormOneCluster(t *testing.T) {
	t.Parallel()
	for _, order := range [][3]int{{0, 1, 2}, {2, 1, 0}, {1, 0, 2}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			configs := newClusterConfigs(t, 3)
			configs[0].Join = nil // A chain is enough.
			configs[1].Join = []string{configs[0].Addresses.Peer}
			configs[2].Join = []string{configs[1].Addresses.Peer}
			nodes := startAll(t, configs[order[0]], configs[order[1]], configs[order[2]])
			for _, node := range nodes {
				require.Equal(t, nodes[0].Self().ClusterId, node.Self().ClusterId)
				require.Equal(t, []string{"n1", "n2", "n3"}, node.Directory().Layout.Nodes)
			}
		})
	}
}

func TestStartRejectsDirectoryOfAnotherCluster(t *testing.T) {
	ours, theirs := newClusterConfigs(t, 1)[0], newClusterConfigs(t, 1)[0]
	theirs.Secret = ours.Secret
	stopAll(t, startAll(t, ours, theirs)[1])
	theirs.Join = ours.Join
	requireStartError(t, theirs, "belongs to another cluster")
}

func TestClusterRestartsOnNewAddresses(t *testing.T) {
	t.Parallel()
	configs, moved := newClusterConfigs(t, 3), newClusterConfigs(t, 3)
	nodes := startAll(t, configs...)
	stopAll(t, nodes...)
	for i := range moved {
		moved[i].Dir = configs[i].Dir
	}
	back := startAll(t, moved...)
	require.Equal(t, nodes[0].Self().ClusterId, back[0].Self().ClusterId)

	stopAll(t, back[0])
	moved[0].Join = nil
	startAll(t, moved[0]) // It gets ready only if it stores where the others are.
}

func TestStartRejectsPortInUseBeforeBootstrap(t *testing.T) {
	cfg := newClusterConfigs(t, 1)[0]
	for _, address := range []string{cfg.Addresses.GRPC, cfg.Addresses.HTTP, cfg.Addresses.Peer, cfg.Addresses.Gossip} {
		occupant, err := net.Listen("tcp", address)
		require.NoError(t, err)
		requireStartError(t, cfg, address+" is in use; stop what listens there or choose another --port")
		require.NoError(t, occupant.Close())
	}
	occupant, err := net.ListenPacket("udp", cfg.Addresses.Gossip)
	require.NoError(t, err)
	defer occupant.Close()
	requireStartError(t, cfg, cfg.Addresses.Gossip+" is in use")
	identity, err := datadir.ReadIdentity(cfg.Dir)
	require.NoError(t, err)
	require.Empty(t, identity.ClusterID)
}

func TestStartRejectsInvalidConfigWithoutCreatingFiles(t *testing.T) {
	for expected, corrupt := range map[string]func(*cluster.Config){
		`node name "N/1"`:      func(c *cluster.Config) { c.Name = "N/1" },
		"founders is -1":       func(c *cluster.Config) { c.Founders = -1 },
		"partitions is 4097":   func(c *cluster.Config) { c.Partitions = 4097 },
		"durable groups is -1": func(c *cluster.Config) { c.DurableGroups = -1 },
		"memory groups is 65":  func(c *cluster.Config) { c.MemoryGroups = 65 },
		"http or https URL":    func(c *cluster.Config) { c.AlertWebhook = "127.0.0.1/hook" },
		"must be host:port":    func(c *cluster.Config) { c.Join = []string{"127.0.0.1"} },
		"cannot be dialled":    func(c *cluster.Config) { c.Advertised.GRPC = "0.0.0.0:7400" },
		"--allow-plaintext":    func(c *cluster.Config) { c.Addresses.HTTP = ":0" },
		"needs at least 24":    func(c *cluster.Config) { c.Secret = "short" },
		"give --secret-file":   func(c *cluster.Config) { c.Secret = "" },
		"replace-after is -1s": func(c *cluster.Config) { c.ReplaceAfter = -time.Second },
		"memory limit is -1":   func(c *cluster.Config) { c.MemoryLimit = -1 },
	} {
		cfg := newClusterConfigs(t, 1)[0]
		corrupt(&cfg)
		requireStartError(t, cfg, expected)
		require.NoDirExists(t, cfg.Dir)
	}
}
