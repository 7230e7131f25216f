package wire

import (
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// framedFixture is a pipe over framed connections to a node that echoes keys. The node responds to "slow" after
// slowDelay, and closes the connection on "close".
type framedFixture struct {
	*testPipe
	openCount, inlineCount atomic.Int64
	node                   atomic.Pointer[FramedConn]
}

const slowDelay = healthCheckInterval / 4

func newFramedFixture(t *testing.T) *framedFixture {
	f := new(framedFixture)
	f.testPipe = NewPipe(nil, func(ctx context.Context) (Link[*pb.Call, *pb.Reply], error) {
		local, remote := net.Pipe()
		conn := NewFramedConn(local)
		context.AfterFunc(ctx, conn.Close)
		f.openCount.Add(1)
		f.node.Store(NewFramedConn(remote))
		go serveFramedEcho(f.node.Load())
		return Link[*pb.Call, *pb.Reply]{
			Send: func(calls []*pb.Call) error { return conn.Send(&pb.CallFrame{Calls: calls}) },
			Recv: func() ([]*pb.Reply, error) {
				frame := new(pb.ReplyFrame)
				err := conn.Receive(frame)
				return frame.Replies, err
			},
			WaitForFrame: func(ctx context.Context) bool {
				f.inlineCount.Add(1)
				return conn.WaitForMessage(ctx)
			},
		}, nil
	})
	t.Cleanup(f.Close)
	require.Equal(t, callResult{text: "first"}, <-f.startCall(t.Context(), "first"))
	synctest.Wait()
	return f
}

func serveFramedEcho(conn *FramedConn) {
	defer conn.Close()
	for frame := new(pb.CallFrame); conn.Receive(frame) == nil; frame = new(pb.CallFrame) {
		for _, call := range frame.Calls {
			key := call.GetHashMapGet().GetKey()
			if key == "close" {
				return
			}
			go func() {
				if key == "slow" {
					time.Sleep(slowDelay)
				}
				_ = conn.Send(&pb.ReplyFrame{}) // A heartbeat. The caller sees any failure.
				_ = conn.Send(&pb.ReplyFrame{Replies: []*pb.Reply{{Id: call.Id, Leader: key}}})
			}()
		}
	}
}

func (f *framedFixture) startCall(ctx context.Context, text string) <-chan callResult {
	results := make(chan callResult, 1)
	f.SendAndReceive(ctx, newCall(text), func(reply *pb.Reply, err error) { results <- callResult{text: reply.GetLeader(), err: err} })
	return results
}

func TestLoneCallerReceivesItsOwnResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFramedFixture(t)
		assert.Len(t, f.startCall(t.Context(), "small"), 1)
		large := strings.Repeat("x", 6000)
		assert.Equal(t, callResult{text: large}, <-f.startCall(t.Context(), large))
		assert.EqualValues(t, 2, f.inlineCount.Load())
	})
}

func TestContextEndsInlineReceiveAndKeepsStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, startTime := newFramedFixture(t), time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), slowDelay/2)
		defer cancel()
		slow := f.startCall(ctx, "slow")
		assert.Equal(t, slowDelay/2, time.Since(startTime))
		assert.Equal(t, callResult{text: "next"}, <-f.startCall(t.Context(), "next"))
		assert.Equal(t, callResult{text: "slow"}, <-slow)
		assert.EqualValues(t, 1, f.openCount.Load())
	})
}

func TestEndOfStreamIsNoticedDuringAndBetweenInlineCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFramedFixture(t)
		require.ErrorIs(t, (<-f.startCall(t.Context(), "close")).err, errStreamEnded)
		require.NoError(t, (<-f.startCall(t.Context(), "second stream")).err)
		synctest.Wait()
		f.node.Load().Close()
		time.Sleep(maxReceivePause)
		synctest.Wait()
		require.NoError(t, (<-f.startCall(t.Context(), "third stream")).err)
	})
}

func TestLoneAndConcurrentCallersAlternate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFramedFixture(t)
		for round := range 300 {
			var callers sync.WaitGroup
			for caller := range 1 + round%4/3*2 {
				callers.Go(func() {
					for text := range strings.SplitSeq("abc", "") {
						text = strings.Repeat(text, caller+1)
						assert.Equal(t, callResult{text: text}, <-f.startCall(t.Context(), text))
					}
				})
			}
			callers.Wait()
		}
		assert.Positive(t, f.inlineCount.Load())
	})
}
