package wire

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// StallTimeout is how long a caller may leave its responses unread before it loses the stream.
const StallTimeout = 30 * time.Second

// maxUnsent is how many responses may wait to be sent before the stream is no longer read.
const maxUnsent = 4 * MaxFrameCalls

var errStalled = status.Errorf(codes.DeadlineExceeded, "the caller has not read its replies for %s", StallTimeout)

// Handler starts on a frame of requests. For each it calls respond exactly once, now or later, from any
// goroutine, with a message that has the request's id. It must not block. ctx ends with the stream.
type Handler[Q any, A Sized] func(ctx context.Context, requests []Q, respond func(A))

// Serve is the other end of a Pipe. Call it from a gRPC handler and return its result, which is
// what ends the stream and so releases the goroutines that wait on it.
func Serve[Q any, A Sized](ctx context.Context, link Link[A, Q], handle Handler[Q, A], stallTimeout time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s := &server[Q, A]{link: link, queue: newSendQueue[A](), sent: make(chan struct{}, 1)}

	stallTimer := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	stallTimer.Stop()
	send := func(responses []A) error {
		stallTimer.Reset(stallTimeout)
		defer stallTimer.Stop()
		return s.sendResponses(responses)
	}
	go func() { cancel(s.queue.runSendLoop(ctx, s.waitForBatch, send)) }()
	var sendInline func([]A) error
	if link.IsPeerAPipe {
		sendInline = send
	}
	go func() { cancel(s.receiveRequests(ctx, handle, sendInline)) }()

	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

type server[Q any, A Sized] struct {
	link         Link[A, Q]
	queue        *sendQueue[A]
	pendingCount atomic.Int64 // Requests whose responses have not been sent.
	unsentCount  atomic.Int64 // Those of them that have a response.
	sent         chan struct{}
}

func (s *server[Q, A]) waitForBatch() {
	if s.unsentCount.Load() < s.pendingCount.Load() { // Otherwise no response could join the frame.
		s.queue.yieldWhileGrowing()
	}
}

func (s *server[Q, A]) sendResponses(responses []A) error {
	err := s.link.Send(responses)
	s.unsentCount.Add(-int64(len(responses)))
	s.pendingCount.Add(-int64(len(responses)))
	notifyChannel(s.sent)
	return err
}

func (s *server[Q, A]) receiveRequests(ctx context.Context, handle Handler[Q, A], sendInline func([]A) error) error {
	respond := func(a A) {
		s.unsentCount.Add(1)
		s.queue.enqueue(a)
	}
	for ctx.Err() == nil {
		requests, err := s.link.Recv()
		if errors.Is(err, io.EOF) {
			s.waitUntilAtMost(ctx, &s.pendingCount, 0) // The caller has closed its send side, but still receives.
		}
		if err != nil {
			return err
		}
		s.pendingCount.Add(int64(len(requests)))
		s.queue.corkQueue()
		handle(ctx, requests, respond)
		if err := s.queue.uncorkQueue(sendInline); err != nil {
			return err
		}
		s.waitUntilAtMost(ctx, &s.unsentCount, maxUnsent)
	}
	return context.Cause(ctx)
}

func (s *server[Q, A]) waitUntilAtMost(ctx context.Context, count *atomic.Int64, limit int64) {
	for count.Load() > limit {
		select {
		case <-ctx.Done():
			return
		case <-s.sent:
		}
	}
}
