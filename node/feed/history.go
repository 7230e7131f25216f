package feed

import (
	"container/list"

	"github.com/playshard/playshard/node/memstore"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// A feed drops its oldest changes past maxFeedBytes, so that a busy one leaves memory for the others.
	maxFeedBytes = 4 << 20
	// Past the hub's limit the universe that holds the most loses its oldest changes, whichever feeds they
	// are in. It loses evictionBytes at a time, which spreads the cost of finding that universe.
	evictionBytes = 64 << 10
	// changeBytes represents what a change takes in memory beyond its encoded size.
	changeBytes = 320

	// A batch ends with the change that reaches either of these.
	batchChanges = 200
	batchBytes   = 64 << 10
)

// history holds the latest changes of one feed.
type history struct {
	memstore.Feed
	entries []*entry // In order of sequence.
	// lost has, by partition, the number of the last change that entries lacks.
	lost    map[uint32]uint64
	bytes   int
	waiters []waiter
	// idleRounds is how long this replica has led without a read of the feed.
	idleRounds int
}

type entry struct {
	change    *pb.Change
	sequence  uint64
	partition uint32
	bytes     int
	history   *history
	element   *list.Element
}

// changeCache holds the entries of every history.
type changeCache struct {
	maxBytes  int
	universes map[int64]*universeCache // Only those that have entries.
	bytes     int
}

// universeCache holds one universe's entries, oldest first.
type universeCache struct {
	entries list.List
	bytes   int
}

// newHistory returns the history of a feed whose changes so far are all lost.
func newHistory(f memstore.Feed) *history {
	h := &history{Feed: f, lost: map[uint32]uint64{memstore.AllPartitions: f.LastShared}}
	for partition, part := range f.Parts {
		h.lost[partition] = part.LastChange
	}
	return h
}

// appendEntry adds an entry without regard to order or size. Call enforceLimits afterwards.
func (a *changeCache) appendEntry(h *history, change *pb.Change, sequence uint64, partition uint32) {
	universe := a.universes[h.Space.Universe]
	if universe == nil {
		universe = &universeCache{}
		a.universes[h.Space.Universe] = universe
	}
	e := &entry{change: change, sequence: sequence, partition: partition, bytes: change.SizeVT() + changeBytes, history: h}
	e.element = universe.entries.PushBack(e)
	universe.bytes += e.bytes
	h.entries = append(h.entries, e)
	h.bytes += e.bytes
	a.bytes += e.bytes
}

func (a *changeCache) enforceLimits(h *history) {
	for h.bytes > maxFeedBytes && len(h.entries) > 1 {
		a.dropOldest(h)
	}
	for a.bytes > a.maxBytes {
		a.evictFromLargest()
	}
}

func (a *changeCache) evictFromLargest() {
	var largest *universeCache
	for _, candidate := range a.universes {
		if largest == nil || candidate.bytes > largest.bytes {
			largest = candidate
		}
	}
	for targetBytes := max(largest.bytes-evictionBytes, largest.bytes/2); largest.bytes > targetBytes; {
		a.dropOldest(largest.entries.Front().Value.(*entry).history)
	}
}

func (a *changeCache) dropAll(h *history) {
	for len(h.entries) > 0 {
		a.dropOldest(h)
	}
}

func (a *changeCache) dropOldest(h *history) {
	e := h.entries[0]
	h.entries[0] = nil
	if h.entries = h.entries[1:]; len(h.entries) == 0 {
		h.entries = nil
	}
	h.lost[e.partition] = max(h.lost[e.partition], e.sequence)
	a.releaseEntry(e)
}

// releaseEntry ends the accounting of an entry that has left its history.
func (a *changeCache) releaseEntry(e *entry) {
	h := e.history
	universe := a.universes[h.Space.Universe]
	universe.entries.Remove(e.element)
	if universe.bytes -= e.bytes; universe.bytes == 0 {
		delete(a.universes, h.Space.Universe)
	}
	h.bytes -= e.bytes
	a.bytes -= e.bytes
}
