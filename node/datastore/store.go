// Package datastore is the state machine of one durable group: standard and ordered data stores, with
// their versions, deletion, storage allowances and the results that make retries safe.
//
// Its state is keys in a Pebble database that the caller owns. It reads no clock. For each log entry,
// call [Store.BeginEntry], then [Store.Apply] for each Op, then [Store.Finish], all on one indexed batch,
// and commit that. Stores that are fed the same entries write the same keys and values, whenever they
// were loaded.
//
// # Expiry
//
// A version is gone once the purge time reaches its expiry, but each entry sweeps only so many. The purge
// time is the logged time without the steps that have yet to hold for an hour: see [grouptime.Hold]. A read
// that depends on a time which the log has yet to reach returns SWEEPING: commit another entry, even an
// empty one, and retry. [Store.NextDue] says when an idle group needs such an entry.
//
// # Deleting a store
//
// A standard store is spread over every durable group, and one of them is its home. The home alone deletes,
// undeletes and purges. Each such decision has a revision and stays in [Store.ListUnpropagated] until the
// caller has propagated it to the other groups, which only adopt it. So no group purges a store that its
// home has as active, wherever a call was interrupted.
package datastore

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/playshard/playshard/node/dedup"
	"github.com/playshard/playshard/node/fencing"
	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// formatVersion is the first of the counters.
	formatVersion = 1
	// retentionMs is how long replaced versions, removed keys and deleted stores are kept.
	retentionMs = 30 * dayMs
	// noExpiry sorts after every real expiry.
	noExpiry = math.MaxInt64
)

// Store runs one group's Ops. It trusts the router to have checked their arguments. Read,
// ListUnpropagated and Ownership may be called at any time, and the other methods one at a time. After an error it must
// be loaded again.
type Store struct {
	counters
	sessions    dedup.Table[string] // Each result is an encoded Result.
	spaces      map[int64]*space
	latestCache latestCache
	history     historyUsage
	partitioning
	usage   map[usageKey]partitionUsage
	exports map[uint32]*PartitionExport // By partition.
	due     int64                       // The earliest of the spaces'.

	// What the current entry works on, and has yet to write.
	view
	batch               *pebble.Batch
	stores              map[storeID]*storeRecord
	changedSpaces       []*space
	changedChunks       []sessionChunk
	unpropagatedChanged bool

	readBuffer, writeBuffer []byte

	// mayHaveDeleted lets reads skip their store's record in a group that has no deleted one.
	mayHaveDeleted atomic.Bool
	ownership      atomic.Pointer[ownership.Table]
	unpropagated   atomic.Pointer[[]*peerv1.StoreState]
}

type counters struct {
	serials fencing.Serials
	restore fencing.Restore
	// lastLoad is when the restore began, or last brought records.
	lastLoad int64
	// everDeleted is set by the first deletion of a store.
	everDeleted bool
	times
}

// New returns the Store of an empty database.
func New() *Store {
	const bufferBytes = 2 * maxInlineBytes
	s := &Store{readBuffer: make([]byte, 0, bufferBytes), writeBuffer: make([]byte, 0, bufferBytes)}
	s.history.bytes = map[int64]int64{}
	s.resetState(nil)
	return s
}

func (s *Store) resetState(state pebble.Reader) {
	s.counters, s.view, s.due = counters{}, view{reader: state}, noExpiry
	s.sessions, s.spaces, s.stores = dedup.NewTable(measureResult), map[int64]*space{}, map[storeID]*storeRecord{}
	s.sessions.OnChange, s.sessions.OnRetiredChange = s.markChunkChanged, s.saveRetired
	s.endExports()
	s.usage, s.exports = map[usageKey]partitionUsage{}, map[uint32]*PartitionExport{}
	s.latestCache, s.changedSpaces, s.changedChunks = latestCache{}, nil, nil
}

// Load rebuilds what is kept in memory from the keys.
func (s *Store) Load(state pebble.Reader) error {
	s.resetState(state)
	if s.counters, s.sessions.Clock = s.readCounters(); s.err != nil {
		return s.err
	}
	for key, value := range s.scanRange(spaceSection.keyRange(), false) {
		s.spaces[decodeUniverse(key)] = s.decodeSpace(decodeUniverse(key), value)
	}
	s.updateNextDue()
	s.loadSessions()
	s.loadRetired()
	owned := s.readOwnership()
	if s.ownership.Store(owned); owned != nil {
		s.partitioning = newPartitioning(owned)
	}
	s.loadPartitionUsage()
	s.publishUnpropagated()
	if s.everDeleted { // It is never cleared, since a read may still be on the state before this one.
		s.mayHaveDeleted.Store(true)
	}
	return s.err
}

func (v *view) readCounters() (c counters, clock dedup.Clock) {
	stored := v.getValue([]byte{byte(countersSection)}, nil)
	if stored == nil {
		return c, clock
	}
	f := v.newFieldReader(stored)
	if format := f.readUint(); format != formatVersion {
		v.recordError(fmt.Errorf("the data stores have format %d, and this build of Playshard reads format %d", format, formatVersion))
		return c, clock
	}
	clock = dedup.Clock{Now: f.readInt(), Stamp: f.readInt(), DroppedUpTo: f.readInt()}
	c.serials = fencing.Serials{Last: f.readUint(), Epoch: f.readUint()}
	f.readFlags(&c.everDeleted)
	c.restore = fencing.Restore{Attempt: f.readUint(), Backup: string(f.readBytes())}
	c.lastLoad, c.times = f.readInt(), f.readTimes()
	clock.IsMonotonic = !c.stamp.IsLegacy()
	return c, clock
}

