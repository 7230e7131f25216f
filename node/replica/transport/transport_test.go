package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/playshard/playshard/node/connmux"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	term = 5
	peer = raft.ServerID("n2/first")
)

// stubReplica is a Replica that stays in one term. The tests replace raft, to observe each RPC.
type stubReplica struct {
	committed  uint64
	deposed    atomic.Bool
	backlogged bool
}

func (*stubReplica) Term() uint64                                    { return term }
func (*stubReplica) MayThrottleSnapshot(raft.ServerID, uint64) bool  { return true }
func (s *stubReplica) IsReplicatingTo(uint64, raft.ServerID) bool    { return !s.deposed.Load() }
func (s *stubReplica) GetCommitIndex(uint64) uint64                  { return s.committed }
func (*stubReplica) RecordLeaderContact(_, _, _ uint64) uint64       { return 0 }
func (*stubReplica) CaughtUp() bool                                  { return true }
func (*stubReplica) SnapshotIndex() uint64                           { return 0 }
func (*stubReplica) CheckAppend(*raft.AppendEntriesRequest) error    { return nil }
func (s *stubReplica) IsBacklogged() bool                            { return s.backlogged }
func (*stubReplica) MaxAppendEntries() int                           { return 256 }
func (*stubReplica) ReceiveSnapshot(uint64, io.Reader, func()) error { return errors.ErrUnsupported }
func (*stubReplica) HasEntry(_, _ uint64) bool                       { return false }
func (*stubReplica) InstallSnapshot(_ uint64, install func() bool)   { install() }

// fixture is a leader's endpoint, and the network of the node n2 that it calls.
type fixture struct {
	t      *testing.T
	leader *Endpoint
	state  *stubReplica
	remote *Network
	// Framed connections carry small requests, and gRPC connections the rest. A slow dial is repeated.
	framedDialCount, grpcDialCount atomic.Int64
}

func newFixture(t *testing.T, timeout time.Duration) *fixture {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	f := &fixture{t: t, state: &stubReplica{committed: 50}, remote: New(nil, nil, timeout)}
	framedServer := connmux.NewServer(connmux.Handler{Admit: func(context.Context, string) error { return nil }, Serve: f.remote.ServeConn})
	options := append(wire.ServerOptions(), framedServer.Creds(insecure.NewCredentials()))
	server := grpc.NewServer(options...)
	f.remote.Register(server)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })

	newConnector := func(dialCount *atomic.Int64) func(context.Context, string) (net.Conn, error) {
		return func(ctx context.Context, _ string) (net.Conn, error) {
			dialCount.Add(1)
			return new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
		}
	}
	dial := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(newConnector(&f.grpcDialCount))}
	local := New(dial, connmux.NewDialer(newConnector(&f.framedDialCount), "an id that is longer than HTTP/2's preface"), timeout)
	f.leader = local.NewEndpoint("g", "n1/first", 0)
	f.leader.Serve(f.state, false)
	t.Cleanup(func() {
		require.NoError(t, f.leader.Close())
		local.Close()
		server.Stop()
		framedServer.Close()
		serving.Wait()
	})
	return f
}

// startIdleFollower starts an endpoint on n2 whose RPCs are never consumed.
func (f *fixture) startIdleFollower(id raft.ServerID, ranBefore bool) *Endpoint {
	e := f.remote.NewEndpoint("g", id, 0)
	e.Serve(&stubReplica{}, ranBefore)
	f.t.Cleanup(func() { require.NoError(f.t, e.Close()) })
	return e
}

// startFollower starts an endpoint on n2 that accepts every RPC, and returns the commands that reach it.
func (f *fixture) startFollower(id raft.ServerID, ranBefore bool) <-chan any {
	var following sync.WaitGroup
	f.t.Cleanup(following.Wait)
	e, seen := f.startIdleFollower(id, ranBefore), make(chan any, 100)
	following.Go(func() {
		for {
			select {
			case rpc := <-e.Consumer():
				seen <- rpc.Command
				rpc.Respond(newSuccessResponse(rpc.Command), nil)
			case <-e.ctx.Done():
				return
			}
		}
	})
	return seen
}

