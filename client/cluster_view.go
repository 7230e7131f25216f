package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

// clusterView is the client's view of the cluster: the addresses that it knows, and each group's leader.
type clusterView struct {
	cfg     Config
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	routes   atomic.Pointer[routes]
	nextSeed atomic.Uint64 // Rotates among the seeds while no endpoint is up.
	clock    clusterClock
	units    atomic.Int64

	mu        sync.Mutex
	endpoints []*endpoint // Those from Config.Addrs come first.
	clusterID string
}

var errOtherCluster = pb.Unavailablef("a node's advertised address leads to another cluster")

// connectToCluster returns once one of cfg.Addrs has given the placement.
func connectToCluster(ctx context.Context, cfg Config) (*clusterView, error) {
	n := &clusterView{cfg: cfg}
	n.cfg.Addrs = slices.Clone(cfg.Addrs)
	n.ctx, n.cancel = context.WithCancel(context.Background())
	seeds, err := n.addSeeds(cfg.Addrs)
	if err == nil {
		err = waitForFirstHandshake(ctx, seeds)
	}
	if err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

func (n *clusterView) selectTLS(addr string, seed bool) *tls.Config {
	if seed {
		return n.cfg.TLS
	}
	return wire.AdvertisedTLS(n.cfg.TLS, addr, n.cfg.Addrs)
}

func (n *clusterView) getClusterID() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.clusterID
}

func (n *clusterView) dialAddress(addr string, seed bool) (*grpc.ClientConn, error) {
	security := n.selectTLS(addr, seed)
	return grpc.NewClient("passthrough:///"+addr, append(wire.DialOptions(), wire.WithTLS(security), wire.WithAPIKey(n.cfg.APIKey))...)
}

func (n *clusterView) addSeeds(addrs []string) ([]*endpoint, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, addr := range addrs {
		if _, err := n.ensureEndpoint(addr, true); err != nil {
			return nil, newErrorf(pb.Status_InvalidRequest, "address %q: %w", addr, err)
		}
	}
	return slices.Clone(n.endpoints), nil
}

// waitForFirstHandshake waits for the first handshake that succeeds. If all fail, it prefers a rejection to a
// connection error.
func waitForFirstHandshake(ctx context.Context, seeds []*endpoint) error {
	results := make(chan error, len(seeds))
	var addrs []string
	for _, e := range seeds {
		e.startHandshakeLoop(results)
		addrs = append(addrs, e.addr)
	}
	var failure *pb.Error
	for range seeds {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-results:
			if err == nil {
				return nil
			}
			if failure == nil || failure.Retryable() {
				failure = pb.ErrorFrom(err)
			}
		}
	}
	if failure.Status == pb.Status_InternalError {
		failure.Message = fmt.Sprintf("no node answers at %s: %s", strings.Join(addrs, ", "), failure.Message)
	}
	return newError(failure)
}

func (n *clusterView) close() {
	n.mu.Lock()
	n.cancel()
	n.mu.Unlock()
	n.running.Wait()
}

// ensureEndpoint finds or adds an endpoint. The caller holds n.mu.
func (n *clusterView) ensureEndpoint(addr string, seed bool) (*endpoint, error) {
	if i := slices.IndexFunc(n.endpoints, func(e *endpoint) bool { return e.addr == addr }); i >= 0 {
		return n.endpoints[i], nil
	}
	e, err := newEndpoint(n, addr, seed)
	if err != nil {
		return nil, err
	}
	n.endpoints = append(n.endpoints, e)
	if !seed {
		e.startHandshakeLoop(nil)
	}
	return e, nil
}

// applyPlacement installs the placement that from returned. The configured addresses define the cluster: an
// advertised one, such as 127.0.0.1:7410 from inside a container, may reach any host from here.
func (n *clusterView) applyPlacement(from *endpoint, p *pb.Placement) error {
	if len(p.PartitionGroups) == 0 || int(slices.Max(p.PartitionGroups)) >= len(p.Leaders) {
		return pb.Unavailablef("the node has no placement yet")
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := errors.Join(n.ctx.Err(), from.ctx.Err()); err != nil {
		return err
	}
	if p.ClusterId != n.clusterID {
		if !from.seed {
			return errOtherCluster
		}
		n.clusterID = p.ClusterId
		n.closeAdvertised(nil)
	}
	n.clock.recordTime(p.NowMs)
	n.closeAdvertised(p.Nodes)
	n.routes.Store(n.buildRoutes(p))
	return nil
}

// closeAdvertised closes the advertised endpoints, but for those of the nodes to keep.
func (n *clusterView) closeAdvertised(keep []*pb.Placement_Node) {
	n.endpoints = slices.DeleteFunc(n.endpoints, func(e *endpoint) bool {
		if e.seed || slices.ContainsFunc(keep, func(node *pb.Placement_Node) bool { return node.Address == e.addr }) {
			return false
		}
		e.close()
		return true
	})
}
