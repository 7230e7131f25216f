// Package transport carries the RPCs of many raft groups between nodes.
//
// It also does what hashicorp/raft does not: it checks the recipient of each RPC, withholds the votes that
// could break a read lease, sends idle followers the commit index, and keeps a replica from replacing its
// log with a snapshot that it does not need.
package transport

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/node/connmux"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
)

// Network is a node's end of the transport, shared by its replicas.
type Network struct {
	timeout        time.Duration // Raft's heartbeat timeout, from which every deadline follows.
	startedAt      time.Time
	pressure       atomic.Int32
	memoryCritical atomic.Bool
	spareDiskBytes atomic.Int64 // Zero while it is not known.

	// Snapshots and large entries go over gRPC, and everything else over framed connections, so that
	// nothing small queues behind them.
	bulkConns            *wire.Pool
	dialConn             connmux.Dialer
	framedPool, bulkPool *pool
	cancel               context.CancelFunc

	mu        sync.RWMutex
	endpoints map[string]*Endpoint // By group.
}

// New returns a network that dials nodes by name.
func New(dial []grpc.DialOption, dialConn connmux.Dialer, heartbeatTimeout time.Duration) *Network {
	ctx, cancel := context.WithCancel(context.Background())
	n := &Network{
		timeout:   heartbeatTimeout,
		startedAt: time.Now(),
		bulkConns: wire.NewPool(dial...),
		dialConn:  dialConn,
		cancel:    cancel,
		endpoints: map[string]*Endpoint{},
	}
	n.framedPool, n.bulkPool = newPool(ctx, n.dialFramedConn), newPool(ctx, n.dialBulkStream)
	return n
}

// Register adds the Raft service to a server. Peers keep their streams open, so the server has to be
// ended with Stop: GracefulStop would wait for them.
func (n *Network) Register(server grpc.ServiceRegistrar) {
	peerv1.RegisterRaftServer(server, service{network: n})
}

// SetResourcePressure sets the resource that is low on this node. Its replicas report it to their leaders.
func (n *Network) SetResourcePressure(pressure peerv1.ResourcePressure) {
	n.pressure.Store(int32(pressure))
}

// SetSpareDiskBytes sets the node's free disk space above its reserve. Its replicas report it to their leaders.
func (n *Network) SetSpareDiskBytes(bytes int64) { n.spareDiskBytes.Store(max(bytes, 1)) }

// SpareDiskBytes returns what was last set, or a huge number if the file system does not report its free space.
func (n *Network) SpareDiskBytes() int64 { return cmp.Or(n.spareDiskBytes.Load(), 1<<60) }

// ResourcePressure returns what was last set.
func (n *Network) ResourcePressure() peerv1.ResourcePressure {
	return peerv1.ResourcePressure(n.pressure.Load())
}

// Close closes the connections. The endpoints must be closed first.
func (n *Network) Close() {
	n.cancel()
	n.bulkConns.Close()
}

// findEndpoint returns the endpoint that request is addressed to. Raft would accept any request, and so let a
// wiped replica respond for the one that it replaced.
func (n *Network) findEndpoint(request *peerv1.RaftRequest) (*Endpoint, error) {
	n.mu.RLock()
	e := n.endpoints[request.GetGroup()]
	n.mu.RUnlock()
	if e == nil || e.id != request.GetTo() {
		return nil, fmt.Errorf("replica %q of group %q is not running here", request.GetTo(), request.GetGroup())
	}
	if e.epoch != request.GetEpoch() {
		return nil, fmt.Errorf("group %q is in epoch %d here, not %d", e.group, e.epoch, request.GetEpoch())
	}
	return e, nil
}

type service struct {
	peerv1.UnimplementedRaftServer
	network *Network
}

func (s service) Exchange(stream peerv1.Raft_ExchangeServer) error {
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		if err := stream.Send(encodeRejection(s.network.handleRequest(stream.Context(), request))); err != nil {
			return err
		}
	}
}

// ServeConn serves the requests on conn until it fails.
func (n *Network) ServeConn(ctx context.Context, conn *wire.FramedConn) {
	for {
		request := new(peerv1.RaftRequest)
		if conn.Receive(request) != nil || conn.Send(encodeRejection(n.handleRequest(ctx, request))) != nil {
			return
		}
	}
}

func (n *Network) handleRequest(ctx context.Context, request *peerv1.RaftRequest) (*peerv1.RaftReply, error) {
	e, err := n.findEndpoint(request)
	if err != nil {
		return nil, err
	}
	return e.handleRequest(ctx, request)
}

func encodeRejection(reply *peerv1.RaftReply, err error) *peerv1.RaftReply {
	if err != nil {
		return &peerv1.RaftReply{Rejection: err.Error()}
	}
	return reply
}

func decodeRejection(reply *peerv1.RaftReply, err error) (*peerv1.RaftReply, error) {
	if rejection := reply.GetRejection(); rejection != "" {
		return nil, fmt.Errorf("the peer rejected the request: %s", rejection)
	}
	return reply, err
}
