// Package coordinator runs the raft group that owns universes, API keys, quotas and placement.
//
// Package state is the group's state machine. This package adds what its leader does: it serves the Control
// service, publishes the directory to every node, keeps the allowances within their quotas, runs flushes, moves
// partitions and commits the steps of package planner. The leader holds no state that the next one cannot rebuild from the log.
package coordinator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/cluster/coordinator/allowance"
	"github.com/playshard/playshard/cluster/coordinator/state"
	"github.com/playshard/playshard/cluster/mover"
	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

// leaderTaskInterval is how often the leader looks for work. It polls because the cluster time may step.
const leaderTaskInterval = 100 * time.Millisecond

// Groups runs an op on the leader of the group that it is for.
type Groups interface {
	Run(ctx context.Context, op *peerv1.Op) *peerv1.Result
}

// Config describes one replica of the coordinator.
type Config struct {
	Host *replica.Host
	// Replica has every field set except Machine.
	Replica replica.Config
	// InitialDirectory is logged by the first leader, and ignored after that.
	InitialDirectory *peerv1.Directory
	// RecoveryDirectory is the directory that started the epoch of a recovered coordinator, until it is logged.
	RecoveryDirectory *peerv1.Directory
	// ReplaceAfter is how long a node may be down before its replicas go to others.
	ReplaceAfter time.Duration
	Groups       Groups
	// Members returns the nodes' last known addresses.
	Members func() []*peerv1.Member
	// Peers connects to nodes by name. The caller owns it.
	Peers  *wire.Pool
	Clock  *clustertime.Clock
	Logger *slog.Logger
}

// Coordinator is one replica of the coordinator group.
type Coordinator struct {
	*replica.Replica

	cfg       Config
	state     *state.Machine
	groups    storeGroups
	allocator *allowance.Allocator
	publisher *directoryPublisher
	flusher   *flusher
	cancel    context.CancelFunc
	wg        sync.WaitGroup
	sampling  sync.Mutex // Keeps the samples of storage in the log in the order of their measurement.

	mover         mover.Client
	holds         moveHolds
	traffic       trafficHistory
	progress      sync.Map           // The copied bytes, an int64, of each partition that is being copied.
	layoutChanged concurrency.Signal // Wakes the moveDriver.
}

// Start starts the replica, and the background tasks that run while it leads.
func Start(cfg Config) (*Coordinator, error) {
	c := &Coordinator{cfg: cfg, state: state.New(), mover: mover.Client{Runner: cfg.Groups}, layoutChanged: concurrency.NewSignal()}
	c.holds.holds = map[uint64]moveHold{}
	cfg.Replica.Machine = c.state
	var err error
	if c.Replica, err = cfg.Host.Start(cfg.Replica); err != nil {
		return nil, fmt.Errorf("start the coordinator: %w", err)
	}
	c.groups = storeGroups{cfg.Groups, c.state}
	c.allocator = allowance.New(ledgerLog{c}, c.groups)
	c.publisher = newDirectoryPublisher(c.state, c.isLeader, cfg.Members, cfg.Peers, cfg.Logger)
	c.flusher = newFlusher(c.groups, c.proposeCommand)
	ctx, cancel := context.WithCancel(context.Background())
	c.cancel = cancel
	c.wg.Go(func() { c.runLeaderLoop(ctx) })
	c.wg.Go(func() { c.runStorageSampler(ctx) })
	c.wg.Go(func() { (&placementController{Coordinator: c}).run(ctx) })
	c.wg.Go(func() { newMoveDriver(c).run(ctx) })
	return c, nil
}

// Register adds the Control and Coordinator services. They check no API key, so they belong on
// the peer port alone.
func (c *Coordinator) Register(server grpc.ServiceRegistrar) {
	pb.RegisterControlServer(server, &controlService{Coordinator: c})
	peerv1.RegisterCoordinatorServer(server, &peerService{Coordinator: c})
}

// Close stops the replica and its background tasks.
func (c *Coordinator) Close() error {
	c.cancel()
	err := c.Replica.Close() // First, since that is what ends the wait for a proposal.
	c.wg.Wait()
	c.flusher.close()
	c.allocator.Close()
	c.publisher.close()
	return err
}

