package clustertest

import (
	"net"
	"sync"
)

// reservedPort is a listening socket that outlives its node, so that no other process can take the address during
// a restart. While no node has leased it, it closes each new connection.
type reservedPort struct {
	socket net.Listener
	wg     sync.WaitGroup

	mu    sync.Mutex
	lease *portLease
}

func openPort() (*reservedPort, error) {
	socket, err := net.Listen("tcp", anyPort)
	if err != nil {
		return nil, err
	}
	p := &reservedPort{socket: socket}
	p.wg.Go(p.runAcceptLoop)
	return p, nil
}

func (p *reservedPort) address() string { return p.socket.Addr().String() }

func (p *reservedPort) runAcceptLoop() {
	for {
		conn, err := p.socket.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		lease := p.lease
		p.mu.Unlock()
		if lease == nil || !lease.offerConn(conn) {
			_ = conn.Close()
		}
	}
}

// newLease returns a listener that gets the port's connections until it is closed.
func (p *reservedPort) newLease() net.Listener {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lease = &portLease{addr: p.socket.Addr(), conns: make(chan net.Conn), closed: make(chan struct{})}
	return p.lease
}

func (p *reservedPort) close() {
	_ = p.socket.Close()
	p.wg.Wait()
}

// portLease is one node's use of a port.
type portLease struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (t *portLease) offerConn(conn net.Conn) bool {
	select {
	case t.conns <- conn:
		return true
	case <-t.closed:
		return false
	}
}

func (t *portLease) Accept() (net.Conn, error) {
	select {
	case conn := <-t.conns:
		return conn, nil
	case <-t.closed:
		return nil, net.ErrClosed
	}
}

func (t *portLease) Close() error {
	t.once.Do(func() { close(t.closed) })
	return nil
}

func (t *portLease) Addr() net.Addr { return t.addr }
