package wire

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

// A node that has pending requests and has sent nothing for healthCheckInterval gets a health check, with
// healthCheckTimeout. A paused process keeps its connections open, so nothing else detects it.
const (
	healthCheckInterval = 400 * time.Millisecond
	healthCheckTimeout  = 1500 * time.Millisecond
)

// maxInlineBytes is below the smallest default send buffer of a socket.
const maxInlineBytes = 8 << 10

var (
	// ErrNotSent marks the failure of a request that never left this process.
	ErrNotSent = errors.New("not sent")

	errClosed       = status.Error(codes.Canceled, "the connection is closed")
	errUnresponsive = status.Error(codes.Unavailable, "the node has stopped responding")
	errStreamEnded  = status.Error(codes.Unavailable, "the node ended the stream")
)

// Pipe sends the requests of many goroutines to one node and delivers each response to its caller. It opens a
// stream when it has something to send, and a new one after a failure.
type Pipe[Q Request, A Response] struct {
	conn             grpc.ClientConnInterface
	open             func(context.Context) (Link[Q, A], error)
	queue            *sendQueue[Q]
	frameCount       atomic.Uint64 // Counts the frames received.
	receiveRequested chan struct{} // Resumes the receive loop.
	stop             context.CancelCauseFunc
	done             chan struct{}

	mu      sync.Mutex
	pending *pendingCalls[A] // Nil once the pipe is closed.
	// inlineStream is the open stream if the send loop's last frame had the only pending request, and otherwise nil.
	inlineStream *pipeStream[Q, A]
}

// NewPipe returns a pipe whose streams come from open. The node behind conn must serve gRPC's
// health service.
func NewPipe[Q Request, A Response](conn grpc.ClientConnInterface, open func(context.Context) (Link[Q, A], error)) *Pipe[Q, A] {
	ctx, stop := context.WithCancelCause(context.Background())
	p := &Pipe[Q, A]{
		conn: conn, open: open, queue: newSendQueue[Q](), stop: stop, done: make(chan struct{}),
		pending: new(pendingCalls[A]), receiveRequested: make(chan struct{}, 1),
	}
	go p.runStreams(ctx)
	return p
}

// Send queues a request, and calls done exactly once, with its response or with the stream's failure.
// The pipe owns the request until then. done must not block.
func (p *Pipe[Q, A]) Send(request Q, done func(A, error)) {
	if s := p.addRequest(request, done); s != nil {
		p.sendInline(s, request)
	}
	notifyChannel(p.receiveRequested)
}

// SendAndReceive is Send for a caller that will wait for done. If the pipe has no other caller, it may block until the
// response arrives or ctx ends, and receive on the calling goroutine, which spares a wake-up.
func (p *Pipe[Q, A]) SendAndReceive(ctx context.Context, request Q, done func(A, error)) {
	if s := p.addRequest(request, done); s != nil {
		receives := s.link.WaitForFrame != nil && s.receiveLock.TryAcquire(1) // Before the send, so that the loop cannot take the response.
		if p.sendInline(s, request); receives && p.receiveInline(ctx, s) {
			return
		}
	}
	notifyChannel(p.receiveRequested)
}

// addRequest queues or fails the request, unless it returns a stream. The caller must then call sendInline.
func (p *Pipe[Q, A]) addRequest(request Q, done func(A, error)) *pipeStream[Q, A] {
	p.mu.Lock()
	if p.pending == nil {
		p.mu.Unlock()
		var none A
		done(none, wrapNotSent(errClosed))
		return nil
	}
	defer p.mu.Unlock()
	request.SetID(p.pending.addCallback(done))
	// With nothing else pending the socket's buffer is empty, so a small write does not block.
	if p.inlineStream != nil && p.pending.getCount() == 1 && request.SizeVT() <= maxInlineBytes && p.queue.sendMu.TryLock() {
		return p.inlineStream
	}
	p.queue.enqueue(request)
	return nil
}

