package datastore

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/playshard/playshard/node/dedup"
	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// movedKeyBytes is what a key counts for in a chunk, beyond its own bytes and its value's.
	movedKeyBytes = 48
	// maxScannedKeys bounds the keys that one call of ReadKeys examines.
	maxScannedKeys = 16 << 10
)

// PartitionExport reads a partition in chunks while the store is in use. It scans the keys once, and then reads
// again those that have changed since it began. It belongs to one replica, and is no part of the state.
//
// For each chunk, call Store.BeginChunk, ReadKeys and Store.EndChunk. ReadKeys may run concurrently with the store.
type PartitionExport struct {
	partitioning
	partition uint32

	// The store's goroutine uses these.
	hasEnded bool
	sessions *dedup.Export
	changed  map[string]struct{}

	// The reader uses these.
	cursor       []byte
	isScanned    bool
	pending      []string // Keys that were taken from changed, and have not been read yet.
	hasTakenLast bool
}

// BeginExport starts the copy that step has begun in the log, in place of any other of that partition.
func (s *Store) BeginExport(partition uint32, step *peerv1.MoveStep) (*PartitionExport, error) {
	if !s.Ownership().IsExporting(partition, step) {
		return nil, ownership.ErrExportEnded
	}
	s.endExport(partition)
	s.exports[partition] = &PartitionExport{
		partitioning: s.partitioning, partition: partition, sessions: dedup.NewExport(partition), changed: map[string]struct{}{},
	}
	return s.exports[partition], nil
}

func (s *Store) endExport(partition uint32) {
	if e := s.exports[partition]; e != nil {
		e.hasEnded, e.sessions, e.changed = true, nil, nil
		delete(s.exports, partition)
	}
}

func (s *Store) endExports() {
	for partition := range s.exports {
		s.endExport(partition)
	}
}

// markChanged must be called for each key that is set or deleted.
func (s *Store) markChanged(key []byte) {
	if len(s.exports) == 0 || section(key[0]) == storeSection || !slices.Contains(movableSections, section(key[0])) {
		return
	}
	if e := s.exports[s.findPartition(key)]; e != nil {
		e.changed[string(key)] = struct{}{}
		s.endExportIfTooLarge(e)
	}
}

func (s *Store) endExportIfTooLarge(e *PartitionExport) {
	if len(e.changed)+e.sessions.CountChanges() > ownership.MaxChanges {
		s.endExport(e.partition)
	}
}

// markStoreChanged is for a store that has been deleted at some time. Every group must know that, so its record goes
// with every partition.
func (s *Store) markStoreChanged(st *storeRecord) {
	for _, e := range s.exports {
		e.changed[string(storeSection.storePrefix(st.id))] = struct{}{}
	}
}

// BeginChunk reports whether ReadKeys must wait until the entries that have been applied so far are committed to
// the database. isFrozen says that the entry which froze the partition has been committed. The changes up to then are
// the last to be read: later ones are expiries, which the target has too, and decisions that will be propagated to it.
func (*Store) BeginChunk(e *PartitionExport, isFrozen bool) (needsBarrier bool) {
	if !e.isScanned {
		return e.cursor == nil // An entry from before BeginExport has marked nothing.
	}
	if len(e.pending) > 0 || e.hasTakenLast {
		return false
	}
	e.pending, e.hasTakenLast = slices.Sorted(maps.Keys(e.changed)), isFrozen
	clear(e.changed)
	return len(e.pending) > 0 && !isFrozen
}

// chunkReader adds keys to one chunk.
type chunkReader struct {
	view
	*PartitionExport
	chunk       *peerv1.MoveChunk
	budgetBytes int
	stores      map[storeID]bool // Those in chunk.
}

// ReadKeys returns a chunk with about maxBytes of the keys that remain.
func (e *PartitionExport) ReadKeys(state pebble.Reader, maxBytes int) (*peerv1.MoveChunk, error) {
	r := &chunkReader{reader: state, PartitionExport: e, chunk: new(peerv1.MoveChunk), budgetBytes: maxBytes, stores: map[storeID]bool{}}
	if !e.isScanned {
		steps := maxScannedKeys
		e.cursor = r.scanMovableKeys(e.cursor, func(key []byte, it *pebble.Iterator) bool {
			if section(key[0]) == storeSection || e.findPartition(key) == e.partition {
				value, err := it.ValueAndErr()
				r.recordError(err)
				r.addKey(key, bytes.Clone(value))
			}
			steps--
			return steps > 0 && r.budgetBytes > 0
		})
		e.isScanned = e.cursor == nil
	}
	for ; len(e.pending) > 0 && r.budgetBytes > 0; e.pending = e.pending[1:] {
		key := []byte(e.pending[0])
		r.addKey(key, r.getValue(key, nil))
	}
	return r.chunk, r.err
}

// addKey takes a nil value for a key that does not exist.
func (r *chunkReader) addKey(key, value []byte) {
	id := parseKey(key).storeID
	if section(key[0]) == storeSection {
		if st := r.decodeStore(id, value); st.revision > 0 {
			r.addStore(st)
		}
		return
	}
	if section(key[0]) != orderedSection && !r.stores[id] {
		r.addStore(r.readStore(id))
	}
	r.chunk.Keys = append(r.chunk.Keys, &peerv1.MovedKey{Key: bytes.Clone(key), Value: value, Removed: value == nil})
	r.budgetBytes -= movedKeyBytes + len(key) + len(value)
}

// addStore omits a store that is being purged. Other groups learn of that from its home, and erase their keys.
func (r *chunkReader) addStore(st *storeRecord) {
	if r.stores[st.id] = true; st.purged {
		return
	}
	moved := &peerv1.MovedStore{Universe: st.id.universe, Name: st.id.name, ExpiresAtMs: st.expires, Revision: st.revision}
	if st.exists() {
		moved.CreatedAtMs, moved.UpdatedAtMs = st.created, st.updated
	}
	if st.isDeleted() && r.findHome(st.id) == r.partition {
		moved.PurgeAtMs = st.due
	}
	r.chunk.Stores = append(r.chunk.Stores, moved)
	r.budgetBytes -= movedKeyBytes + len(st.id.name)
}

// EndChunk adds what the store keeps in memory to the chunk of ReadKeys. Once the partition is frozen, the
// chunk that catches up is the last.
func (s *Store) EndChunk(e *PartitionExport, chunk *peerv1.MoveChunk, maxBytes int) (ownership.Progress, error) {
	if e.hasEnded {
		return 0, ownership.ErrExportEnded
	}
	chunk.LastSerial, chunk.NowMs, chunk.PurgeTimeMs = s.serials.Last, s.now(), s.purgeTime()
	if !e.isScanned {
		return ownership.Scanning, nil
	}
	maxBytes -= chunk.SizeVT()
	s.sessions.FillChunk(e.sessions, resultCodec, chunk, &maxBytes)
	switch {
	case !e.sessions.IsScanned():
		return ownership.Scanning, nil
	case len(e.pending) > 0 || e.sessions.CountChanges() > 0 || len(e.changed) > 0 && !e.hasTakenLast:
		return ownership.CatchingUp, nil
	}
	if chunk.IsLast = e.hasTakenLast; chunk.IsLast {
		for _, sp := range slices.SortedFunc(maps.Values(s.spaces), func(a, b *space) int { return cmp.Compare(a.universe, b.universe) }) {
			chunk.Universes = append(chunk.Universes, &peerv1.MovedUniverse{Universe: sp.universe, SnapshotAtMs: sp.snapshot, HoldForMs: sp.holdUntil - s.runningTime()})
		}
	}
	return ownership.CaughtUp, nil
}