func (c *Coordinator) runLeaderLoop(ctx context.Context) {
	for ctx.Err() == nil {
		changed := c.Changed()
		if c.isLeader() {
			c.runLeaderTasks()
		}
		c.waitForNextTick(ctx, changed)
	}
}

// waitForNextTick waits for a change of leader or, on the leader, for the next multiple of leaderTaskInterval, so
// that all background tasks share one wake-up.
func (c *Coordinator) waitForNextTick(ctx context.Context, changed <-chan struct{}) {
	var due <-chan time.Time
	if c.isLeader() {
		due = time.After(leaderTaskInterval - time.Duration(time.Now().UnixNano())%leaderTaskInterval)
	}
	select {
	case <-due:
	case <-changed:
	case <-ctx.Done():
	}
}

// runLeaderTasks starts the syncs, flushes and allowance rounds that the state requires. The next call retries
// those that fail.
func (c *Coordinator) runLeaderTasks() {
	if !c.isInitialized() || c.state.IsDue(c.cfg.Clock.Now().UnixMilli()) {
		if c.commitBarrier() != nil {
			return
		}
	}
	c.publisher.startPublishing()
	for _, flush := range c.state.ListRunningFlushes() {
		c.flusher.startFlush(flush)
	}
	for _, account := range c.state.ListAccounts() {
		if allowance.NeedsReconciliation(account) {
			c.allocator.StartRound(account.Space())
		}
	}
}

func (c *Coordinator) isLeader() bool {
	_, ok := c.Leading()
	return ok
}

// isInitialized reports whether the state has the first command of this replica's epoch.
func (c *Coordinator) isInitialized() bool {
	layout := c.state.Layout()
	return layout != nil && layout.Coordinator.Epoch == c.cfg.Replica.Epoch
}

func (c *Coordinator) isServing() bool { return c.isLeader() && c.isInitialized() }

// commitBarrier makes the reads that follow it linearizable, and brings the state's clock up to date.
func (c *Coordinator) commitBarrier() error {
	_, err := c.proposeCommand(&peerv1.Command{})
	if err != nil && pb.ErrorFrom(err).OutcomeUnknown {
		return peerv1.NewNotLeaderError(c.Leader())
	}
	return err
}

// proposeCommand commits command and returns its outcome. It first commits the epoch's initial command, if the
// state lacks it.
func (c *Coordinator) proposeCommand(command *peerv1.Command) (state.Outcome, error) {
	if !c.isLeader() {
		return state.Outcome{}, peerv1.NewNotLeaderError(c.Leader())
	}
	if !c.isInitialized() {
		first := &peerv1.Command{Change: &peerv1.Command_Bootstrap{Bootstrap: c.cfg.InitialDirectory}}
		if c.cfg.Replica.Epoch > 0 {
			first.Change = &peerv1.Command_RecoverQuorum{RecoverQuorum: c.cfg.RecoveryDirectory}
		}
		if _, err := c.commitCommand(first); err != nil {
			return state.Outcome{}, peerv1.NewNotLeaderError(c.Leader())
		}
	}
	return c.commitCommand(command)
}

func (c *Coordinator) commitCommand(command *peerv1.Command) (state.Outcome, error) {
	if !c.cfg.Clock.IsSet() {
		return state.Outcome{}, peerv1.NewNotLeaderError(c.Leader())
	}
	command.NowMs, command.MayStepBack = c.cfg.Clock.Now().UnixMilli(), true
	command.PrunesKeys = true
	entry, err := command.MarshalVT()
	if err != nil {
		return state.Outcome{}, err
	}
	result, err := c.Propose(entry).Wait()
	if errors.Is(err, replica.ErrNotLeader) {
		return state.Outcome{}, peerv1.NewNotLeaderError(c.Leader())
	}
	if err != nil {
		return state.Outcome{}, newOutcomeUnknownError(err.Error())
	}
	outcome := result.(state.Outcome)
	if outcome.Err != nil {
		return state.Outcome{}, outcome.Err
	}
	return outcome, nil
}

func newOutcomeUnknownError(reason string) *pb.Error {
	err := pb.Unavailablef("the coordinator's leader was lost during the call, which may have taken effect: %s", reason)
	err.OutcomeUnknown = true
	return err
}
