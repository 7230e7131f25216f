// Package grpcapi serves the public gRPC API: the stream of calls, and the unary methods of the method table.
package grpcapi

import (
	"context"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/tap"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/api"
)

const (
	// maxRPCs bounds the unary calls and streams that are open on one connection.
	maxRPCs          = 4096
	maxHeaderBytes   = 16 << 10
	handshakeTimeout = 10 * time.Second
	// At least streamWorkers calls can wait for their replies on goroutines whose stacks have grown already.
	streamWorkers = 256
	// A connection that has had no call open for idleTimeout is closed. Clients dial again by themselves.
	idleTimeout = 10 * time.Minute
)

// NewServer returns a server of the public services and of reflection. A stream interceptor in extra must
// be a grpc.ChainStreamInterceptor, so that it runs inside meterStream.
func NewServer(service *api.Service, extra ...grpc.ServerOption) Server {
	options := append(wire.ServerOptions(),
		grpc.StaticStreamWindowSize(streamWindowBytes),
		grpc.ChainStreamInterceptor(meterStream),
		grpc.MaxConcurrentStreams(maxRPCs),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout, Time: wire.StallTimeout, Timeout: handshakeTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.InTapHandle(func(ctx context.Context, info *tap.Info) (context.Context, error) {
			return acceptHeaders(ctx, service, info)
		}),
		grpc.NumStreamWorkers(uint32(max(streamWorkers, 32*runtime.GOMAXPROCS(0)))),
	)
	server := Server{grpc.NewServer(append(options, extra...)...)}
	server.RegisterService(withTableHandlers(pb.MemoryStore_ServiceDesc), &storeService{service: service, connections: map[netip.AddrPort]*connection{}})
	server.RegisterService(withTableHandlers(pb.DataStore_ServiceDesc), pb.UnimplementedDataStoreServer{})
	pb.RegisterBrowserServer(server, browserService{})
	pb.RegisterWatcherServer(server, watchService{})
	pb.RegisterMessagingServer(server, messagingService{})
	pb.RegisterControlServer(server, service.NewControlServer(getSession))
	pb.RegisterDevServer(server, service.NewDevServer(getSession))
	reflection.Register(server)
	return server
}

// serverCall is a call whose headers have been accepted.
type serverCall struct {
	session    *api.Session
	stallTimer *time.Timer // Cancels the call unless its request follows.
	memory     *api.CallMemory

	// These are set by openMemory.
	ctx    context.Context
	reader messageReader

	header   [5]byte // Of the message being read: a compression flag and the length.
	outgoing wire.Outgoing
}

func getServerCall(ctx context.Context) *serverCall { return ctx.Value(serverCallKey{}).(*serverCall) }

type serverCallKey struct{}

// acceptHeaders checks the key before gRPC reads a request, so that a caller without one cannot
// make the node hold any. Health and reflection need no key, and only a watch of health may last.
func acceptHeaders(ctx context.Context, service *api.Service, info *tap.Info) (context.Context, error) {
	var call serverCall
	if strings.HasPrefix(info.FullMethodName, "/playshard.") {
		caller := api.Caller{Addr: getRemoteAddress(ctx).Addr()}
		if secrets := info.Header[pb.KeyHeader]; len(secrets) > 0 {
			caller.Secret = secrets[0]
		}
		var denied *pb.Error
		if call.session, denied = service.Authenticate(caller); denied != nil {
			return ctx, denied
		}
		call.memory = call.session.Memory()
	} else {
		call.memory = new(api.CallMemory)
		call.memory.Init(service.Memory(), 0)
	}
	if info.FullMethodName == grpc_health_v1.Health_Watch_FullMethodName {
		return context.WithValue(ctx, serverCallKey{}, &call), nil
	}
	ctx, cancel := context.WithCancel(ctx)
	call.stallTimer = time.AfterFunc(wire.StallTimeout, cancel)
	return context.WithValue(ctx, serverCallKey{}, &call), nil
}

// getSession returns the caller of a gRPC method. Every handler starts with it.
func getSession(ctx context.Context) *api.Session {
	call := getServerCall(ctx)
	call.stallTimer.Stop()
	return call.session
}

func getRemoteAddress(ctx context.Context) netip.AddrPort {
	if p, ok := peer.FromContext(ctx); ok {
		return convertAddress(p.Addr)
	}
	return netip.AddrPort{}
}

func convertAddress(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	return tcp.AddrPort()
}

type browserService struct {
	pb.UnimplementedBrowserServer
}

func (browserService) ListStructures(ctx context.Context, r *pb.ListStructuresRequest) (*pb.ListStructuresResponse, error) {
	return getSession(ctx).ListStructures(ctx, r)
}

func (browserService) ListItems(ctx context.Context, r *pb.ListItemsRequest) (*pb.Page, error) {
	return getSession(ctx).ListItems(ctx, r)
}
