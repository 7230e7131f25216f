// Package peertls secures a node's ports.
//
// Every node derives the same certificate authority and gossip key from the cluster secret, and
// issues itself a certificate at each start. So whoever has the secret is a peer, and there is
// nothing else to distribute or renew. Client ports use the operator's certificate instead.
package peertls

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// peerHost is in every node's certificate. The node's own name, which need not be a valid host
// name, is the subject.
const peerHost = "peer.playshard.invalid"

// ErrOtherSecret means that the server has no certificate derived from this cluster secret.
var ErrOtherSecret = errors.New("it has another cluster secret, or is not a peer port")

// ErrOtherFormat says that a peer has the cluster secret, but stores another data format.
var ErrOtherFormat = errors.New("nodes of different data formats cannot run together; stop every node, upgrade them all, and then start them")

// Keys are what one node derives from the cluster secret.
type Keys struct {
	gossip      []byte
	authority   *x509.CertPool
	certificate tls.Certificate
}

// DeriveKeys returns the keys of a named node.
func DeriveKeys(secret, node string) (*Keys, error) {
	secret, err := ParseSecret(secret)
	if err != nil {
		return nil, err
	}
	seed, err := deriveAuthoritySeed(secret)
	if err != nil {
		return nil, err
	}
	k := &Keys{authority: x509.NewCertPool()}
	if k.gossip, err = hkdf.Key(sha256.New, []byte(secret), nil, "playshard gossip v1", 32); err != nil {
		return nil, err
	}
	return k, k.issueCertificate(ed25519.NewKeyFromSeed(seed), node)
}

func deriveAuthoritySeed(secret string) ([]byte, error) {
	return hkdf.Key(sha256.New, []byte(secret), nil, "playshard peer authority v1", ed25519.SeedSize)
}

func (k *Keys) issueCertificate(signer ed25519.PrivateKey, node string) error {
	root := newNonExpiringTemplate("Playshard cluster")
	root.IsCA, root.BasicConstraintsValid, root.KeyUsage = true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, root, root, signer.Public(), signer)
	if err != nil {
		return err
	}
	if root, err = x509.ParseCertificate(der); err != nil {
		return err
	}
	k.authority.AddCert(root)

	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	leaf := newNonExpiringTemplate(node)
	leaf.Subject.SerialNumber = strconv.Itoa(peerv1.Format)
	leaf.DNSNames, leaf.KeyUsage = []string{peerHost}, x509.KeyUsageDigitalSignature
	leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	der, err = x509.CreateCertificate(rand.Reader, leaf, root, public, signer)
	k.certificate = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
	return err
}

// newNonExpiringTemplate returns a template that is valid whatever a node's clock says.
func newNonExpiringTemplate(subject string) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: subject},
		NotBefore: time.Date(1950, time.January, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:  time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
	}
}

// GossipKey returns the AES-256 key of the gossip port.
func (k *Keys) GossipKey() []byte { return k.gossip }

// NewTLSConfig returns the configuration for either end of a connection between peers.
func (k *Keys) NewTLSConfig() *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{k.certificate},
		RootCAs:                k.authority,
		ServerName:             peerHost,
		ClientCAs:              k.authority,
		ClientAuth:             tls.RequireAndVerifyClientCert,
		VerifyConnection:       checkFormat,
		NextProtos:             []string{"h2"},
		SessionTicketsDisabled: true,
		// By default a client also generates a P-384 key, which no peer selects, for a third more work.
		CurvePreferences: []tls.CurveID{tls.X25519MLKEM768},
		// Small records reduce a browser's latency. Here each would be one more system call.
		DynamicRecordSizingDisabled: true,
	}
}

// checkFormat rejects a peer of another data format, which is the serial number of its certificate's subject.
func checkFormat(state tls.ConnectionState) error {
	subject := state.PeerCertificates[0].Subject
	if subject.SerialNumber == strconv.Itoa(peerv1.Format) {
		return nil
	}
	return fmt.Errorf("node %q has data format %s, and this node has format %d: %w",
		subject.CommonName, cmp.Or(subject.SerialNumber, "1 or 2"), peerv1.Format, ErrOtherFormat)
}

// Dial connects to a peer port. It fails unless the named node responds, or any node if the name is empty.
func (k *Keys) Dial(ctx context.Context, address, node string) (net.Conn, error) {
	dialer := tls.Dialer{Config: k.NewTLSConfig()}
	dialer.Config.VerifyConnection = func(state tls.ConnectionState) error {
		if found := state.PeerCertificates[0].Subject.CommonName; node != "" && found != node {
			return fmt.Errorf("%s is now node %q, not %q", address, found, node)
		}
		return checkFormat(state)
	}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError)) {
		return nil, ErrOtherSecret
	}
	return conn, err
}
