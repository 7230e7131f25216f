package memstore

import (
	"strings"

	"github.com/playshard/playshard/node/dedup"
	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

var outcomeCodec = dedup.Codec[outcome]{
	GetTag: func(o *outcome) uint32 { return uint32(o.tag) },
	Encode: func(o *outcome, moved *peerv1.MovedSession_Outcome) {
		result := o.toResult()
		result.Partition, moved.IsTake = uint32(o.tag), o.isTake
		moved.Result, _ = result.MarshalVT() // Generated encoders cannot fail.
	},
	Decode: func(moved *peerv1.MovedSession_Outcome) (outcome, bool) {
		var result peerv1.Result
		err := result.UnmarshalVT(moved.Result)
		o := newOutcome(&result)
		o.tag, o.isTake = uint16(result.Partition), moved.IsTake
		return o, err == nil
	},
}

// importChunk stores a chunk of a partition that is IMPORTING, and reports whether the copy is still valid.
func (s *Store) importChunk(partition uint32, chunk *peerv1.MoveChunk) bool {
	s.serials.Last = max(s.serials.Last, chunk.LastSerial)
	offsetMs := s.shift.TotalMs - chunk.ShiftMs
	for _, moved := range chunk.Structures {
		sp := s.ensureSpace(peerv1.Space{Universe: moved.Universe, Scope: moved.Scope})
		id := structureKey{partition, moved.Kind, moved.Name}
		st := s.getMutableStructure(target{id, sp, sp.findStructure(id)})
		for _, item := range moved.Items {
			if moved.Kind == pb.Kind_QUEUE {
				st.asQueue().importMessage(item, offsetMs)
			} else {
				st.asMap().importRecord(item, offsetMs)
			}
		}
		s.updateAccounting(sp, st)
	}
	if len(chunk.Feeds) > 0 || len(chunk.Histories) > 0 {
		encoded, _ := (&peerv1.MoveChunk{Feeds: chunk.Feeds, Histories: chunk.Histories}).MarshalVT()
		s.importedFeeds[partition] = append(s.importedFeeds[partition], string(encoded))
	}
	if sourceNow := s.toLoggedTime(chunk.NowMs); chunk.IsLast {
		if sourceNow > s.toLoggedTime(s.stamp.NowMs)+ownership.MaxClockGapMs {
			return false
		}
		s.now = max(s.now, sourceNow) // What the source has reported as expired stays so.
	}
	return s.sessions.ImportChunk(outcomeCodec, chunk)
}

// importRecord takes offsetMs, which converts the source's logged times to this store's.
func (m *itemMap) importRecord(item *peerv1.MovedStructure_Item, offsetMs int64) {
	if slot := m.table.find(item.Key); !item.Removed {
		m.put(slot, newRecord(item.Key, sortKey(item.SortKey), item.Value, item.Serial, item.Deadline+offsetMs))
	} else if slot.found {
		m.delete(slot)
	}
}

func (q *queue) importMessage(item *peerv1.MovedStructure_Item, offsetMs int64) {
	if old := q.findMessage(item.Serial); old != nil {
		q.delete(old)
	}
	if item.Removed {
		return
	}
	lease := readLease{until: item.LeaseUntil, serial: item.LeaseSerial, firstUntil: item.LeaseFirstUntil}
	if lease.until != 0 && offsetMs != 0 { // The read id encodes the time as the source logged it.
		lease = lease.extendedTo(lease.until + offsetMs)
	}
	q.insert(&message{priority: item.Priority, serial: item.Serial, deadline: item.Deadline + offsetMs, value: strings.Clone(item.Value), lease: lease})
}
