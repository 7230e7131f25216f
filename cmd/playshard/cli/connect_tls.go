package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/cluster/peertls"
	"github.com/playshard/playshard/cmd/playshard/settings"
	"github.com/playshard/playshard/node/platform"
)

const diagnosisTimeout = 2 * time.Second

// tlsFlags say how a command secures its connections.
type tlsFlags struct {
	enabled        bool
	isFlagSet      func(flag string) bool
	ca, serverName string
}

func (f *tlsFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.BoolVar(&f.enabled, "tls", false, "connect with TLS (default $PLAYSHARD_TLS)")
	settings.AddPathFlag(flags, &f.ca, "tls-ca", "", "PEM file with the authorities to trust in place of the system's; implies --tls (default $PLAYSHARD_TLS_CA)")
	flags.StringVar(&f.serverName, "tls-server-name", "", "name to expect in the certificate, if not that in --addr; implies --tls (default $PLAYSHARD_TLS_SERVER_NAME)")
	f.isFlagSet = flags.Changed
}

// loadConfig returns nil for plain text. The environment is ignored for a local cluster, which has
// no TLS.
func (f *tlsFlags) loadConfig(remote bool) (*tls.Config, error) {
	getenv := os.Getenv
	if !remote {
		getenv = func(string) string { return "" }
	}
	ca, err := resolvePath(f.ca, "PLAYSHARD_TLS_CA", getenv)
	if err != nil {
		return nil, err
	}
	serverName := cmp.Or(f.serverName, getenv("PLAYSHARD_TLS_SERVER_NAME"))
	enabled, err := strconv.ParseBool(cmp.Or(getenv("PLAYSHARD_TLS"), "false"))
	switch {
	case f.isFlagSet("tls"):
		enabled = f.enabled
	case err != nil:
		return nil, fmt.Errorf("$PLAYSHARD_TLS is %q; it must be true or false", getenv("PLAYSHARD_TLS"))
	default:
		enabled = enabled || ca != "" || serverName != ""
	}
	if !enabled {
		return nil, nil
	}
	cfg := &tls.Config{ServerName: serverName}
	if ca != "" {
		cfg.RootCAs, err = readCertPool(ca)
		return cfg, err
	}
	return cfg, nil
}

func readCertPool(path string) (*x509.CertPool, error) {
	content, err := platform.ReadFile(path, peertls.MaxPEMBytes)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", path)
	}
	return pool, nil
}

// diagnoseTLS returns an error if a TLS mismatch is why an address does not respond. gRPC reports that only as
// text, or not at all.
func diagnoseTLS(addrs []string, cfg *tls.Config) error {
	ctx, cancel := context.WithTimeout(context.Background(), diagnosisTimeout)
	defer cancel()
	for _, addr := range addrs {
		conn, err := (&tls.Dialer{Config: cfg}).DialContext(ctx, "tcp", addr)
		if err == nil {
			_ = conn.Close() // Nothing was sent.
		}
		verifyErr, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		switch {
		case cfg == nil && (err == nil || untrusted):
			return fmt.Errorf("the node at %s expects TLS: give --tls or --tls-ca", addr)
		case untrusted:
			return fmt.Errorf("the certificate at %s is not trusted (%s): check --tls-ca and --tls-server-name", addr, escapeControlChars(verifyErr.Err.Error()))
		case cfg != nil && errors.As(err, new(tls.RecordHeaderError)):
			return fmt.Errorf("the node at %s does not serve TLS: give --tls=false", addr)
		}
	}
	return nil
}
