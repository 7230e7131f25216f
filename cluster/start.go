package cluster

import (
	"context"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/cluster/admin"
	"github.com/playshard/playshard/cluster/clocksync"
	"github.com/playshard/playshard/cluster/coordinator"
	"github.com/playshard/playshard/cluster/dircache"
	"github.com/playshard/playshard/cluster/launcher"
	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/cluster/monitoring"
	"github.com/playshard/playshard/cluster/peerclient"
	"github.com/playshard/playshard/cluster/reconciler"
	"github.com/playshard/playshard/cluster/recovery"
	"github.com/playshard/playshard/node/connmux"
	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router"
	"github.com/playshard/playshard/router/opencloud"
	"github.com/playshard/playshard/router/usage"
)

// start starts the components in order. Each adds the step that stops it.
func (n *Node) start(ctx context.Context) error {
	if err := n.openDirAndPorts(); err != nil {
		return err
	}
	peerTLS, err := n.prepareBootstrap()
	if err != nil {
		return err
	}
	stopPeerServer := n.servePeers(peerTLS)
	n.serveHTTP()
	if err := n.joinCluster(ctx); err != nil {
		return err
	}
	monitor, err := n.startComponents(ctx)
	if err != nil {
		return err
	}
	n.deferStop(stopPeerServer) // Its handlers must return before the components stop.

	n.startRequestMeter()
	n.httpServer.SetHandlers(opencloud.Handler(n.router.API, n.cfg.computeConnectionLimits().HTTP), monitor)
	n.isServing.Store(true)
	n.peerServices.Open(n.dir.Identity().ClusterID)
	n.serveClients()

	n.startTask(n.reconciler.RunControllers)
	n.startTask(n.reconciler.RunBalancer)
	n.startTask(func(ctx context.Context) { n.bootstrapper.WatchRollback(ctx, n.reconciler) })
	n.startTask(n.failIfClusterIsDuplicate)
	n.startTask(n.recovery.Run)
	return nil
}

// startComponents starts what a member of a cluster runs, from the last directory that the node saved.
func (n *Node) startComponents(ctx context.Context) (*monitoring.Monitor, error) {
	directory, err := n.dir.ReadLatestDirectory()
	if err != nil {
		return nil, err
	}
	n.directories = dircache.New(directory, n.dir.SaveDirectory)
	n.peerPool = wire.NewPool(n.buildDialOptions()...)
	n.deferStop(n.peerPool.Close)
	peers, meter := peerclient.New(n.peerPool, n.dir.Identity().ClusterID), usage.NewMeter()

	n.startClockSync(ctx, peers)
	if err := n.openHost(); err != nil {
		return nil, err
	}
	n.connectToCoordinator(peers)
	n.startRouter(meter)
	if err := n.startReplicas(peers); err != nil {
		return nil, err
	}
	n.directories.Subscribe(n.forgetRemovedMembers)
	return n.startMonitor(meter)
}

// buildDialOptions returns options that dial nodes by name. Each call carries the cluster id, because a node
// of another cluster may have taken over an address.
func (n *Node) buildDialOptions() []grpc.DialOption {
	return append(n.members.DialOptions(), grpc.WithAuthority(n.dir.Identity().ClusterID))
}

// startClockSync waits for the first round, so that a node which can reach its cluster never serves with its
// own wall clock.
func (n *Node) startClockSync(ctx context.Context, peers *peerclient.Client) {
	synchronizer := &clocksync.Synchronizer{
		Node: n.cfg.Name, Clock: n.clock, Layout: n.directories.Layout,
		ReadPeerClock: peers.ReadClock, SaveTime: n.dir.SaveClusterTime, Logger: n.cfg.Logger,
	}
	synchronizer.RunRound(ctx)
	n.startTask(synchronizer.Run)
}

