package memstore

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// MaxFeeds bounds the keys and structures of one space that are watched in one group.
const MaxFeeds = 10_000

// Topic is what is watched: a map's key or, with no key, a whole structure.
type Topic struct {
	Kind      pb.Kind
	Name, Key string
}

// GetTopic returns the topic of a watch's Op.
func GetTopic(op *peerv1.Op) Topic { return Topic{op.Kind, op.Name, op.Key} }

func compareTopics(a, b Topic) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name), strings.Compare(a.Key, b.Key))
}

// Feed numbers the changes to a topic. It is opened and closed through the log and kept in
// snapshots, so every replica gives a change the same number. The store keeps no changes.
type Feed struct {
	Space peerv1.Space
	Topic
	ID, Last uint64
	// LastShared is the number of the last change to AllPartitions.
	LastShared uint64
	// Parts is empty unless the topic SpansPartitions.
	Parts map[uint32]FeedPart
}

// FeedEvent is an event of a feed: change number Last if Change is set, its end if Closed, a partition's arrival
// if Joined is set, and otherwise that it is open. One with Ownership is of no feed: the served partitions have changed.
type FeedEvent struct {
	Feed
	Change    *pb.Change
	Partition uint32 // Of Change.
	Closed    bool
	Joined    *JoinedPart
	Ownership *ownership.Table
}

// TakeFeedEvents returns the events since it was last called, in order.
func (s *Store) TakeFeedEvents() []FeedEvent {
	events := s.feedEvents
	s.feedEvents = nil
	return events
}

// Feeds returns the open feeds.
func (s *Store) Feeds() []Feed {
	var open []Feed
	for _, sp := range s.spaces {
		for _, f := range sp.feeds {
			open = append(open, f.clone())
		}
	}
	return open
}

// feeds holds the feeds of one space. A write to a space that has none costs only a length check.
type feeds map[Topic]*Feed

func (all feeds) clone() feeds {
	if len(all) == 0 {
		return nil
	}
	cloned := make(feeds, len(all))
	for topic, f := range all {
		cloned[topic] = new(f.clone())
	}
	return cloned
}

func (sp *space) openFeed(topic Topic, id, last uint64) *Feed {
	if sp.feeds == nil {
		sp.feeds = feeds{}
	}
	topic.Name, topic.Key = strings.Clone(topic.Name), strings.Clone(topic.Key)
	sp.feeds[topic] = &Feed{Space: sp.id, Topic: topic, ID: id, Last: last, LastShared: last}
	return sp.feeds[topic]
}

func (s *Store) applyWatch(op *peerv1.Op) *peerv1.Result {
	sp := s.ensureSpace(op.Space())
	f := sp.feeds[GetTopic(op)]
	if f == nil && len(sp.feeds) >= MaxFeeds {
		rejection := pb.Errorf(pb.Status_InternalError, pb.Cause_OVERLOADED,
			"%d keys and structures of universe %d are watched in one group, which is the limit", MaxFeeds, op.Universe)
		rejection.Limit = MaxFeeds
		return peerv1.NewRejectedResult(rejection)
	}
	if f == nil {
		f = sp.openFeed(GetTopic(op), op.Feed.GetId(), 0)
	}
	s.feedEvents = append(s.feedEvents, FeedEvent{Feed: f.clone()})
	return &peerv1.Result{Found: len(op.Feed.GetStarts()) > 0 && f.Continues(op.Feed.Starts), Feed: &peerv1.Feed{Id: f.ID, Sequence: f.Last}}
}

func (s *Store) applyUnwatch(op *peerv1.Op) *peerv1.Result {
	if sp := s.spaces[op.Space()]; sp != nil && sp.feeds[GetTopic(op)] != nil {
		s.closeFeed(sp, sp.feeds[GetTopic(op)])
	}
	return newResult(peerv1.Code_OK)
}

func (s *Store) closeFeed(sp *space, f *Feed) {
	delete(sp.feeds, f.Topic)
	s.feedEvents = append(s.feedEvents, FeedEvent{Feed: *f, Closed: true})
}

// closeFeeds is for a group that may have lost entries, and would give their numbers to others.
func (s *Store) closeFeeds(sp *space) {
	for _, f := range sp.feeds {
		s.closeFeed(sp, f)
	}
}

func (all feeds) encode(e *encoder) {
	for _, topic := range slices.SortedFunc(maps.Keys(all), compareTopics) {
		e.beginEntry(tagFeed)
		e.writeInt(int64(topic.Kind))
		e.writeString(topic.Name)
		e.writeString(topic.Key)
		e.writeUint(all[topic].ID)
		e.writeUint(all[topic].Last)
		all[topic].encodeParts(e)
	}
}

func (l *loader) loadFeed() {
	topic, id, last := Topic{pb.Kind(l.readInt()), l.readString(), l.readString()}, l.readUint(), l.readUint()
	if l.requireValid(l.space != nil && l.space.feeds[topic] == nil, "a feed has no space or appears twice") {
		l.feed = l.space.openFeed(topic, id, last)
	}
}
