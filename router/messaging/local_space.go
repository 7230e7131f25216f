package messaging

import (
	"iter"
	"sync"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// localSpace has one space's subscriptions at this node, and what the hub has yet to learn of them.
type localSpace struct {
	id      peerv1.Space
	service *Service
	// onChange has the link send the changed counts, and closeLink ends the link. Both need Service.mu.
	onChange, closeLink func()

	mu     sync.Mutex
	topics map[string][]*Subscription
	// batches has the messages that have yet to be pushed to the subscriptions of their topic.
	batches map[string]*batch
	// version counts the changes of topics. changedCounts has those that no link has taken.
	version       uint64
	changedCounts map[string]int64
	unregistered  map[*Subscription]struct{}
	// isResuming is set from the start of a link until the hub first responds on it.
	isResuming bool
}

func newLocalSpace(id peerv1.Space, service *Service) *localSpace {
	return &localSpace{
		id: id, service: service,
		batches: map[string]*batch{},
		topics:  map[string][]*Subscription{}, changedCounts: map[string]int64{}, unregistered: map[*Subscription]struct{}{},
	}
}

func (s *localSpace) addSubscription(subscription *Subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flushBatch(subscription.topic) // Its messages were published before this subscription.
	list := s.topics[subscription.topic]
	s.setSubscriptions(subscription.topic, append(list, subscription))
	subscription.index, subscription.version, s.unregistered[subscription] = len(list), s.version, struct{}{}
}

func (s *localSpace) removeSubscription(subscription *Subscription) (isEmpty bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := s.topics[subscription.topic]
	last := len(list) - 1
	list[last].index = subscription.index
	list[subscription.index], list[last] = list[last], nil
	s.setSubscriptions(subscription.topic, list[:last])
	delete(s.unregistered, subscription)
	return len(s.topics) == 0
}

// setSubscriptions needs mu.
func (s *localSpace) setSubscriptions(topic string, list []*Subscription) {
	s.version++
	s.changedCounts[topic] = int64(len(list))
	if s.topics[topic] = list; len(list) == 0 {
		delete(s.topics, topic)
		s.flushBatch(topic)
	}
}

// listSubscriptions needs mu.
func (s *localSpace) listSubscriptions() iter.Seq[*Subscription] {
	return func(yield func(*Subscription) bool) {
		for _, list := range s.topics {
			for _, subscription := range list {
				if !yield(subscription) {
					return
				}
			}
		}
	}
}

// beginLink makes the next takeChanges return every topic, for a hub that knows none.
func (s *localSpace) beginLink() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isResuming = true
	clear(s.changedCounts)
	for topic, list := range s.topics {
		s.changedCounts[topic] = int64(len(list))
	}
}

// takeChanges returns the counts that have changed since its last call.
func (s *localSpace) takeChanges() *peerv1.LinkRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	request := &peerv1.LinkRequest{Universe: s.id.Universe, Scope: s.id.Scope, SubscriberCounts: s.changedCounts, Version: s.version}
	s.changedCounts = map[string]int64{}
	return request
}

// flushChanges applies the changed counts to a hub on this node.
func (s *localSpace) flushChanges(link *hubLink) {
	request := s.takeChanges()
	link.setCounts(request.SubscriberCounts)
	s.handleResponse(&peerv1.LinkResponse{Version: request.Version})
}

// deliverEnvelope takes a message from a hub on this node.
func (s *localSpace) deliverEnvelope(envelope *peerv1.Envelope) {
	s.handleResponse(&peerv1.LinkResponse{Envelopes: []*peerv1.Envelope{envelope}})
}

// handleResponse reports any gap, registers the subscriptions up to response.Version, and delivers the messages.
func (s *localSpace) handleResponse(response *peerv1.LinkResponse) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isResuming || response.Missed {
		for topic := range s.batches {
			s.flushBatch(topic)
		}
		for subscription := range s.listSubscriptions() {
			if response.Missed || subscription.IsRegistered() {
				subscription.buffer.markMissed()
			}
		}
		s.isResuming = false
	}
	for subscription := range s.unregistered {
		if subscription.version <= response.Version {
			delete(s.unregistered, subscription)
			subscription.registered.Store(true)
			subscription.buffer.notify()
		}
	}
	for _, envelope := range response.Envelopes {
		s.queueEnvelope(envelope)
	}
}

// failSubscriptions gives every current subscription a copy of err.
func (s *localSpace) failSubscriptions(err *pb.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for subscription := range s.listSubscriptions() {
		subscription.failure.Store(err.CloneVT())
		subscription.buffer.notify()
	}
}
