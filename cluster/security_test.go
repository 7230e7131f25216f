package cluster_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/playshard/playshard/cluster/peertls"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestPeerPortRequiresSecret(t *testing.T) {
	cfg := newClusterConfigs(t, 1)[0]
	self := startAll(t, cfg)[0].Self()
	// Each caller accepts any server, so that it is the node that rejects.
	call := func(security *tls.Config) []error {
		options := []grpc.DialOption{grpc.WithAuthority(self.ClusterId)}
		if security != nil {
			security.InsecureSkipVerify = true
			options = append(options, grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
				return (&tls.Dialer{Config: security}).DialContext(ctx, "tcp", address)
			}))
		}
		conn := dialClient(t, self.Peer, options...)
		_, health := healthpb.NewHealthClient(conn).Check(newTimeoutContext(t), &healthpb.HealthCheckRequest{})
		_, handshake := peerv1.NewNodeClient(conn).Handshake(newTimeoutContext(t), &peerv1.HandshakeInfo{})
		_, initial := peerv1.NewNodeClient(conn).GetInitialDirectory(newTimeoutContext(t), &peerv1.Ack{})
		_, keys := pb.NewControlClient(conn).ListKeys(newTimeoutContext(t), &pb.ListKeysRequest{})
		return []error{health, handshake, initial, keys}
	}
	newTLSConfig := func(secret string) *tls.Config {
		keys, err := peertls.DeriveKeys(secret, "n2")
		require.NoError(t, err)
		return keys.NewTLSConfig()
	}
	older := newTLSConfig(cfg.Secret)
	older.MinVersion, older.MaxVersion = tls.VersionTLS12, tls.VersionTLS12

	for name, security := range map[string]*tls.Config{
		"plain text": nil, "no certificate": {NextProtos: []string{"h2"}}, "another secret": newTLSConfig(peertls.NewSecret()), "TLS 1.2": older,
	} {
		for _, err := range call(security) {
			require.Equal(t, codes.Unavailable, status.Code(err), name)
		}
	}
	require.Equal(t, make([]error, 4), call(newTLSConfig(cfg.Secret)))
}

func TestStandaloneNodeGeneratesSecretForJoining(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	cfg := newClusterConfigs(t, 1)[0]
	cfg.Secret, cfg.Join, cfg.Logger = "", nil, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	first := startAll(t, cfg)[0]
	path := filepath.Join(cfg.Dir, peertls.SecretFile)
	secret, err := peertls.ReadSecret(path)
	require.NoError(t, err)

	second := newJoinConfig(t, "n2", cfg)
	second.Secret = secret
	stopAll(t, startAll(t, second)[0], first)
	require.Contains(t, log.String(), peertls.SecretFile)
	require.NotContains(t, log.String(), secret)

	require.NoError(t, os.Remove(path))
	requireStartError(t, cfg, "give --secret-file")
}

func TestMemberWithWrongSecretWarnsOnce(t *testing.T) {
	configs := newClusterConfigs(t, 2)
	stopAll(t, startAll(t, configs...)[1])
	var log bytes.Buffer
	configs[1].Secret, configs[1].Logger = peertls.NewSecret(), slog.New(slog.NewTextHandler(&log, nil))
	node, err := startInBackground(t, configs[1])()
	require.NoError(t, err)
	require.False(t, node.Ready())
	stopAll(t, node)
	require.Equal(t, 1, strings.Count(log.String(), "ignoring an address: it has another cluster secret"), log.String())
}
