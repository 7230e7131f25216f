package driver

import (
	"context"
	"sync/atomic"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

type unaryDriver struct {
	nodes    *Nodes
	nextNode atomic.Uint64
}

// NewGRPC returns the GRPC driver. A call to a node that is down fails.
func NewGRPC(target Target) (Driver, error) {
	nodes, err := Connect(target)
	if err != nil {
		return nil, err
	}
	return &unaryDriver{nodes: nodes}, nil
}

func (u *unaryDriver) Do(ctx context.Context, call *pb.Call) (*pb.Reply, error) {
	conns := u.nodes.conns
	return Invoke(ctx, conns[u.nextNode.Add(1)%uint64(len(conns))], call)
}

func (u *unaryDriver) Close() error {
	u.nodes.Close()
	return nil
}
