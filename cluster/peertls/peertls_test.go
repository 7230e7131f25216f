package peertls_test

import (
	"crypto/tls"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/peertls"
	"github.com/playshard/playshard/test/devcluster"
)

func mustDeriveKeys(t *testing.T, secret, node string) *peertls.Keys {
	keys, err := peertls.DeriveKeys(secret, node)
	require.NoError(t, err)
	return keys
}

// startHandshakeServer returns the address of a server that closes each connection after its TLS handshake.
func startHandshakeServer(t *testing.T, cfg *tls.Config) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var wg sync.WaitGroup
	wg.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = tls.Server(conn, cfg).Handshake()
			_ = conn.Close()
		}
	})
	t.Cleanup(func() { _ = listener.Close(); wg.Wait() })
	return listener.Addr().String()
}

func TestDialChecksTheSecretAndTheName(t *testing.T) {
	secret := peertls.NewSecret()
	address, sameCluster := startHandshakeServer(t, mustDeriveKeys(t, secret, "n1").NewTLSConfig()), mustDeriveKeys(t, secret, "n2")
	for _, name := range []string{"n1", ""} {
		conn, err := sameCluster.Dial(t.Context(), address, name)
		require.NoError(t, err)
		require.EqualValues(t, tls.VersionTLS13, conn.(*tls.Conn).ConnectionState().Version)
		_ = conn.Close()
	}
	_, err := sameCluster.Dial(t.Context(), address, "n3")
	require.ErrorContains(t, err, `is now node "n1", not "n3"`)

	otherSecret := mustDeriveKeys(t, peertls.NewSecret(), "n2")
	_, err = otherSecret.Dial(t.Context(), address, "n1")
	require.ErrorIs(t, err, peertls.ErrOtherSecret)
	require.NotEqual(t, sameCluster.GossipKey(), otherSecret.GossipKey())
}

func TestHandshakeSucceedsWithAnyWallClock(t *testing.T) {
	secret := peertls.NewSecret()
	address := startHandshakeServer(t, mustDeriveKeys(t, secret, "n1").NewTLSConfig())
	for _, now := range []time.Time{time.Unix(0, 0), time.Now().AddDate(500, 0, 0)} {
		cfg := mustDeriveKeys(t, secret, "n2").NewTLSConfig()
		cfg.Time = func() time.Time { return now }
		conn, err := tls.Dial("tcp", address, cfg)
		require.NoError(t, err)
		_ = conn.Close()
	}
}

func TestReadSecretIgnoresBOMAndLineEndings(t *testing.T) {
	const secret = "first line of the secret\nand the second"
	path := filepath.Join(t.TempDir(), "secret")
	for _, content := range []string{secret, secret + "\n", "\ufeff" + strings.ReplaceAll(secret+"\n", "\n", "\r\n")} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		read, err := peertls.ReadSecret(path)
		require.NoError(t, err)
		require.Equal(t, secret, read)
	}
}

func TestEnsureSecretRejectsInvalidSecretWithoutPrintingIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	for content, expected := range map[string]string{
		"hunter2" + strings.Repeat(" ", 30): "has 7 bytes and needs at least 24",
		strings.Repeat("hunter2", 1000):     "longer than 4096 bytes",
	} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := peertls.EnsureSecret(path)
		require.ErrorContains(t, err, expected)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestLoadCertificateReloadsChangedFiles(t *testing.T) {
	dir := t.TempDir()
	certFile, keyFile := devcluster.WriteCertificate(t, dir, "old.test")
	cfg, err := peertls.LoadCertificate(certFile, keyFile, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	modified := time.Now()
	getPresentedName := func() string {
		modified = modified.Add(time.Minute) // The file system's clock may be coarse.
		require.NoError(t, os.Chtimes(certFile, modified, modified))
		certificate, err := cfg.GetCertificate(nil)
		require.NoError(t, err)
		return certificate.Leaf.DNSNames[0]
	}

	require.NoError(t, os.WriteFile(certFile, []byte("half written"), 0o600))
	require.Equal(t, "old.test", getPresentedName())
	devcluster.WriteCertificate(t, dir, "new.test")
	require.Equal(t, "new.test", getPresentedName())
}
