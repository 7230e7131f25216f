package wire

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// WithTLS secures a connection to a client port. With nil it is in plain text.
func WithTLS(cfg *tls.Config) grpc.DialOption {
	return grpc.WithTransportCredentials(NewCredentials(cfg))
}

// NewCredentials returns TLS for either end of a connection, or plain text if cfg is nil.
func NewCredentials(cfg *tls.Config) credentials.TransportCredentials {
	if cfg == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(cfg)
}

// AdvertisedTLS returns the configuration for an address that a node has advertised. The node's
// certificate may be for that host or for one of those that the user gave, since a cluster often
// has one certificate, for the name in front of it, and nodes whose addresses come and go.
func AdvertisedTLS(cfg *tls.Config, advertised string, configured []string) *tls.Config {
	if cfg == nil || cfg.ServerName != "" || cfg.InsecureSkipVerify {
		return cfg
	}
	addresses := append([]string{advertised}, configured...)
	extended := cfg.Clone()
	// crypto/tls can check only one name, so VerifyConnection does all that it would have done.
	extended.InsecureSkipVerify, extended.VerifyPeerCertificate = true, nil
	extended.VerifyConnection = func(state tls.ConnectionState) (err error) {
		if state.VerifiedChains, err = verifyChain(cfg, state.PeerCertificates, addresses); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return runVerifyHooks(cfg, state)
	}
	return extended
}

// verifyChain requires a trusted chain for the host of any of the addresses.
func verifyChain(cfg *tls.Config, chain []*x509.Certificate, addresses []string) ([][]*x509.Certificate, error) {
	covered := slices.IndexFunc(addresses, func(address string) bool { return chain[0].VerifyHostname(getHost(address)) == nil })
	if covered < 0 {
		return nil, x509.HostnameError{Certificate: chain[0], Host: getHost(addresses[0])}
	}
	options := x509.VerifyOptions{DNSName: getHost(addresses[covered]), Roots: cfg.RootCAs, Intermediates: x509.NewCertPool()}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if cfg.Time != nil {
		options.CurrentTime = cfg.Time()
	}
	return chain[0].Verify(options)
}

// runVerifyHooks makes the user's own checks.
func runVerifyHooks(cfg *tls.Config, state tls.ConnectionState) error {
	if cfg.VerifyPeerCertificate != nil {
		var raw [][]byte
		for _, certificate := range state.PeerCertificates {
			raw = append(raw, certificate.Raw)
		}
		if err := cfg.VerifyPeerCertificate(raw, state.VerifiedChains); err != nil {
			return err
		}
	}
	if cfg.VerifyConnection != nil {
		return cfg.VerifyConnection(state)
	}
	return nil
}

func getHost(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}
