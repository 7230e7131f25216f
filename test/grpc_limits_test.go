package test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/grpcapi"
)

func TestOversizedRequestOrFrameIsRejected(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, LimitsOff: true})
	s := newUnaryStore(t, c, 0)
	// The padding is not stored, so nothing but the size of the message is wrong.
	newPaddedRequest := func(bytes int) *pb.AddRequest {
		return &pb.AddRequest{Universe: 1, Name: "q", Value: "1" + strings.Repeat(" ", bytes)}
	}
	_, err := s.QueueAdd(t.Context(), newPaddedRequest(wire.MaxRequestBytes))
	require.Equal(t, codes.ResourceExhausted, status.Code(err), err)

	stream, err := s.Stream(t.Context())
	require.NoError(t, err)
	half := &pb.Call{Id: 1, Request: &pb.Call_QueueAdd{QueueAdd: newPaddedRequest(wire.MaxRequestBytes / 2)}}
	_ = stream.Send(&pb.CallFrame{Calls: []*pb.Call{half, half}}) // Recv gives the reason.
	_, err = stream.Recv()
	require.Equal(t, codes.ResourceExhausted, status.Code(err), err)
	require.Zero(t, s.getVisibleSize("q"))

	_, err = s.QueueAdd(t.Context(), newPaddedRequest(wire.MaxRequestBytes-100))
	require.NoError(t, err)
}

func TestCallsInFlightAreBoundedPerConnection(t *testing.T) {
	const weight, frameCalls = 16, 32
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, LimitsOff: true})
	s := newUnaryStore(t, c, 0)
	waiting, err := s.Stream(t.Context())
	require.NoError(t, err)
	read := &pb.ReadRequest{Universe: 1, Name: "q", Count: 1, WaitMs: -1}
	read.ProtoReflect().SetUnknown(newUnknownField((weight - 1) * 4096))
	frame := &pb.CallFrame{}
	for id := range uint64(grpcapi.MaxCallsInFlight/weight + 1) {
		frame.Calls = append(frame.Calls, &pb.Call{Id: id, Request: &pb.Call_QueueRead{QueueRead: read}})
		if len(frame.Calls) == frameCalls || id == grpcapi.MaxCallsInFlight/weight {
			require.NoError(t, waiting.Send(frame))
			frame = &pb.CallFrame{}
		}
	}
	replies, err := waiting.Recv()
	require.NoError(t, err)
	require.EqualValues(t, grpcapi.MaxCallsInFlight/weight, replies.Replies[0].Id, "all but the last call fit")
	require.Equal(t, pb.Cause_OVERLOADED, replies.Replies[0].GetError().GetCause())
	require.EqualValues(t, grpcapi.MaxCallsInFlight, replies.Replies[0].GetError().Limit)

	other, err := s.Stream(t.Context())
	require.NoError(t, err)
	getQueueSize := func() *pb.Error {
		size := &pb.Call{Request: &pb.Call_QueueSize{QueueSize: &pb.SizeRequest{Universe: 1, Name: "q"}}}
		require.NoError(t, other.Send(&pb.CallFrame{Calls: []*pb.Call{size}}))
		replies, err := other.Recv()
		require.NoError(t, err)
		return replies.Replies[0].GetError()
	}
	require.Equal(t, pb.Cause_OVERLOADED, getQueueSize().GetCause())
	s.addToQueue("1")
	_, err = waiting.Recv()
	require.NoError(t, err)
	require.Nil(t, getQueueSize(), "a completed call frees a slot")
}

// newUnknownField returns a field that no message has, to pad a request.
func newUnknownField(bytes int) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, 1000, protowire.BytesType), make([]byte, bytes))
}

func TestCallThatStallsAfterHeadersIsClosed(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1})
	idle, err := newUnaryStore(t, c, 0).Stream(t.Context())
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), wire.StallTimeout+time.Minute)
	defer cancel()
	stalled, err := c.Conn(0).NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, pb.MemoryStore_HashMapGet_FullMethodName)
	require.NoError(t, err)
	var callErr, contextErr error
	var receiver sync.WaitGroup
	receiver.Go(func() {
		callErr = stalled.RecvMsg(&pb.GetResponse{})
		contextErr = ctx.Err()
	})

	t.Parallel() // Only now, so that wire.StallTimeout passes while the test is paused and occupies no slot.
	receiver.Wait()
	require.Error(t, callErr)
	require.NoError(t, contextErr, "the node ended the call, and not its caller")

	require.NoError(t, idle.Send(&pb.CallFrame{Calls: []*pb.Call{{}}}))
	_, err = idle.Recv()
	require.NoError(t, err, "a stream may stay idle")
}

func TestCallWithoutKeyIsRejectedBeforeRequestIsRead(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1})
	call, err := c.ConnWithKey(0, "").NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, pb.MemoryStore_HashMapSet_FullMethodName)
	require.NoError(t, err)
	require.Equal(t, pb.Cause_BAD_KEY, pb.ErrorFrom(call.RecvMsg(&pb.SetResponse{})).Cause)
}
