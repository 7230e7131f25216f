package client

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Message is a published value, or a notice that some may have been lost.
type Message[T any] struct {
	// Missed marks a notice, which has no Data: the subscriber was slow, or a node failed. The subscription goes on.
	Missed bool
	Data   T
	// Sent is the cluster time at which the message was published.
	Sent time.Time
}

// Subscription is a stream of a topic's messages. When a node fails it resumes at another, and repeats nothing.
// Only Close may be called while another goroutine uses it.
type Subscription[T any] struct {
	client  *Client
	request *pb.SubscribeRequest
	ctx     context.Context
	cancel  context.CancelCauseFunc
	onEnd   func() // It may be called more than once.

	endpoint     *endpoint
	group        int
	stream       pb.Messaging_SubscribeClient
	cancelStream context.CancelFunc
	missed       bool
	pending      []*pb.Message
	err          error
}

// DoSubscribe is Topic.Subscribe for a request of the API. Like Do, it applies no limit of a game server.
func (c *Client) DoSubscribe(ctx context.Context, request *pb.SubscribeRequest) (*Subscription[json.RawMessage], error) {
	return startSubscription[json.RawMessage](ctx, c, request, func() {})
}

func startSubscription[T any](ctx context.Context, c *Client, request *pb.SubscribeRequest, onEnd func()) (*Subscription[T], error) {
	s := &Subscription[T]{client: c, request: request, onEnd: onEnd}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	context.AfterFunc(s.ctx, onEnd)
	if err := s.reopenStream(s.openStream()); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Next waits for the next message. With a DecodeError it returns the message without its Data, and the subscription
// goes on. Any other error is final: the context's, ErrClosed, or what the cluster said.
func (s *Subscription[T]) Next() (Message[T], error) {
	for s.err == nil {
		switch s.err = s.checkInterrupted(); {
		case s.err != nil:
		case s.missed:
			s.missed = false
			return Message[T]{Missed: true}, nil
		case len(s.pending) > 0:
			next := s.pending[0]
			s.pending = s.pending[1:]
			data, err := decodeValue[T](next.Data)
			if err != nil {
				err = &DecodeError{Key: s.request.Topic, Value: json.RawMessage(next.Data), Err: err}
			}
			return Message[T]{Data: data, Sent: time.UnixMilli(next.SentMs)}, err
		default:
			if failure := s.receiveResponse(); failure != nil {
				s.err, s.missed = s.reopenStream(failure), true
			}
		}
	}
	s.Close()
	return Message[T]{}, s.err
}

// Messages yields what Next returns, up to its final error. After the subscription's Close, it ends without an
// error. Leaving the loop does not close the subscription.
func (s *Subscription[T]) Messages() iter.Seq2[Message[T], error] {
	return func(yield func(Message[T], error) bool) {
		for more := true; more; {
			message, err := s.Next()
			more = !errors.Is(err, errSubscriptionClosed) && yield(message, err) && s.err == nil
		}
	}
}

// Close ends the subscription. A loop over Messages then ends, and Next returns an error that matches ErrClosed.
func (s *Subscription[T]) Close() {
	s.cancel(errSubscriptionClosed)
	s.onEnd()
}

var errSubscriptionClosed error = subscriptionClosedError{}

// subscriptionClosedError matches ErrClosed, but its message does not say that the client is closed.
type subscriptionClosedError struct{}

func (subscriptionClosedError) Error() string { return "the subscription is closed" }
func (subscriptionClosedError) Unwrap() error { return ErrClosed }

func (s *Subscription[T]) checkInterrupted() error {
	if errors.Is(context.Cause(s.ctx), errSubscriptionClosed) {
		return errSubscriptionClosed
	}
	return checkInterrupted(s.ctx, s.client.closing)
}

// reopenStream opens streams until one is registered, unless failure is nil or final.
func (s *Subscription[T]) reopenStream(failure *pb.Error) error {
	for retries := newRetryState(); failure != nil; failure = s.openStream() {
		delay, ok := retries.nextDelay(s.client.cfg.RetryFor, 0)
		if s.checkInterrupted() == nil && (!ok || !failure.Retryable()) {
			return newError(failure)
		}
		sleepInterruptibly(s.ctx, s.client.closing, delay)
		if err := s.checkInterrupted(); err != nil {
			return err
		}
	}
	return nil
}

// openStream returns nil once a node has registered the subscription.
func (s *Subscription[T]) openStream() *pb.Error {
	s.group = s.client.findHubGroup(s.request.Universe, s.request.Scope)
	s.endpoint = s.client.nodes.selectEndpoint(s.group)
	ctx, cancelStream := s.endpoint.health.deriveContext(s.ctx)
	s.cancelStream = cancelStream
	var err error
	if s.stream, err = pb.NewMessagingClient(s.endpoint.conn).Subscribe(ctx, s.request); err != nil {
		return s.handleStreamError(err)
	}
	return s.receiveResponse()
}

func (s *Subscription[T]) receiveResponse() *pb.Error {
	response, err := s.stream.Recv()
	if err != nil {
		return s.handleStreamError(err)
	}
	s.missed, s.pending = response.Missed, response.Messages
	return nil
}

// handleStreamError closes the stream and converts its error. After a retryable error, the next stream goes to
// another node.
func (s *Subscription[T]) handleStreamError(err error) *pb.Error {
	s.cancelStream()
	failure := pb.ErrorFrom(err)
	if failure.Status == pb.Status_InternalError && failure.Cause == pb.Cause_NO_CAUSE {
		failure = convertStreamError(err)
	}
	if failure.Retryable() && s.ctx.Err() == nil {
		s.client.nodes.failOver(s.endpoint, s.group)
	}
	return failure
}
