package wire

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sync/semaphore"
)

// maxReceivePause bounds how long the end of an idle stream goes unnoticed. A write that is sent meanwhile has an
// unknown outcome.
const maxReceivePause = 10 * time.Millisecond

// pipeStream is one open stream of a Pipe.
type pipeStream[Q Request, A Response] struct {
	link   Link[Q, A]
	cancel context.CancelCauseFunc
	pacer  *pacer

	// receiveLock is held by the goroutine that receives: the receive loop or a lone caller. The loop keeps it once the
	// stream has failed, so that no response of this stream reaches a request of the next.
	receiveLock *semaphore.Weighted
	callbacks   []func(A, error)
}

func (s *pipeStream[Q, A]) sendFrame(requests []Q) error {
	err := s.link.Send(requests)
	if err != nil && !errors.Is(err, io.EOF) { // After io.EOF from a send, the receiver gets the real reason.
		s.cancel(err)
	}
	return err
}

// runReceiveLoop returns the stream's failure. While a lone caller has nothing pending, it leaves the link to that caller.
func (p *Pipe[Q, A]) runReceiveLoop(ctx context.Context, s *pipeStream[Q, A]) error {
	for {
		_ = s.receiveLock.Acquire(context.Background(), 1) // Only a context can fail it.
		if err := p.receiveFrame(s); err != nil {
			return err
		}
		s.receiveLock.Release(1)
		drainChannel(p.receiveRequested)
		if s.link.WaitForFrame != nil && p.isLoneCallerIdle() {
			select {
			case <-p.receiveRequested:
			case <-time.After(maxReceivePause):
			case <-ctx.Done():
			}
		}
	}
}

func (p *Pipe[Q, A]) isLoneCallerIdle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.inlineStream != nil && p.pending.getCount() == 0
}

// receiveInline receives at most one frame, and releases s.receiveLock. It reports whether no request is left pending.
func (p *Pipe[Q, A]) receiveInline(ctx context.Context, s *pipeStream[Q, A]) (isIdle bool) {
	defer s.receiveLock.Release(1)
	if !s.link.WaitForFrame(ctx) {
		return false
	}
	if err := p.receiveFrame(s); err != nil {
		s.cancel(err)
	}
	return !p.hasPending()
}

// receiveFrame delivers the responses of one frame. The caller holds s.receiveLock.
func (p *Pipe[Q, A]) receiveFrame(s *pipeStream[Q, A]) error {
	responses, err := s.link.Recv()
	if errors.Is(err, io.EOF) {
		return errStreamEnded
	}
	if err != nil {
		return err
	}
	p.frameCount.Add(1)
	p.mu.Lock()
	for _, response := range responses {
		s.callbacks = append(s.callbacks, p.pending.takeCallback(response.GetId()))
	}
	p.mu.Unlock()
	for i, done := range s.callbacks {
		if done != nil {
			done(responses[i], nil)
		}
	}
	notifyChannel(s.pacer.responded)
	s.callbacks = ClearSlice(s.callbacks)
	return nil
}
