package cluster_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/datadir"
	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/cluster/peertls"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/test/testutil"
)

// newJoinConfig describes a node that only joins another's cluster.
func newJoinConfig(t *testing.T, name string, seed cluster.Config) cluster.Config {
	cfg := newClusterConfigs(t, 1)[0]
	cfg.Name, cfg.Founders, cfg.Secret, cfg.Join = name, 0, seed.Secret, []string{seed.Addresses.Peer}
	return cfg
}

func requireNoCluster(t *testing.T, cfg cluster.Config) {
	t.Helper()
	identity, err := datadir.ReadIdentity(cfg.Dir)
	require.NoError(t, err)
	require.Empty(t, identity.ClusterID)
}

// requireAddress requires the cluster to tell clients that a node is at an address.
func requireAddress(t *testing.T, seed *cluster.Node, name, address string) {
	t.Helper()
	store := pb.NewMemoryStoreClient(dialClient(t, seed.Self().Grpc, wire.WithAPIKey("key-of-n1")))
	placement, err := store.GetPlacement(newTimeoutContext(t), &pb.GetPlacementRequest{})
	require.NoError(t, err)
	addresses := map[string]string{}
	for _, node := range placement.Nodes {
		addresses[node.Name] = node.Address
	}
	require.Equal(t, address, addresses[name])
}

func TestNewNodeJoinsWithLatestDirectory(t *testing.T) {
	first := newClusterConfigs(t, 1)[0]
	old := startAll(t, first)[0]
	control := pb.NewControlClient(dialClient(t, first.Addresses.GRPC, wire.WithAPIKey("key-of-n1")))
	_, err := control.CreateUniverse(newTimeoutContext(t), &pb.CreateUniverseRequest{Universe: 7})
	require.NoError(t, err)
	require.Eventually(t, func() bool { return len(old.Directory().Universes) == 1 }, testTimeout, pollInterval)

	joined, err := startInBackground(t, newJoinConfig(t, "a-lower-name", first))()
	require.NoError(t, err)
	require.Equal(t, old.Self().ClusterId, joined.Self().ClusterId)
	require.Len(t, joined.Directory().Universes, 1)
	require.Eventually(t, joined.Ready, testTimeout, pollInterval)
}

func TestWipedInitialMemberRejoinsWithSameFlags(t *testing.T) {
	t.Parallel()
	configs := newClusterConfigs(t, 3)
	nodes := startAll(t, configs...)
	stopAll(t, nodes[0])
	require.NoError(t, os.RemoveAll(configs[0].Dir))
	back := startAll(t, configs[0])[0].Self()
	require.Equal(t, nodes[0].Self().ClusterId, back.ClusterId)
	require.NotEqual(t, nodes[0].Self().Incarnation, back.Incarnation)
}

func TestWipedFirstNodeRejoinsWithoutJoinAddresses(t *testing.T) {
	t.Parallel()
	first := newClusterConfigs(t, 1)[0]
	first.Join = nil
	old := startAll(t, first)[0]
	second := newJoinConfig(t, "n2", first)
	stopAll(t, startAll(t, second)[0], old)
	require.NoError(t, os.RemoveAll(first.Dir))

	_, err := startInBackground(t, second)()
	require.NoError(t, err)
	back, err := startInBackground(t, first)()
	require.NoError(t, err)
	require.Equal(t, old.Self().ClusterId, back.Self().ClusterId)
}

func TestBootstrapWaitsForUnreachableJoinAddress(t *testing.T) {
	for _, count := range []int{0, 1} {
		unreachable := newClusterConfigs(t, 1)[0]
		cfg := newJoinConfig(t, "n0", unreachable)
		cfg.Founders = count
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		_, err := cluster.Start(ctx, cfg)
		cancel()
		require.ErrorContains(t, err, "no response from "+unreachable.Addresses.Peer)
		requireNoCluster(t, cfg)
	}
}

func TestJoinRejectsDuplicateNameAndWrongSecret(t *testing.T) {
	configs := newClusterConfigs(t, 2)
	nodes := startAll(t, configs...)
	duplicateNameMessage := `two nodes are named "n2": the other runs at ` + configs[1].Addresses.Peer

	sameName := newJoinConfig(t, "n2", configs[0])
	requireStartError(t, sameName, duplicateNameMessage)
	requireNoCluster(t, sameName)

	clone := newJoinConfig(t, "n2", configs[0])
	require.NoError(t, os.MkdirAll(clone.Dir, 0o700))
	for _, file := range []string{"identity.json", "genesis.json"} {
		content, err := os.ReadFile(filepath.Join(configs[1].Dir, file))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(clone.Dir, file), content, 0o600))
	}
	require.NoError(t, os.Mkdir(filepath.Join(clone.Dir, "replicas"), 0o700))
	requireStartError(t, clone, duplicateNameMessage)

	otherSecret := newJoinConfig(t, "n3", configs[0])
	otherSecret.Secret = peertls.NewSecret()
	requireStartError(t, otherSecret, "cannot join "+configs[0].Addresses.Peer+": it has another cluster secret")
	requireNoCluster(t, otherSecret)

	requireAddress(t, nodes[0], "n2", configs[1].Addresses.GRPC)
	require.Equal(t, []string{"n1", "n2"}, nodes[0].Directory().Layout.Nodes)
}

