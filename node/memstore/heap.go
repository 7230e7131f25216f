package memstore

import pb "github.com/playshard/playshard/proto/playshard/v1"

// heapCosts has the measured heap bytes of each kind of structure, and of each of its items beyond the
// bytes that quotas count. They decide nothing in the state machine, so a release may change them.
var heapCosts = [kindCount]struct{ structure, item int64 }{
	pb.Kind_HASH_MAP:   {structure: 330, item: 40},
	pb.Kind_SORTED_MAP: {structure: 390, item: 80},
	pb.Kind_QUEUE:      {structure: 950, item: 124},
}

// estimateHeapBytes adds an eighth to the items' bytes, for the allocator's size classes.
func (st *structure) estimateHeapBytes() int64 {
	itemCount, cost := int64(st.count()), heapCosts[st.id.kind]
	if itemCount == 0 {
		return 0
	}
	return cost.structure + itemCount*cost.item + st.accountedBytes + st.accountedBytes/8
}

// EstimateHeapBytes returns the heap that the items take, and that the results kept for retries take. Its
// cost grows with the number of spaces.
func (s *Store) EstimateHeapBytes() (itemBytes, resultBytes int64) {
	for _, sp := range s.spaces {
		itemBytes += sp.heapBytes
	}
	return itemBytes, s.sessions.Bytes()
}
