package messaging

import (
	"context"
	"sync/atomic"

	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/fair"
	"github.com/playshard/playshard/node/memlimit"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// MaxBufferBytes bounds the messages that wait for one subscriber.
const MaxBufferBytes = 1 << 20

// Subscription is one subscriber's interest in a topic. One goroutine at a time may call its methods.
type Subscription struct {
	service *Service
	space   *localSpace
	topic   string
	buffer  buffer
	// pending is the rest of the last batch from buffer.
	pending []*peerv1.Envelope

	// localSpace.mu guards these. index is the position in the topic's list, and version is that of the
	// change which added the subscription.
	index   int
	version uint64

	registered atomic.Bool
	failure    atomic.Pointer[pb.Error]
}

// Subscribe validates request, and starts to register a subscription, which the caller must Close. notify is
// called when the result of IsRegistered, Err or TakeMessages has changed. It must not block, and may call only
// those three methods.
func (s *Service) Subscribe(request *pb.SubscribeRequest, notify func()) (_ *Subscription, err *pb.Error) {
	id := peerv1.Space{Universe: request.Universe, Scope: request.Scope}
	universe, err := s.checkTopic(id, request.Topic)
	if universe != nil && s.cfg.Observer != nil {
		defer func() { s.cfg.Observer.CountSubscribe(id, err) }()
	}
	if err != nil {
		return nil, err
	}
	if !s.subscriptionSlots.TryAcquire(id.Universe, 1) {
		return nil, fair.NewRejection(id.Universe, s.subscriptionSlots.Limit(), "subscriptions at this node")
	}
	s.subscriptions.Inc()
	subscription := &Subscription{service: s, topic: request.Topic}
	subscription.buffer.init(s.cfg.Memory.Messages, id.Universe, MaxBufferBytes, notify)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spaces[id] == nil {
		s.spaces[id] = s.openSpace(id)
	}
	subscription.space = s.spaces[id]
	subscription.space.addSubscription(subscription)
	subscription.space.onChange()
	return subscription, nil
}

// openSpace returns a space without subscriptions, and starts its link.
func (s *Service) openSpace(id peerv1.Space) *localSpace {
	space := newLocalSpace(id, s)
	if s.cfg.Peers == nil {
		link := s.hub.openLink(id, space.deliverEnvelope)
		space.onChange, space.closeLink = func() { space.flushChanges(link) }, link.close
		return space
	}
	ctx, cancel := context.WithCancel(s.cfg.Tasks.Context())
	changed := concurrency.NewSignal()
	space.onChange, space.closeLink = changed.Notify, cancel
	uplink := &uplink{service: s, space: space, changed: changed}
	s.cfg.Tasks.TryGo(func() { uplink.run(ctx) })
	return space
}

// IsRegistered reports whether the hub has counted the subscription, so that it gets every later message.
func (s *Subscription) IsRegistered() bool { return s.registered.Load() }

// Err returns the error that has ended the subscription, or nil.
func (s *Subscription) Err() *pb.Error { return s.failure.Load() }

// TakeMessages replaces the contents of response with the next messages, and reports whether it has any, or a gap.
// Call it until it reports false. The messages are shared. A response of several fits in memlimit.CallBytes, so a
// subscriber that stops reading holds none of the memory for replies.
func (s *Subscription) TakeMessages(response *pb.SubscribeResponse) bool {
	const framingBytes = 24 // At least what encoding adds to a message's data.
	clear(response.Messages)
	response.Missed, response.Messages = false, response.Messages[:0]
	if len(s.pending) == 0 {
		s.pending, response.Missed = s.buffer.takeEnvelopes()
	}
	for size := 0; len(s.pending) > 0; s.pending = s.pending[1:] {
		message := s.pending[0].Message
		if size += len(message.Data) + framingBytes; size > memlimit.CallBytes && len(response.Messages) > 0 {
			break
		}
		response.Messages = append(response.Messages, message)
	}
	if len(response.Messages) == 0 {
		return response.Missed
	}
	s.service.delivered.Add(float64(len(response.Messages)))
	return true
}

// Close ends the subscription and frees its memory. It must be called exactly once.
func (s *Subscription) Close() {
	service, space := s.service, s.space
	service.mu.Lock()
	if isEmpty := space.removeSubscription(s); isEmpty {
		delete(service.spaces, space.id)
		space.closeLink()
	} else {
		space.onChange()
	}
	service.mu.Unlock()
	s.buffer.memory.Close()
	service.subscriptionSlots.Release(space.id.Universe, 1)
	service.subscriptions.Dec()
}
