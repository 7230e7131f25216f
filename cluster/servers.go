package cluster

import (
	"context"
	"crypto/tls"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/playshard/playshard/cluster/admin"
	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/node/connmux"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/grpcapi"
)

// handshakeTimeout bounds how long an idle new connection stays open. A gRPC server does not stop until its
// handshakes have ended.
const handshakeTimeout = 5 * time.Second

// servePeers serves the peer port. Only the Node and health services respond until peerServices is open.
func (n *Node) servePeers(peerTLS *tls.Config) (stop func()) {
	framed := connmux.NewServer(connmux.Handler{
		Admit: n.peerServices.Admit,
		Serve: func(ctx context.Context, conn *wire.FramedConn) { n.host.ServeConn(ctx, conn) },
	})
	server := grpc.NewServer(append(wire.ServerOptions(),
		framed.Creds(credentials.NewTLS(peerTLS)),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxRecvMsgSize(wire.MaxReplyBytes),
		grpc.UnknownServiceHandler(n.peerServices.HandleStream),
		grpc.WaitForHandlers(true),
	)...)
	peerv1.RegisterNodeServer(server, nodeService{node: n})
	healthpb.RegisterHealthServer(server, n.health)
	stop = func() { server.Stop(); framed.Close() }
	n.startServer("peer", func() error { return server.Serve(n.ports.Peer) }, stop)
	return stop
}

func (n *Node) serveHTTP() {
	n.httpServer = listen.NewHTTPServer(n.Ready, n.cfg.Logger)
	n.startServer("HTTP", func() error { return n.httpServer.Serve(n.ports.HTTP) }, n.httpServer.Stop)
}

// serveClients serves the public gRPC port.
func (n *Node) serveClients() {
	framed := grpcapi.NewFramedServer(n.router.API)
	server := grpcapi.NewServer(n.router.API, grpc.ConnectionTimeout(handshakeTimeout), framed.Creds(wire.NewCredentials(n.cfg.TLS)))
	admin.Register(server, admin.Config{Routes: n.router.Routes, Dispatcher: n.router.Dispatcher, Coordinator: n.recovery, Peers: n.peerPool, Now: n.clock.Now})
	healthpb.RegisterHealthServer(server, n.health)
	n.health.SetServingStatus("", healthpb.HealthCheckResponse_SERVING)
	n.startServer("gRPC", func() error { return server.Serve(n.ports.GRPC) }, func() {
		var wg sync.WaitGroup
		wg.Go(n.httpServer.Stop)
		ctx, cancel := context.WithTimeout(context.Background(), listen.DrainTimeout)
		wg.Go(func() { server.GracefulStop(); cancel() })
		wg.Go(func() { framed.Drain(listen.DrainTimeout) })
		<-ctx.Done()
		server.Stop()
		wg.Wait()
	})
}

// startServer runs serve in a goroutine, and adds a step that calls stop and waits for serve to return.
func (n *Node) startServer(port string, serve func() error, stop func()) {
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := serve(); err != nil && !n.isStopping.Load() {
			n.cfg.Logger.Error("a port has stopped serving", "port", port, "error", err)
		}
	})
	n.deferStop(func() { stop(); wg.Wait() })
}

func newHealthServer() *health.Server {
	server := health.NewServer()
	server.SetServingStatus("", healthpb.HealthCheckResponse_NOT_SERVING)
	return server
}