func (s *Store) saveCounters() {
	value := appendInts(s.writeBuffer, formatVersion, s.sessions.Now, s.sessions.Stamp, s.sessions.DroppedUpTo,
		int64(s.serials.Last), int64(s.serials.Epoch), packFlags(s.everDeleted), int64(s.restore.Attempt))
	s.setKey([]byte{byte(countersSection)}, s.appendTo(appendInts(appendText(value, s.restore.Backup), s.lastLoad)))
}

// Advance is BeginEntry for an entry of format 1 or 2.
func (s *Store) Advance(entry *pebble.Batch, nowMs int64) error {
	s.reader, s.batch = entry, entry
	s.sessions.Advance(nowMs, sweepSteps)
	s.sweepDue()
	return s.err
}

// Apply executes a write at the logged time, once for each write id. It keeps no part of op.
func (s *Store) Apply(_ *pebble.Batch, op *peerv1.Op) (*peerv1.Result, error) {
	var result *peerv1.Result
	switch {
	case !s.Ownership().Accepts(op):
		result = newResult(peerv1.Code_WRONG_GROUP)
	case op.Client == 0:
		result = s.applyWrite(op)
	default:
		result = s.writeOnce(op)
	}
	return result, s.err
}

// Finish ends a log entry by writing what its Ops changed in memory.
func (s *Store) Finish(*pebble.Batch) error {
	s.saveStores()
	s.saveSpaces()
	s.saveSessions()
	s.saveCounters()
	s.reader, s.batch = nil, nil
	return s.err
}

// Epoch returns the last epoch that has begun.
func (s *Store) Epoch() uint64 { return s.serials.Epoch }

// GetSerialEpoch returns the high bits of the last serial number.
func (s *Store) GetSerialEpoch() uint64 { return s.serials.Last >> fencing.EpochShift }

func (s *Store) applyWrite(op *peerv1.Op) *peerv1.Result {
	if op.Scope != pb.Scope_LIVE {
		return newUnsupportedResult(op)
	}
	switch op.Verb {
	case peerv1.Verb_DATA_WRITE:
		return s.writeData(op)
	case peerv1.Verb_GRANT:
		s.editSpace(op.Universe).allowance.Grant(op)
	case peerv1.Verb_RECALL:
		sp := s.editSpace(op.Universe)
		sp.allowance.Recall(op)
		return &peerv1.Result{Bytes: sp.used}
	case peerv1.Verb_FLUSH:
		s.flushUniverse(op)
	case peerv1.Verb_BEGIN_EPOCH:
		s.beginEpoch(op)
	case peerv1.Verb_BEGIN_RESTORE:
		s.restore.Begin(op, &s.serials)
		s.lastLoad = s.runningTime()
	case peerv1.Verb_MOVE:
		return s.applyMove(op)
	case peerv1.Verb_LOAD:
		return s.loadRecords(op)
	case peerv1.Verb_END_RESTORE:
		return newResult(s.restore.End(op))
	default:
		return newUnsupportedResult(op)
	}
	return newResult(peerv1.Code_OK)
}

func (s *Store) writeData(op *peerv1.Op) *peerv1.Result {
	switch action := op.Data.GetAction(); {
	case action == peerv1.DataOp_NO_ACTION:
		return newUnsupportedResult(op)
	case action == peerv1.DataOp_SNAPSHOT:
		return s.takeSnapshot(op)
	case action == peerv1.DataOp_HOLD_VERSIONS:
		return s.holdVersions(op)
	case action == peerv1.DataOp_PURGE_VERSIONS:
		return s.purgeVersions(op)
	case op.Kind == pb.Kind_ORDERED_DATA_STORE:
		return s.writeOrdered(op)
	case action == peerv1.DataOp_DELETE_STORE:
		return s.deleteStore(op)
	case action == peerv1.DataOp_UNDELETE_STORE:
		return s.undeleteStore(op)
	case action == peerv1.DataOp_ADOPT_STORE_STATE:
		return s.adoptStoreState(op)
	case action == peerv1.DataOp_MARK_STORE_PROPAGATED:
		return s.markStorePropagated(op)
	default:
		return s.writeEntry(op)
	}
}

func (s *Store) setKey(key, value []byte) {
	s.latestCache.invalidate(key)
	s.markChanged(key)
	s.recordError(s.batch.Set(key, value, nil))
}

func (s *Store) deleteKey(key []byte) {
	s.latestCache.invalidate(key)
	s.markChanged(key)
	s.recordError(s.batch.Delete(key, nil))
}

func (s *Store) deletePrefix(prefix []byte) {
	keys := newPrefixRange(prefix)
	if s.findFirstKey(keys) != nil { // A range deletion slows reads until it is compacted.
		if section(prefix[0]) == latestSection {
			clear(s.latestCache)
		}
		s.recordError(s.batch.DeleteRange(keys.start, keys.end, nil))
	}
}

func newResult(code peerv1.Code) *peerv1.Result { return &peerv1.Result{Code: code} }

func newDataResult(code peerv1.Code, data *peerv1.DataResult) *peerv1.Result {
	return &peerv1.Result{Code: code, Data: data}
}

func newUnsupportedResult(op *peerv1.Op) *peerv1.Result {
	return peerv1.NewRejectedResult(pb.Errorf(pb.Status_InternalError, pb.Cause_NO_CAUSE,
		"a durable group cannot run %v (%v) on a %v in scope %v", op.Verb, op.Data.GetAction(), op.Kind, op.Scope))
}
