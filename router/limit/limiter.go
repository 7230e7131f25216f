// Package limit admits calls against request limits, each a number of units in the last minute.
//
// A Limiter runs beside the leaders of a node's partitions. Every call on a partition passes
// there, so it counts partitions, keys, sorted maps and queues exactly and by itself.
//
// A universe's quota, a hash map's limit and the data stores' budgets span nodes. The broker leases
// each node a share: a cap on the node's own window. The shares never add up to more than the
// budget, so a call that fits its node's share needs no RPC.
package limit

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

const sweepInterval = time.Second

// Rules are the limits of one space, in units a minute. They may differ from one call to the next.
type Rules struct {
	// Off rejects nothing and counts nothing.
	Off bool

	UniverseUnits, StructureUnits, PartitionUnits, KeyWriteUnits, KeyReadUnits int64

	// Data has the rules of the universe's data stores, where the keys' limits are in bytes, and
	// Budgets replace those of the universe and the structure.
	Data    *Rules
	Budgets [pb.DataBudgets]int64

	// Extended marks the budgets, and at NO_BUDGET UniverseUnits, that Extended Services lifts.
	Extended [pb.DataBudgets]bool
}

// Config is what a Limiter needs of its node.
type Config struct {
	Node       string
	Partitions int
	// MaxHashMaps bounds the hash maps of one space whose units of the last minute are counted. Zero means no bound.
	MaxHashMaps int
	// Nodes returns the names of all the cluster's nodes.
	Nodes func() []string
	// Coordinator is the connection to the broker.
	Coordinator grpc.ClientConnInterface
	// Peers connects to the other nodes by name, for TransferWindows. The caller owns it.
	Peers *wire.Pool
	// Now defaults to time.Now, and Logger to one that discards.
	Now    func() time.Time
	Logger *slog.Logger
	// ClusterTime dates the counts of TakeRequestCounts. If it is nil, nothing is counted.
	ClusterTime func() time.Time
}

// Limiter counts one node's request units. It is safe for concurrent use.
type Limiter struct {
	cfg    Config
	broker peerv1.BrokerClient
	// getElapsedTime is the clock of the windows. It returns durations, so that setting the wall clock moves none.
	getElapsedTime func() time.Duration
	runID          uint64

	spaces            sync.Map                  // peerv1.Space to *space
	recentSpaces      [64]atomic.Pointer[space] // A direct-mapped cache of spaces.
	nodeCount         atomic.Int64
	serial            atomic.Uint64
	brokerUnreachable atomic.Bool

	tasks *concurrency.Tasks
}

// New returns a Limiter with empty windows. The caller must Close it.
func New(cfg Config) *Limiter {
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	epoch := cfg.Now().Add(-windowLength) // Transferred entries are up to windowLength old.
	l := &Limiter{
		cfg:            cfg,
		broker:         peerv1.NewBrokerClient(cfg.Coordinator),
		getElapsedTime: func() time.Duration { return cfg.Now().Sub(epoch) },
		runID:          rand.Uint64(),
		tasks:          concurrency.NewTasks(),
	}
	l.tasks.TryGo(l.runSweepLoop)
	return l
}

// Register serves the limiter to its peers.
func (l *Limiter) Register(server grpc.ServiceRegistrar) {
	peerv1.RegisterLimiterServer(server, peerService{limiter: l})
}

// Close stops the background work and fails the calls that wait in Admit.
func (l *Limiter) Close() {
	l.tasks.Close()
}

// TryAdmit charges c in full, or rejects it and charges nothing. It never blocks: if the decision needs the
// broker, it charges nothing and returns decided == false, and the caller must call Admit.
func (l *Limiter) TryAdmit(c *Charge) (rejection *pb.Error, decided bool) {
	if c.Rules.Off {
		return nil, true
	}
	s := l.lockSpace(c.Space)
	result := s.admitCharge(c)
	s.mu.Unlock()
	if result.isAdmitted() {
		return nil, true
	}
	if result.needsShare != nil {
		return nil, false
	}
	return result.buildRejection(c), true
}

// Admit is TryAdmit that waits for the broker where it must. If ctx ends first, it charges
// nothing and returns a retryable error.
func (l *Limiter) Admit(ctx context.Context, c Charge) *pb.Error {
	if c.Rules.Off {
		return nil
	}
	w := &waiter{charge: c, done: make(chan struct{})}
	s := l.lockSpace(c.Space)
	s.serveWaiter(w)
	s.mu.Unlock()

	select {
	case <-w.done:
	case <-ctx.Done():
	case <-l.tasks.Context().Done():
	}
	s.mu.Lock()
	decided := w.finished
	w.finished = true
	s.mu.Unlock()
	if !decided {
		return pb.Unavailablef("the call ended while it waited for a share of the request quota")
	}
	return w.decision.buildRejection(&c)
}

// Add charges c even if that overshoots a limit. It is for the cost of an admitted call beyond
// its minimum.
func (l *Limiter) Add(c Charge) {
	if c.Rules.Off {
		return
	}
	s := l.lockSpace(c.Space)
	defer s.mu.Unlock()
	s.applyCharge(&c)
}

// Refund undoes a recent admission of c.
func (l *Limiter) Refund(c Charge) {
	if c.Rules.Off {
		return
	}
	s := l.lockSpace(c.Space)
	defer s.mu.Unlock()
	s.refundCharge(&c)
}

// Remaining estimates the unused units of a space's quota, and the delay until its oldest units expire. It never
// blocks, so its data about other nodes is as old as the last share.
func (l *Limiter) Remaining(id peerv1.Space, rules *Rules) (units int64, resetIn time.Duration) {
	if rules.Off {
		return rules.UniverseUnits, 0
	}
	s := l.lockSpace(id)
	defer s.mu.Unlock()
	return s.universe.estimateRemaining(rules.UniverseUnits)
}

// RemainingData is Remaining for a data-store budget.
func (l *Limiter) RemainingData(universe int64, name pb.DataBudget, rules *Rules) (units int64, resetIn time.Duration) {
	if rules.Off {
		return rules.Budgets[name], 0
	}
	s := l.lockSpace(peerv1.Space{Universe: universe})
	defer s.mu.Unlock()
	return s.getBudget(budgetKey{data: name}).estimateRemaining(rules.Budgets[name])
}

// lockSpace returns the space id, locked and with now updated. It creates the space if necessary.
func (l *Limiter) lockSpace(id peerv1.Space) *space {
	recent := &l.recentSpaces[(2*uint64(id.Universe)+uint64(id.Scope))%uint64(len(l.recentSpaces))]
	for s := recent.Load(); ; recent.Store(s) {
		if s != nil && s.id == id {
			if s.lock(); !s.dropped {
				return s
			}
			s.mu.Unlock()
		}
		found, ok := l.spaces.Load(id)
		if !ok {
			l.updateNodeCount()
			found, _ = l.spaces.LoadOrStore(id, newSpace(l, id))
		}
		s = found.(*space)
	}
}

func (l *Limiter) allSpaces(yield func(*space) bool) {
	l.spaces.Range(func(_, s any) bool { return yield(s.(*space)) })
}

func (l *Limiter) updateNodeCount() {
	l.nodeCount.Store(int64(max(len(l.cfg.Nodes()), 1)))
}

func (l *Limiter) runSweepLoop() {
	for concurrency.Sleep(l.tasks.Context(), sweepInterval) {
		l.sweepSpaces()
	}
}

func (l *Limiter) sweepSpaces() {
	l.updateNodeCount()
	for s := range l.allSpaces {
		s.sweepExpired()
	}
}
