package messaging

import (
	"maps"
	"sync"
	"time"

	"github.com/playshard/playshard/node/clustertime"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/limit"
	"github.com/playshard/playshard/router/routing"
)

// retention is how long a hub remembers deliveries.
const retention = peerv1.LimitWindow

// hub admits the messages of the spaces whose hub this node is, and passes each to the links that subscribe to it.
type hub struct {
	clock *clustertime.Clock
	start time.Time

	mu        sync.Mutex
	spaces    map[peerv1.Space]*hubSpace
	lastSweep time.Duration
}

type hubSpace struct {
	// hub.mu guards these two.
	linkCount int
	lastUse   time.Duration

	mu         sync.Mutex
	topics     map[string]*hubTopic
	deliveries limit.SlidingWindow
}

// hubTopic exists while it has subscribers or recent deliveries. Invariant: subscriberCount == the sum of counts.
type hubTopic struct {
	counts          map[*hubLink]int64
	subscriberCount int64
	deliveries      limit.SlidingWindow
}

// hubLink is the hub's end of one node's link for one space.
type hubLink struct {
	hub   *hub
	space *hubSpace
	// deliver must not block. It is called under space.mu, so all links get a space's messages in one order.
	deliver func(*peerv1.Envelope)
}

func newHub(clock *clustertime.Clock) *hub {
	return &hub{clock: clock, start: clock.Monotonic(), spaces: map[peerv1.Space]*hubSpace{}}
}

func (h *hub) getElapsed() time.Duration { return h.clock.Monotonic().Sub(h.start) }

// getSpace returns the state of id, creating it if necessary, and adds addedLinks to its linkCount.
func (h *hub) getSpace(id peerv1.Space, addedLinks int) *hubSpace {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := h.getElapsed()
	if now-h.lastSweep >= retention {
		h.sweepSpaces(now)
	}
	space := h.spaces[id]
	if space == nil {
		space = &hubSpace{topics: map[string]*hubTopic{}}
		h.spaces[id] = space
	}
	space.lastUse, space.linkCount = now, space.linkCount+addedLinks
	return space
}

// sweepSpaces frees the state that has expired. The caller holds mu.
func (h *hub) sweepSpaces(now time.Duration) {
	h.lastSweep = now
	for id, space := range h.spaces {
		space.mu.Lock()
		maps.DeleteFunc(space.topics, func(_ string, topic *hubTopic) bool { return topic.isUnused(now) })
		if space.linkCount == 0 && now-space.lastUse >= retention {
			delete(h.spaces, id)
		}
		space.mu.Unlock()
	}
}

func (t *hubTopic) isUnused(now time.Duration) bool {
	return t.subscriberCount == 0 && t.deliveries.CountUnits(now) == 0
}

// publishMessage charges the deliveries of a validated request, and makes them.
func (h *hub) publishMessage(universe *routing.Universe, request *pb.PublishRequest) (subscriberCount int64, err *pb.Error) {
	space := h.getSpace(peerv1.Space{Universe: request.Universe, Scope: request.Scope}, 0)
	space.mu.Lock()
	defer space.mu.Unlock()
	now := h.getElapsed()
	topic := space.topics[request.Topic]
	if topic == nil || topic.subscriberCount == 0 {
		return 0, nil
	}
	count := topic.subscriberCount
	if !universe.Source.LimitsOff {
		topicLimit, universeLimit := universe.Limits.ComputeDeliveryLimits(universe.Source, request.Scope)
		topicDelay, universeDelay := topic.deliveries.ComputeDelay(now, count, topicLimit), space.deliveries.ComputeDelay(now, count, universeLimit)
		switch {
		case topicDelay > 0 && topicDelay >= universeDelay:
			return 0, newLimitError(pb.Status_DataStructureRequestsOverLimit, pb.Cause_TOPIC_MESSAGES, "topic", request.Topic, count, topicLimit, topicDelay)
		case universeDelay > 0:
			return 0, newLimitError(pb.Status_TotalRequestsOverLimit, pb.Cause_UNIVERSE_MESSAGES, "universe", request.Topic, count, universeLimit, universeDelay)
		}
		topic.deliveries.AddUnits(now, count)
		space.deliveries.AddUnits(now, count)
	}
	envelope := &peerv1.Envelope{Topic: request.Topic, Message: &pb.Message{Data: request.Message, SentMs: h.clock.Now().UnixMilli()}}
	for link := range topic.counts {
		link.deliver(envelope)
	}
	return count, nil
}

func newLimitError(status pb.Status, cause pb.Cause, subject, topic string, count, limit int64, delay time.Duration) *pb.Error {
	err := pb.Errorf(status, cause, "a message to the %d subscriptions of topic %q would pass the %s's limit of %d messages received a minute",
		count, topic, subject, limit)
	err.Structure, err.RetryAfterMs = topic, (delay + time.Millisecond - 1).Milliseconds()
	return err.WithLimit(limit)
}

// openLink returns a link that subscribes to nothing yet. The caller must close it.
func (h *hub) openLink(id peerv1.Space, deliver func(*peerv1.Envelope)) *hubLink {
	return &hubLink{hub: h, space: h.getSpace(id, 1), deliver: deliver}
}

// setCounts replaces the link's subscriber count for each topic in counts.
func (l *hubLink) setCounts(counts map[string]int64) {
	l.space.mu.Lock()
	defer l.space.mu.Unlock()
	for name, count := range counts {
		l.setCount(name, count)
	}
}

// setCount needs space.mu.
func (l *hubLink) setCount(name string, count int64) {
	topic := l.space.topics[name]
	if topic == nil {
		topic = &hubTopic{counts: map[*hubLink]int64{}}
		l.space.topics[name] = topic
	}
	topic.subscriberCount += count - topic.counts[l]
	if topic.counts[l] = count; count == 0 {
		delete(topic.counts, l)
	}
	if topic.isUnused(l.hub.getElapsed()) {
		delete(l.space.topics, name)
	}
}

// close withdraws the link's subscribers. deliver is not called afterwards.
func (l *hubLink) close() {
	l.hub.mu.Lock()
	l.space.linkCount--
	l.hub.mu.Unlock()
	l.space.mu.Lock()
	defer l.space.mu.Unlock()
	for name := range l.space.topics {
		l.setCount(name, 0)
	}
}
