package client

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/test/testutil"
)

func TestFramedHandshakeSendsNoKeyToProxy(t *testing.T) {
	local, proxy := net.Pipe()
	received := make(chan []byte)
	go func() {
		greeting := make([]byte, 100)
		count, _ := proxy.Read(greeting)
		_, _ = proxy.Write([]byte("HTTP/1.1 400 Bad Request\r\n"))
		rest, _ := io.ReadAll(proxy)
		received <- append(greeting[:count], rest...)
	}()
	_, err := wire.OpenFramedConn(t.Context(), local, "cluster", "secret")
	require.Error(t, err)
	require.Equal(t, "L\x00\x00\x00\x07cluster", string(<-received))
}

// The client falls back to the gRPC stream silently, so no other test would notice a handshake that always fails.
func TestNodeAcceptsFramedConnectionWithAndWithoutTLS(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewTLSServer(nil) // Its certificate is for 127.0.0.1.
	issuer.Close()
	roots := x509.NewCertPool()
	roots.AddCert(issuer.Certificate())
	for serverTLS, clientTLS := range map[*tls.Config]*tls.Config{nil: nil, {Certificates: issuer.TLS.Certificates}: {RootCAs: roots}} {
		const anyPort, apiKey = "127.0.0.1:0", "the-admin-key-of-the-framed-test"
		node, err := cluster.Start(t.Context(), cluster.Config{
			Name: "n1", Dir: t.TempDir(), Addresses: listen.Addresses{GRPC: anyPort, HTTP: anyPort, Peer: anyPort, Gossip: anyPort},
			AdminKey: func() (string, error) { return apiKey, nil }, TLS: serverTLS, Logger: slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		t.Cleanup(func() { _ = node.Close() })
		testutil.WaitUntil(t, "a framed connection", func() error {
			view, err := connectToCluster(t.Context(), Config{Addrs: []string{node.Self().Grpc}, APIKey: apiKey, TLS: clientTLS, Now: time.Now})
			if err != nil {
				return err
			}
			defer view.close()
			_, err = view.selectEndpoint(0).openFramedConn(view.ctx)
			return err
		})
		_, port, _ := net.SplitHostPort(node.Self().Grpc)
		if clientTLS == nil {
			view, err := connectToCluster(t.Context(), Config{Addrs: []string{"localhost:" + port}, APIKey: apiKey, Now: time.Now})
			require.NoError(t, err)
			t.Cleanup(view.close)
			_, err = view.routes.Load().endpoints[0].openFramedConn(view.ctx)
			require.ErrorIs(t, err, errIndirectRoute, "no node advertises this address")
		}
	}
}
