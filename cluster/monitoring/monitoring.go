// Package monitoring records a node's usage history, sends alerts, and serves the dashboard and /metrics.
package monitoring

import (
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"

	"github.com/playshard/playshard/cluster/dircache"
	"github.com/playshard/playshard/cluster/reconciler"
	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/memlimit"
	"github.com/playshard/playshard/node/storegroup"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/api"
	"github.com/playshard/playshard/router/dashboard"
	"github.com/playshard/playshard/router/usage"
)

// alertCheckInterval is how often the alerts are evaluated for the webhook.
const alertCheckInterval = 5 * time.Second

// Replicas lists a node's running replicas, as reconciler.Reconciler does.
type Replicas interface {
	ListReplicas() []*reconciler.Replica
	ListStoreGroups() map[int]*storegroup.Group
}

// Config is what a Monitor needs from its node.
type Config struct {
	// UsageDir stores the usage history.
	UsageDir    string
	Meter       *usage.Meter
	Messaging   prometheus.Collector
	API         *api.Service
	Directories *dircache.Cache
	Replicas    Replicas
	Memory      *memlimit.Account
	Peers       *wire.Pool
	// ListOtherNodes returns the cluster's members but this node.
	ListOtherNodes func() []*peerv1.Member
	// AlertWebhook is the URL that alerts are posted to, or empty.
	AlertWebhook string
	IsReady      func() bool
	Clock        *clustertime.Clock
	Monotonic    func() time.Duration
	Logger       *slog.Logger
}

// Monitor serves the dashboard and /metrics.
type Monitor struct {
	http.Handler
	recorder *usage.Recorder
	tasks    *concurrency.Tasks
}

// Start starts to record what cfg.Meter counts. The caller must Close the result.
func Start(cfg Config) (*Monitor, error) {
	recorder, err := usage.Open(usage.Config{
		Dir: cfg.UsageDir, Meter: cfg.Meter, Directory: cfg.Directories.Latest, Now: cfg.Clock.Now, Monotonic: cfg.Monotonic, Logger: cfg.Logger,
		Memory:  func() map[int]map[peerv1.Space]int64 { return cfg.measureLedGroups(false) },
		Storage: func() map[int]map[peerv1.Space]int64 { return cfg.measureLedGroups(true) },
	})
	if err != nil {
		return nil, err
	}
	reader := usage.NewReader(func() []string { return cfg.Directories.Layout().Nodes }, cfg.Peers, cfg.Clock.Now)
	tasks := concurrency.NewTasks()
	if cfg.AlertWebhook != "" {
		notifier := usage.Notifier{Reader: reader, URL: cfg.AlertWebhook, Interval: alertCheckInterval, Logger: cfg.Logger, IsActive: cfg.leadsCoordinator}
		notifier.FindUniverse = func(id int64) *pb.Universe { return cfg.Directories.Latest().FindUniverse(id) }
		tasks.Go(func() { notifier.Run(tasks.Context()) })
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(cfg.Meter, cfg.Messaging, nodeMetrics{cfg}, memoryMetrics{cfg}, costMetrics{cfg}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	mux.Handle("/", dashboard.Handler(dashboard.Config{API: cfg.API, Usage: reader, Now: cfg.Clock.Now, ListOtherNodes: cfg.ListOtherNodes}))
	return &Monitor{mux, recorder, tasks}, nil
}

// Register adds the service from which other nodes read this node's usage.
func (m *Monitor) Register(server grpc.ServiceRegistrar) { m.recorder.Register(server) }

// Close stops the alerts and closes the usage history.
func (m *Monitor) Close() error {
	m.tasks.Close()
	return m.recorder.Close()
}

func (c Config) leadsCoordinator() bool {
	return slices.ContainsFunc(c.Replicas.ListReplicas(), func(r *reconciler.Replica) bool {
		_, isLeader := r.Leading()
		return isLeader && r.Store == nil
	})
}

// measureLedGroups returns the bytes of each space in the memory groups, or the durable ones, that this node leads.
func (c Config) measureLedGroups(isDurable bool) map[int]map[peerv1.Space]int64 {
	bytesByGroup := map[int]map[peerv1.Space]int64{}
	for index, group := range c.Replicas.ListStoreGroups() {
		if _, isLeader := group.Leading(); isLeader && c.Directories.Layout().IsDurable(index) == isDurable {
			bytesByGroup[index] = group.Usage()
		}
	}
	return bytesByGroup
}