// fakeDNS is a DNS zone that a test edits.
type fakeDNS struct{ sync.Map }

func (z *fakeDNS) lookupHost(_ context.Context, host string) ([]string, error) {
	if ips, ok := z.Load(host); ok {
		return ips.([]string), nil
	}
	return nil, &net.DNSError{Name: host, IsNotFound: true}
}

func TestNodesResolveHostNamesAfterAddressChange(t *testing.T) {
	t.Parallel()
	var dns fakeDNS
	configs := newClusterConfigs(t, 3)
	dns.Store("all.test", []string{"127.0.0.1", "::1"})
	assignAddresses := func() {
		var join []string
		port := testutil.FreePorts(t)
		for i := range configs {
			host := configs[i].Name + ".test"
			dns.Store(host, []string{"::1", "127.0.0.1"})
			configs[i].Addresses = listen.AddressesFrom("127.0.0.1", port+10*i)
			configs[i].Advertised = listen.AddressesFrom(host, port+10*i)
			join = append(join, "all.test:"+strconv.Itoa(port+10*i+2))
		}
		for i := range configs {
			configs[i].Join, configs[i].LookupHost = join, dns.lookupHost
		}
	}
	assignAddresses()
	nodes := startAll(t, configs...)
	stopAll(t, nodes...)

	// They all move, and start before DNS knows them.
	assignAddresses()
	dns.Delete("all.test")
	for i, cfg := range configs {
		node, err := startInBackground(t, cfg)()
		require.NoError(t, err)
		nodes[i] = node
	}
	dns.Store("all.test", []string{"127.0.0.1"})
	for _, node := range nodes {
		require.Eventually(t, node.Ready, testTimeout, pollInterval)
	}
	store := pb.NewMemoryStoreClient(dialClient(t, configs[0].Addresses.GRPC, wire.WithAPIKey("key-of-n1")))
	require.Eventually(t, func() bool {
		placement, _ := store.GetPlacement(newTimeoutContext(t), &pb.GetPlacementRequest{})
		return strings.Contains(placement.String(), configs[2].Advertised.GRPC)
	}, testTimeout, pollInterval)
}

// startGrownCluster starts a first node without --join, and a second that joins it. With ownSecret, the first makes the secret.
func startGrownCluster(t *testing.T, ownSecret bool) (first, second cluster.Config, nodes []*cluster.Node) {
	first = newClusterConfigs(t, 1)[0]
	first.Join = nil
	second = newJoinConfig(t, "n2", first)
	if ownSecret {
		first.Secret = ""
	}
	nodes = startAll(t, first)
	if ownSecret {
		var err error
		second.Secret, err = peertls.ReadSecret(filepath.Join(first.Dir, peertls.SecretFile))
		require.NoError(t, err)
	}
	return first, second, append(nodes, startAll(t, second)...)
}

func TestWipedFirstNodeWithoutSecretDoesNotBootstrap(t *testing.T) {
	t.Parallel()
	first, second, nodes := startGrownCluster(t, true)
	stopAll(t, nodes[0])
	require.NoError(t, os.RemoveAll(first.Dir))

	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	_, err := cluster.Start(ctx, first)
	require.ErrorContains(t, err, "another cluster secret is calling")
	requireNoCluster(t, first)

	first.Secret = second.Secret
	rejoined, err := startInBackground(t, first)()
	require.NoError(t, err)
	require.Equal(t, nodes[1].Self().ClusterId, rejoined.Self().ClusterId)
}

func TestDuplicateClusterStopsWhenOriginalReturns(t *testing.T) {
	t.Parallel()
	first, second, nodes := startGrownCluster(t, false)
	stopAll(t, nodes...)
	require.NoError(t, os.RemoveAll(first.Dir))
	duplicate := startAll(t, first)[0] // No node is up to tell it of the first cluster.

	requireStartError(t, second, "belongs to another cluster")
	require.ErrorContains(t, duplicate.Wait(newTimeoutContext(t)), "founded a second cluster")
	require.False(t, duplicate.Ready())
	stopAll(t, duplicate)
	requireStartError(t, first, "start with --join "+second.Addresses.Peer)

	require.NoError(t, os.RemoveAll(first.Dir))
	_, err := startInBackground(t, second)()
	require.NoError(t, err)
	rejoined, err := startInBackground(t, first)()
	require.NoError(t, err)
	require.Equal(t, nodes[1].Self().ClusterId, rejoined.Self().ClusterId)
}
