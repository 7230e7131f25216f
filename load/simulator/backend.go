package simulator

import (
	"cmp"
	"context"
	"crypto/sha256"
	"log/slog"
	"math"
	"time"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/datastore"
	"github.com/playshard/playshard/node/memlimit"
	"github.com/playshard/playshard/node/memstore"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/admission"
	"github.com/playshard/playshard/router/api"
	"github.com/playshard/playshard/router/dispatch"
	"github.com/playshard/playshard/router/limit"
	"github.com/playshard/playshard/router/messaging"
	"github.com/playshard/playshard/router/routing"
)

const (
	nodeName  = "simulator"
	apiKey    = "simulator"
	unlimited = math.MaxInt64 / 4
)

// Work estimates processor time deterministically, in units of one memory-store call.
const (
	itemsPerWork = 8
	bytesPerWork = 256
	dataCallWork = 5
)

// startTime is the wall-clock time at which every simulation starts.
var startTime = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// backend is a game.Backend that runs the product's request path on a virtual clock. A call takes effect
// when it is sent, and its reply arrives one latency later.
type backend struct {
	peerv1.CoordinatorClient // Only RequestAllowance is called.

	cfg       *Config
	loop      *game.Loop
	universe  int64
	placement *placement

	routes     *routing.Routes
	limiter    *limit.Limiter
	dispatcher *dispatch.Dispatcher
	messaging  *messaging.Service
	session    *api.Session
	memory     *memoryGroup
	durable    *durableGroup

	grantGeneration           uint64
	memoryQuota, storageQuota int64
	reads                     admission.ReadBatch // A get in a batch allocates no result.
	work                      int64

	freeCalls, deferred []*pendingCall
	executing           *pendingCall // Set during executeDeferred.

	subscriptions subscriptionGauge

	meter *meter // Nil unless demand is being measured.
}

// newBackend returns a backend whose limits are off. The caller must close it.
func newBackend(cfg *Config, placement *placement) *backend {
	b := &backend{cfg: cfg, loop: &game.Loop{}, universe: cmp.Or(cfg.Design.Universe, 1), placement: placement, storageQuota: unlimited}
	clock := clustertime.NewStandalone(func() time.Time { return startTime.Add(b.getTime()) }, b.getTime)
	tasks, account := concurrency.NewInlineTasks(), memlimit.NewAccount(1<<40)
	b.routes = routing.New(b.newDirectory(1, 1, true))
	b.limiter = limit.NewStandalone(2*cfg.getPartitionCount(), b.getTime)
	controller := admission.New(admission.Config{
		Routes: b.routes, Limiter: b.limiter, Coordinator: b, Observer: b, Monotonic: clock.Monotonic, Tasks: tasks,
	})
	b.dispatcher = dispatch.New(dispatch.Config{Node: nodeName, Routes: b.routes, Admission: controller, Clock: clock, Tasks: tasks})
	b.messaging = messaging.New(messaging.Config{Routes: b.routes, Memory: account, Clock: clock})
	service := api.New(api.Config{
		Routes: b.routes, Dispatcher: b.dispatcher, Admission: controller, Limiter: b.limiter, Address: func(string) string { return "" },
		Memory: account, OmitWriteIDs: true, Clock: clock, Logger: slog.New(slog.DiscardHandler), Tasks: tasks,
	})
	b.session, _ = service.Authenticate(api.Caller{Secret: apiKey}) // The directory has the key.
	b.memory, b.durable = &memoryGroup{backend: b, store: memstore.New()}, &durableGroup{backend: b, store: datastore.New()}
	b.routes.SetGroup(0, b.memory)
	b.routes.SetGroup(b.routes.Directory().Layout.FirstDurableIndex(), routing.DurableGroup{Group: b.durable, ListUnpropagated: b.durable.store.ListUnpropagated})
	b.setLimits(1, true)
	b.setStorageQuotas(unlimited, unlimited)
	return b
}

func (b *backend) close() {
	b.dispatcher.Close()
	b.limiter.Close()
	b.durable.close()
}

func (b *backend) getNowMs() int64 { return startTime.UnixMilli() + b.getTime().Milliseconds() }

func (b *backend) newDirectory(version uint64, players int, limitsOff bool) *peerv1.Directory {
	digest, users := sha256.Sum256([]byte(apiKey)), b.cfg.countUsers(players)
	group := &peerv1.Layout_Group{PreferredLeader: nodeName, Replicas: []*peerv1.Layout_Replica{{Node: nodeName}}}
	groups, partitionGroups := []*peerv1.Layout_Group{group}, make([]uint32, b.cfg.getPartitionCount())
	limits := b.cfg.getLimits()
	return &peerv1.Directory{
		Version: version,
		Layout: &peerv1.Layout{
			Nodes: []string{nodeName}, Coordinator: group,
			MemoryGroups: groups, PartitionGroups: partitionGroups, DurableGroups: groups, DurablePartitionGroups: partitionGroups,
		},
		Universes: []*pb.Universe{{
			Id: b.universe, Users: users, ConcurrentUsers: users, LimitsOff: limitsOff, Overrides: b.cfg.Overrides,
			ReportedServers: b.cfg.countReportedServers(players),
			Live:            limits.QuotaFor(users, users), Test: limits.QuotaFor(1, 1), StorageQuotaBytes: unlimited,
		}},
		Keys: []*peerv1.StoredKey{{SecretSha256: digest[:], Key: &pb.ApiKey{Admin: true}}},
	}
}

// setLimits gives the universe the request limits of a number of players.
func (b *backend) setLimits(players int, limitsOff bool) {
	b.routes.SetDirectory(b.newDirectory(b.routes.Directory().Version+1, players, limitsOff))
	if b.cfg.Design.Universe == 0 {
		b.routes.Table().PinStructure = b.placement.pinStructure
	}
}

func (b *backend) setStorageQuotas(memoryBytes, storageBytes int64) {
	b.memoryQuota, b.storageQuota = memoryBytes, storageBytes
	b.memory.applyOp(b.newGrant(memoryBytes))
	if b.durable.db != nil {
		b.durable.applyOp(b.newGrant(storageBytes))
	}
}

func (b *backend) newGrant(bytes int64) *peerv1.Op {
	b.grantGeneration++
	return &peerv1.Op{Verb: peerv1.Verb_GRANT, Universe: b.universe, Generation: b.grantGeneration, AllowanceBytes: bytes}
}

// RequestAllowance always finds the quota full, since each of the two groups holds all of its own.
func (b *backend) RequestAllowance(_ context.Context, request *peerv1.AllowanceRequest, _ ...grpc.CallOption) (*peerv1.AllowanceResponse, error) {
	quota := b.memoryQuota
	if request.Group > 0 {
		quota = b.storageQuota
	}
	return &peerv1.AllowanceResponse{Full: true, UsedBytes: request.Bytes, QuotaBytes: quota}, nil
}

// getUsage returns the bytes that count against the memory quota and against the storage limit.
func (b *backend) getUsage() (memoryBytes, storageBytes int64) {
	space := peerv1.Space{Universe: b.universe}
	return b.memory.store.Usage()[space], b.durable.store.Usage()[space]
}

// Throttled implements admission.Observer.
func (*backend) Throttled(limit.Charge, *pb.Error) {}

// Spent implements admission.Observer.
func (b *backend) Spent(charge limit.Charge) {
	if b.meter != nil {
		b.meter.recordCharge(b.executing.site, &charge)
	}
}
