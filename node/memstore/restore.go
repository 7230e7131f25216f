package memstore

import (
	"fmt"
	"io"
	"math"

	"github.com/playshard/playshard/node/dedup"
	"github.com/playshard/playshard/node/fencing"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Restore replaces the state with a snapshot's, and reads no further than its end. If the snapshot
// is damaged, or of a format that this build does not know, the state stays as it was.
func (s *Store) Restore(r io.Reader) error {
	l := loader{r: r, store: New()}
	l.checkFormat()
	l.loadCounters()
	for more := true; more && l.err == nil; {
		more = l.loadEntry()
	}
	if l.err != nil {
		return fmt.Errorf("restore memory group: %w", l.err)
	}
	l.store.sweepSteps = s.sweepSteps
	s.EndExports()
	*s = *l.store
	return nil
}

// loader builds a store from a snapshot's entries. It checks what the store's code relies on, so
// that a snapshot written by a faulty replica fails here.
type loader struct {
	decoder
	store     *Store
	space     *space
	structure *structure
	feed      *Feed
	session   *dedup.Session[outcome]
	// sharedValues are those that a tagRepeatingOutcome may refer to.
	sharedValues []string
}

func (l *loader) checkFormat() {
	if !l.fillBuffer(int64(len(magic)) + 1) {
		return
	}
	header := l.block.Next(len(magic) + 1)
	version := header[len(magic)]
	if l.requireValid(string(header[:len(magic)]) == magic, "wrong magic string for a memory group") && version != formatVersion {
		l.err = fmt.Errorf("the snapshot has format %d, and this build of Playshard reads format %d", version, formatVersion)
	}
}

func (l *loader) loadCounters() {
	l.requireValid(l.beginEntry() == tagCounters, "the first entry is not the counters")
	s := l.store
	s.now, s.serials.Last, s.catchUpSteps = l.readInt(), l.readUint(), int(l.readInt())
	s.sessions.Clock, s.serials.Epoch = dedup.Clock{Now: s.now, Stamp: l.readInt(), DroppedUpTo: l.readInt()}, l.readUint()
	s.restore = fencing.Restore{Backup: l.readString(), Attempt: l.readUint()}
}

func (l *loader) loadEntry() (more bool) {
	t := l.beginEntry()
	if t != tagRecord && t != tagMessage && t != tagExtendedMessage {
		l.endStructure()
	}
	switch t {
	case tagSpace:
		l.loadSpace()
	case tagStructure:
		l.loadStructure()
	case tagRecord:
		l.loadRecord()
	case tagMessage, tagExtendedMessage:
		l.loadMessage(t == tagExtendedMessage)
	case tagFeed:
		l.loadFeed()
	case tagFeedParts:
		l.loadFeedParts()
	case tagOwnership:
		l.loadOwnership()
	case tagImportedFeeds:
		l.loadImportedFeeds()
	case tagTime:
		l.loadTime()
	case tagRetired:
		l.loadRetired()
	case tagSession:
		l.loadSession()
	case tagOutcome, tagRepeatingOutcome:
		l.loadOutcome(t == tagRepeatingOutcome)
	default:
		l.requireValid(t == tagEnd, "an entry of unknown kind")
		return false
	}
	return true
}

func (l *loader) loadSpace() {
	id := peerv1.Space{Universe: l.readInt(), Scope: pb.Scope(l.readInt())}
	l.requireValid(l.store.spaces[id] == nil, "a space appears twice")
	l.space = l.store.ensureSpace(id)
	l.space.allowance.Bytes, l.space.allowance.Generation, l.space.flushGeneration = l.readInt(), l.readUint(), l.readUint()
}

func (l *loader) loadStructure() {
	id := structureKey{partition: uint32(l.readUint()), kind: pb.Kind(l.readInt()), name: l.readString()}
	known := isMap(id.kind) || id.kind == pb.Kind_QUEUE
	if l.requireValid(known && l.space != nil && l.space.findStructure(id) == nil, "a structure has an unknown kind, has no space or appears twice") {
		l.structure = l.store.getMutableStructure(target{id: id, space: l.space})
	}
}

func (l *loader) endStructure() {
	if l.structure != nil {
		l.store.updateAccounting(l.space, l.structure)
		l.structure = nil
	}
}

func (l *loader) loadRecord() {
	key, sort, value, version, deadline := l.readString(), sortKey(l.readString()), l.readString(), l.readUint(), l.readInt()
	if !l.requireValid(l.structure != nil && isMap(l.structure.id.kind), "a map's item does not follow a map") {
		return
	}
	m := l.structure.asMap()
	slot := m.table.find(key)
	if l.requireValid(!slot.found && sort.isValid() && l.wasIssued(version) && deadline != noDeadline, "a map's item is invalid") {
		m.put(slot, newRecord(key, sort, value, version, deadline))
	}
}

func (l *loader) loadMessage(extended bool) {
	m := &message{
		priority: math.Float64frombits(l.readUint()),
		serial:   l.readUint(),
		deadline: l.readInt(),
		value:    l.readString(),
		lease:    readLease{until: l.readInt(), serial: l.readUint()},
	}
	if extended {
		m.lease.firstUntil = l.readInt()
	}
	if !l.requireValid(l.structure != nil && l.structure.id.kind == pb.Kind_QUEUE, "a queue's item does not follow a queue") {
		return
	}
	q := l.structure.asQueue()
	q.insert(m)
	indexed := q.count() == q.visible.Len()+q.hidden.Len() && q.hidden.Len() == q.byLease.Len() && q.count() == q.bySerial.Len()
	l.requireValid(indexed && l.wasIssued(m.serial) && !math.IsNaN(m.priority), "a queue's item is invalid")
}

func (l *loader) wasIssued(serial uint64) bool { return serial != 0 && serial <= l.store.serials.Last }

func (l *loader) loadSession() {
	id, due := dedup.ID{Universe: l.readInt(), Client: l.readUint()}, l.readInt()
	l.session = &dedup.Session[outcome]{Floor: l.readUint(), LastWrite: l.readInt(), LatestFirstAttempt: l.readInt()}
	l.requireValid(l.store.sessions.Add(dedup.Entry[outcome]{ID: id, Due: due, Session: l.session}), "a client appears twice")
}

func (l *loader) loadOutcome(repeats bool) {
	var result peerv1.Result
	if !l.requireValid(result.UnmarshalVT(l.readBytes()) == nil && l.session != nil, "a write's result is invalid") {
		return
	}
	sequence, keepUntil, take := l.readUint(), l.readInt(), l.readBool()
	if repeats {
		index := l.readUint()
		if !l.requireValid(index < uint64(len(l.sharedValues)), "a write's result refers to an unknown value") {
			return
		}
		*findSharedValue(&result.Key, result.Items) = l.sharedValues[index]
	}
	o := dedup.Outcome[outcome]{Sequence: sequence, KeepUntil: keepUntil, Result: newOutcome(&result)}
	o.Result.isTake, o.Result.tag = take, uint16(result.Partition)
	l.requireValid(l.store.sessions.Append(l.session, o), "a client's results are out of order")
	if _, value := measureOutcome(&o.Result); !repeats && value != nil && len(*value) >= dedup.MinSharedBytes {
		l.sharedValues = append(l.sharedValues, *value)
	}
}
