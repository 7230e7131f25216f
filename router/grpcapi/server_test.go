package grpcapi

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/test/bufconn"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/routertest"
)

func dialFixture(t *testing.T) *grpc.ClientConn {
	listener, server := bufconn.Listen(1<<20), NewServer(routertest.New(t, nil).API)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:///fixture", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestEveryUnaryMethodChecksKeyAndReachesItsHandler(t *testing.T) {
	conn := dialFixture(t)
	withKey := metadata.AppendToOutgoingContext(t.Context(), pb.KeyHeader, routertest.Secret)
	for _, m := range method.All() {
		_, response := m.NewReply()
		assert.Equal(t, pb.Cause_BAD_KEY, pb.ErrorFrom(conn.Invoke(t.Context(), m.FullName(), m.NewRequest(), response)).Cause, m.Name)
		assert.ErrorContains(t, conn.Invoke(withKey, m.FullName(), m.NewRequest(), response), "universe must be a positive number", m.Name)
	}
}

func TestUnaryGetReturnsWhatWasSet(t *testing.T) {
	client := pb.NewMemoryStoreClient(dialFixture(t))
	ctx := metadata.AppendToOutgoingContext(t.Context(), pb.KeyHeader, routertest.Secret)
	_, err := client.HashMapSet(ctx, &pb.SetRequest{Universe: routertest.Universe, Name: "m", Key: "k", Value: "[1]"})
	require.NoError(t, err)
	response, err := client.HashMapGet(ctx, &pb.GetRequest{Universe: routertest.Universe, Name: "m", Key: "k"})
	require.NoError(t, err)
	assert.Equal(t, "[1]", response.GetItem().GetValue())
}
