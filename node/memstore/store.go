// Package memstore is the state machine of one memory group: hash maps, sorted maps and queues,
// with their expiry, caps, memory allowances and the results that make retries safe.
//
// It does no I/O and reads no clock. For each log entry, call [Store.BeginEntry] with the entry's stamp and
// then [Store.Apply] for each of its Ops. Stores that are fed the same entries give the same results and
// have the same [Store.Hash], whether or not they went through a snapshot.
//
// # Expiry
//
// An item is gone once the logged time reaches its deadline, but each entry sweeps only so many. A result
// that depends on the rest, or on a deadline that the log has yet to reach, is SWEEPING: commit another
// entry, even an empty one, and retry. [Store.NextDue] says when an idle group needs such an entry to free
// memory.
//
// # Snapshots
//
// A snapshot shares the store's memory. Items never change, and each container carries the number of
// snapshots taken before it was made, its cowGeneration. A container with a lower one is copied on the
// first write to it.
package memstore

import (
	"math"

	"github.com/tidwall/btree"

	"github.com/playshard/playshard/node/dedup"
	"github.com/playshard/playshard/node/fencing"
	"github.com/playshard/playshard/node/grouptime"
	"github.com/playshard/playshard/node/ownership"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// noDeadline sorts after every real deadline.
const noDeadline = math.MaxInt64

// Store holds one group's data. It trusts the router to have checked each Op's arguments.
// It is not safe for concurrent use.
type Store struct {
	state
	cowGeneration uint64
	sweepSteps    int
	schedule      *btree.BTreeG[expiryEntry[*space]]
	readyQueues   queueSet
	feedEvents    []FeedEvent
	lookupCache   lookupCache
	exports       map[uint32]*Export // By partition.
	resultBuffer  *peerv1.Result     // Set during ApplyInto.
	scratch       *peerv1.Result
	prefetchSink  uint32 // Keeps the compiler from dropping the loads of Prefetch.
}

// state is what a snapshot holds.
type state struct {
	now   int64
	stamp grouptime.Stamp // Of the last entry.
	shift grouptime.Shift
	// serials numbers versions, queue items and reads.
	serials fencing.Serials
	restore fencing.Restore
	// catchUpSteps is how much more sweeping the Ops of the current entry may do.
	catchUpSteps int
	spaces       map[peerv1.Space]*space
	sessions     dedup.Table[outcome]
	ownership    *ownership.Table
	// importedFeeds has, for each partition that is being imported, encoded MoveChunks with its feeds and their changes.
	importedFeeds map[uint32][]string
}

// New returns an empty store.
func New() *Store {
	return &Store{
		spaces: map[peerv1.Space]*space{}, sessions: dedup.NewTable(measureOutcome),
		exports: map[uint32]*Export{}, importedFeeds: map[uint32][]string{},
		scratch:     new(peerv1.Result),
		sweepSteps:  sweepSteps,
		readyQueues: queueSet{listed: map[Queue]bool{}},
		schedule:    newSchedule(func(a, b *space) int { return compareSpaces(a.id, b.id) }),
	}
}

// Apply executes a write at the logged time, once for each write id. It keeps no part of op.
// The caller may change the Result's own fields, but not the items that it points to.
func (s *Store) Apply(op *peerv1.Op) *peerv1.Result {
	switch {
	case !s.ownership.Accepts(op):
		return newResult(peerv1.Code_WRONG_GROUP)
	case op.Client == 0:
		return s.applyWrite(op)
	default:
		return s.writeOnce(op)
	}
}

// ApplyInto is Apply that may overwrite and return buffer, which saves the most frequent writes an allocation.
func (s *Store) ApplyInto(op *peerv1.Op, buffer *peerv1.Result) *peerv1.Result {
	s.resultBuffer = buffer
	result := s.Apply(op)
	s.resultBuffer = nil
	return result
}

// Replay is Apply for a replica that has no caller.
func (s *Store) Replay(op *peerv1.Op) { s.ApplyInto(op, s.scratch) }

// allocResult returns an empty Result, which during ApplyInto is the caller's buffer.
func (s *Store) allocResult() *peerv1.Result {
	if s.resultBuffer == nil {
		return new(peerv1.Result)
	}
	*s.resultBuffer = peerv1.Result{}
	return s.resultBuffer
}

func (s *Store) applyWrite(op *peerv1.Op) *peerv1.Result {
	result := s.dispatchWrite(op)
	if result.Code == peerv1.Code_SWEEPING && s.sweepForOp(op) {
		result = s.dispatchWrite(op)
	}
	return s.convertResult(result)
}

func (s *Store) dispatchWrite(op *peerv1.Op) *peerv1.Result {
	switch op.Verb {
	case peerv1.Verb_SET:
		return s.applySet(op)
	case peerv1.Verb_REMOVE:
		return s.applyRemove(op)
	case peerv1.Verb_ADD:
		return s.applyAdd(op)
	case peerv1.Verb_TAKE:
		return s.applyTake(op)
	case peerv1.Verb_DISCARD:
		return s.applyDiscard(op)
	case peerv1.Verb_ABANDON: // Without a write id it names no TAKE.
		return newResult(peerv1.Code_OK)
	case peerv1.Verb_CLAIM_KEY, peerv1.Verb_RECORD_RESPONSE, peerv1.Verb_RELEASE_KEY: // Without a write id it names no claim.
		return newResult(peerv1.Code_OK)
	case peerv1.Verb_INCREMENT:
		return s.applyIncrement(op)
	case peerv1.Verb_LOCK:
		return s.applyLock(op)
	case peerv1.Verb_RENEW:
		return s.applyRenew(op)
	case peerv1.Verb_UNLOCK:
		return s.applyUnlock(op)
	case peerv1.Verb_CANCEL:
		return s.applyCancel(op)
	case peerv1.Verb_EXTEND:
		return s.applyExtend(op)
	case peerv1.Verb_GRANT:
		return s.applyGrant(op)
	case peerv1.Verb_RECALL:
		return s.applyRecall(op)
	case peerv1.Verb_FLUSH:
		return s.applyFlush(op)
	case peerv1.Verb_BEGIN_EPOCH:
		return s.beginEpoch(op)
	case peerv1.Verb_BEGIN_RESTORE:
		s.restore.Begin(op, &s.serials)
		return newResult(peerv1.Code_OK)
	case peerv1.Verb_LOAD:
		return s.applyLoad(op)
	case peerv1.Verb_END_RESTORE:
		return newResult(s.restore.End(op))
	case peerv1.Verb_WATCH:
		return s.applyWatch(op)
	case peerv1.Verb_UNWATCH:
		return s.applyUnwatch(op)
	case peerv1.Verb_MOVE:
		return s.applyMove(op)
	default:
		return newUnsupportedResult(op)
	}
}

// Read serves op from the logged state and changes nothing. It returns SWEEPING if a deadline up to nowMs
// would alter the result. A nowMs before the logged time counts as that time.
func (s *Store) Read(op *peerv1.Op, nowMs int64) *peerv1.Result {
	if !s.ownership.Accepts(op) {
		return newResult(peerv1.Code_WRONG_GROUP)
	}
	return s.convertResult(s.dispatchRead(op, readTime{logged: s.now, now: max(s.toLoggedTime(nowMs), s.now)}))
}

func (s *Store) dispatchRead(op *peerv1.Op, at readTime) *peerv1.Result {
	switch op.Verb {
	case peerv1.Verb_GET:
		return s.readItem(op, at)
	case peerv1.Verb_SCAN:
		return s.scanHashMap(op, at)
	case peerv1.Verb_RANGE:
		return s.readRange(op, at)
	case peerv1.Verb_RANK:
		return s.readRank(op, at)
	case peerv1.Verb_SIZE:
		return s.readSize(op, at)
	case peerv1.Verb_PEEK:
		return s.peekQueue(op, at)
	case peerv1.Verb_STRUCTURES:
		return s.listStructures(op, at)
	case peerv1.Verb_USAGE:
		return s.readUsage(op, at)
	case peerv1.Verb_WAIT_FOR_ITEMS:
		return s.checkItemsAvailable(op, at)
	case peerv1.Verb_OWNERSHIP:
		return &peerv1.Result{Ownership: s.ownership.GetState()}
	case peerv1.Verb_RESTORING:
		return &peerv1.Result{Key: s.restore.Backup}
	default:
		return newUnsupportedResult(op)
	}
}

func newResult(code peerv1.Code) *peerv1.Result { return &peerv1.Result{Code: code} }

func newUnsupportedResult(op *peerv1.Op) *peerv1.Result {
	return peerv1.NewRejectedResult(pb.Errorf(pb.Status_InternalError, pb.Cause_NO_CAUSE,
		"a memory group cannot run %v on a %v here", op.Verb, op.Kind))
}

func newTree[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}
