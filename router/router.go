// Package router wires together the request path of one node. Imports inside it run one way:
//
//	grpcapi, opencloud, dashboard -> api -> dispatch -> admission -> routing -> limit
//	                                 api -> messaging -> routing
//
// The node that a call enters by authenticates and validates it (api), and sends its Op to the leader of
// its partition (dispatch). The leader admits the Op under the request limits and submits it to the group
// (admission). Both are the same node when the caller knows the placement.
package router

import (
	"log/slog"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/devstate"
	"github.com/playshard/playshard/node/memlimit"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/admission"
	"github.com/playshard/playshard/router/api"
	"github.com/playshard/playshard/router/dispatch"
	"github.com/playshard/playshard/router/limit"
	"github.com/playshard/playshard/router/messaging"
	"github.com/playshard/playshard/router/routing"
)

// Observer measures the traffic of both sides of the request path.
type Observer interface {
	api.Observer
	admission.Observer
	messaging.Observer
}

// Config is what a Router needs from its node.
type Config struct {
	Node      string
	Directory *peerv1.Directory
	// Coordinator reaches the coordinator's leader, wherever it is.
	Coordinator grpc.ClientConnInterface
	// Dial reaches peers by node name, for the connections that forward calls.
	Dial []grpc.DialOption
	// Peers is the control plane's connection pool. The caller owns it.
	Peers *wire.Pool
	// Address returns a node's public gRPC address, or "" if it is not known.
	Address  func(node string) string
	Memory   *memlimit.Account
	Observer Observer
	Clock    *clustertime.Clock
	Logger   *slog.Logger
	// Dev is nil unless the node belongs to a dev cluster.
	Dev *devstate.State
}

// Router has the parts of one node's request path.
type Router struct {
	Routes     *routing.Routes
	Admission  *admission.Controller
	Dispatcher *dispatch.Dispatcher
	Messaging  *messaging.Service
	API        *api.Service

	limiter *limit.Limiter
	tasks   *concurrency.Tasks
}

// New returns a router that has no local groups yet. The caller must Close it.
func New(cfg Config) *Router {
	r := &Router{Routes: routing.New(cfg.Directory), tasks: concurrency.NewTasks()}
	r.limiter = limit.New(limit.Config{
		Node:        cfg.Node,
		Partitions:  len(r.Routes.Table().GroupOf),
		MaxHashMaps: cfg.Memory.MaxHashMapCounters(),
		Nodes:       func() []string { return r.Routes.Directory().GetLayout().GetNodes() },
		Coordinator: cfg.Coordinator,
		Peers:       cfg.Peers,
		Now:         cfg.Clock.Monotonic,
		ClusterTime: cfg.Clock.Now,
		Logger:      cfg.Logger,
	})
	r.Admission = admission.New(admission.Config{
		Routes: r.Routes, Limiter: r.limiter, Coordinator: peerv1.NewCoordinatorClient(cfg.Coordinator),
		Observer: cfg.Observer, Monotonic: cfg.Clock.Monotonic, Tasks: r.tasks,
	})
	r.Dispatcher = dispatch.New(dispatch.Config{
		Node: cfg.Node, Routes: r.Routes, Admission: r.Admission, Dial: cfg.Dial, Clock: cfg.Clock, Tasks: r.tasks,
	})
	r.Messaging = messaging.New(messaging.Config{
		Node: cfg.Node, Routes: r.Routes, Peers: cfg.Peers, Memory: cfg.Memory, Clock: cfg.Clock, Tasks: r.tasks, Observer: cfg.Observer,
	})
	r.API = api.New(api.Config{
		Routes: r.Routes, Dispatcher: r.Dispatcher, Admission: r.Admission, Limiter: r.limiter, Coordinator: cfg.Coordinator,
		Address: cfg.Address, Memory: cfg.Memory, Observer: cfg.Observer, Clock: cfg.Clock, Logger: cfg.Logger, Tasks: r.tasks,
		Messaging: r.Messaging, Dev: cfg.Dev,
	})
	r.tasks.Go(r.API.RunStorePropagation)
	return r
}

// RegisterPeer adds the services that other nodes call.
func (r *Router) RegisterPeer(server grpc.ServiceRegistrar) {
	r.Dispatcher.Register(server)
	r.Messaging.Register(server)
	r.limiter.Register(server)
}

// TakeRequestCounts returns what this node has admitted of the quotas that are for sale, since its last call.
func (r *Router) TakeRequestCounts() []*peerv1.RequestCount { return r.limiter.TakeRequestCounts() }

// Close fails the calls that are waiting, and waits for the router's goroutines.
func (r *Router) Close() {
	r.tasks.Cancel()
	r.Dispatcher.Close()
	r.tasks.Close()
	r.limiter.Close()
}
