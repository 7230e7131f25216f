package wire

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const testTimeout = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// callHandler responds to one call.
type callHandler func(ctx context.Context, call *pb.Call, respond func(*pb.Reply))

// fixture is a gRPC server that runs Serve, and a connection to it.
type fixture struct {
	pb.UnimplementedMemoryStoreServer
	grpc_health_v1.UnimplementedHealthServer

	handle       callHandler
	stallTimeout time.Duration
	server       *grpc.Server
	conn         *grpc.ClientConn

	paused           atomic.Bool // Health checks hang.
	healthCheckCount atomic.Int64
	streams          chan context.CancelFunc // Ends each stream that was opened.
	served           chan error              // What each Serve returned.
}

func newFixture(t *testing.T, stallTimeout time.Duration, handle callHandler) *fixture {
	r := &fixture{handle: handle, stallTimeout: stallTimeout, streams: make(chan context.CancelFunc, 100), served: make(chan error, 100)}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r.server = grpc.NewServer(append(ServerOptions(), grpc.MaxRecvMsgSize(MaxRequestBytes))...)
	pb.RegisterMemoryStoreServer(r.server, r)
	grpc_health_v1.RegisterHealthServer(r.server, r)
	go func() { _ = r.server.Serve(listener) }()
	t.Cleanup(r.server.Stop)

	pool := NewPool(grpc.WithTransportCredentials(insecure.NewCredentials()))
	t.Cleanup(pool.Close)
	r.conn, err = pool.Conn(listener.Addr().String())
	require.NoError(t, err)
	return r
}

func (r *fixture) Stream(stream pb.MemoryStore_StreamServer) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	r.streams <- cancel
	err := Serve(ctx, Link[*pb.Reply, *pb.Call]{
		Send: func(replies []*pb.Reply) error { return stream.Send(&pb.ReplyFrame{Replies: replies}) },
		Recv: func() ([]*pb.Call, error) {
			var calls []*pb.Call
			err := stream.RecvMsg(&Frame{OnMessage: func(encoded []byte) error {
				calls = append(calls, new(pb.Call))
				return Unmarshal(encoded, calls[len(calls)-1])
			}})
			return calls, err
		},
	}, func(ctx context.Context, calls []*pb.Call, respond func(*pb.Reply)) {
		for _, call := range calls {
			r.handle(ctx, call, func(reply *pb.Reply) {
				reply.Id = call.Id
				respond(reply)
			})
		}
	}, r.stallTimeout)
	r.served <- err
	return err
}

func (r *fixture) Check(ctx context.Context, _ *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	r.healthCheckCount.Add(1)
	if r.paused.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return &grpc_health_v1.HealthCheckResponse{}, nil
}

type testPipe = Pipe[*pb.Call, *pb.Reply]

func (r *fixture) newPipe(t *testing.T) *testPipe {
	p := NewPipe(r.conn, func(ctx context.Context) (Link[*pb.Call, *pb.Reply], error) {
		stream, err := pb.NewMemoryStoreClient(r.conn).Stream(ctx)
		return Link[*pb.Call, *pb.Reply]{
			Send: func(calls []*pb.Call) error { return stream.Send(&pb.CallFrame{Calls: calls}) },
			Recv: func() ([]*pb.Reply, error) {
				frame, err := stream.Recv()
				return frame.GetReplies(), err
			},
		}, err
	})
	t.Cleanup(p.Close)
	return p
}

func newCall(text string) *pb.Call {
	return &pb.Call{Request: &pb.Call_HashMapGet{HashMapGet: &pb.GetRequest{Key: text}}}
}

func echoKey(_ context.Context, call *pb.Call, respond func(*pb.Reply)) {
	respond(&pb.Reply{Leader: call.GetHashMapGet().GetKey()})
}

// newDeferringHandler echoes every call except "hold". For that call it sends deferred a function that responds.
func newDeferringHandler(deferred chan<- func()) callHandler {
	return func(ctx context.Context, call *pb.Call, respond func(*pb.Reply)) {
		if call.GetHashMapGet().GetKey() == "hold" {
			deferred <- func() { echoKey(ctx, call, respond) }
		} else {
			echoKey(ctx, call, respond)
		}
	}
}

type callResult struct {
	text string
	err  error
}

func sendText(p *testPipe, text string) <-chan callResult {
	done := make(chan callResult, 1)
	p.Send(newCall(text), func(reply *pb.Reply, err error) { done <- callResult{reply.GetLeader(), err} })
	return done
}
