package listen

import (
	"crypto/tls"
	"log/slog"
	"net"

	"github.com/playshard/playshard/cluster/connlimit"
)

// Config describes the ports to open.
type Config struct {
	Addresses Addresses
	Limits    connlimit.Limits
	// HTTPTLS, if set, secures the HTTP port. The gRPC servers do their own handshakes.
	HTTPTLS *tls.Config
	Listen  func(network, address string) (net.Listener, error)
	Logger  *slog.Logger
}

// Ports has a node's listeners. Gossip opens its own.
type Ports struct {
	GRPC, HTTP, Peer net.Listener
}

// Open binds the ports and checks that the gossip port is free, so that a port in use is reported before
// a cluster is bootstrapped. The caller must Close the result.
func Open(cfg Config) (*Ports, error) {
	p := &Ports{}
	if err := p.bindAll(cfg); err != nil {
		p.Close()
		return nil, err
	}
	if cfg.HTTPTLS != nil {
		p.HTTP = tls.NewListener(p.HTTP, cfg.HTTPTLS)
	}
	return p, nil
}

func (p *Ports) bindAll(cfg Config) (err error) {
	if p.GRPC, err = cfg.bindPort("gRPC", cfg.Addresses.GRPC, cfg.Limits.GRPC); err != nil {
		return err
	}
	if p.HTTP, err = cfg.bindPort("HTTP", cfg.Addresses.HTTP, cfg.Limits.HTTP); err != nil {
		return err
	}
	if p.Peer, err = cfg.bindPort("peer", cfg.Addresses.Peer, cfg.Limits.Peer); err != nil {
		return err
	}
	if err := checkFreeTCP(cfg.Addresses.Gossip); err != nil {
		return err
	}
	return checkFreeUDP(cfg.Addresses.Gossip)
}

func (c Config) bindPort(name, address string, maxConnections int) (net.Listener, error) {
	listener, err := c.Listen("tcp", address)
	if err != nil {
		return nil, wrapListenError(address, err)
	}
	return &connlimit.Listener{Listener: listener, Port: name, Limit: maxConnections, Logger: c.Logger}, nil
}

// Close closes the listeners.
func (p *Ports) Close() {
	for _, listener := range []net.Listener{p.GRPC, p.HTTP, p.Peer} {
		if listener != nil {
			_ = listener.Close() // It fails only if its server has closed it already.
		}
	}
}
