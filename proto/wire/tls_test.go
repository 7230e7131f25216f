package wire

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAdvertisedTLSChecksServerName(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler()) // Its certificate is for example.com.
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	pinned := errors.New("not the pinned key")
	const covered, other = "example.com:1", "10.9.9.9:1"

	for name, tc := range map[string]struct {
		cfg                    *tls.Config
		advertised, configured string
		err                    string
	}{
		"for the advertised host": {&tls.Config{RootCAs: roots}, covered, other, ""},
		"for the given host":      {&tls.Config{RootCAs: roots}, other, covered, ""},
		"for neither":             {&tls.Config{RootCAs: roots}, other, "other.test:1", "not 10.9.9.9"},
		"for no host at all":      {&tls.Config{RootCAs: roots}, ":1", ":1", "failed to verify"},
		"a server name wins":      {&tls.Config{RootCAs: roots, ServerName: "other.test"}, covered, covered, "not other.test"},
		"an unknown authority":    {&tls.Config{RootCAs: x509.NewCertPool()}, other, covered, "unknown authority"},
		"expired": {
			&tls.Config{RootCAs: roots, Time: func() time.Time { return server.Certificate().NotAfter.Add(time.Hour) }},
			other, covered, "expired",
		},
		"the user's check of the connection": {
			&tls.Config{RootCAs: roots, VerifyConnection: func(tls.ConnectionState) error { return pinned }},
			other, covered, pinned.Error(),
		},
		"the user's check of the certificate": {
			&tls.Config{RootCAs: roots, VerifyPeerCertificate: func([][]byte, [][]*x509.Certificate) error { return pinned }},
			other, covered, pinned.Error(),
		},
	} {
		t.Run(name, func(t *testing.T) {
			conn, err := tls.Dial("tcp", server.Listener.Addr().String(), AdvertisedTLS(tc.cfg, tc.advertised, []string{tc.configured}))
			if tc.err != "" {
				require.ErrorContains(t, err, tc.err)
				return
			}
			require.NoError(t, err)
			require.NoError(t, conn.Close())
		})
	}
}
