package wire

import (
	"context"
	"sync"
)

// Request is a message that a Pipe numbers and sends.
type Request interface {
	Response
	SetID(uint64)
}

// Response has the id of its request.
type Response interface {
	GetId() uint64
	Sized
}

// Sized is anything that can be put in a frame.
type Sized interface{ SizeVT() int }

// Link is one end of a stream, seen as frames of messages. Send must not keep its argument, and
// what Recv returns is valid until the next Recv.
type Link[Out Sized, In any] struct {
	Send func([]Out) error
	Recv func() ([]In, error)
	// WaitForFrame is optional. It returns true once Recv would not block. It returns false if ctx ends first or it
	// cannot tell, and leaves any failure for Recv to report.
	WaitForFrame func(ctx context.Context) bool
	// IsPeerAPipe lets Serve send from the goroutine that receives. Any other caller may send many requests before it
	// reads a response, so a blocked send must not stop the receiving.
	IsPeerAPipe bool
}

// FrameStream carries frames. It is a gRPC stream, or an adapter of a FramedConn.
type FrameStream interface {
	SendMsg(frame any) error
	RecvMsg(frame any) error
}

// sendQueue collects messages from many goroutines for the one that sends them.
type sendQueue[M Sized] struct {
	mu       sync.Mutex
	queued   []M
	corked   bool
	notEmpty chan struct{}

	sendMu sync.Mutex // Held while frames are sent.
	batch  []M        // Guarded by sendMu.
}

func newSendQueue[M Sized]() *sendQueue[M] {
	return &sendQueue[M]{notEmpty: make(chan struct{}, 1)}
}

func (o *sendQueue[M]) enqueue(m M) {
	o.mu.Lock()
	o.queued = append(o.queued, m)
	first := len(o.queued) == 1 && !o.corked
	o.mu.Unlock()
	if first {
		notifyChannel(o.notEmpty)
	}
}

// corkQueue suppresses notifications until uncorkQueue, like TCP_CORK, so that the messages queued meanwhile share a frame.
func (o *sendQueue[M]) corkQueue() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.corked = true
}

// uncorkQueue sends the queued messages on the calling goroutine, which spares a wake-up, unless send is nil or the
// send loop is busy.
func (o *sendQueue[M]) uncorkQueue(send func([]M) error) (err error) {
	if send != nil && o.getLength() > 0 && o.sendMu.TryLock() {
		err = o.sendQueued(send)
		o.sendMu.Unlock()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.corked = false; len(o.queued) > 0 {
		notifyChannel(o.notEmpty)
	}
	return err
}

func (o *sendQueue[M]) getLength() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.queued)
}

func (o *sendQueue[M]) yieldWhileGrowing() { YieldWhileGrowing(o.getLength) }

// takeAll removes and returns the queued messages, and reuses spare as the queue's storage.
func (o *sendQueue[M]) takeAll(spare []M) []M {
	clear(spare)
	o.mu.Lock()
	defer o.mu.Unlock()
	taken := o.queued
	o.queued = spare[:0]
	return taken
}

// runSendLoop sends frames until ctx ends or send fails. Whenever the queue is not empty, it calls waitForBatch
// and then sends every queued message.
func (o *sendQueue[M]) runSendLoop(ctx context.Context, waitForBatch func(), send func([]M) error) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-o.notEmpty:
		}
		waitForBatch()
		o.sendMu.Lock()
		err := o.sendQueued(send)
		o.sendMu.Unlock()
		if err != nil {
			return err
		}
	}
}

// sendQueued sends every queued message. The caller holds sendMu.
func (o *sendQueue[M]) sendQueued(send func([]M) error) error {
	o.batch = o.takeAll(o.batch)
	for rest := o.batch; len(rest) > 0; {
		n := countNextFrame(rest)
		if err := send(rest[:n]); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

// countNextFrame returns how many of the messages go in the next frame. A large one gets its own frame.
func countNextFrame[M Sized](messages []M) int {
	size := 0
	for i, m := range messages {
		size += m.SizeVT()
		if i == MaxFrameCalls || i > 0 && size > frameBytes {
			return i
		}
	}
	return len(messages)
}

func notifyChannel(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func drainChannel(c chan struct{}) {
	select {
	case <-c:
	default:
	}
}
