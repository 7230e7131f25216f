package datastore

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/playshard/playshard/node/dedup"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// chunkLength is how many sequence numbers share a key, so that a busy client's writes cost a fraction
// of a key each. It is part of the stored format.
const chunkLength = 16

// sessionChunk identifies a key of a session. Number 0 holds the session's own fields, and the rest hold its outcomes.
type sessionChunk struct {
	session dedup.ID
	number  uint64
}

func getChunkNumber(sequence uint64) uint64 {
	if sequence == 0 {
		return 0
	}
	return (sequence-1)/chunkLength + 1
}

func (r sessionChunk) encodeKey() []byte {
	key := binary.BigEndian.AppendUint64(sessionSection.universePrefix(r.session.Universe), r.session.Client)
	return binary.BigEndian.AppendUint64(key, r.number)
}

// writeOnce applies the first copy of a write, and gives later ones the same result.
func (s *Store) writeOnce(op *peerv1.Op) *peerv1.Result {
	slot, rejection := s.sessions.Admit(op)
	if rejection != nil {
		return rejection
	}
	if e := s.exports[op.Partition]; e != nil {
		e.sessions.MarkChanged(op)
		s.endExportIfTooLarge(e)
	}
	if earlier := slot.GetEarlierResult(); earlier != nil {
		if first := s.decodeResult(*earlier); !dropsStoreCondition(op, first) {
			return s.withRemovedValue(op, first)
		}
	}
	result := s.applyWrite(op)
	if dedup.IsFinal(result.Code) {
		slot.StoreResult(s.encodeResult(op, result))
	}
	return result
}

// RetryResultBytes estimates the heap that the results kept for retries take.
func (s *Store) RetryResultBytes() int64 { return s.sessions.Bytes() }

func measureResult(encoded *string) (bytes int64, value *string) { return int64(len(*encoded)), nil }

// dropsStoreCondition reports whether op is an entry's write, sent again without the condition that it failed.
func dropsStoreCondition(op *peerv1.Op, first *peerv1.Result) bool {
	return first.Code == peerv1.Code_NO_STORE && op.Key != "" && !op.Data.GetStoreMustExist()
}

// encodeResult omits the value that a REMOVE removed, which the key's history has.
func (s *Store) encodeResult(op *peerv1.Op, result *peerv1.Result) string {
	if data := result.Data; returnsOldValue(op, result) {
		defer func(value []byte) { data.PackedValue = value }(data.PackedValue)
		data.PackedValue = nil
	}
	result.Partition = s.sessions.Tag(op)
	size := result.SizeVT()
	encoded := slices.Grow(s.writeBuffer, size)[:size]
	_, err := result.MarshalToSizedBufferVT(encoded)
	s.recordError(err)
	result.Partition = 0
	return string(encoded)
}

func (s *Store) decodeResult(encoded string) *peerv1.Result {
	result := new(peerv1.Result)
	s.recordError(result.UnmarshalVT([]byte(encoded)))
	result.Partition = 0
	return result
}

func returnsOldValue(op *peerv1.Op, result *peerv1.Result) bool {
	return op.Data.GetAction() == peerv1.DataOp_REMOVE && !op.Data.OmitValue && result.Code == peerv1.Code_OK && result.Data.GetEntry() != nil
}

func (s *Store) withRemovedValue(op *peerv1.Op, result *peerv1.Result) *peerv1.Result {
	if !returnsOldValue(op, result) {
		return result
	}
	removed := s.findPastVersion(getAddress(op), result.Data.Entry.Version)
	if removed.packedBytes == 0 { // The universe has been erased since.
		return newResult(peerv1.Code_STALE)
	}
	result.Data.PackedValue = s.readPackedValue(getAddress(op), &removed)
	return result
}

func (s *Store) markChunkChanged(id dedup.ID, sequence uint64) {
	touched := sessionChunk{id, getChunkNumber(sequence)}
	if recent := s.changedChunks[max(len(s.changedChunks)-2, 0):]; !slices.Contains(recent, touched) {
		s.changedChunks = append(s.changedChunks, touched)
	}
}

func (s *Store) saveSessions() {
	slices.SortFunc(s.changedChunks, func(a, b sessionChunk) int {
		return cmp.Or(a.session.Compare(b.session), cmp.Compare(a.number, b.number))
	})
	var entry dedup.Entry[string]
	for i, r := range slices.Compact(s.changedChunks) {
		if i == 0 || r.session != s.changedChunks[i-1].session {
			entry, _ = s.sessions.Find(r.session)
			s.saveChunk(sessionChunk{r.session, 0}, entry)
		}
		if r.number != 0 {
			s.saveChunk(r, entry)
		}
	}
	s.changedChunks = s.changedChunks[:0]
}

// saveChunk deletes the chunk if entry has no session, which means that it has been dropped.
func (s *Store) saveChunk(r sessionChunk, entry dedup.Entry[string]) {
	value := s.writeBuffer
	switch {
	case entry.Session == nil:
	case r.number == 0:
		value = appendInts(value, entry.Due, int64(entry.Floor), entry.LastWrite, entry.LatestFirstAttempt)
	default:
		first, _ := entry.Search((r.number-1)*chunkLength + 1)
		for _, o := range entry.Outcomes()[first:] {
			if getChunkNumber(o.Sequence) != r.number {
				break
			}
			value = appendText(appendInts(value, int64(o.Sequence), o.KeepUntil), o.Result)
		}
	}
	if len(value) == 0 {
		s.deleteKey(r.encodeKey())
	} else {
		s.setKey(r.encodeKey(), value)
	}
}

func (s *Store) loadSessions() {
	var entry dedup.Entry[string]
	for key, value := range s.scanRange(sessionSection.keyRange(), false) {
		id, f := dedup.ID{Universe: decodeUniverse(key), Client: binary.BigEndian.Uint64(key[universeKeyBytes:])}, s.newFieldReader(value)
		if id != entry.ID {
			entry = dedup.Entry[string]{ID: id, Due: f.readInt(), Session: &dedup.Session[string]{Floor: f.readUint(), LastWrite: f.readInt(), LatestFirstAttempt: f.readInt()}}
			s.sessions.Add(entry)
		}
		for len(f.rest) > 0 {
			if !s.sessions.Append(entry.Session, dedup.Outcome[string]{Sequence: f.readUint(), KeepUntil: f.readInt(), Result: string(f.readBytes())}) {
				s.recordError(fmt.Errorf("%w: a client's results are out of order", errCorrupt))
			}
		}
	}
}
