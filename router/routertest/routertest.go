// Package routertest runs the request path of one node on an in-process group and a stopped clock,
// with no raft, socket or disk.
package routertest

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/memlimit"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/admission"
	"github.com/playshard/playshard/router/api"
	"github.com/playshard/playshard/router/dispatch"
	"github.com/playshard/playshard/router/limit"
	"github.com/playshard/playshard/router/routing"
)

// The fixture has one universe, one admin key, and one memory group that Node leads.
const (
	Node           = "n1"
	Universe       = 1
	Secret         = "routertest-admin-key"
	PartitionCount = 4
)

// NewDirectory returns the fixture's directory. overrides may be nil.
func NewDirectory(version uint64, overrides *pb.Limits) *peerv1.Directory {
	digest := sha256.Sum256([]byte(Secret))
	quota := &pb.Quota{RequestUnits: 1 << 30, MemoryBytes: 1 << 30}
	group := &peerv1.Layout_Group{Id: "memory-0", PreferredLeader: Node, Replicas: []*peerv1.Layout_Replica{{Node: Node}, {Node: "n2"}, {Node: "n3"}}}
	return &peerv1.Directory{
		Version: version,
		Layout: &peerv1.Layout{
			Nodes: []string{Node}, Coordinator: group, MemoryGroups: []*peerv1.Layout_Group{group}, PartitionGroups: make([]uint32, PartitionCount),
		},
		Universes: []*pb.Universe{{Id: Universe, Live: quota, Test: quota, Overrides: overrides}},
		Keys:      []*peerv1.StoredKey{{SecretSha256: digest[:], Key: &pb.ApiKey{Admin: true}}},
	}
}

// Fixture is the request path. Its methods must be called from one goroutine.
type Fixture struct {
	Routes     *routing.Routes
	Admission  *admission.Controller
	Dispatcher *dispatch.Dispatcher
	API        *api.Service
	Group      *Group

	// Outcomes, SpentUnits and ThrottledCount record what the observers received.
	Outcomes       []api.Outcome
	SpentUnits     int64
	ThrottledCount int

	elapsed atomic.Int64
}

// New returns a fixture whose universe has the limits in overrides, which may be nil.
func New(t testing.TB, overrides *pb.Limits) *Fixture {
	f := &Fixture{Routes: routing.New(NewDirectory(1, overrides))}
	start, tasks, logger := time.Now(), concurrency.NewInlineTasks(), slog.New(slog.DiscardHandler)
	readElapsed := func() time.Duration { return time.Duration(f.elapsed.Load()) }
	clock := clustertime.NewStandalone(func() time.Time { return start.Add(readElapsed()) }, readElapsed)
	memory := memlimit.NewAccount(1 << 30)
	limiter := limit.New(limit.Config{
		Node: Node, Partitions: 2 * PartitionCount, MaxHashMaps: memory.MaxHashMapCounters(),
		Nodes: func() []string { return []string{Node} }, Coordinator: grantingConn{}, Now: clock.Monotonic,
	})
	t.Cleanup(limiter.Close)
	t.Cleanup(tasks.Close)
	f.Group = newGroup(clock)
	f.Routes.SetGroup(0, f.Group)
	f.Admission = admission.New(admission.Config{
		Routes: f.Routes, Limiter: limiter, Coordinator: peerv1.NewCoordinatorClient(grantingConn{}),
		Observer: f, Monotonic: clock.Monotonic, Tasks: tasks,
	})
	f.Dispatcher = dispatch.New(dispatch.Config{Node: Node, Routes: f.Routes, Admission: f.Admission, Clock: clock, Tasks: tasks})
	t.Cleanup(f.Dispatcher.Close)
	f.API = api.New(api.Config{
		Routes: f.Routes, Dispatcher: f.Dispatcher, Admission: f.Admission, Limiter: limiter, Coordinator: grantingConn{},
		Address: func(string) string { return "" }, Memory: memory, Observer: f, Clock: clock, Logger: logger, Tasks: tasks,
	})
	return f
}

// AdvanceClock moves the cluster time and the monotonic time forward.
func (f *Fixture) AdvanceClock(d time.Duration) { f.elapsed.Add(int64(d)) }

// Called implements api.Observer.
func (f *Fixture) Called(outcome api.Outcome) { f.Outcomes = append(f.Outcomes, outcome) }

// Spent implements admission.Observer.
func (f *Fixture) Spent(charge limit.Charge) { f.SpentUnits += charge.Units }

// Throttled implements admission.Observer.
func (f *Fixture) Throttled(limit.Charge, *pb.Error) { f.ThrottledCount++ }

// grantingConn is a fake coordinator that grants the only node the whole of each request budget.
type grantingConn struct{ grpc.ClientConnInterface }

func (grantingConn) Invoke(_ context.Context, rpc string, request, response any, _ ...grpc.CallOption) error {
	if rpc != peerv1.Broker_RequestShare_FullMethodName {
		return pb.Unavailablef("the fixture's coordinator does not serve %s", rpc)
	}
	response.(*peerv1.Share).Units = request.(*peerv1.ShareRequest).Limit
	return nil
}
