package messaging

import (
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// A write to a subscriber's connection costs as much as about 100 messages in it. The messages of a topic with many
// subscriptions therefore wait for later ones, for about as long as those writes take.
const (
	minBatchedSubscriptions = 100
	delayPerSubscription    = 25 * time.Microsecond
	maxBatchDelay           = 10 * time.Millisecond
	// A batch is pushed at once when it reaches maxBatchBytes.
	maxBatchBytes = 32 << 10
)

// batch is one topic's messages that are pushed to its subscriptions together.
type batch struct {
	envelopes  []*peerv1.Envelope
	totalBytes int64
	timer      *time.Timer
}

// queueEnvelope has envelope pushed to the subscriptions of its topic, after all earlier ones. It needs mu.
func (s *localSpace) queueEnvelope(envelope *peerv1.Envelope) {
	topic := envelope.Topic
	pending := s.batches[topic]
	if pending == nil {
		subscriptionCount := len(s.topics[topic])
		if subscriptionCount < minBatchedSubscriptions || s.service.cfg.Peers == nil {
			s.pushToSubscriptions(topic, measureEnvelope(envelope), envelope)
			return
		}
		pending = &batch{timer: time.AfterFunc(min(time.Duration(subscriptionCount)*delayPerSubscription, maxBatchDelay), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.flushBatch(topic)
		})}
		s.batches[topic] = pending
	}
	pending.envelopes, pending.totalBytes = append(pending.envelopes, envelope), pending.totalBytes+measureEnvelope(envelope)
	if pending.totalBytes >= maxBatchBytes {
		s.flushBatch(topic)
	}
}

// flushBatch pushes the batch of topic, if it has one. It needs mu.
func (s *localSpace) flushBatch(topic string) {
	if pending := s.batches[topic]; pending != nil {
		delete(s.batches, topic)
		pending.timer.Stop()
		s.pushToSubscriptions(topic, pending.totalBytes, pending.envelopes...)
	}
}

func (s *localSpace) pushToSubscriptions(topic string, totalBytes int64, envelopes ...*peerv1.Envelope) {
	droppedCount := 0
	for _, subscription := range s.topics[topic] {
		droppedCount += subscription.buffer.pushEnvelopes(totalBytes, envelopes...)
	}
	s.service.countDropped(s.id, droppedCount)
}
