package peerclient

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
)

// nodeServer responds as node n1 of cluster "a".
type nodeServer struct{ peerv1.UnimplementedNodeServer }

func (nodeServer) GetReport(context.Context, *peerv1.Ack) (*peerv1.NodeReport, error) {
	return &peerv1.NodeReport{Name: "n1", ClusterId: "a"}, nil
}

func (nodeServer) GetDirectory(context.Context, *peerv1.Ack) (*peerv1.Directory, error) {
	return &peerv1.Directory{Layout: &peerv1.Layout{ClusterId: "a"}}, nil
}

func TestClientIgnoresOtherNodeOrClusterAtAddress(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(wire.ServerOptions()...)
	peerv1.RegisterNodeServer(server, nodeServer{})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	pool := wire.NewPool(grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
	}))
	defer pool.Close()

	require.Nil(t, New(pool, "a").GetReport(t.Context(), "n2"))
	for clusterID, isAccepted := range map[string]bool{"a": true, "b": false} {
		client := New(pool, clusterID)
		require.Equal(t, isAccepted, client.GetReport(t.Context(), "n1") != nil)
		directory, err := client.GetDirectory(t.Context(), "n1")
		require.NoError(t, err)
		require.Equal(t, isAccepted, directory != nil)
	}
}
