// Package connmux serves framed connections (wire.FramedConn) on the port of a gRPC server.
package connmux

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/platform"
	"github.com/playshard/playshard/proto/wire"
)

// admitTimeout bounds the wait for Admit, during which a disconnected caller would go undetected.
const admitTimeout = 10 * time.Second

// Handler serves the framed connections of a gRPC server. ctx ends when the Server closes.
type Handler struct {
	// Admit returns nil if framed connections that are meant for a cluster may be served. It may wait.
	Admit func(ctx context.Context, clusterID string) error
	// Serve returns once the connection has failed. It must set no deadline, because gRPC may yet clear one.
	Serve func(ctx context.Context, c *wire.FramedConn)
}

// Server takes the framed connections from among the connections of a gRPC server.
type Server struct {
	handler   Handler
	tasks     *concurrency.Tasks
	openCount atomic.Int64
}

// NewServer returns a server, which the caller must Close.
func NewServer(handler Handler) *Server {
	return &Server{handler: handler, tasks: concurrency.NewTasks()}
}

// Creds is grpc.Creds for a server that also accepts framed connections. They are secured as its other
// connections are.
func (s *Server) Creds(secure credentials.TransportCredentials) grpc.ServerOption {
	return grpc.Creds(protocolMux{secure, s})
}

// Close ends every connection, and waits for the handlers.
func (s *Server) Close() { s.tasks.Close() }

// Drain is Close after timeout, if a connection is open, so that its calls can finish.
func (s *Server) Drain(timeout time.Duration) {
	if s.openCount.Load() > 0 {
		time.Sleep(timeout)
	}
	s.Close()
}

func (s *Server) startHandler(c *wire.FramedConn, clusterID string) {
	started := s.tasks.TryGo(func() {
		s.openCount.Add(1)
		defer s.openCount.Add(-1)
		defer c.Close()
		defer context.AfterFunc(s.tasks.Context(), c.Close)()
		if s.admitConn(c, clusterID) == nil {
			s.handler.Serve(s.tasks.Context(), c)
		}
	})
	if !started {
		c.Close()
	}
}

func (s *Server) admitConn(c *wire.FramedConn, clusterID string) error {
	ctx, cancel := context.WithTimeout(s.tasks.Context(), admitTimeout)
	defer cancel()
	if err := s.handler.Admit(ctx, clusterID); err != nil {
		return err
	}
	return c.Accept()
}

// protocolMux distinguishes a framed connection from HTTP/2 by its first byte.
type protocolMux struct {
	credentials.TransportCredentials
	server *Server
}

func (s protocolMux) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := s.TransportCredentials.ServerHandshake(raw)
	if err != nil {
		return nil, nil, err
	}
	// gRPC holds no read buffer for an idle *net.TCPConn, so such a connection reaches it unwrapped.
	if first, ok := platform.PeekByte(conn); ok && first != wire.FramedMagicByte {
		return conn, info, nil
	}
	first := make([]byte, 1)
	if _, err := io.ReadFull(conn, first); err != nil {
		return nil, nil, err
	}
	if first[0] != wire.FramedMagicByte {
		return peekedConn{conn, io.MultiReader(bytes.NewReader(first), conn)}, info, nil
	}
	c := wire.NewFramedConn(conn)
	clusterID, err := c.ReceiveHandshakeText() // Here it has the handshake's deadline, which gRPC then clears.
	if err != nil {
		return nil, nil, err
	}
	s.server.startHandler(c, clusterID)
	return nil, nil, credentials.ErrConnDispatched
}

// peekedConn is a connection whose first byte is read again.
type peekedConn struct {
	net.Conn
	reader io.Reader
}

func (r peekedConn) Read(into []byte) (int, error) { return r.reader.Read(into) }
