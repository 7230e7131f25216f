package broker

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/limit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	testTimeout  = 30 * time.Second
	pollInterval = 5 * time.Millisecond
	unlimited    = 1 << 40
)

var live = peerv1.Space{Universe: 1}

// fixture is three limiters and a broker, connected in memory. Tests run it in a synctest bubble, where a pause of
// the process cannot make a recall or a request time out.
type fixture struct {
	t        testing.TB
	names    []string
	limiters []*limit.Limiter
	servers  []*grpc.Server
	broker   *Broker

	// term is the broker's; at zero it does not lead.
	term         atomic.Uint64
	elapsed      atomic.Int64
	requestCount atomic.Int64
	deleted      atomic.Uint64
	// afterGrant runs between the broker's response and its sending, and beforeRecall on the node.
	afterGrant   atomic.Pointer[func(*peerv1.ShareRequest)]
	beforeRecall atomic.Pointer[func(node int)]
}

// newFixture returns a fixture whose clock moves only in advanceClock.
func newFixture(t testing.TB) *fixture {
	r := &fixture{t: t}
	r.start(func() time.Time { return time.Unix(1_800_000_000, r.elapsed.Load()) })
	return r
}

func (r *fixture) start(now func() time.Time) {
	r.term.Store(1)
	r.names = []string{"n1", "n2", "n3", "coordinator"}
	listeners := make([]*bufconn.Listener, len(r.names))
	for i := range listeners {
		listeners[i] = bufconn.Listen(64 << 10)
	}
	nodes := func() []string { return r.names[:3] }
	pool := wire.NewPool(
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, name string) (net.Conn, error) {
			return listeners[slices.Index(r.names, name)].DialContext(ctx)
		}),
	)
	r.t.Cleanup(pool.Close)
	coordinator, err := pool.Conn(r.names[3])
	require.NoError(r.t, err)

	r.broker = New(Config{
		Leading:               func() (uint64, bool) { term := r.term.Load(); return term, term != 0 },
		Leader:                func() string { return "elsewhere" },
		GetDeletionGeneration: func(int64) uint64 { return r.deleted.Load() },
		Nodes:                 nodes, Peers: pool, Now: now,
	})
	r.t.Cleanup(r.broker.Close)
	for i, name := range nodes() {
		l := limit.New(limit.Config{Node: name, Partitions: 64, Nodes: nodes, Coordinator: coordinator, Peers: pool, Now: now})
		r.t.Cleanup(l.Close)
		r.limiters = append(r.limiters, l)
		r.startServer(i, listeners[i], l.Register)
	}
	r.startServer(3, listeners[3], r.broker.Register)
}

func (r *fixture) startServer(node int, listener net.Listener, register func(grpc.ServiceRegistrar)) {
	watch := func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if ask, ok := req.(*peerv1.ShareRequest); ok {
			r.requestCount.Add(1)
			share, err := handle(ctx, req)
			if hook := r.afterGrant.Load(); hook != nil {
				(*hook)(ask)
			}
			return share, err
		}
		if hook := r.beforeRecall.Load(); hook != nil {
			(*hook)(node)
		}
		return handle(ctx, req)
	}
	server := grpc.NewServer(append(wire.ServerOptions(), grpc.UnaryInterceptor(watch))...)
	register(server)
	go func() { _ = server.Serve(listener) }()
	r.t.Cleanup(server.Stop)
	r.servers = append(r.servers, server)
}

func (r *fixture) advanceClock(d time.Duration) { r.elapsed.Add(int64(d)) }

// holdFirstGrant keeps the next share from its node until release is called.
func (r *fixture) holdFirstGrant() (held <-chan struct{}, release func()) {
	holding, released := make(chan struct{}), make(chan struct{})
	var taken atomic.Bool
	r.afterGrant.Store(new(func(*peerv1.ShareRequest) {
		if taken.CompareAndSwap(false, true) {
			close(holding)
			<-released
		}
	}))
	release = sync.OnceFunc(func() { close(released) })
	r.t.Cleanup(release)
	return holding, release
}

// newCharge returns a 1-unit charge on a hash map, which only these two limits can reject.
func newCharge(universe, structure int64) limit.Charge {
	rules := &limit.Rules{
		UniverseUnits: universe, StructureUnits: structure,
		PartitionUnits: unlimited, KeyWriteUnits: unlimited, KeyReadUnits: unlimited,
	}
	return limit.Charge{Rules: rules, Space: live, Kind: pb.Kind_HASH_MAP, Name: "scores", Key: "k", Units: 1, KeyWrites: 1}
}

// admitCall tries TryAdmit and then Admit, as a router does.
func (r *fixture) admitCall(node int, c limit.Charge) *pb.Error {
	if rejection, decided := r.limiters[node].TryAdmit(&c); decided {
		return rejection
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), testTimeout)
	defer cancel()
	return r.limiters[node].Admit(ctx, c)
}

// sendCalls makes n calls at a node, and returns how many were admitted.
func (r *fixture) sendCalls(node int, c limit.Charge, n int) (admitted int) {
	for range n {
		if rejection := r.admitCall(node, c); rejection == nil {
			admitted++
		} else {
			assert.True(r.t, rejection.Throttled(), "%v", rejection)
		}
	}
	return admitted
}

// sendUntilRejected calls at all these nodes at once until each caller is rejected, and returns how many were
// admitted.
func (r *fixture) sendUntilRejected(c limit.Charge, nodes ...int) int {
	var admitted atomic.Int64
	var callers sync.WaitGroup
	for i := range 4 * len(nodes) {
		callers.Go(func() {
			for r.sendCalls(nodes[i%len(nodes)], c, 1) == 1 {
				admitted.Add(1)
			}
		})
	}
	callers.Wait()
	return int(admitted.Load())
}
