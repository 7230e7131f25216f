package wire

import (
	"sync"

	"google.golang.org/grpc"
)

// Pool keeps one connection to each target. A connection dials on first use, and again by itself
// after a failure.
type Pool struct {
	options []grpc.DialOption

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn // Nil once the pool is closed.
}

// NewPool returns a pool that dials with DialOptions and these options, which must give credentials.
func NewPool(options ...grpc.DialOption) *Pool {
	return &Pool{options: append(DialOptions(), options...), conns: map[string]*grpc.ClientConn{}}
}

// Conn returns the connection to target: a host:port, or whatever the pool's dialer resolves.
func (p *Pool) Conn(target string) (*grpc.ClientConn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns == nil {
		return nil, errClosed
	}
	if conn, ok := p.conns[target]; ok {
		return conn, nil
	}
	conn, err := grpc.NewClient("passthrough:///"+target, p.options...)
	if err != nil {
		return nil, err
	}
	p.conns[target] = conn
	return conn, nil
}

// Close closes every connection.
func (p *Pool) Close() {
	p.mu.Lock()
	conns := p.conns
	p.conns = nil
	p.mu.Unlock()
	for _, conn := range conns {
		_ = conn.Close() // It fails only if it is closed already.
	}
}
