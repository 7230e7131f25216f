package membership

import (
	"context"
	"net"

	"github.com/hashicorp/memberlist"

	"github.com/playshard/playshard/cluster/connlimit"
)

// maxBindAttempts bounds the search for a port that is free for both TCP and UDP.
const maxBindAttempts = 10

// limitedTransport is memberlist's transport with a limit on its TCP connections.
type limitedTransport struct {
	*memberlist.NetTransport
	admitted chan net.Conn
	cancel   context.CancelFunc
	stopped  chan struct{}
}

// openTransport binds cfg's address. If cfg.BindPort is 0, it writes the port that it got to cfg.
func openTransport(cfg *memberlist.Config, limiter *connlimit.Limiter) (*limitedTransport, error) {
	bind := &memberlist.NetTransportConfig{BindAddrs: []string{cfg.BindAddr}, BindPort: cfg.BindPort, Logger: cfg.Logger}
	inner, err := memberlist.NewNetTransport(bind)
	for attempt := 1; err != nil && cfg.BindPort == 0 && attempt < maxBindAttempts; attempt++ {
		inner, err = memberlist.NewNetTransport(bind)
	}
	if err != nil {
		return nil, err
	}
	if cfg.BindPort == 0 {
		cfg.BindPort, cfg.AdvertisePort = inner.GetAutoBindPort(), inner.GetAutoBindPort()
	}
	ctx, cancel := context.WithCancel(context.Background())
	t := &limitedTransport{inner, make(chan net.Conn), cancel, make(chan struct{})}
	go t.admitStreams(ctx, limiter)
	return t, nil
}

func (t *limitedTransport) admitStreams(ctx context.Context, limiter *connlimit.Limiter) {
	defer close(t.stopped)
	for {
		select {
		case <-ctx.Done():
			return
		case conn := <-t.NetTransport.StreamCh():
			if !limiter.Admit(conn) {
				continue
			}
			select {
			case t.admitted <- conn:
			case <-ctx.Done():
				_ = conn.Close() // Nothing has been written to it.
			}
		}
	}
}

// StreamCh implements memberlist.Transport.
func (t *limitedTransport) StreamCh() <-chan net.Conn { return t.admitted }

// Shutdown implements memberlist.Transport. It may be called more than once.
func (t *limitedTransport) Shutdown() error {
	err := t.NetTransport.Shutdown()
	t.cancel()
	<-t.stopped
	return err
}
