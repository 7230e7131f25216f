// Package api is the entry side of the request path, which gRPC, REST and the dashboard share. It
// authenticates a call, validates its arguments, turns it into Ops, and builds the reply from their results.
// A call holds no goroutine unless it has to wait or be retried.
package api

import (
	"log/slog"
	"runtime"
	"time"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/devstate"
	"github.com/playshard/playshard/node/fair"
	"github.com/playshard/playshard/node/memlimit"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/admission"
	"github.com/playshard/playshard/router/dispatch"
	"github.com/playshard/playshard/router/limit"
	"github.com/playshard/playshard/router/messaging"
	"github.com/playshard/playshard/router/routing"
)

// Config is what a Service depends on.
type Config struct {
	Routes     *routing.Routes
	Dispatcher *dispatch.Dispatcher
	Admission  *admission.Controller
	Limiter    *limit.Limiter
	Messaging  *messaging.Service
	// Coordinator reaches the coordinator's leader, on whichever node it is.
	Coordinator grpc.ClientConnInterface
	// Address returns a node's public gRPC address, or "" if it is not known.
	Address func(node string) string
	Memory  *memlimit.Account
	// Observer may be nil.
	Observer Observer
	Clock    *clustertime.Clock
	Logger   *slog.Logger
	// Dev is nil unless the node belongs to a dev cluster.
	Dev *devstate.State
	// OmitWriteIDs leaves a write that has no id without one. It is for groups that never fail over, where no Op is
	// sent twice.
	OmitWriteIDs bool
	// Tasks runs the calls that have to wait.
	Tasks *concurrency.Tasks
}

// Service serves one node's callers. It is safe for concurrent use.
type Service struct {
	cfg      Config
	writeIDs wire.WriteIDs

	waitingReads      *fair.Pool // Bounded by MaxWaitingReads.
	watches           *fair.Pool // Bounded by MaxWatches.
	largeValueSlots   *fair.Pool // The large values that are being compressed or expanded.
	largeRequestBytes *fair.Pool // Bounded by maxLargeRequestBytes.
}

// New returns a Service. It starts no goroutine of its own.
func New(cfg Config) *Service {
	return &Service{
		cfg:               cfg,
		waitingReads:      fair.NewPool(MaxWaitingReads),
		watches:           fair.NewPool(MaxWatches),
		largeValueSlots:   fair.NewPool(int64(max(runtime.GOMAXPROCS(0)/2, 1))),
		largeRequestBytes: fair.NewPool(maxLargeRequestBytes),
	}
}

// Directory returns the current directory. The caller must not change it.
func (s *Service) Directory() *peerv1.Directory { return s.cfg.Routes.Directory() }

// Memory returns the node's memory account.
func (s *Service) Memory() *memlimit.Account { return s.cfg.Memory }

// NowMs returns the cluster time.
func (s *Service) NowMs() int64 { return s.cfg.Clock.Now().UnixMilli() }

// GetRequestQuota returns a space's request quota, and this node's estimate of what is left of it.
func (s *Service) GetRequestQuota(space peerv1.Space) (quota, remaining int64, resetIn time.Duration) {
	u, ok := s.cfg.Routes.Table().Universes[space.Universe]
	if !ok || checkScope(space.Scope) != nil {
		return 0, 0, 0
	}
	rules := &u.Rules[space.Scope]
	remaining, resetIn = s.cfg.Limiter.Remaining(space, rules)
	return rules.UniverseUnits, remaining, resetIn
}
