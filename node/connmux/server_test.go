package connmux

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// startGRPCServer starts a gRPC server of the health service, and returns its address.
func startGRPCServer(t *testing.T, options ...grpc.ServerOption) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(options...)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() { server.Stop(); serving.Wait() })
	return listener.Addr().String()
}

// startEchoServer starts a node of the cluster "ours", which echoes each message.
func startEchoServer(t *testing.T) (*Server, string) {
	server := NewServer(Handler{
		Admit: func(ctx context.Context, clusterID string) error {
			switch clusterID {
			case "ours":
				return nil
			case "unformed":
				<-ctx.Done()
			}
			return errors.New("another cluster")
		},
		Serve: func(_ context.Context, c *wire.FramedConn) {
			for {
				if m := new(peerv1.RaftReply); c.Receive(m) != nil || c.Send(m) != nil {
					return
				}
			}
		},
	})
	t.Cleanup(server.Close)
	return server, startGRPCServer(t, server.Creds(insecure.NewCredentials()))
}

func dialTCP(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func dialConn(t *testing.T, address string) *wire.FramedConn {
	c, err := NewDialer(dialTCP, "ours")(t.Context(), address)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestMessagesRoundTripAndShareNoBuffer(t *testing.T) {
	_, address := startEchoServer(t)
	c := dialConn(t, address)
	texts := []string{"", strings.Repeat("a", wire.MaxFramedMessageBytes-4), "b", strings.Repeat("c", 70_000)}
	replies := make([]peerv1.RaftReply, len(texts))
	for i, text := range texts {
		require.NoError(t, c.Send(&peerv1.RaftReply{Rejection: text}))
		require.NoError(t, c.Receive(&replies[i]))
	}
	for i, text := range texts {
		assert.Equal(t, text, replies[i].Rejection)
	}
}

func TestOversizedMessageClosesConn(t *testing.T) {
	_, address := startEchoServer(t)
	c := dialConn(t, address)
	_ = c.Send(&peerv1.RaftReply{Rejection: strings.Repeat("a", wire.MaxFramedMessageBytes)}) // It may see the close.
	require.Error(t, c.Receive(new(peerv1.RaftReply)))
}

func TestGRPCSharesThePort(t *testing.T) {
	_, address := startEchoServer(t)
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	_, err = grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	require.NoError(t, err)
}

func TestDialRejectedForAnotherCluster(t *testing.T) {
	_, address := startEchoServer(t)
	_, err := NewDialer(dialTCP, "theirs")(t.Context(), address)
	require.Error(t, err)
}

func TestDialEndsWithContext(t *testing.T) {
	_, address := startEchoServer(t)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := NewDialer(func(ctx context.Context, address string) (net.Conn, error) {
		defer cancel()
		return dialTCP(ctx, address)
	}, "unformed")(ctx, address)
	require.Error(t, err)
	require.NotErrorIs(t, err, io.EOF, "the server timed out first")
}

func TestCloseEndsConnsAndRejectsNewOnes(t *testing.T) {
	server, address := startEchoServer(t)
	c := dialConn(t, address)
	server.Close()
	require.Error(t, c.Receive(new(peerv1.RaftReply)))
	_, err := NewDialer(dialTCP, "ours")(t.Context(), address)
	require.Error(t, err)
}