func newSuccessResponse(command any) any {
	switch command.(type) {
	case *raft.RequestVoteRequest:
		return &raft.RequestVoteResponse{Term: term, Granted: true}
	case *raft.RequestPreVoteRequest:
		return &raft.RequestPreVoteResponse{Term: term, Granted: true}
	case *raft.TimeoutNowRequest:
		return &raft.TimeoutNowResponse{}
	}
	return &raft.AppendEntriesResponse{Term: term, Success: true}
}

func (f *fixture) sendHeartbeat() error {
	return f.leader.AppendEntries(peer, "", &raft.AppendEntriesRequest{Term: term}, &raft.AppendEntriesResponse{})
}

// sendAppend sends entries of these sizes after index 10.
func (f *fixture) sendAppend(sizes ...int) error {
	request := &raft.AppendEntriesRequest{Term: term, PrevLogEntry: 10, PrevLogTerm: term - 1, LeaderCommitIndex: 50}
	for i, size := range sizes {
		request.Entries = append(request.Entries, &raft.Log{Index: uint64(11 + i), Term: term, Data: make([]byte, size)})
	}
	return f.leader.AppendEntries(peer, "", request, &raft.AppendEntriesResponse{})
}

func (f *fixture) requestVote(transfer bool) error {
	return f.leader.RequestVote(peer, "", &raft.RequestVoteRequest{Term: term, LeadershipTransfer: transfer}, &raft.RequestVoteResponse{})
}

func (f *fixture) sendTimeoutNow(from uint64) error {
	f.leader.BeginTransfer(from)
	return f.leader.TimeoutNow(peer, "", &raft.TimeoutNowRequest{}, &raft.TimeoutNowResponse{})
}

func (f *fixture) sendSnapshot(size int, data io.Reader) error {
	return f.leader.InstallSnapshot(peer, "", &raft.InstallSnapshotRequest{Term: term, LastLogIndex: 9, Size: int64(size)}, &raft.InstallSnapshotResponse{}, data)
}

func runInBackground(f func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return done
}

func TestHeartbeatFastPathAndPipelineAreDisabled(t *testing.T) {
	f := newFixture(t, 30*time.Second)
	e := f.startIdleFollower(peer, false)
	e.SetHeartbeatHandler(func(raft.RPC) { t.Error("the fast path was used") })
	done := runInBackground(f.sendHeartbeat)
	rpc := <-e.Consumer()
	rpc.Respond(newSuccessResponse(rpc.Command), nil)
	require.NoError(t, <-done)

	_, err := f.leader.AppendEntriesPipeline(peer, "")
	assert.Equal(t, raft.ErrPipelineReplicationNotSupported, err)
}

func TestRequestForAnotherIncarnationIsRejected(t *testing.T) {
	f := newFixture(t, 30*time.Second)
	seen := f.startFollower("n2/second", false)
	require.ErrorContains(t, f.sendHeartbeat(), `replica "n2/first" of group "g" is not running here`)
	require.ErrorContains(t, f.sendTimeoutNow(term), "not running here")
	_, err := decodeRejection(f.leader.sendSnapshot(f.leader.newRequest(peer, term), bytes.NewReader(nil)))
	require.ErrorContains(t, err, "not running here")
	assert.Empty(t, seen)
}

func TestRequestOfAnotherEpochIsRejected(t *testing.T) {
	f := newFixture(t, time.Minute)
	f.startFollower(peer, false)
	f.leader.epoch = 1
	require.ErrorContains(t, f.sendHeartbeat(), "is in epoch 0 here, not 1")
}

func TestEveryRPCHasADeadline(t *testing.T) {
	f := newFixture(t, 20*time.Millisecond)
	e := f.startIdleFollower(peer, false)
	f.state.deposed.Store(true)
	assert.Error(t, f.sendHeartbeat())
	assert.Error(t, f.sendAppend(1))
	assert.Error(t, f.requestVote(false))
	assert.Error(t, f.sendTimeoutNow(term))
	assert.Error(t, f.sendSnapshot(0, bytes.NewReader(nil)))
	assert.NoError(t, e.ctx.Err())
}

