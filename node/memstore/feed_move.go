package memstore

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	partitionhash "github.com/playshard/playshard/proto/partition"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// The feed of a key, a sorted map or a queue moves whole with its partition. A hash map has a feed in each group,
// and only a partition's part of it moves. The target's feed then continues above the source's last number, and
// accepts the source's positions for that partition. So each partition's changes have rising numbers wherever it is.

const (
	// AllPartitions is the partition of a change that concerns all of a feed's partitions.
	AllPartitions = 1<<partitionBits - 1
	// partitionBits is how many low bits of a change's number, in a whole hash map's feed, are its partition.
	// The changes that a group inherits from different groups therefore never share a number.
	partitionBits = 16
	// maxFormerIDs bounds the feeds that a partition remembers having been in. An older position is reported as missed.
	maxFormerIDs = 16
)

// FeedPart is one partition's part of a whole hash map's feed.
type FeedPart struct {
	// FormerIDs are the feeds that recorded the partition's changes before this one, without a gap. It never changes.
	FormerIDs []uint64
	// JoinedAt is the feed's Last when the partition came or left. Earlier changes to AllPartitions do not concern it.
	JoinedAt   uint64
	LastChange uint64
}

// JoinedPart is the event of a partition that has moved into a feed, with the changes that came with it.
type JoinedPart struct {
	// Partition is AllPartitions for a feed that has moved whole.
	Partition uint32
	History   *peerv1.Feed
}

// SpansPartitions reports whether the topic is a whole hash map.
func (t Topic) SpansPartitions() bool { return t.Kind == pb.Kind_HASH_MAP && t.Key == "" }

// HasPartition reports whether a partition, of partitionCount, has changes in the feed.
func (f *Feed) HasPartition(number, partitionCount uint32) bool {
	return f.SpansPartitions() || partitionhash.Of(int(partitionCount), f.Space.Universe, f.Space.Scope, f.Kind, f.Name, f.Key) == number
}

// ListStarts returns the positions in an Op. One without partitions is for all of them.
func ListStarts(op *peerv1.Op) []*peerv1.Feed_Start {
	if starts := op.Feed.GetStarts(); len(starts) > 0 {
		return starts
	}
	return []*peerv1.Feed_Start{{Id: op.Feed.GetId(), Sequence: op.Feed.GetSequence()}}
}

// Continues reports whether the feed has numbered every change that follows starts.
func (f *Feed) Continues(starts []*peerv1.Feed_Start) bool {
	for _, start := range starts {
		isUnknown := func(partition uint32) bool { return !slices.Contains(f.Parts[partition].FormerIDs, start.Id) }
		if start.Sequence > f.Last || start.Id != f.ID && (len(start.Partitions) == 0 || slices.ContainsFunc(start.Partitions, isUnknown)) {
			return false
		}
	}
	return true
}

// numberChange advances Last for a change to a partition, and returns the partition that it is filed under.
// Entries of formats 1 and 2 number all feeds without gaps.
func (f *Feed) numberChange(partition uint32, isLegacy bool) uint32 {
	if isLegacy || !f.SpansPartitions() {
		f.Last, partition = f.Last+1, AllPartitions
	} else {
		f.Last = (f.Last>>partitionBits+1)<<partitionBits | uint64(partition)
	}
	if partition == AllPartitions {
		f.LastShared = f.Last
	} else {
		part := f.Parts[partition]
		part.LastChange = f.Last
		f.setPart(partition, part)
	}
	return partition
}

func (f *Feed) setPart(partition uint32, part FeedPart) {
	if f.Parts == nil {
		f.Parts = map[uint32]FeedPart{}
	}
	f.Parts[partition] = part
}

// clone returns a feed that later changes do not affect.
func (f *Feed) clone() Feed {
	cloned := *f
	cloned.Parts = maps.Clone(f.Parts)
	return cloned
}

func (s *Store) exportFeeds(partition uint32) (moved []*peerv1.MovedFeed) {
	for _, sp := range s.spaces {
		for _, f := range sp.feeds {
			if !f.HasPartition(partition, s.ownership.GetState().PartitionCount) {
				continue
			}
			part := f.Parts[partition]
			if f.LastShared > part.JoinedAt {
				part.LastChange = max(part.LastChange, f.LastShared)
			}
			moved = append(moved, &peerv1.MovedFeed{
				Universe: sp.id.Universe, Scope: sp.id.Scope, Kind: f.Kind, Name: f.Name, Key: f.Key,
				Id: f.ID, Last: f.Last, LastChange: part.LastChange, FormerIds: part.FormerIDs,
			})
		}
	}
	return moved
}

// freezeFeeds gives a partition a part in each whole hash map's feed, which distinguishes those feeds from the ones
// that are opened while it is frozen.
func (s *Store) freezeFeeds(partition uint32) {
	for _, sp := range s.spaces {
		for _, f := range sp.feeds {
			if f.SpansPartitions() {
				f.setPart(partition, f.Parts[partition])
			}
		}
	}
}

