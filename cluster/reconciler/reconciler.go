// Package reconciler makes a node's replicas match the layout that the coordinator has published.
//
// One replicaController per group starts, stops and deletes the local replica. While that replica leads, the
// controller also changes the group's raft membership. The Reconciler moves leadership to each group's
// preferred leader, and reports the replicas' state, from which the coordinator plans its next step.
package reconciler

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/cluster/datadir"
	"github.com/playshard/playshard/cluster/dircache"
	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Launcher starts replicas.
type Launcher interface {
	// StartCoordinator starts a replica of the coordinator. directory is the one that asks for it.
	StartCoordinator(cfg replica.Config, directory *peerv1.Directory) (*Replica, error)
	// StartStoreGroup starts a replica of the memory or durable group that has index in the layout.
	StartStoreGroup(index int, cfg replica.Config) (*Replica, error)
}

// Config is what a Reconciler needs from its node.
type Config struct {
	Node string
	// Incarnation returns the node's incarnation, which changes after a rollback.
	Incarnation   func() string
	InitialLayout *peerv1.Layout
	Directories   *dircache.Cache
	Host          *replica.Host
	Manifest      *datadir.ReplicaManifest
	Launcher      Launcher
	Coordinator   peerv1.CoordinatorClient
	// GetReport returns the report of another node, or nil if it is down.
	GetReport func(ctx context.Context, node string) *peerv1.NodeReport
	// CatchUpGrace is how long IsCaughtUp stays true after a replica has fallen behind.
	CatchUpGrace time.Duration
	Clock        *clustertime.Clock
	Logger       *slog.Logger
}

// Reconciler owns the replicas of one node. It is safe for concurrent use.
type Reconciler struct {
	cfg Config

	// controllerList has the coordinator's controller, and then those of the store groups, retired ones too. It
	// only grows.
	controllerList   atomic.Pointer[[]*replicaController]
	controllersAdded concurrency.Signal
	resets           concurrency.Broadcast
	caughtUpAt       atomic.Pointer[time.Time]

	transferMu sync.Mutex // Held during a round of leadership transfers.
	isStopping bool       // Guarded by transferMu.
}

// New returns a Reconciler that has no running replicas yet. The caller must Close it.
func New(cfg Config) *Reconciler {
	r := &Reconciler{cfg: cfg, controllersAdded: concurrency.NewSignal()}
	r.controllerList.Store(new([]*replicaController))
	r.addControllers(cfg.Directories.Layout())
	r.logLayoutChanges(nil, cfg.Directories.Layout())
	cfg.Directories.Subscribe(func(previous, latest *peerv1.Directory) {
		r.addControllers(latest.Layout)
		r.logLayoutChanges(previous.Layout, latest.Layout)
	})
	return r
}

func (r *Reconciler) controllers() []*replicaController { return *r.controllerList.Load() }

// addControllers adds a controller for each group of layout that has none. Its calls do not overlap.
func (r *Reconciler) addControllers(layout *peerv1.Layout) {
	controllers := slices.Clone(r.controllers())
	for _, g := range slices.Concat(layout.Groups(), layout.RetiredGroups) {
		if slices.ContainsFunc(controllers, func(c *replicaController) bool { return c.groupID == g.Id }) {
			continue
		}
		c := &replicaController{cfg: &r.cfg, groupID: g.Id, startReplica: r.startStoreGroup}
		if g == layout.Coordinator {
			c.startReplica = r.startCoordinator
		}
		controllers = append(controllers, c)
	}
	r.controllerList.Store(&controllers)
	r.controllersAdded.Notify()
}

func (r *Reconciler) startCoordinator(cfg replica.Config, directory *peerv1.Directory) (*Replica, error) {
	return r.cfg.Launcher.StartCoordinator(cfg, directory)
}

func (r *Reconciler) startStoreGroup(cfg replica.Config, directory *peerv1.Directory) (*Replica, error) {
	index := directory.Layout.FindStoreIndex(cfg.Group)
	running, err := r.cfg.Launcher.StartStoreGroup(index, cfg)
	if err == nil {
		running.storeIndex = index
	}
	return running, err
}

// logLayoutChanges logs the removal of this node, lost groups and new losses of writes. previous is nil at the start.
func (r *Reconciler) logLayoutChanges(previous, latest *peerv1.Layout) {
	if latest.HasRemoved(r.cfg.Node, r.cfg.Incarnation()) && !previous.HasRemoved(r.cfg.Node, r.cfg.Incarnation()) {
		r.cfg.Logger.Warn("this node has been removed from its cluster; stop it, or empty its data directory to have it join again")
	}
	for _, g := range previous.StoreGroups() {
		if latest.FindGroup(g.Id) == nil {
			r.cfg.Logger.Error("the coordinator was re-formed from a layout that lacks a group, so its data is no longer served; its files are kept", "group", g.Id)
		}
	}
	for _, loss := range latest.Losses {
		if previous != nil && !slices.ContainsFunc(previous.Losses, func(known *pb.Loss) bool { return proto.Equal(known, loss) }) {
			r.cfg.Logger.Error("a group may have lost acknowledged writes",
				"group", loss.Group, "epoch", loss.Epoch, "source", loss.Source, "extent", loss.Extent)
		}
	}
}

// StartReplicas starts the replicas that the saved layout assigns to this node, the coordinator's last.
func (r *Reconciler) StartReplicas() error {
	for _, c := range slices.Backward(r.controllers()) {
		if err := c.reconcileReplica(); err != nil {
			return err
		}
	}
	return nil
}

// RunControllers runs each controller in a goroutine until ctx ends, including those that are added later.
func (r *Reconciler) RunControllers(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for startedCount := 0; ctx.Err() == nil; {
		for _, c := range r.controllers()[startedCount:] {
			wg.Go(func() { c.run(ctx, &r.resets) })
			startedCount++
		}
		select {
		case <-r.controllersAdded:
		case <-ctx.Done():
		}
	}
}

// ResetReplicas stops every replica, and makes each controller reconcile it with the layout again.
func (r *Reconciler) ResetReplicas() (err error) {
	for _, c := range r.controllers() {
		c.reconcileMu.Lock()
		c.lastReport.Store(nil)
		err = errors.Join(err, c.stopReplica())
		c.reconcileMu.Unlock()
	}
	r.resets.Notify()
	return err
}

// Close stops the replicas, after RunControllers has returned. The coordinator uses the others, so it stops first.
func (r *Reconciler) Close() (err error) {
	for _, c := range r.controllers() {
		err = errors.Join(err, c.stopReplica())
	}
	return err
}
