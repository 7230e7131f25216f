// Package launcher starts a replica of each kind of group with its state machine, and connects it to the
// node's router or peer port. Package reconciler decides when.
package launcher

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/playshard/playshard/cluster/broker"
	"github.com/playshard/playshard/cluster/coordinator"
	"github.com/playshard/playshard/cluster/dircache"
	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/cluster/mover"
	"github.com/playshard/playshard/cluster/reconciler"
	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/datastore"
	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/node/storegroup"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router"
	"github.com/playshard/playshard/router/routing"
)

// Launcher implements reconciler.Launcher.
type Launcher struct {
	Host   *replica.Host
	Router *router.Router
	// Services serves the coordinator and the broker while this node has a replica of the coordinator.
	Services         *listen.ReplaceableServices
	Directories      *dircache.Cache
	InitialDirectory *peerv1.Directory
	Peers            *wire.Pool
	Clock            *clustertime.Clock
	Logger           *slog.Logger

	// These are passed to coordinator.Config.
	ReplaceAfter time.Duration
	Members      func() []*peerv1.Member
}

// StartStoreGroup starts a replica of the memory or durable group that has index in the layout.
func (l *Launcher) StartStoreGroup(index int, cfg replica.Config) (*reconciler.Replica, error) {
	group, routed, err := l.startStore(index, cfg)
	if err != nil {
		return nil, err
	}
	source := mover.NewSource(group, l.Router.Dispatcher, l.Router.Admission)
	return &reconciler.Replica{
		Replica: group.Replica, GroupID: cfg.Group, Self: cfg.Self, Epoch: cfg.Epoch, Store: group,
		TransferLeadership: func(ctx context.Context, to string) error {
			return l.Router.Admission.TransferLeadership(ctx, index, to, func() error { return group.TransferLeadership(ctx, to) })
		},
		SetServing: func(isServing bool) {
			if isServing {
				l.Router.Routes.SetGroup(index, routed)
			} else {
				l.Router.Routes.SetGroup(index, repairGuard{group})
			}
		},
		Stop: func() error {
			l.Router.Routes.SetGroup(index, nil)
			source.Close()
			return group.Close()
		},
	}, nil
}

// startStore also returns the group as the router uses it.
func (l *Launcher) startStore(index int, cfg replica.Config) (*storegroup.Group, routing.Group, error) {
	if !l.Directories.Layout().IsDurable(index) {
		group, err := storegroup.Start(l.Host, cfg, l.Clock)
		return group, group, err
	}
	store := datastore.New()
	store.SetPartitionCount(len(l.Directories.Layout().PartitionGroups))
	group, err := storegroup.StartDurable(l.Host, cfg, l.Clock, store)
	return group, routing.DurableGroup{Group: group, ListUnpropagated: store.ListUnpropagated}, err
}

// StartCoordinator also starts the broker that runs beside the replica.
func (l *Launcher) StartCoordinator(cfg replica.Config, directory *peerv1.Directory) (*reconciler.Replica, error) {
	cfg.Durable = true
	var recoveryDirectory *peerv1.Directory
	if directory.RescuedVersion != 0 {
		recoveryDirectory = directory
	}
	c, err := coordinator.Start(coordinator.Config{
		Host:              l.Host,
		Replica:           cfg,
		InitialDirectory:  l.InitialDirectory,
		RecoveryDirectory: recoveryDirectory,
		ReplaceAfter:      l.ReplaceAfter,
		Groups:            l.Router.Dispatcher,
		Members:           l.Members,
		Peers:             l.Peers,
		Clock:             l.Clock,
		Logger:            l.Logger,
	})
	if err != nil {
		return nil, err
	}
	running := &reconciler.Replica{
		Replica: c.Replica, GroupID: cfg.Group, Self: cfg.Self, Epoch: cfg.Epoch, TransferLeadership: c.TransferLeadership, SetServing: func(bool) {},
		ListMoves: c.ListMoves,
	}
	b := broker.New(broker.Config{
		Leading:               running.GetLeaderTerm,
		Leader:                c.Leader,
		Nodes:                 func() []string { return l.Directories.Layout().Nodes },
		GetDeletionGeneration: func(universe int64) uint64 { return findLastDeletion(l.Router.Routes.Directory(), universe) },
		Peers:                 l.Peers,
		Now:                   l.Clock.Monotonic,
		Logger:                l.Logger,
	})
	c.Register(l.Services)
	b.Register(l.Services)
	running.Stop = func() error {
		l.Services.UnregisterAll()
		b.Close()
		return c.Close()
	}
	return running, nil
}

func findLastDeletion(directory *peerv1.Directory, universe int64) (generation uint64) {
	if i := slices.IndexFunc(directory.Deletions, func(d *peerv1.Directory_Deletion) bool { return d.Universe == universe }); i >= 0 {
		return directory.Deletions[i].Generation
	}
	return 0
}
