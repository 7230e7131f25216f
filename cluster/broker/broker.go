// Package broker divides the request limits that span nodes: a universe's quota, a hash map's
// limit and the data stores' budgets. It runs on every node, and serves on the coordinator's leader.
//
// Each node holds a share of a budget, which caps that node's window, and the shares never add up to
// more than the budget. A node is granted what it needs and some to spare, less as the budget
// fills. Before the broker rejects, it recalls what the other nodes have not used.
//
// Nothing is stored. The nodes' windows are authoritative, and a new leader asks for them.
package broker

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

// ledgerTTL is how long a ledger outlives its last request. By then all that it granted has left
// the nodes' windows.
const ledgerTTL = peerv1.ShareTTL + peerv1.LimitWindow

// Config is what a Broker needs of its node.
type Config struct {
	// Leading and Leader describe this node's replica of the coordinator.
	Leading func() (term uint64, ok bool)
	Leader  func() string
	// Nodes returns the names of all the cluster's nodes.
	Nodes func() []string
	// GetDeletionGeneration returns the generation at which a universe id was last deleted, or 0.
	GetDeletionGeneration func(universe int64) uint64
	Peers                 *wire.Pool
	// Now defaults to time.Now, and Logger to silence.
	Now    func() time.Time
	Logger *slog.Logger
}

// Broker leases shares of budgets to the nodes' limiters.
type Broker struct {
	peerv1.UnimplementedBrokerServer
	cfg      Config
	recaller *recaller

	mu       sync.Mutex
	term     uint64
	accounts map[budget]*account
	sweptAt  time.Time
}

type budget struct {
	space   peerv1.Space
	hashMap string
	data    pb.DataBudget
	// deleted keeps an unresponsive node's share of a deleted universe from counting against the next universe
	// with its id.
	deleted uint64
}

// account is a ledger, with a semaphore that serializes its requests.
type account struct {
	semaphore chan struct{}
	ledger    ledger

	// The broker's lock guards these.
	requests    int
	requestedAt time.Time
}

// New returns a Broker. The caller must Close it.
func New(cfg Config) *Broker {
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	return &Broker{cfg: cfg, recaller: newRecaller(cfg.Peers, cfg.Logger), accounts: map[budget]*account{}}
}

// Register serves the broker to the nodes.
func (b *Broker) Register(server grpc.ServiceRegistrar) { peerv1.RegisterBrokerServer(server, b) }

// Close ends the recalls that are in progress.
func (b *Broker) Close() { b.recaller.close() }

// RequestShare serves a node's limiter.
func (b *Broker) RequestShare(ctx context.Context, req *peerv1.ShareRequest) (*peerv1.Share, error) {
	if err := validateRequest(req); err != nil {
		return nil, err
	}
	a, term := b.acquireAccount(req.Budget)
	if a == nil {
		return nil, peerv1.NewNotLeaderError(b.cfg.Leader())
	}
	defer b.releaseAccount(a)
	select {
	case a.semaphore <- struct{}{}:
		defer func() { <-a.semaphore }()
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	share := b.computeShare(a.ledger, term, req)
	if current, ok := b.cfg.Leading(); !ok || current != term {
		return nil, peerv1.NewNotLeaderError(b.cfg.Leader())
	}
	return share, nil
}

func validateRequest(req *peerv1.ShareRequest) error {
	switch report := req.Report; {
	case req.Budget == nil || report == nil || req.Node == "":
		return status.Error(codes.InvalidArgument, "a request for a share needs budget, node and report")
	case req.Limit < 0 || req.NeededUnits < 0 || report.Used < 0 || report.Reserved < report.Used:
		return status.Error(codes.InvalidArgument, "limit, need and used must be at least 0, and held at least used")
	}
	return nil
}

// computeShare computes the share of req.Node. It first recalls from the nodes without a recent report, which in a
// new term is every other node, and then from all others if req.Need cannot be met.
func (b *Broker) computeShare(l ledger, term uint64, req *peerv1.ShareRequest) *peerv1.Share {
	now, nodes := b.cfg.Now(), b.cfg.Nodes()
	b.recaller.markResponsive(req.Node)
	l.recordReport(req.Node, req.Report, now)

	others := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return node == req.Node })
	b.recallShares(l, l.listStaleNodes(others, now), &peerv1.ShareRecall{Budget: req.Budget, Term: term})
	if l.isExhausted(req, now) {
		b.recallShares(l, others, &peerv1.ShareRecall{Budget: req.Budget, Term: term, NearlyExhausted: true})
	}
	share := l.grantShare(req, max(len(nodes), 1), b.cfg.Now())
	share.Term = term
	return share
}

// recallShares reclaims the nodes' unused shares, all at once. A node that does not respond keeps its own.
func (b *Broker) recallShares(l ledger, nodes []string, common *peerv1.ShareRecall) {
	reports := make([]*peerv1.ShareReport, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		recall := &peerv1.ShareRecall{Budget: common.Budget, Term: common.Term, NearlyExhausted: common.NearlyExhausted, GrantedSerial: l[node].granted}
		calls.Go(func() { reports[i] = b.recaller.recallShare(node, recall) })
	}
	calls.Wait()
	now := b.cfg.Now()
	for i, report := range reports {
		if report != nil {
			l.recordReport(nodes[i], report, now)
		}
	}
}

// acquireAccount returns a budget's account, which the caller must release, and the term that it belongs to. The
// account is nil if this node does not lead.
func (b *Broker) acquireAccount(name *peerv1.Budget) (*account, uint64) {
	now, deleted := b.cfg.Now(), b.cfg.GetDeletionGeneration(name.Universe)
	b.mu.Lock()
	defer b.mu.Unlock()
	term, ok := b.cfg.Leading() // Under the lock, so that a delayed request cannot discard the ledgers of a later term.
	if !ok {
		return nil, 0
	}
	if term != b.term {
		b.term, b.accounts = term, map[budget]*account{}
	}
	if now.Sub(b.sweptAt) >= peerv1.ShareTTL {
		b.sweptAt = now
		maps.DeleteFunc(b.accounts, func(_ budget, a *account) bool {
			return a.requests == 0 && now.Sub(a.requestedAt) >= ledgerTTL
		})
	}
	key := budget{peerv1.Space{Universe: name.Universe, Scope: name.Scope}, name.HashMap, name.Data, deleted}
	a := b.accounts[key]
	if a == nil {
		a = &account{semaphore: make(chan struct{}, 1), ledger: ledger{}}
		b.accounts[key] = a
	}
	a.requests++
	a.requestedAt = now
	return a, term
}

func (b *Broker) releaseAccount(a *account) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a.requests--
}
