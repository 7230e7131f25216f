package test

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

func TestFramedConnectionHasKeysAndLimitsOfStream(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Nodes: 1})
	placement, err := newUnaryStore(t, c, 0).GetPlacement(t.Context(), &pb.GetPlacementRequest{})
	require.NoError(t, err)
	openConn := func(clusterID, secret string) (*wire.FramedConn, error) {
		socket, err := net.Dial("tcp", c.Nodes[0].GRPC)
		require.NoError(t, err)
		t.Cleanup(func() { _ = socket.Close() })
		return wire.OpenFramedConn(t.Context(), socket, clusterID, secret)
	}
	receiveReply := func(conn *wire.FramedConn) (*pb.Reply, error) {
		frame := new(pb.ReplyFrame)
		for len(frame.Replies) == 0 { // A heartbeat has none.
			if err := conn.Receive(frame); err != nil {
				return nil, err
			}
		}
		return frame.Replies[0], nil
	}
	sendSet := func(conn *wire.FramedConn, value string) (*pb.Reply, error) {
		set := &pb.SetRequest{Universe: 1, Name: "m", Key: "k", Value: value}
		if err := conn.Send(&pb.CallFrame{Calls: []*pb.Call{{Id: 1, Request: &pb.Call_HashMapSet{HashMapSet: set}}}}); err != nil {
			return nil, err
		}
		return receiveReply(conn)
	}

	for _, handshake := range [][2]string{{"another", c.APIKey}, {placement.ClusterId, "wrong"}, {placement.ClusterId, ""}} {
		_, err := openConn(handshake[0], handshake[1])
		require.Error(t, err, handshake)
	}

	conn, err := openConn(placement.ClusterId, c.APIKey)
	require.NoError(t, err)
	reply, err := sendSet(conn, "1")
	require.NoError(t, err)
	require.Nil(t, reply.GetError())
	_, err = sendSet(conn, strings.Repeat("1", wire.MaxRequestBytes))
	require.Error(t, err, "an oversized frame closes the connection")

	control := pb.NewControlClient(c.Conn(0))
	created, err := control.CreateKey(t.Context(), &pb.CreateKeyRequest{Key: &pb.ApiKey{
		Name: "reader", Universes: []int64{1}, Permissions: []string{string(pb.PermitBrowse)},
	}})
	require.NoError(t, err)
	conn, err = openConn(placement.ClusterId, created.Secret)
	require.NoError(t, err)
	reply, err = sendSet(conn, "1")
	require.NoError(t, err)
	require.Contains(t, reply.GetError().GetMessage(), "lacks the permission")
	_, err = control.RevokeKey(t.Context(), &pb.RevokeKeyRequest{Id: created.Key.Id})
	require.NoError(t, err)
	_, err = receiveReply(conn)
	require.Error(t, err, "revoking the key closes the connection")
}