// leaveFeeds is for a partition that the group has released. A feed that was opened while the partition was frozen
// has given no position for it, so it records no departure, which joinPartition would report as a gap.
func (s *Store) leaveFeeds(partition uint32, wasFrozen bool) {
	for _, sp := range s.spaces {
		for _, f := range sp.feeds {
			if f.SpansPartitions() {
				if _, hasPart := f.Parts[partition]; hasPart || !wasFrozen {
					f.setPart(partition, FeedPart{JoinedAt: f.Last})
				}
			} else if f.HasPartition(partition, s.ownership.GetState().PartitionCount) {
				s.closeFeed(sp, f)
			}
		}
	}
}

// joinFeeds is for a partition that the group begins to serve. It installs the feeds that came with it.
func (s *Store) joinFeeds(partition uint32) {
	var imported peerv1.MoveChunk
	for _, encoded := range s.importedFeeds[partition] {
		_ = imported.UnmarshalVT([]byte(encoded)) // importChunk has encoded it. Decoding appends.
	}
	histories := map[uint64]*peerv1.Feed{}
	for _, part := range imported.Histories {
		if h := histories[part.Id]; h != nil {
			h.Changes, h.Sequences = append(h.Changes, part.Changes...), append(h.Sequences, part.Sequences...)
			h.CompleteAfter = max(h.CompleteAfter, part.CompleteAfter)
		} else {
			histories[part.Id] = part
		}
	}
	sources := map[*Feed]*peerv1.MovedFeed{}
	for _, moved := range imported.Feeds {
		sp, topic := s.ensureSpace(peerv1.Space{Universe: moved.Universe, Scope: moved.Scope}), Topic{moved.Kind, moved.Name, moved.Key}
		if !topic.SpansPartitions() {
			f := sp.openFeed(topic, moved.Id, moved.Last)
			s.feedEvents = append(s.feedEvents, FeedEvent{Feed: *f, Joined: &JoinedPart{AllPartitions, histories[moved.Id]}})
			continue
		}
		if sp.feeds[topic] == nil { // Its id must differ from the source's, whose positions mean nothing for other partitions.
			session := s.ownership.GetState().FindPartition(partition).Session
			sp.openFeed(topic, xxhash.Sum64(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, moved.Id), session)), 0)
		}
		sources[sp.feeds[topic]] = moved
	}
	for _, sp := range s.spaces {
		for _, f := range sp.feeds {
			if f.SpansPartitions() {
				history := f.joinPartition(partition, sources[f], histories[sources[f].GetId()])
				s.feedEvents = append(s.feedEvents, FeedEvent{Feed: f.clone(), Joined: &JoinedPart{partition, history}})
			}
		}
	}
}

// joinPartition adds a partition to a whole hash map's feed, and returns the changes that watchers may read. moved
// is nil if the source had no such feed.
func (f *Feed) joinPartition(partition uint32, moved *peerv1.MovedFeed, history *peerv1.Feed) *peerv1.Feed {
	var part FeedPart
	if moved != nil {
		ids := append(slices.DeleteFunc(slices.Clone(moved.FormerIds), func(id uint64) bool { return id == moved.Id }), moved.Id)
		part = FeedPart{FormerIDs: ids[max(len(ids)-maxFormerIDs, 0):], LastChange: moved.LastChange}
		f.Last = max(f.Last, moved.Last)
	}
	if _, hasLeft := f.Parts[partition]; hasLeft && !slices.Contains(moved.GetFormerIds(), f.ID) {
		// Positions from before the partition left have this feed's id, and changes have been lost since.
		f.numberChange(partition, false)
		part.LastChange, history = f.Last, &peerv1.Feed{CompleteAfter: f.Last}
	}
	part.JoinedAt = f.Last
	f.setPart(partition, part)
	return history
}

// encodeParts writes nothing for a feed that a snapshot of format 2 can describe.
func (f *Feed) encodeParts(e *encoder) {
	if len(f.Parts) == 0 && f.LastShared == f.Last {
		return
	}
	e.beginEntry(tagFeedParts)
	e.writeUint(f.LastShared)
	e.writeUint(uint64(len(f.Parts)))
	for _, partition := range slices.Sorted(maps.Keys(f.Parts)) {
		part := f.Parts[partition]
		for _, n := range append([]uint64{uint64(partition), part.JoinedAt, part.LastChange, uint64(len(part.FormerIDs))}, part.FormerIDs...) {
			e.writeUint(n)
		}
	}
}

func (l *loader) loadFeedParts() {
	if !l.requireValid(l.feed != nil, "a feed's parts do not follow a feed") {
		return
	}
	l.feed.LastShared = l.readUint()
	for partCount := l.readUint(); partCount > 0 && l.err == nil; partCount-- {
		partition, part := uint32(l.readUint()), FeedPart{JoinedAt: l.readUint(), LastChange: l.readUint()}
		for idCount := l.readUint(); idCount > 0 && l.err == nil; idCount-- {
			part.FormerIDs = append(part.FormerIDs, l.readUint())
		}
		l.feed.setPart(partition, part)
	}
}
