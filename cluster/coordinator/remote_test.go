package coordinator

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is three gRPC servers whose leadership and faults a test controls, because a real node cannot be made to
// hang or crash at a chosen point of a call. It connects them in memory, so that it can run in a synctest bubble.
type fixture struct {
	pb.ControlClient
	remote  *Remote
	leader  atomic.Value
	paused  atomic.Value
	servers map[string]*grpc.Server
	// onCall runs in the leader, for every call but a probe.
	onCall atomic.Pointer[func(ctx context.Context, node string) error]
	calls  atomic.Int64
}

func newFixture(t *testing.T) *fixture {
	s := &fixture{servers: map[string]*grpc.Server{}}
	s.leader.Store("n2")
	s.setHandler(func(context.Context, string) error { return nil })
	names, listeners := []string{"n1", "n2", "n3"}, map[string]*bufconn.Listener{}
	for _, name := range names {
		listener := bufconn.Listen(64 << 10)
		server := grpc.NewServer(append(wire.ServerOptions(), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			return s.handleStream(name, stream)
		}))...)
		listeners[name], s.servers[name] = listener, server
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
	}
	pool := wire.NewPool(
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, name string) (net.Conn, error) {
			return listeners[name].DialContext(ctx)
		}),
	)
	t.Cleanup(pool.Close)
	remote := NewRemote(func() []string { return names }, pool, replica.DefaultHeartbeatTimeout)
	t.Cleanup(remote.Close)
	s.remote, s.ControlClient = remote, pb.NewControlClient(remote)
	return s
}

func (s *fixture) setHandler(onCall func(context.Context, string) error) {
	s.calls.Store(0)
	s.onCall.Store(&onCall)
}

func (s *fixture) handleStream(node string, stream grpc.ServerStream) error {
	if s.paused.Load() == node {
		<-stream.Context().Done()
		return stream.Context().Err()
	}
	if leader := s.leader.Load().(string); leader != node {
		return peerv1.NewNotLeaderError(leader)
	}
	if method, _ := grpc.MethodFromServerStream(stream); method != peerv1.Coordinator_Probe_FullMethodName {
		s.calls.Add(1)
		if err := (*s.onCall.Load())(stream.Context(), node); err != nil {
			return err
		}
	}
	return stream.SendMsg(&peerv1.Ack{})
}

func (s *fixture) updateUniverse(ctx context.Context) error {
	_, err := s.UpdateUniverse(ctx, &pb.UpdateUniverseRequest{})
	return err
}

func (s *fixture) createUniverse(ctx context.Context) error {
	_, err := s.CreateUniverse(ctx, &pb.CreateUniverseRequest{})
	return err
}

// faults are the ways to lose the leader n2.
var faults = map[string]func(*fixture){
	"deposed": func(s *fixture) { s.leader.Store("n3") },
	"dead":    func(s *fixture) { s.leader.Store("n3"); s.servers["n2"].Stop() },
	"paused":  func(s *fixture) { s.leader.Store("n3"); s.paused.Store("n2") },
}

func TestRemoteFindsTheNextLeaderBetweenCalls(t *testing.T) {
	for name, fault := range faults {
		for kind, call := range map[string]func(*fixture, context.Context) error{"idempotent": (*fixture).updateUniverse, "once": (*fixture).createUniverse} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := newFixture(t)
					require.NoError(t, call(s, t.Context()))
					fault(s)
					require.NoError(t, call(s, t.Context()))
					require.EqualValues(t, 2, s.calls.Load())
				})
			})
		}
	}
}

func TestRemoteRepeatsAnInterruptedCallOnlyIfItIsIdempotent(t *testing.T) {
	for name, fault := range faults {
		newInterruptedFixture := func(t *testing.T) *fixture {
			s := newFixture(t)
			s.setHandler(func(ctx context.Context, node string) error {
				if node != "n2" {
					return nil
				}
				if fault(s); name == "deposed" {
					return newOutcomeUnknownError("leadership was lost")
				}
				<-ctx.Done()
				return ctx.Err()
			})
			return s
		}
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newInterruptedFixture(t)
				require.NoError(t, s.updateUniverse(t.Context()))
				require.EqualValues(t, 2, s.calls.Load())

				s = newInterruptedFixture(t)
				require.True(t, pb.ErrorFrom(s.createUniverse(t.Context())).OutcomeUnknown)
				require.EqualValues(t, 1, s.calls.Load())
			})
		})
	}
}

func TestRemoteReturnsLeaderErrorUnchanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFixture(t)
		s.setHandler(func(context.Context, string) error { return pb.Unavailablef("a group is down") })
		require.Equal(t, "a group is down", pb.ErrorFrom(s.updateUniverse(t.Context())).Message)
		require.EqualValues(t, 1, s.calls.Load())
	})
}

func TestRemoteTimesOutWithoutLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFixture(t)
		s.leader.Store("n1")
		s.servers["n1"].Stop()
		s.remote.leader.Store("n1")
		err := pb.ErrorFrom(s.updateUniverse(t.Context()))
		require.True(t, err.Retryable())
		require.False(t, err.OutcomeUnknown, "no node ever had the call")
	})
}

func TestRemoteCloseCancelsCallsAndLeavesPoolOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFixture(t)
		s.setHandler(func(ctx context.Context, _ string) error {
			s.remote.Close()
			<-ctx.Done()
			return ctx.Err()
		})
		require.True(t, pb.ErrorFrom(s.createUniverse(t.Context())).OutcomeUnknown)
		require.False(t, pb.ErrorFrom(s.createUniverse(t.Context())).OutcomeUnknown)
		require.EqualValues(t, 1, s.calls.Load())
		require.NoError(t, s.remote.probeNode(t.Context(), "n2"))
	})
}
