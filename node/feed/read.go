package feed

import (
	"slices"
	"sort"

	"github.com/playshard/playshard/node/memstore"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// readChanges serves a WAIT_FOR_CHANGES or a CHANGES at once.
func (hub *Hub) readChanges(op *peerv1.Op) (*history, *peerv1.Result) {
	if !hub.ownership.Accepts(op) {
		return nil, &peerv1.Result{Code: peerv1.Code_WRONG_GROUP}
	}
	h, starts := hub.histories[feedKey{op.Space(), memstore.GetTopic(op)}], memstore.ListStarts(op)
	if h == nil || !h.Continues(starts) {
		return nil, &peerv1.Result{Code: peerv1.Code_NOT_FOUND}
	}
	h.idleRounds = 0
	if slices.ContainsFunc(starts, h.hasLostChanges) {
		return h, &peerv1.Result{Code: peerv1.Code_STALE, Feed: &peerv1.Feed{Id: h.ID, Sequence: h.Last}}
	}
	oldest := h.Last
	for _, start := range starts {
		oldest = min(oldest, start.Sequence)
	}
	result, bytes := &peerv1.Result{}, 0
	for _, e := range h.listEntriesAfter(oldest) {
		if !slices.ContainsFunc(starts, func(start *peerv1.Feed_Start) bool { return h.isUnread(e, start) }) {
			continue
		}
		if op.Verb == peerv1.Verb_WAIT_FOR_CHANGES {
			return h, &peerv1.Result{Found: true, Key: e.change.Item.GetKey()}
		}
		if result.Feed == nil {
			result.Feed = &peerv1.Feed{Id: h.ID}
		}
		batch := result.Feed
		batch.Sequence, batch.Changes, batch.Sequences = e.sequence, append(batch.Changes, e.change), append(batch.Sequences, e.sequence)
		if bytes += e.bytes - changeBytes; bytes >= batchBytes || len(batch.Changes) == batchChanges {
			break
		}
	}
	return h, result
}

func (h *history) listEntriesAfter(sequence uint64) []*entry {
	return h.entries[sort.Search(len(h.entries), func(i int) bool { return h.entries[i].sequence > sequence }):]
}

// isUnread reports whether a watcher at start has yet to receive e.
func (h *history) isUnread(e *entry, start *peerv1.Feed_Start) bool {
	switch {
	case e.sequence <= start.Sequence:
		return false
	case len(start.Partitions) == 0:
		return true
	case e.partition == memstore.AllPartitions:
		return slices.ContainsFunc(start.Partitions, func(partition uint32) bool { return e.sequence > h.Parts[partition].JoinedAt })
	default:
		_, found := slices.BinarySearch(start.Partitions, e.partition)
		return found
	}
}

// hasLostChanges reports whether a change that follows start is no longer kept.
func (h *history) hasLostChanges(start *peerv1.Feed_Start) bool {
	for partition, sequence := range h.lost {
		if h.isUnread(&entry{sequence: sequence, partition: partition}, start) {
			return true
		}
	}
	return false
}