func TestAppendRetriesUntilPeerStarts(t *testing.T) {
	f := newFixture(t, 200*time.Millisecond)
	done := runInBackground(func() error { return f.sendAppend(1) })
	for range 5 {
		require.Error(t, f.sendHeartbeat())
	}
	f.startFollower(peer, false)
	require.NoError(t, <-done)
}

func TestAppendsAreSplitByBytesAndCommitOnlyWhatMatches(t *testing.T) {
	f := newFixture(t, 2*time.Second)
	seen := f.startFollower(peer, false)
	require.NoError(t, f.sendHeartbeat())
	require.NoError(t, f.sendAppend(600<<10, 300<<10, 2<<20, 1))
	require.NoError(t, f.sendHeartbeat())

	type shape struct{ previous, previousTerm, entries, commit uint64 }
	var actual []shape
	for range len(seen) {
		r := (<-seen).(*raft.AppendEntriesRequest)
		actual = append(actual, shape{r.PrevLogEntry, r.PrevLogTerm, uint64(len(r.Entries)), r.LeaderCommitIndex})
	}
	assert.Equal(t, []shape{{}, {10, term - 1, 2, 12}, {12, term, 1, 13}, {13, term, 1, 14}, {commit: 14}}, actual)
}

func TestTimeoutNowFromAnotherTermIsDropped(t *testing.T) {
	f := newFixture(t, 30*time.Second)
	seen := f.startFollower(peer, false)
	require.ErrorContains(t, f.sendTimeoutNow(term-1), "from term 4")
	require.ErrorContains(t, f.sendTimeoutNow(term+1), "from term 6")
	assert.Empty(t, seen)
	require.NoError(t, f.sendTimeoutNow(term))
	assert.Len(t, seen, 1)
}

func TestVotesAreWithheld(t *testing.T) {
	for name, restarted := range map[string]bool{"after a restart": true, "after contact with a leader": false} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, time.Hour)
			f.startFollower(peer, restarted)
			if !restarted {
				require.NoError(t, f.requestVote(false))
				require.NoError(t, f.sendAppend(1))
			}
			for _, vote := range []*peerv1.RaftVote{{}, {PreVote: true}} {
				request := f.leader.newRequest(peer, term)
				request.Body = &peerv1.RaftRequest_Vote{Vote: vote}
				_, err := f.leader.callOnce(request, time.Minute)
				require.ErrorContains(t, err, "withheld")
			}
			require.NoError(t, f.requestVote(true), "a transfer is exempt")
		})
	}
}

func TestCandidateWithholdsOwnVote(t *testing.T) {
	f := newFixture(t, 20*time.Millisecond)
	seen := f.startFollower(peer, false)
	f.leader.withholdVotesUntil.Store(int64(time.Hour))
	require.ErrorIs(t, f.requestVote(false), errVotesWithheld)
	assert.Empty(t, seen)
}

// startSnapshot starts a snapshot, and returns it once it has reached the follower.
func (f *fixture) startSnapshot(size int, data io.Reader) (raft.RPC, <-chan error) {
	e := f.startIdleFollower(peer, false)
	done := runInBackground(func() error { return f.sendSnapshot(size, data) })
	for {
		rpc := <-e.Consumer()
		if rpc.Reader != nil {
			return rpc, done
		}
		rpc.Respond(newSuccessResponse(rpc.Command), nil)
	}
}

func TestSnapshotUsesSeparateConnection(t *testing.T) {
	f := newFixture(t, 30*time.Second)
	expected := bytes.Repeat([]byte("snapshot!"), 1<<20)
	rpc, done := f.startSnapshot(len(expected), bytes.NewReader(expected))
	assert.True(t, f.leader.Progress(peer, term).Installing)
	actual, err := io.ReadAll(rpc.Reader)
	rpc.Respond(&raft.InstallSnapshotResponse{Term: term, Success: true}, err)
	require.NoError(t, <-done)
	assert.True(t, bytes.Equal(expected, actual))
	assert.Positive(t, f.framedDialCount.Load(), "for the probe")
	assert.Positive(t, f.grpcDialCount.Load(), "for the snapshot")
	assert.EqualValues(t, 9, f.leader.Progress(peer, term).Match)
}

