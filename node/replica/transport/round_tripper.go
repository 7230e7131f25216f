package transport

import (
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
)

// The delay between two dials of a node doubles from minRedialDelay to maxRedialDelay.
const (
	minRedialDelay = 25 * time.Millisecond
	maxRedialDelay = 400 * time.Millisecond
)

// roundTripper sends a request to one node and returns the reply.
type roundTripper func(*peerv1.RaftRequest) (*peerv1.RaftReply, error)

// dialFunc blocks until it has connected to node. The roundTripper is valid until ctx ends.
type dialFunc func(ctx context.Context, node string) (roundTripper, error)

func (n *Network) dialBulkStream(ctx context.Context, node string) (roundTripper, error) {
	conn, err := n.bulkConns.Conn(node)
	if err != nil {
		return nil, err
	}
	stream, err := peerv1.NewRaftClient(conn).Exchange(ctx, grpc.WaitForReady(true))
	if err != nil {
		return nil, err
	}
	return func(request *peerv1.RaftRequest) (*peerv1.RaftReply, error) {
		if err := stream.Send(request); err != nil {
			return nil, err
		}
		return stream.Recv()
	}, nil
}

func (n *Network) dialFramedConn(ctx context.Context, node string) (roundTripper, error) {
	backoff := concurrency.Backoff{Min: minRedialDelay, Max: maxRedialDelay}
	for {
		conn, err := n.dialConn(ctx, node)
		switch {
		case err == nil:
			context.AfterFunc(ctx, conn.Close)
			return newFramedRoundTripper(conn), nil
		case !concurrency.Sleep(ctx, backoff.NextDelay()):
			return nil, err
		}
	}
}

func newFramedRoundTripper(conn *wire.FramedConn) roundTripper {
	return func(request *peerv1.RaftRequest) (*peerv1.RaftReply, error) {
		if err := conn.Send(request); err != nil {
			return nil, err
		}
		reply := new(peerv1.RaftReply)
		if err := conn.Receive(reply); err != nil {
			return nil, err
		}
		return reply, nil
	}
}
