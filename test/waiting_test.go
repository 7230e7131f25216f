package test

import (
	"context"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/api"
)

func TestWaitingReadersEachGetOneItem(t *testing.T) {
	t.Parallel()
	const readers = 30
	c := clustertest.Start(t, clustertest.Config{Users: 1000})
	values := make([]string, readers)
	var expected []string
	var group errgroup.Group
	for i := range readers {
		s := newUnaryStore(t, c, i%len(c.Nodes))
		group.Go(func() error {
			read, err := s.QueueRead(t.Context(), &pb.ReadRequest{Universe: 1, Name: "q", Count: 1, WaitMs: -1})
			if err == nil {
				values[i] = read.Items[0].Value
			}
			return err
		})
		expected = append(expected, fmt.Sprint(i))
	}
	newUnaryStore(t, c, 0).addToQueue(expected...)
	require.NoError(t, group.Wait())
	require.ElementsMatch(t, expected, values)
}

func TestTimedOutReadCostsOneUnitPerTwoSeconds(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000})
	s := newUnaryStore(t, c, 0)
	s.addToQueue("1")
	for waitMs, units := range map[int64]uint32{0: 1, 50: 1, 2000: 2} {
		read, err := s.QueueRead(t.Context(), &pb.ReadRequest{Universe: 1, Name: "q", Count: 2, AllOrNothing: true, WaitMs: waitMs})
		require.NoError(t, err)
		require.Empty(t, read.Items)
		require.Empty(t, read.ReadId)
		require.Equal(t, units, read.Units)
	}
	require.EqualValues(t, 1, s.getVisibleSize("q"))
}

func TestWaitingReadSurvivesLeaderChange(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000})
	leader := c.LeaderOf(partition.Of(64, 1, pb.Scope_LIVE, pb.Kind_QUEUE, "q", ""))
	s := newUnaryStore(t, c, (leader+1)%len(c.Nodes))
	var read *pb.ReadResponse
	var group errgroup.Group
	group.Go(func() (err error) {
		read, err = s.QueueRead(t.Context(), &pb.ReadRequest{Universe: 1, Name: "q", Count: 2, AllOrNothing: true, WaitMs: -1})
		return err
	})
	s.addToQueue("1")
	c.Stop(leader)
	s.addToQueue("2")
	require.NoError(t, group.Wait())
	require.Len(t, read.Items, 2)
}

func TestCanceledReadHidesNoItem(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
	s := newUnaryStore(t, c, 0)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := s.QueueRead(ctx, &pb.ReadRequest{Universe: 1, Name: "q", Count: 1, WaitMs: -1})
	require.Error(t, err)

	// The clock is frozen, so an item that the first reader hid would never come back by itself.
	s.addToQueue("1")
	read, err := s.QueueRead(t.Context(), &pb.ReadRequest{Universe: 1, Name: "q", Count: 1, WaitMs: 30_000})
	require.NoError(t, err)
	require.Len(t, read.Items, 1)
}

func TestReadOfClosedFramedConnectionHidesNoItem(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 1000, FrozenClock: true})
	s := newUnaryStore(t, c, 0)
	placement, err := s.GetPlacement(t.Context(), &pb.GetPlacementRequest{Universe: 1})
	require.NoError(t, err)
	socket, err := net.Dial("tcp", c.Nodes[0].GRPC)
	require.NoError(t, err)
	conn, err := wire.OpenFramedConn(t.Context(), socket, placement.ClusterId, c.APIKey)
	require.NoError(t, err)
	defer conn.Close()
	request := &pb.ReadRequest{Universe: 1, Name: "q", Count: 1, WaitMs: -1}
	require.NoError(t, conn.Send(&pb.CallFrame{Calls: []*pb.Call{{Id: 1, Request: &pb.Call_QueueRead{QueueRead: request}}}}))

	// A process that exits sends the same FIN. The node must close its end well before it would miss the heartbeats.
	require.NoError(t, socket.(*net.TCPConn).CloseWrite())
	require.NoError(t, socket.SetReadDeadline(time.Now().Add(6*wire.HeartbeatInterval)))
	_, err = io.Copy(io.Discard, socket)
	require.NoError(t, err)
	s.addToQueue("1")
	read, err := s.QueueRead(t.Context(), &pb.ReadRequest{Universe: 1, Name: "q", Count: 1, WaitMs: 30_000})
	require.NoError(t, err)
	require.Len(t, read.Items, 1)
}

func TestWaitingReadLimitRejectsOnlyExcessReads(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, LimitsOff: true})
	s := newUnaryStore(t, c, 0)
	stream, err := s.Stream(t.Context())
	require.NoError(t, err)
	frame := &pb.CallFrame{}
	for id := range uint64(api.MaxWaitingReads + 1) {
		frame.Calls = append(frame.Calls, &pb.Call{Id: id + 1, Request: &pb.Call_QueueRead{
			QueueRead: &pb.ReadRequest{Universe: 1, Name: "q", Count: 1, WaitMs: -1},
		}})
		if len(frame.Calls) == wire.MaxFrameCalls || id == api.MaxWaitingReads {
			require.NoError(t, stream.Send(frame))
			frame = &pb.CallFrame{}
		}
	}
	replies, err := stream.Recv()
	require.NoError(t, err)
	rejection := replies.Replies[0].GetError()
	require.Equal(t, pb.Cause_OVERLOADED, rejection.GetCause())
	require.EqualValues(t, api.MaxWaitingReads, rejection.Limit)
	require.Zero(t, s.getVisibleSize("other"))
}

func TestStreamCallFailsEarlyWithoutLeader(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{LimitsOff: true})
	s := newUnaryStore(t, c, 0)
	c.Crash(1)
	c.Crash(2)
	add := &pb.AddRequest{Universe: 1, Name: "q", Value: "1"}
	unary, cancel := context.WithCancel(t.Context())
	var held errgroup.Group
	held.Go(func() error { _, err := s.QueueAdd(unary, add); return err })

	stream, err := s.Stream(t.Context())
	require.NoError(t, err)
	require.NoError(t, stream.Send(&pb.CallFrame{Calls: []*pb.Call{{Request: &pb.Call_QueueAdd{QueueAdd: add}}}}))
	frame, err := stream.Recv()
	require.NoError(t, err)
	require.Equal(t, pb.Cause_UNAVAILABLE, frame.Replies[0].GetError().GetCause())
	cancel()
	require.Equal(t, codes.Canceled, status.Code(held.Wait()), "the unary call was still waiting")
}