func TestStalledSnapshotUnblocksFollower(t *testing.T) {
	f := newFixture(t, time.Hour) // The sender must not time out before the snapshot reaches the follower.
	f.remote.timeout = 10 * time.Millisecond
	data, source := io.Pipe()
	rpc, done := f.startSnapshot(100, data)
	_, err := io.ReadAll(rpc.Reader)
	rpc.Respond(nil, err)
	require.ErrorIs(t, err, errStalled)
	require.NoError(t, source.Close())
	require.Error(t, <-done)
}

func TestSkipSnapshotted(t *testing.T) {
	for _, c := range []struct {
		snapshot, previous uint64
		entries            int
	}{{9, 10, 3}, {10, 0, 3}, {12, 0, 1}, {20, 0, 0}} {
		command := &raft.AppendEntriesRequest{PrevLogEntry: 10, Entries: []*raft.Log{{Index: 11}, {Index: 12}, {Index: 13}}}
		skipSnapshotted(command, c.snapshot)
		assert.Equal(t, c.previous, command.PrevLogEntry, c)
		assert.Len(t, command.Entries, c.entries, c)
	}
}

func TestLargeAppendUsesSeparateConnection(t *testing.T) {
	f := newFixture(t, time.Second)
	f.startFollower(peer, false)
	for _, byteCount := range []int{100, largeAppendBytes, largeAppendBytes + 1} {
		request := &raft.AppendEntriesRequest{Term: term, PrevLogEntry: 1, Entries: []*raft.Log{{Data: make([]byte, byteCount)}}}
		require.NoError(t, f.leader.AppendEntries(peer, "", request, &raft.AppendEntriesResponse{}))
		assert.Equal(t, byteCount > largeAppendBytes, f.grpcDialCount.Load() > 0, "%d bytes", byteCount)
	}
}

func TestViewIsClosedWhilePeerIsUnreachable(t *testing.T) {
	f := newFixture(t, time.Second)
	view, writer := io.Pipe()
	var response raft.InstallSnapshotResponse
	done := runInBackground(func() error {
		return f.leader.InstallSnapshot(peer, "", &raft.InstallSnapshotRequest{Term: term, Size: UnknownSize}, &response, view)
	})
	_, err := writer.Write([]byte("never read"))
	require.ErrorIs(t, err, io.ErrClosedPipe)
	f.startFollower(peer, false)
	require.NoError(t, <-done)
	assert.False(t, response.Success, "raft must send a new snapshot")
}

func TestBackloggedFollowerRejectsEntries(t *testing.T) {
	f := newFixture(t, time.Second)
	e := f.remote.NewEndpoint("g", peer, 0)
	e.Serve(&stubReplica{backlogged: true}, false)
	defer e.Close()
	_, err := f.leader.callOnce(f.leader.newAppendRequest(peer, term, &peerv1.RaftAppend{Entries: []*peerv1.RaftEntry{{}}}), time.Minute)
	require.ErrorContains(t, err, errBacklogged.Error())
}

func TestWaitForRequestLockTimesOut(t *testing.T) {
	f := newFixture(t, 10*time.Millisecond)
	e := f.startIdleFollower(peer, false)
	require.NoError(t, e.lockRequests(t.Context()))
	_, err := e.handleRequest(t.Context(), &peerv1.RaftRequest{})
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestUpToDateFollowerGetsCommitIndexOncePerBatchDelay(t *testing.T) {
	const delayCount = time.Second / batchDelaysPerTimeout
	leader, start := newFixture(t, time.Second).leader, time.Now()
	selectIndex := func(after time.Duration, previous uint64, entries int) uint64 {
		args := &raft.AppendEntriesRequest{Term: term, PrevLogEntry: previous, LeaderCommitIndex: 50, Entries: make([]*raft.Log, entries)}
		return leader.selectCommitIndex(peer, args, start.Add(after))
	}
	assert.EqualValues(t, 50, selectIndex(0, 50, 1))
	assert.Zero(t, selectIndex(delayCount-1, 50, 1))
	assert.EqualValues(t, 50, selectIndex(delayCount, 50, 1))
	assert.EqualValues(t, 50, selectIndex(delayCount, 49, 1), "a lagging follower")
	assert.EqualValues(t, 50, selectIndex(delayCount, 50, 0), "an append that is sent only for its commit index")
}
