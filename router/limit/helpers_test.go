package limit

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const testPartitions = 4

var liveSpace = peerv1.Space{Universe: 1}

// fakeClock changes only when advance is called.
type fakeClock struct{ elapsed atomic.Int64 }

func (c *fakeClock) Now() time.Time          { return time.Unix(1_800_000_000, c.elapsed.Load()) }
func (c *fakeClock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

// newIsolatedLimiter returns the limiter of a one-node cluster whose broker is unreachable. Its equal share of
// each budget is the whole budget, so it decides every call exactly. The broker's tests cover shares.
func newIsolatedLimiter(t interface{ Cleanup(func()) }, c *fakeClock) *Limiter {
	peers := wire.NewPool(grpc.WithTransportCredentials(insecure.NewCredentials()))
	t.Cleanup(peers.Close)
	l := New(Config{
		Node:       "n1",
		Partitions: testPartitions,
		Nodes:      func() []string { return []string{"n1"} },
		Peers:      peers,
		Now:        c.Now,
	})
	l.brokerUnreachable.Store(true)
	t.Cleanup(l.Close)
	return l
}

// startPeerServer serves l on loopback and returns the address.
func startPeerServer(t *testing.T, l *Limiter) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(wire.ServerOptions()...)
	l.Register(server)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func newHighLimits() *Rules {
	return &Rules{UniverseUnits: 1e9, StructureUnits: 1e9, PartitionUnits: 1e9, KeyWriteUnits: 1e9, KeyReadUnits: 1e9}
}

func newWriteCharge(rules *Rules, key string) Charge {
	return Charge{Rules: rules, Space: liveSpace, Kind: pb.Kind_HASH_MAP, Name: "scores", Key: key, Units: 1, KeyWrites: 1}
}

func tryAdmit(t require.TestingT, l *Limiter, c Charge) *pb.Error {
	rejection, decided := l.TryAdmit(&c)
	require.True(t, decided)
	return rejection
}

// admitUntilRejected returns how many copies of c are admitted, and the rejection of the next.
func admitUntilRejected(t *testing.T, l *Limiter, c Charge) (int, *pb.Error) {
	for n := range 1_000_000 {
		if rejection := tryAdmit(t, l, c); rejection != nil {
			return n, rejection
		}
	}
	require.FailNow(t, "no call was rejected")
	return 0, nil
}
