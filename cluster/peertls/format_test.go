package peertls

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// deriveWithFormat returns the keys of a node whose certificate states format. Formats 1 and 2 state none.
func deriveWithFormat(t *testing.T, secret, format string) *Keys {
	keys, err := DeriveKeys(secret, "other")
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(keys.certificate.Certificate[0])
	require.NoError(t, err)
	leaf.RawSubject, leaf.Subject.SerialNumber = nil, format
	seed, err := deriveAuthoritySeed(secret)
	require.NoError(t, err)
	der, err := x509.CreateCertificate(rand.Reader, leaf, newNonExpiringTemplate("Playshard cluster"), leaf.PublicKey, ed25519.NewKeyFromSeed(seed))
	require.NoError(t, err)
	keys.certificate.Certificate = [][]byte{der}
	return keys
}

// acceptOnce returns the address of a server, and the result of its one handshake.
func acceptOnce(t *testing.T, cfg *tls.Config) (address string, result <-chan error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	errs := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			defer conn.Close()
			err = tls.Server(conn, cfg).Handshake()
		}
		errs <- err
	}()
	return listener.Addr().String(), errs
}

func TestHandshakeRejectsOtherFormat(t *testing.T) {
	secret := NewSecret()
	local, err := DeriveKeys(secret, "local")
	require.NoError(t, err)
	for format, expected := range map[string]string{"": `node "other" has data format 1 or 2`, "99": `node "other" has data format 99`} {
		other := deriveWithFormat(t, secret, format).NewTLSConfig()
		other.VerifyConnection = nil

		address, _ := acceptOnce(t, other)
		_, err := local.Dial(t.Context(), address, "")
		require.ErrorIs(t, err, ErrOtherFormat)
		require.ErrorContains(t, err, expected)

		address, result := acceptOnce(t, local.NewTLSConfig())
		conn, err := tls.Dial("tcp", address, other)
		require.NoError(t, err, "a TLS 1.3 client finishes before the server checks its certificate")
		require.ErrorIs(t, <-result, ErrOtherFormat)
		_ = conn.Close()
	}
}
