package feed

import (
	"cmp"
	"slices"

	"github.com/playshard/playshard/node/memstore"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Export is the progress of copying the changes of one partition, which watchers may have yet to read.
type Export struct {
	partition uint32
	sent      map[uint64]uint64 // By feed id, the number up to which changes have been sent.
}

// NewExport returns the Export of a partition.
func NewExport(partition uint32) *Export { return &Export{partition, map[uint64]uint64{}} }

// FillChunk adds about maxBytes of the changes that remain to chunk, and reports whether that was all.
func (hub *Hub) FillChunk(export *Export, chunk *peerv1.MoveChunk, maxBytes int) (isComplete bool) {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	for _, h := range hub.histories {
		if h.Last <= export.sent[h.ID] || !h.HasPartition(export.partition, hub.ownership.GetState().PartitionCount) {
			continue
		}
		start := &peerv1.Feed_Start{Partitions: []uint32{export.partition}, Sequence: export.sent[h.ID]}
		moved := &peerv1.Feed{Id: h.ID}
		for partition, sequence := range h.lost {
			if h.isUnread(&entry{sequence: sequence, partition: partition}, start) {
				moved.CompleteAfter = max(moved.CompleteAfter, sequence)
			}
		}
		chunk.Histories, export.sent[h.ID] = append(chunk.Histories, moved), h.Last
		for _, e := range h.listEntriesAfter(max(start.Sequence, moved.CompleteAfter)) {
			if !h.isUnread(e, start) {
				continue
			}
			moved.Changes, moved.Sequences = append(moved.Changes, e.change), append(moved.Sequences, e.sequence)
			if maxBytes -= e.bytes; maxBytes <= 0 {
				export.sent[h.ID] = e.sequence
				return false
			}
		}
	}
	return true
}

// joinPartition replaces what the hub has of a partition in a feed by the changes that came with it.
func (hub *Hub) joinPartition(f memstore.Feed, joined *memstore.JoinedPart) {
	h := hub.histories[getFeedKey(f)]
	if h == nil {
		h = newHistory(f)
		hub.histories[getFeedKey(f)] = h
	}
	h.Feed, h.idleRounds, h.lost[joined.Partition] = f, 0, joined.History.GetCompleteAfter()
	h.entries = slices.DeleteFunc(h.entries, func(e *entry) bool {
		if e.partition == joined.Partition {
			hub.cache.releaseEntry(e)
		}
		return e.partition == joined.Partition
	})
	for i, change := range joined.History.GetChanges() {
		hub.cache.appendEntry(h, change, joined.History.Sequences[i], joined.Partition)
	}
	slices.SortStableFunc(h.entries, func(a, b *entry) int { return cmp.Compare(a.sequence, b.sequence) })
	hub.cache.enforceLimits(h)
}
