package membership

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/cluster/peertls"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func TestMain(m *testing.M) {
	// A probe of a dead node outlasts memberlist's Shutdown, until its own timeout.
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

// peer is a registry behind a peer port.
type peer struct {
	peerv1.UnimplementedNodeServer
	*MemberRegistry
	handshakeCount atomic.Int64
}

func (p *peer) Handshake(_ context.Context, info *peerv1.HandshakeInfo) (*peerv1.HandshakeInfo, error) {
	p.handshakeCount.Add(1)
	return p.HandleHandshake(info), nil
}

var (
	secret  = peertls.NewSecret()
	anyPort = netip.MustParseAddrPort("127.0.0.1:0")
)

func startPeer(t *testing.T, name, cluster string, join ...*peer) *peer {
	return startPeerWith(t, secret, name, cluster, join...)
}

func startPeerWith(t *testing.T, secret, name, cluster string, join ...*peer) *peer {
	keys, err := peertls.DeriveKeys(secret, name)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	self := newClusterMember(name, cluster)
	self.Peer = listener.Addr().String()
	cfg := Config{
		Self:          self,
		Keys:          keys,
		ProbeInterval: 50 * time.Millisecond,
		Logger:        slog.New(slog.DiscardHandler),
	}
	for _, other := range join {
		cfg.Join = append(cfg.Join, other.Self().Peer)
	}
	p := &peer{MemberRegistry: New(cfg)}
	if cluster != "" {
		require.NoError(t, p.JoinCluster(&peerv1.Layout{ClusterId: cluster}, DiscoveryResult{}))
	}
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(keys.NewTLSConfig())))
	peerv1.RegisterNodeServer(server, p)
	var wg sync.WaitGroup
	wg.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() { server.Stop(); wg.Wait() })
	return p
}

func (p *peer) startGossip(t *testing.T) *Gossip {
	g, err := p.StartGossip(anyPort, anyPort, 100)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, g.Close()) })
	return g
}

func waitUntil(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, 30*time.Second, 10*time.Millisecond)
}

func TestInitialMembersDiscoverEachOtherThroughSharedPeer(t *testing.T) {
	shared := startPeer(t, "c", "")
	a, b := startPeer(t, "a", "", shared), startPeer(t, "b", "", shared)
	waitUntil(t, func() bool { return len(a.DiscoverPeers(t.Context()).Responses) == 1 })
	waitUntil(t, func() bool { return b.DiscoverPeers(t.Context()).Responses[a.Self().Peer] != nil })
}