func (p *Pipe[Q, A]) sendInline(s *pipeStream[Q, A], request Q) {
	defer p.queue.sendMu.Unlock()
	p.queue.batch = append(ClearSlice(p.queue.batch), request)
	_ = s.sendFrame(p.queue.batch) // A failure ends the stream, which fails the request.
}

// Close fails the requests that have no response yet, and waits for the pipe's goroutines.
func (p *Pipe[Q, A]) Close() {
	p.stop(errClosed)
	<-p.done
}

func (p *Pipe[Q, A]) runStreams(ctx context.Context) {
	defer close(p.done)
	for {
		select {
		case <-ctx.Done():
			p.failAll(wrapNotSent(errClosed), nil)
			return
		case <-p.queue.notEmpty:
			notifyChannel(p.queue.notEmpty)
			p.failAll(p.runStream(ctx), new(pendingCalls[A]))
		}
	}
}

// runStream runs one stream until it fails. Nothing uses a request after it returns.
func (p *Pipe[Q, A]) runStream(ctx context.Context) error {
	defer p.stopInlineSends()
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	workers.Go(func() { cancel(p.monitorHealth(ctx)) })
	link, err := p.open(ctx)
	if err != nil {
		cancel(err)
		return wrapNotSent(context.Cause(ctx))
	}
	s := &pipeStream[Q, A]{link: link, cancel: cancel, pacer: newPacer(), receiveLock: semaphore.NewWeighted(1)}
	workers.Go(func() { p.sendRequests(ctx, s) })
	cancel(p.runReceiveLoop(ctx, s))
	return context.Cause(ctx)
}

// stopInlineSends returns once no caller of Send uses the stream.
func (p *Pipe[Q, A]) stopInlineSends() {
	p.queue.sendMu.Lock()
	defer p.queue.sendMu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inlineStream = nil
}

// sendRequests runs until the stream ends. A lone caller then sends its later requests itself, which spares a
// wake-up. Concurrent callers do not, because their requests would no longer share frames.
func (p *Pipe[Q, A]) sendRequests(ctx context.Context, s *pipeStream[Q, A]) {
	waitForBatch := func() {
		if p.queue.yieldWhileGrowing(); s.pacer.delayFrame(ctx, p.queue.getLength()) {
			p.queue.yieldWhileGrowing()
		}
	}
	_ = p.queue.runSendLoop(ctx, waitForBatch, func(requests []Q) error { // sendFrame reports its own failure.
		s.pacer.recordFrame(len(requests))
		p.mu.Lock()
		if p.inlineStream = nil; p.pending.getCount() == 1 {
			p.inlineStream = s
		}
		p.mu.Unlock()
		return s.sendFrame(requests)
	})
}

// monitorHealth returns when the node has stopped responding.
func (p *Pipe[Q, A]) monitorHealth(ctx context.Context) error {
	ticker := time.NewTicker(healthCheckInterval)
	defer ticker.Stop()
	for {
		before := p.frameCount.Load()
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
		isIdle := func() bool { return p.frameCount.Load() == before }
		if isIdle() && p.hasPending() && IsUnresponsive(ctx, p.conn) && isIdle() {
			return errUnresponsive
		}
	}
}

func (p *Pipe[Q, A]) hasPending() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pending.getCount() > 0
}

// IsUnresponsive reports whether a health check of conn times out, as it does for a paused node.
func IsUnresponsive(ctx context.Context, conn grpc.ClientConnInterface) bool {
	ctx, cancel := context.WithTimeout(ctx, healthCheckTimeout)
	defer cancel()
	_, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{}, grpc.WaitForReady(true))
	return status.Code(err) == codes.DeadlineExceeded
}

func (p *Pipe[Q, A]) failAll(err error, next *pendingCalls[A]) {
	p.mu.Lock()
	failed := p.pending
	p.pending = next
	p.queue.takeAll(nil)
	drainChannel(p.queue.notEmpty)
	p.mu.Unlock()
	failed.failAll(err)
}

func wrapNotSent(err error) error {
	return fmt.Errorf("%w: %w", ErrNotSent, err)
}
