package cluster_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cluster/peertls"
	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/proto/partition"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// getHTTPStatus returns 0 if there is no response.
func getHTTPStatus(address, path string) int {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + address + path)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func dialClient(t *testing.T, address string, options ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+address, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// dialPeer connects to a peer port as a node that has a secret would.
func dialPeer(t *testing.T, address, secret string, options ...grpc.DialOption) *grpc.ClientConn {
	keys, err := peertls.DeriveKeys(secret, "caller")
	require.NoError(t, err)
	return dialClient(t, address, append(options, grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
		return keys.Dial(ctx, address, "")
	}))...)
}

func newTimeoutContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	return ctx
}

func setItem(t *testing.T, conn *grpc.ClientConn, key string) error {
	_, err := pb.NewMemoryStoreClient(conn).HashMapSet(newTimeoutContext(t), &pb.SetRequest{Universe: 1, Name: "m", Key: key, Value: "1"})
	return err
}

func requirePresent(t *testing.T, conn *grpc.ClientConn, key string) {
	t.Helper()
	got, err := pb.NewMemoryStoreClient(conn).HashMapGet(newTimeoutContext(t), &pb.GetRequest{Universe: 1, Name: "m", Key: key})
	require.NoError(t, err)
	require.NotNil(t, got.Item, key)
}

func TestClustersOfEachSizeServeOnEveryNode(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{1, 2, 3, 5} {
		t.Run(fmt.Sprint(nodes), func(t *testing.T) {
			c := clustertest.Start(t, clustertest.Config{Nodes: nodes, Users: 100})
			for i := range 40 {
				require.NoError(t, setItem(t, c.Conn(i%nodes), fmt.Sprint(i)))
				requirePresent(t, c.Conn((i+1)%nodes), fmt.Sprint(i))
			}
		})
	}
}

func TestLeadershipAndRateWindowsTransferOnStopAndRestart(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{
		Users: 100, FrozenClock: true, Overrides: &pb.Limits{KeyWriteUnits: new(int64(3))},
		HeartbeatTimeout: 5 * time.Second, // An election would lose the count.
	})
	p := partition.Of(64, 1, pb.Scope_LIVE, pb.Kind_HASH_MAP, "m", "k")
	preferredLeader := c.LeaderOf(p)
	other := c.Conn((preferredLeader + 1) % 3)
	require.NoError(t, setItem(t, other, "k"))

	c.Stop(preferredLeader)
	require.NotEqual(t, preferredLeader, c.LeaderOf(p))
	require.NoError(t, setItem(t, other, "k"))

	c.Restart(preferredLeader)
	c.WaitHealthy()
	require.Equal(t, preferredLeader, c.LeaderOf(p))
	require.NoError(t, setItem(t, other, "k"))
	require.Equal(t, pb.Status_PartitionRequestsOverLimit, pb.ErrorFrom(setItem(t, other, "k")).Status, "both transfers carried the count")
}

func TestNodeWithoutQuorumAuthenticatesButIsNotReady(t *testing.T) {
	t.Parallel()
	heartbeatTimeout := 3 * time.Second // An election would leave the outcome of CreateKey unknown.
	c := clustertest.Start(t, clustertest.Config{Users: 100, Node: func(_ int, cfg *cluster.Config) { cfg.HeartbeatTimeout = heartbeatTimeout }})
	require.NoError(t, setItem(t, c.Conn(0), "k"))
	created, err := pb.NewControlClient(c.Conn(0)).CreateKey(newTimeoutContext(t), &pb.CreateKeyRequest{Key: &pb.ApiKey{Name: "later", Admin: true}})
	require.NoError(t, err)
	c.WaitHealthy()
	for i := range c.Nodes {
		c.Crash(i)
	}

	heartbeatTimeout = replica.DefaultHeartbeatTimeout
	c.Restart(1)
	_, err = pb.NewMemoryStoreClient(c.ConnWithKey(1, created.Secret)).GetPlacement(newTimeoutContext(t), &pb.GetPlacementRequest{})
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, getHTTPStatus(c.Nodes[1].HTTP, "/healthz"))
	require.Equal(t, http.StatusServiceUnavailable, getHTTPStatus(c.Nodes[1].HTTP, "/readyz"))

	c.Restart(2)
	c.WaitHealthy()
	require.Eventually(t, func() bool { return getHTTPStatus(c.Nodes[1].HTTP, "/readyz") == http.StatusOK }, testTimeout, pollInterval)
	requirePresent(t, c.Conn(1), "k")
}

func TestHTTPPortServesOnlyProbesBeforeBootstrap(t *testing.T) {
	configs := newClusterConfigs(t, 2)
	address := configs[0].Addresses.HTTP
	startInBackground(t, configs[0])
	require.Eventually(t, func() bool { return getHTTPStatus(address, "/healthz") == http.StatusOK }, testTimeout, pollInterval)
	for _, path := range []string{"/readyz", "/metrics", "/", "/cloud/v2/universes/1"} {
		require.Equal(t, http.StatusServiceUnavailable, getHTTPStatus(address, path), path)
	}
	startAll(t, configs[1])
	for _, path := range []string{"/readyz", "/metrics", "/"} {
		require.Eventually(t, func() bool { return getHTTPStatus(address, path) == http.StatusOK }, testTimeout, pollInterval, path)
	}
}

func TestBothGRPCPortsServeHealth(t *testing.T) {
	cfg := newClusterConfigs(t, 1)[0]
	self := startAll(t, cfg)[0].Self()
	for _, conn := range []*grpc.ClientConn{dialClient(t, self.Grpc), dialPeer(t, self.Peer, cfg.Secret)} {
		health, err := healthpb.NewHealthClient(conn).Check(newTimeoutContext(t), &healthpb.HealthCheckRequest{})
		require.NoError(t, err)
		require.Equal(t, healthpb.HealthCheckResponse_SERVING, health.Status)
	}
}

func TestPeerPortRejectsCallsOfAnotherCluster(t *testing.T) {
	cfg := newClusterConfigs(t, 1)[0]
	node := startAll(t, cfg)[0]
	self := node.Self()
	otherCluster := dialPeer(t, self.Peer, cfg.Secret, grpc.WithAuthority("another"))
	_, err := peerv1.NewNodeClient(otherCluster).Sync(newTimeoutContext(t), &peerv1.SyncRequest{ClusterId: "another", Directory: &peerv1.Directory{Version: 99}})
	require.ErrorContains(t, err, "another cluster")
	require.Less(t, node.Directory().Version, uint64(99))
	_, err = pb.NewControlClient(otherCluster).ListKeys(newTimeoutContext(t), &pb.ListKeysRequest{})
	require.ErrorContains(t, err, "another cluster")

	_, err = pb.NewControlClient(dialPeer(t, self.Peer, cfg.Secret, grpc.WithAuthority(self.ClusterId))).ListKeys(newTimeoutContext(t), &pb.ListKeysRequest{})
	require.NoError(t, err)
}

func TestNodesThatStopTogetherDoNotWaitForEachOther(t *testing.T) {
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, nil))
	configs := newClusterConfigs(t, 3)
	for i := range configs {
		configs[i].Logger = logger
	}
	var stops errgroup.Group
	for _, node := range startAll(t, configs...) {
		stops.Go(node.Close)
	}
	require.NoError(t, stops.Wait())
	require.NotContains(t, log.String(), "no node took over a group in time")
}
