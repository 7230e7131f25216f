package memstore

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// isWatched reports whether the target's space has any feed. The space must exist.
func (t *target) isWatched() bool { return len(t.space.feeds) > 0 }

func (s *Store) publishChange(change *pb.Change, partition uint32, to ...*Feed) {
	if change.Item != nil {
		s.convertItem(change.Item)
	}
	for _, f := range to {
		if f != nil {
			filedUnder := f.numberChange(partition, s.stamp.IsLegacy())
			s.feedEvents = append(s.feedEvents, FeedEvent{Space: f.Space, Topic: f.Topic, ID: f.ID, Last: f.Last, Change: change, Partition: filedUnder})
		}
	}
}

// publishRecordChange publishes a change to the feeds of the record's key and of its map.
func (s *Store) publishRecordChange(t *target, changeType pb.Change_Type, r record) {
	mapFeed, keyFeed := t.space.feeds[Topic{t.id.kind, t.id.name, ""}], t.space.feeds[Topic{t.id.kind, t.id.name, r.key()}]
	if mapFeed != nil || keyFeed != nil {
		s.publishChange(&pb.Change{Type: changeType, Item: r.toItem()}, t.id.partition, mapFeed, keyFeed)
	}
}

// publishReplacement also publishes an expiry if the old record had expired and was not yet swept.
func (s *Store) publishReplacement(old *lookup, r record) {
	if old.slot.found && !old.exists {
		s.publishRecordChange(&old.target, pb.Change_EXPIRED, old.record)
	}
	s.publishRecordChange(&old.target, pb.Change_SET, r)
}

func (s *Store) publishErasure(old *lookup) {
	s.publishRecordChange(&old.target, s.getRemovalType(old.record.deadline), old.record)
}

// getRemovalType returns EXPIRED if deadline has passed, and otherwise REMOVED.
func (s *Store) getRemovalType(deadline int64) pb.Change_Type {
	if deadline <= s.now {
		return pb.Change_EXPIRED
	}
	return pb.Change_REMOVED
}

func (s *Store) publishMessageChange(t *target, changeType pb.Change_Type, m *message) {
	if f := t.space.feeds[Topic{Kind: pb.Kind_QUEUE, Name: t.id.name}]; f != nil {
		change := &pb.Change{Type: changeType, Item: new(pb.Item)}
		newIDCodec(&peerv1.Op{Universe: f.Space.Universe, Scope: f.Space.Scope, Name: f.Name}).fillItem(m, change.Item)
		s.publishChange(change, t.id.partition, f)
	}
}

func (s *Store) publishMessageRemoval(t *target, m *message) {
	s.publishMessageChange(t, s.getRemovalType(m.deadline), m)
}

// publishNextSweep reports what the structure's next sweepOne will delete, if anything.
func (s *Store) publishNextSweep(t *target, st *structure) {
	if t.id.kind != pb.Kind_QUEUE {
		table := &st.asMap().table
		s.publishRecordChange(t, pb.Change_EXPIRED, table.getRecord(table.findFirstToExpire()))
	} else if q := st.asQueue(); q.nextExpiry() <= q.nextReveal() {
		m, _ := q.byDeadline.Min()
		s.publishMessageChange(t, pb.Change_EXPIRED, m)
	}
}

func (s *Store) publishFlush(sp *space) {
	flushed := &pb.Change{Type: pb.Change_FLUSHED}
	for _, f := range sp.feeds {
		s.publishChange(flushed, AllPartitions, f)
	}
}
