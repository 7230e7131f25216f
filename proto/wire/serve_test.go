package wire

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func (r *fixture) openStream(t *testing.T, calls ...*pb.Call) pb.MemoryStore_StreamClient {
	stream, err := pb.NewMemoryStoreClient(r.conn).Stream(t.Context())
	require.NoError(t, err)
	require.NoError(t, stream.Send(&pb.CallFrame{Calls: calls}))
	return stream
}

func TestServeRespondsAfterCloseSend(t *testing.T) {
	deferred := make(chan func(), 1)
	call := newCall("hold")
	call.Id = 7
	stream := newFixture(t, testTimeout, newDeferringHandler(deferred)).openStream(t, call)
	require.NoError(t, stream.CloseSend())
	testutil.ReceiveWithTimeout(t, deferred)()

	frame, err := stream.Recv()
	require.NoError(t, err)
	require.Len(t, frame.Replies, 1)
	assert.EqualValues(t, 7, frame.Replies[0].Id)
	_, err = stream.Recv()
	assert.ErrorIs(t, err, io.EOF)
}

func TestServeClosesStreamOfNonReadingCaller(t *testing.T) {
	large := strings.Repeat("x", frameBytes)
	r := newFixture(t, 100*time.Millisecond, func(_ context.Context, _ *pb.Call, respond func(*pb.Reply)) {
		respond(&pb.Reply{Leader: large})
	})
	r.openStream(t, slices.Repeat([]*pb.Call{{}}, 4*windowBytes/frameBytes)...)
	assert.ErrorIs(t, testutil.ReceiveWithTimeout(t, r.served), errStalled)
}

func TestServeKeepsReceivingWhileCallerDoesNotRead(t *testing.T) {
	large, handled := strings.Repeat("x", frameBytes), make(chan struct{}, 1)
	r := newFixture(t, 2*testutil.Timeout, func(_ context.Context, _ *pb.Call, respond func(*pb.Reply)) {
		respond(&pb.Reply{Leader: large})
		handled <- struct{}{}
	})
	stream := r.openStream(t)
	for range 4 * windowBytes / frameBytes {
		require.NoError(t, stream.Send(&pb.CallFrame{Calls: []*pb.Call{{}}}))
		testutil.ReceiveWithTimeout(t, handled)
	}
}

func TestServeCancelsHandlerContextWithStream(t *testing.T) {
	contexts := make(chan context.Context, 1)
	p := newFixture(t, testTimeout, func(ctx context.Context, _ *pb.Call, _ func(*pb.Reply)) { contexts <- ctx }).newPipe(t)
	sendText(p, "never")
	ctx := testutil.ReceiveWithTimeout(t, contexts)
	require.NoError(t, ctx.Err())
	p.Close()
	testutil.ReceiveWithTimeout(t, ctx.Done())
}

func TestFrameRejectsMoreThanMaxFrameCalls(t *testing.T) {
	r := newFixture(t, testTimeout, echoKey)
	_, err := r.openStream(t, slices.Repeat([]*pb.Call{{}}, MaxFrameCalls)...).Recv()
	require.NoError(t, err)
	_, err = r.openStream(t, slices.Repeat([]*pb.Call{{}}, MaxFrameCalls+1)...).Recv()
	assert.ErrorContains(t, err, "more than 4096 calls")
}
