package client_test

import (
	"cmp"
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// proxyAction is what a faultProxy does with a call or a reply.
type proxyAction int

const (
	actionForward proxyAction = iota
	actionDrop
	actionResetStream // Ends the stream.
)

// faultProxy is a gRPC proxy for one real node, with hooks that inject faults. It replaces every node's advertised
// address, as if the nodes were behind NAT.
type faultProxy struct {
	pb.UnimplementedMemoryStoreServer
	grpc_health_v1.UnimplementedHealthServer

	addr           string
	node           pb.MemoryStoreClient
	advertised     string
	paused         atomic.Bool
	handshakeCount atomic.Int64
	callHook       atomic.Pointer[func(*pb.Call) proxyAction]
	replyHook      atomic.Pointer[func(*pb.Reply) proxyAction]
}

// startProxy advertises its own address if it is given none.
func startProxy(t *testing.T, c *clustertest.Cluster, node int, advertised string) *faultProxy {
	listener := listenOnLoopback(t)
	g := &faultProxy{addr: listener.Addr().String(), node: pb.NewMemoryStoreClient(c.Conn(node))}
	g.advertised = cmp.Or(advertised, g.addr)
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	pb.RegisterMemoryStoreServer(server, g)
	grpc_health_v1.RegisterHealthServer(server, g)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(serving.Wait)
	t.Cleanup(server.Stop)
	return g
}

func listenOnLoopback(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// newUnresponsiveAddress accepts connections and never responds, like one whose packets are dropped.
func newUnresponsiveAddress(t *testing.T) string { return listenOnLoopback(t).Addr().String() }

func (g *faultProxy) setCallHook(hook func(*pb.Call) proxyAction)   { g.callHook.Store(&hook) }
func (g *faultProxy) setReplyHook(hook func(*pb.Reply) proxyAction) { g.replyHook.Store(&hook) }

func (g *faultProxy) hangIfPaused(ctx context.Context) error {
	if g.paused.Load() {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (g *faultProxy) Check(ctx context.Context, _ *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	return &grpc_health_v1.HealthCheckResponse{}, g.hangIfPaused(ctx)
}

func (g *faultProxy) GetPlacement(ctx context.Context, request *pb.GetPlacementRequest) (*pb.Placement, error) {
	if err := g.hangIfPaused(ctx); err != nil {
		return nil, err
	}
	g.handshakeCount.Add(1)
	placement, err := g.node.GetPlacement(ctx, request)
	for _, node := range placement.GetNodes() {
		node.Address = g.advertised
	}
	return placement, err
}

func (g *faultProxy) Stream(outer pb.MemoryStore_StreamServer) error {
	inner, err := g.node.Stream(outer.Context())
	if err != nil {
		return err
	}
	failed := make(chan error, 2)
	go func() {
		failed <- relayFrames(outer.Recv, inner.Send, func(f *pb.CallFrame) error { return filterMessages(g, &f.Calls, g.callHook.Load()) })
	}()
	go func() {
		failed <- relayFrames(inner.Recv, outer.Send, func(f *pb.ReplyFrame) error { return filterMessages(g, &f.Replies, g.replyHook.Load()) })
	}()
	return <-failed
}

func relayFrames[F any](recv func() (F, error), send, edit func(F) error) error {
	for {
		frame, err := recv()
		if err == nil {
			err = edit(frame)
		}
		if err == nil {
			err = send(frame)
		}
		if err != nil {
			return err
		}
	}
}

func filterMessages[M any](g *faultProxy, messages *[]M, hook *func(M) proxyAction) (err error) {
	*messages = slices.DeleteFunc(*messages, func(m M) bool {
		if g.paused.Load() || hook == nil {
			return g.paused.Load()
		}
		v := (*hook)(m)
		if v == actionResetStream {
			err = status.Error(codes.Internal, "the stream was reset")
		}
		return v != actionForward
	})
	return err
}
