// Package cluster runs one node of a cluster. It wires the node's components together, starts them in
// order, and stops them in reverse order. Imports among its packages run one way:
//
//	cluster -> launcher, monitoring -> reconciler -> coordinator/planner, dircache, datadir
//	cluster -> bootstrap -> listen, membership, coordinator, datadir
//	cluster -> recovery -> coordinator, dircache
//	cluster -> clocksync, peerclient, admin
//	admin, coordinator, launcher -> mover
//
// A node locks its data directory, joins or creates a cluster, starts its router and its replicas, and
// from then on reconciles them with the layout that the coordinator publishes.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/health"

	"github.com/playshard/playshard/cluster/bootstrap"
	"github.com/playshard/playshard/cluster/clocksync"
	"github.com/playshard/playshard/cluster/datadir"
	"github.com/playshard/playshard/cluster/dircache"
	"github.com/playshard/playshard/cluster/launcher"
	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/cluster/membership"
	"github.com/playshard/playshard/cluster/reconciler"
	"github.com/playshard/playshard/cluster/recovery"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router"
)

// Node is one running member of a cluster.
type Node struct {
	cfg Config

	// These are set before the peer and HTTP ports serve.
	dir          *datadir.Dir
	clock        clocksync.LocalClock
	ports        *listen.Ports
	members      *membership.MemberRegistry
	bootstrapper *bootstrap.Bootstrapper
	peerServices *listen.ServiceRegistry
	health       *health.Server
	httpServer   *listen.HTTPServer

	// These are set once the node belongs to a cluster. A handler may read them only after it has seen
	// isServing, or has been admitted by peerServices.
	peerPool    *wire.Pool // The control plane's one connection to each node.
	directories *dircache.Cache
	host        *launcher.Host
	recovery    *recovery.QuorumRecovery
	router      *router.Router
	reconciler  *reconciler.Reconciler

	isServing  atomic.Bool
	isStopping atomic.Bool
	failure    chan error // Receives why the node must stop, apart from a failure of its logs.
	stopSteps  []func() error
	stopOnce   sync.Once
}

// Start runs a node, and returns once it belongs to a cluster and listens. A new node waits for
// the other initial members until ctx ends; ctx does not affect a node that has started.
func Start(ctx context.Context, cfg Config) (*Node, error) {
	cfg = cfg.applyDefaults()
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	n := &Node{cfg: cfg, health: newHealthServer(), peerServices: listen.NewServiceRegistry(), failure: make(chan error, 1)}
	if err := n.start(ctx); err != nil {
		return nil, errors.Join(err, n.Abort())
	}
	return n, nil
}

// Self returns the node's name, cluster id and addresses.
func (n *Node) Self() *peerv1.Member { return n.members.Self() }

// Directory returns the directory that the node routes requests by.
func (n *Node) Directory() *peerv1.Directory { return n.router.Routes.Directory() }

// Ready reports whether the node serves, has been synced by the coordinator, and has replicas that
// have all caught up. A rolling restart may then continue with the next node.
func (n *Node) Ready() bool { return n.acceptsLeadership() && n.reconciler.IsCaughtUp() }

func (n *Node) acceptsLeadership() bool {
	return n.isServing.Load() && n.directories.HasSynced() && n.clock.IsSet() && !n.isStopping.Load()
}

// Report returns the state of the node and its replicas.
func (n *Node) Report() *peerv1.NodeReport {
	report := &peerv1.NodeReport{Ready: n.Ready(), AcceptsLeadership: n.acceptsLeadership(), ClockOffsetMs: n.clock.WallOffset().Milliseconds()}
	report.MemoryGroups, report.DurableGroups = uint32(n.cfg.MemoryGroups), uint32(n.cfg.DurableGroups)
	if n.isServing.Load() {
		n.reconciler.FillReport(report)
		report.PartitionLoads = n.measurePartitionLoads()
	}
	return report
}

// Wait returns nil when ctx ends, or an error if the node must stop, as when it cannot write its logs. In
// both cases the caller must still close the node.
func (n *Node) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-n.failure:
		return err
	case <-n.host.Failed():
		return fmt.Errorf("cannot write to %s: %w; free space or repair the disk, and start the node again", n.cfg.Dir, n.host.Err())
	}
}

// Close transfers the groups that the node leads to other nodes, if any accept them, and stops the node.
func (n *Node) Close() error { return n.stop(true) }

// Abort stops the node without transferring leadership, so its groups must hold elections.
func (n *Node) Abort() error { return n.stop(false) }

func (n *Node) stop(transferLeaders bool) (err error) {
	n.stopOnce.Do(func() {
		n.markStopping()
		if transferLeaders {
			n.reconciler.TransferAllLeaders()
		}
		for _, step := range slices.Backward(n.stopSteps) {
			err = errors.Join(err, step())
		}
	})
	return err
}

func (n *Node) markStopping() {
	n.isStopping.Store(true)
	n.health.Shutdown()
}

// deferClose adds a step to stop. The steps run in reverse order.
func (n *Node) deferClose(step func() error) { n.stopSteps = append(n.stopSteps, step) }

// deferStop is deferClose for a step that cannot fail.
func (n *Node) deferStop(step func()) { n.deferClose(func() error { step(); return nil }) }

// startTask runs task in a goroutine, and adds a step that cancels it and waits for it.
func (n *Node) startTask(task func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { task(ctx) })
	n.deferStop(func() { cancel(); wg.Wait() })
}
