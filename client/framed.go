package client

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/playshard/playshard/proto/wire"
)

const (
	// framedOpenTimeout is how long a proxy that ignores the handshake delays the gRPC stream.
	framedOpenTimeout   = time.Second
	maxMissedHeartbeats = 3
)

// framedStream is a framed connection to a node's gRPC port, which costs less for each frame than a gRPC stream.
type framedStream struct{ conn *wire.FramedConn }

var errIndirectRoute = errors.New("the address may not lead straight to one node")

// isDirect reports whether the address is one that a node advertises, and is not reached through HTTPS_PROXY. Behind a load
// balancer, a framed connection and the health checks on the gRPC connection could reach different nodes.
func (e *endpoint) isDirect() bool {
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: e.addr}})
	return proxy == nil && err == nil && slices.Contains(slices.Collect(maps.Values(e.nodes.routes.Load().byName)), e)
}

// openFramedConn returns a connection that ends with ctx. It fails if a gRPC proxy is in front of the node.
func (e *endpoint) openFramedConn(ctx context.Context) (*wire.FramedConn, error) {
	if !e.isDirect() {
		return nil, errIndirectRoute
	}
	openCtx, cancel := context.WithTimeout(ctx, framedOpenTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(openCtx, "tcp", e.addr)
	if err != nil {
		return nil, err
	}
	conn, _, err := wire.NewCredentials(e.nodes.selectTLS(e.addr, e.seed)).ClientHandshake(openCtx, e.addr, socket)
	if err != nil {
		_ = socket.Close() // It fails only if the handshake has closed it.
		return nil, err
	}
	framed, err := wire.OpenFramedConn(openCtx, conn, e.nodes.getClusterID(), e.nodes.cfg.APIKey)
	if err != nil {
		return nil, err
	}
	go framed.RunHeartbeats(ctx, maxMissedHeartbeats)
	return framed, nil
}

func (s framedStream) SendMsg(frame any) error { return s.conn.Send(frame.(wire.Encodable)) }

func (s framedStream) RecvMsg(frame any) error {
	length, err := s.conn.ReadFrameLength(wire.MaxReplyBytes)
	if err != nil {
		return err
	}
	body, err := s.conn.ReadBody(length)
	defer body.Free()
	if err != nil {
		return err
	}
	return wire.Decode(body, frame, nil)
}