func TestGossipSpreadsAddresses(t *testing.T) {
	a := startPeer(t, "a", "x")
	b, c := startPeer(t, "b", "x", a), startPeer(t, "c", "x", a)
	for _, p := range []*peer{a, b, c} {
		p.startGossip(t)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	conn, err := b.Dial(ctx, "c")
	require.NoError(t, err)
	defer conn.Close()
	require.Equal(t, c.Self().Peer, conn.RemoteAddr().String())
}

func TestGossipRejoinsNodeMarkedDead(t *testing.T) {
	b := startPeer(t, "b", "x")
	a := startPeer(t, "a", "x", b)
	watcher, first := a.startGossip(t), b.startGossip(t)
	waitUntil(t, func() bool { return watcher.IsAlive("b") })
	require.NoError(t, first.Close())
	waitUntil(t, func() bool { return !watcher.IsAlive("b") })
	require.NotNil(t, a.Lookup("b"), "its last address is kept")

	// b restarts on another gossip port without a rejoin loop, so only the search of a can find it.
	require.NoError(t, b.JoinCluster(&peerv1.Layout{ClusterId: "x"}, DiscoveryResult{}))
	second := b.startGossip(t)
	second.cancel()
	waitUntil(t, func() bool { return watcher.IsAlive("b") })
}

func TestGossipUpdatesAddressOfRestartedNode(t *testing.T) {
	a := startPeer(t, "a", "x")
	a.startGossip(t)
	old := startPeer(t, "b", "x", a).startGossip(t)
	waitUntil(t, func() bool { return a.Lookup("b") != nil })
	require.NoError(t, old.Close())

	moved := startPeer(t, "b", "x", a)
	moved.startGossip(t)
	waitUntil(t, func() bool { return a.Lookup("b").Peer == moved.Self().Peer })
}

func TestGossipIgnoresOtherCluster(t *testing.T) {
	a := startPeer(t, "a", "x")
	b := startPeer(t, "b", "y", a)
	ours, theirs := a.startGossip(t), b.startGossip(t)
	waitUntil(t, func() bool { return a.handshakeCount.Load() >= 2 })
	_, err := theirs.list.Join([]string{a.buildHandshake().Gossip})
	require.Error(t, err, "the label differs")
	require.False(t, ours.IsAlive("b"))
	require.Nil(t, a.Lookup("b"))
	require.Nil(t, b.Lookup("a"))
}

func TestStaleMemberDoesNotOverwriteAddress(t *testing.T) {
	a, old := startPeer(t, "a", "x"), startPeer(t, "b", "x")
	ahead := proto.CloneOf(old.Self())
	ahead.StartedMs += time.Hour.Milliseconds() // Its clock ran fast.
	a.recordMember(ahead)

	moved := startPeer(t, "b", "", a)
	waitUntil(t, func() bool {
		require.NoError(t, moved.JoinCluster(&peerv1.Layout{ClusterId: "x"}, moved.DiscoverPeers(t.Context())))
		return a.Lookup("b").Peer == moved.Self().Peer
	})
	a.recordMember(ahead)
	require.Equal(t, moved.Self().Peer, a.Lookup("b").Peer)

	a.RemoveMember("b")
	require.Nil(t, a.Lookup("b"))
}

func TestGossipRequiresSecret(t *testing.T) {
	a, otherSecret := startPeer(t, "a", "x"), startPeerWith(t, peertls.NewSecret(), "b", "x")
	ours, theirs := a.startGossip(t), otherSecret.startGossip(t)
	address := a.buildHandshake().Gossip

	cfg := memberlist.DefaultLocalConfig()
	cfg.BindAddr, cfg.BindPort, cfg.Label, cfg.LogOutput = "127.0.0.1", 0, "x", io.Discard
	keyless, err := memberlist.Create(cfg)
	require.NoError(t, err)
	defer func() { require.NoError(t, keyless.Shutdown()) }()
	ping := func(from *memberlist.Memberlist) error {
		_, err := from.Ping(formatGossipName(a.Self()), net.UDPAddrFromAddrPort(netip.MustParseAddrPort(address)))
		return err
	}

	for _, list := range []*memberlist.Memberlist{theirs.list, keyless} {
		_, err := list.Join([]string{address})
		require.Error(t, err)
		require.Error(t, ping(list))
		require.Equal(t, 1, list.NumMembers())
	}
	require.Equal(t, 1, ours.list.NumMembers())
	require.Len(t, a.Members(), 1)

	sameCluster := startPeer(t, "c", "x").startGossip(t)
	waitUntil(t, func() bool { return ping(sameCluster.list) == nil })
}

func TestLaterStartWinsDuplicateName(t *testing.T) {
	a := startPeer(t, "a", "x")
	earlier, later := startPeer(t, "b", "x", a), startPeer(t, "b", "x", a)
	require.NoError(t, later.JoinCluster(&peerv1.Layout{ClusterId: "x"}, DiscoveryResult{Responses: map[string]*peerv1.HandshakeInfo{"": {SameNameMember: earlier.Self()}}}))
	for _, p := range []*peer{a, later, earlier} {
		p.startGossip(t)
	}
	waitUntil(t, func() bool {
		earlier.mu.Lock()
		defer earlier.mu.Unlock()
		return strings.Contains(earlier.warned[later.Self().Peer], "has replaced this one under the same name")
	})
	waitUntil(t, func() bool { return a.Lookup("b").GetPeer() == later.Self().Peer })
	a.HandleHandshake(earlier.buildHandshake())
	require.Equal(t, later.Self().Peer, a.Lookup("b").Peer)
}