func (n *Node) openHost() (err error) {
	n.host, err = launcher.OpenHost(n.dir, n.directories.Layout(), replica.HostConfig{
		Dial:             n.buildDialOptions(),
		DialConn:         connmux.NewDialer(n.members.Dial, n.dir.Identity().ClusterID),
		FsyncAll:         n.cfg.FsyncAll,
		HeartbeatTimeout: n.cfg.HeartbeatTimeout,
		SnapshotBytes:    n.cfg.SnapshotBytes,
		Boot:             n.cfg.getBootID(),
		MemoryLimit:      n.cfg.MemoryLimit,
		WallClock:        n.cfg.Now,
		LogFS:            n.cfg.LogFS,
		Logger:           n.cfg.Logger,
	})
	if err != nil {
		return err
	}
	n.deferClose(n.host.Close)
	n.host.Register(n.peerServices)
	admin.RegisterPeer(n.peerServices, n.host.Host)
	return nil
}

func (n *Node) connectToCoordinator(peers *peerclient.Client) {
	remote := coordinator.NewRemote(func() []string { return n.directories.Layout().Coordinator.Nodes() }, n.peerPool, n.cfg.HeartbeatTimeout)
	n.deferStop(remote.Close)
	n.recovery = &recovery.QuorumRecovery{
		Node: n.cfg.Name, Coordinator: remote, Directories: n.directories, Peers: peers,
		Members: n.members.Members, Now: n.clock.Now, Logger: n.cfg.Logger,
	}
}

func (n *Node) startRouter(observer router.Observer) {
	n.router = router.New(router.Config{
		Node:        n.cfg.Name,
		Directory:   n.directories.Latest(),
		Coordinator: n.recovery,
		Observer:    observer,
		Memory:      n.host.Memory(),
		Dial:        n.buildDialOptions(),
		Peers:       n.peerPool,
		Address:     func(node string) string { return n.members.Lookup(node).GetGrpc() },
		Clock:       n.clock.Clock,
		Dev:         n.cfg.Dev,
		Logger:      n.cfg.Logger,
	})
	n.deferStop(n.router.Close)
	n.router.RegisterPeer(n.peerServices)
	// The router subscribes before the reconciler, so it knows a new group before that group's replica starts.
	n.directories.Subscribe(func(_, latest *peerv1.Directory) { n.router.Routes.SetDirectory(latest) })
}

func (n *Node) startReplicas(peers *peerclient.Client) error {
	initial := n.bootstrapper.InitialDirectory()
	n.reconciler = reconciler.New(reconciler.Config{
		Node:          n.cfg.Name,
		Incarnation:   func() string { return n.dir.Identity().Incarnation },
		InitialLayout: initial.Layout,
		Directories:   n.directories,
		Host:          n.host.Host,
		Manifest:      n.host.Manifest,
		Coordinator:   peerv1.NewCoordinatorClient(n.recovery.Coordinator),
		GetReport:     peers.GetReport,
		CatchUpGrace:  2 * n.cfg.HeartbeatTimeout,
		Clock:         n.clock.Clock,
		Logger:        n.cfg.Logger,
		Launcher: &launcher.Launcher{
			Host: n.host.Host, Router: n.router, Directories: n.directories, InitialDirectory: initial, Peers: n.peerPool,
			Services:     listen.NewReplaceableServices(n.peerServices, pb.Control_ServiceDesc, peerv1.Coordinator_ServiceDesc, peerv1.Broker_ServiceDesc),
			ReplaceAfter: n.cfg.ReplaceAfter, Members: n.members.Members, Clock: n.clock.Clock, Logger: n.cfg.Logger,
		},
	})
	n.deferClose(n.reconciler.Close)
	return n.reconciler.StartReplicas()
}

func (n *Node) startMonitor(meter *usage.Meter) (*monitoring.Monitor, error) {
	monitor, err := monitoring.Start(monitoring.Config{
		UsageDir: n.dir.UsagePath(), Meter: meter, Messaging: n.router.Messaging, API: n.router.API, Directories: n.directories, Replicas: n.reconciler,
		Memory: n.host.Memory(), Peers: n.peerPool, AlertWebhook: n.cfg.AlertWebhook, IsReady: n.Ready,
		Clock: n.clock.Clock, Monotonic: n.cfg.Monotonic, Logger: n.cfg.Logger, ListOtherNodes: n.members.ListPeers,
	})
	if err != nil {
		return nil, err
	}
	n.deferClose(monitor.Close)
	monitor.Register(n.peerServices)
	return monitor, nil
}
