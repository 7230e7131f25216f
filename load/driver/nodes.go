package driver

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

// Nodes is a gRPC connection to each node. Its calls carry the API key.
type Nodes struct {
	pool  *wire.Pool
	conns []grpc.ClientConnInterface
	// preferredNode is the node that Invoke tries first.
	preferredNode atomic.Int64
}

// Connect returns connections to the target's addresses, which dial on first use.
func Connect(target Target) (*Nodes, error) {
	n := &Nodes{pool: wire.NewPool(wire.WithTLS(target.TLS), wire.WithAPIKey(target.APIKey))}
	for _, addr := range target.Addrs {
		conn, err := n.pool.Conn(addr)
		if err != nil {
			n.Close()
			return nil, err
		}
		n.conns = append(n.conns, conn)
	}
	return n, nil
}

// Invoke makes a call on one node after another, giving each this long, until one serves or rejects
// it. The call must be safe to repeat.
func (n *Nodes) Invoke(ctx context.Context, timeout time.Duration, call func(context.Context, grpc.ClientConnInterface) error) error {
	var err error
	first := int(n.preferredNode.Load())
	for i := range n.conns {
		node := (first + i) % len(n.conns)
		attempt, cancel := context.WithTimeout(ctx, timeout)
		err = call(attempt, n.conns[node])
		cancel()
		if err == nil {
			n.preferredNode.Store(int64(node))
			return nil
		}
		if !pb.ErrorFrom(err).Retryable() {
			break
		}
	}
	return pb.ErrorFrom(err)
}

// Close closes the connections.
func (n *Nodes) Close() { n.pool.Close() }
