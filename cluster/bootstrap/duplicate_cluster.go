package bootstrap

import (
	"context"
	"crypto/tls"
	"sync/atomic"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// WaitForOriginalCluster returns a member of a cluster in which this node lost its data directory, if the node
// has since created a cluster of which it is the only member. That happens while all members of the original
// cluster are down. It returns nil when ctx ends.
func (b *Bootstrapper) WaitForOriginalCluster(ctx context.Context, getLayout func() *peerv1.Layout) *peerv1.Member {
	for {
		select {
		case <-ctx.Done():
			return nil
		case peer := <-b.cfg.Members.OriginalClusterPeers():
			if len(getLayout().Members) == 1 {
				return peer
			}
		}
	}
}

// HandshakeMonitor detects callers on the peer port that have another cluster secret. A node that generated its
// own secret loses it with its directory, and then has no other way to detect its cluster.
type HandshakeMonitor struct {
	unverifiedCount atomic.Int64

	// Only the goroutine of BootstrapOrJoin uses these.
	lastCount    int64
	lastFailedAt time.Time
}

// InstrumentTLS makes a server's config count the handshakes that have begun and have not verified their client.
func (m *HandshakeMonitor) InstrumentTLS(config *tls.Config) *tls.Config {
	verify := config.VerifyConnection
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		m.unverifiedCount.Add(1)
		return nil, nil
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		m.unverifiedCount.Add(-1)
		return verify(state)
	}
	return config
}

// hasFailedWithin reports whether this call, or one within period, has observed an increase of unverifiedCount.
func (m *HandshakeMonitor) hasFailedWithin(period time.Duration) bool {
	count := m.unverifiedCount.Load()
	if count > m.lastCount {
		m.lastFailedAt = time.Now()
	}
	m.lastCount = count
	return time.Since(m.lastFailedAt) < period
}
