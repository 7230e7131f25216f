package memstore

import (
	"cmp"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/playshard/playshard/node/dedup"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// A snapshot starts with magic and then formatVersion, in one byte.
const (
	magic         = "playshard memstore\n"
	formatVersion = 1
)

// tag says what an entry of a snapshot is. Items belong to the structure before them, structures and
// feeds to the space before them, and outcomes to the session. The numbers are part of the stored format.
type tag uint64

const (
	tagCounters tag = iota + 1
	tagSpace
	tagStructure
	tagRecord
	tagMessage
	tagSession
	tagOutcome
	tagEnd
	tagFeed
	tagExtendedMessage // A tagMessage with one more field.
	// tagRepeatingOutcome is a tagOutcome whose shared value is omitted. Its last field is the index of
	// that value among those of dedup.MinSharedBytes or more in the tagOutcome entries before it.
	tagRepeatingOutcome
	tagTime
	tagRetired
	tagOwnership
	tagImportedFeeds
	tagFeedParts // Of the tagFeed before it.
)

// Snapshot captures the state, at a cost that grows with spaces, partitions and feeds but not with items.
// Its WriteTo may run on another goroutine while the store is in use.
func (s *Store) Snapshot() io.WriterTo {
	s.cowGeneration++
	snapshot := s.state
	snapshot.sessions, snapshot.importedFeeds = s.sessions.Copy(), maps.Clone(s.importedFeeds)
	snapshot.spaces = make(map[peerv1.Space]*space, len(s.spaces))
	for id, sp := range s.spaces {
		snapshot.spaces[id] = sp.cloneForSnapshot()
	}
	return Snapshot{&snapshot}
}

func (sp *space) cloneForSnapshot() *space {
	snapshot := *sp
	snapshot.feeds = sp.feeds.clone()
	snapshot.schedule, snapshot.partitions = nil, make(map[uint32]*partition, len(sp.partitions))
	for number, p := range sp.partitions {
		copied := new(partition)
		for kind := range p.structures {
			if p.structures[kind].Len() > 0 {
				copied.structures[kind] = *p.structures[kind].Copy()
			}
		}
		snapshot.partitions[number] = copied
	}
	return &snapshot
}

// Hash digests everything that a snapshot would hold, so it visits every item.
func (s *Store) Hash() uint64 { return Snapshot{&s.state}.Hash() }

// Hash is the Hash that the store had.
func (s Snapshot) Hash() uint64 {
	digest := xxhash.New()
	_, _ = s.WriteTo(digest) // Writing to a digest never fails.
	return digest.Sum64()
}

// Snapshot is what Store.Snapshot returns: a state that never changes.
type Snapshot struct{ *state }

// WriteTo writes equal bytes for equal states.
func (s Snapshot) WriteTo(w io.Writer) (int64, error) {
	e := newEncoder(w)
	e.write(append([]byte(magic), formatVersion))
	e.beginEntry(tagCounters)
	e.writeInt(s.now)
	e.writeUint(s.serials.Last)
	e.writeInt(int64(s.catchUpSteps))
	e.writeInt(s.sessions.Stamp)
	e.writeInt(s.sessions.DroppedUpTo)
	e.writeUint(s.serials.Epoch)
	e.writeString(s.restore.Backup)
	e.writeUint(s.restore.Attempt)
	s.encodeTime(e)
	s.encodeOwnership(e)
	for _, id := range slices.SortedFunc(maps.Keys(s.spaces), compareSpaces) {
		s.spaces[id].encode(e)
	}
	valueIndexes := map[string]int{}
	for session := range s.sessions.All() {
		if encodeSession(e, session, valueIndexes); e.err != nil {
			break
		}
	}
	e.beginEntry(tagEnd)
	e.flush()
	return e.written, e.err
}

func (sp *space) encode(e *encoder) {
	e.beginEntry(tagSpace)
	e.writeInt(sp.id.Universe)
	e.writeInt(int64(sp.id.Scope))
	e.writeInt(sp.allowance.Bytes)
	e.writeUint(sp.allowance.Generation)
	e.writeUint(sp.flushGeneration)
	sp.feeds.encode(e)
	for st := range sp.iterateStructures() {
		e.beginEntry(tagStructure)
		e.writeUint(uint64(st.id.partition))
		e.writeInt(int64(st.id.kind))
		e.writeString(st.id.name)
		if st.encode(e); e.err != nil {
			return
		}
	}
}

func (m *itemMap) encode(e *encoder) {
	for _, b := range m.table.buckets {
		for _, r := range b.records { // As in Prefetch, the cache misses overlap.
			e.prefetchSink += r.prefetchBlock()
		}
		for _, r := range b.records {
			r.encode(e)
		}
	}
}

func (r record) encode(e *encoder) {
	key, sort, value := r.decodeFields()
	e.beginEntry(tagRecord)
	e.writeString(key)
	e.writeString(string(sort))
	e.writeString(value)
	e.writeUint(r.version())
	e.writeInt(r.deadline)
}

func (q *queue) encode(e *encoder) {
	for m := range q.iterateAfter(nil) {
		extended := m.lease.firstUntil != 0
		if extended {
			e.beginEntry(tagExtendedMessage)
		} else {
			e.beginEntry(tagMessage)
		}
		e.writeUint(math.Float64bits(m.priority))
		e.writeUint(m.serial)
		e.writeInt(m.deadline)
		e.writeString(m.value)
		e.writeInt(m.lease.until)
		e.writeUint(m.lease.serial)
		if extended {
			e.writeInt(m.lease.firstUntil)
		}
	}
}

func encodeSession(e *encoder, c dedup.Entry[outcome], valueIndexes map[string]int) {
	e.beginEntry(tagSession)
	e.writeInt(c.ID.Universe)
	e.writeUint(c.ID.Client)
	e.writeInt(c.Due)
	e.writeUint(c.Floor)
	e.writeInt(c.LastWrite)
	e.writeInt(c.LatestFirstAttempt)
	for _, o := range c.Outcomes() {
		encodeOutcome(e, o, valueIndexes)
	}
}

func encodeOutcome(e *encoder, o dedup.Outcome[outcome], valueIndexes map[string]int) {
	result, entryTag := o.Result.toResult(), tagOutcome
	result.Partition = uint32(o.Result.tag)
	value := *findSharedValue(&result.Key, result.Items)
	index, repeats := valueIndexes[value]
	if repeats {
		result, entryTag = result.CloneVT(), tagRepeatingOutcome
		*findSharedValue(&result.Key, result.Items) = ""
	} else if len(value) >= dedup.MinSharedBytes {
		valueIndexes[value] = len(valueIndexes)
	}
	encoded, err := result.MarshalVT()
	e.err = cmp.Or(e.err, err)
	e.beginEntry(entryTag)
	e.writeString(string(encoded))
	e.writeUint(o.Sequence)
	e.writeInt(o.KeepUntil)
	e.writeBool(o.Result.isTake)
	if repeats {
		e.writeUint(uint64(index))
	}
}
