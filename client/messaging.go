package client

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/playshard/playshard/internal/ratelimit"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// publishTimeout bounds one attempt of a publish. It is longer than a node looks for the message hub.
const publishTimeout = 20 * time.Second

// Topic is a handle on a topic whose messages are values of type T, encoded as JSON. It is safe for concurrent use.
type Topic[T any] struct {
	client *Client
	name   string
}

// NewTopic returns a handle on a topic in the client's universe and scope. It makes no call.
func NewTopic[T any](c *Client, name string) *Topic[T] { return &Topic[T]{c, name} }

// Publish sends message to the topic's current subscribers, and returns once the cluster has accepted it. A message
// that may have been accepted is never sent again: the error then matches ErrOutcomeUnknown. A publish over the game
// server's limit fails with ErrRequestThrottled.
func (t *Topic[T]) Publish(ctx context.Context, message T) error {
	c := t.client
	text, err := encodeValue(message)
	if err != nil {
		return err
	}
	if !c.areLimitsOff() {
		if err := c.admitMessagingCall((*ratelimit.Messaging).AdmitPublish); err != nil {
			return newError(err)
		}
	}
	_, err = c.DoPublish(ctx, &pb.PublishRequest{Universe: c.cfg.Universe, Scope: c.cfg.Scope, Topic: t.name, Message: text})
	return err
}

// Subscribe returns once every later message is sure to be delivered, or reported as missed. ctx bounds the
// subscription's whole life. A call over the game server's limits fails with ErrRequestThrottled.
func (t *Topic[T]) Subscribe(ctx context.Context) (*Subscription[T], error) {
	c, onEnd := t.client, func() {}
	if !c.areLimitsOff() {
		if err := c.admitMessagingCall((*ratelimit.Messaging).AdmitSubscribe); err != nil {
			return nil, newError(err)
		}
		onEnd = sync.OnceFunc(c.messaging.releaseSubscription)
	}
	return startSubscription[T](ctx, c, &pb.SubscribeRequest{Universe: c.cfg.Universe, Scope: c.cfg.Scope, Topic: t.name}, onEnd)
}

// DoPublish is Topic.Publish for a request of the API. Like Do, it applies no limit of a game server.
func (c *Client) DoPublish(ctx context.Context, request *pb.PublishRequest) (*pb.PublishResponse, error) {
	for retries := newRetryState(); ; {
		if err := checkInterrupted(ctx, c.closing); err != nil {
			return nil, err
		}
		group := c.findHubGroup(request.Universe, request.Scope)
		endpoint := c.nodes.selectEndpoint(group)
		response, failure := endpoint.sendPublish(ctx, request)
		if failure == nil {
			return response, nil
		}
		if err := checkInterrupted(ctx, c.closing); err != nil {
			if failure.OutcomeUnknown {
				err = fmt.Errorf("%w (%w)", err, ErrOutcomeUnknown)
			}
			return nil, err
		}
		if failure.Cause == pb.Cause_UNAVAILABLE {
			c.nodes.failOver(endpoint, group)
		}
		delay, ok := retries.nextDelay(c.cfg.RetryFor, 0)
		if !ok || !failure.Retryable() || failure.OutcomeUnknown {
			return nil, newError(failure)
		}
		sleepInterruptibly(ctx, c.closing, delay)
	}
}

// sendPublish makes one attempt. A failure without a node's response is OutcomeUnknown if the request was sent.
func (e *endpoint) sendPublish(ctx context.Context, request *pb.PublishRequest) (*pb.PublishResponse, *pb.Error) {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	var receiver peer.Peer // gRPC sets it only once the call has a stream.
	response, err := pb.NewMessagingClient(e.conn).Publish(ctx, request, grpc.Peer(&receiver))
	if err == nil {
		return response, nil
	}
	failure := pb.ErrorFrom(err)
	if failure.Status == pb.Status_InternalError && len(status.Convert(err).Details()) == 0 && status.Code(err) != codes.ResourceExhausted {
		if failure.OutcomeUnknown = receiver.Addr != nil; ctx.Err() == nil {
			e.markDown()
		}
	}
	return nil, failure
}

// findHubGroup returns the group whose leader relays the messages of a scope.
func (c *Client) findHubGroup(universe int64, scope pb.Scope) int {
	groups := c.nodes.routes.Load().partitionGroups
	return int(groups[partition.OfHub(len(groups), universe, scope)])
}

// messagingLimits is ratelimit.Messaging for concurrent use.
type messagingLimits struct {
	mu      sync.Mutex
	limits  ratelimit.Messaging
	players int
}

func (c *Client) admitMessagingCall(admit func(*ratelimit.Messaging, time.Time, *ratelimit.MessagingRates, int) *pb.Error) *pb.Error {
	m := &c.messaging
	m.mu.Lock()
	defer m.mu.Unlock()
	return admit(&m.limits, c.cfg.Now(), &c.nodes.routes.Load().messagingRates, m.players)
}

func (m *messagingLimits) releaseSubscription() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.limits.ReleaseSubscription()
}

func (m *messagingLimits) setPlayers(players int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.players = players
}
