package simulator

import (
	"errors"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/playshard/playshard/node/datastore"
	"github.com/playshard/playshard/node/grouptime"
	"github.com/playshard/playshard/node/memstore"
	"github.com/playshard/playshard/node/pebbleutil"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// leader has the methods of routing.Group that are the same for a group that this process always leads.
type leader struct{}

func (leader) Leader() string                  { return nodeName }
func (leader) Leading() (term uint64, ok bool) { return 1, true }

// memoryGroup is a routing.Group that applies each Op to a memstore at once.
type memoryGroup struct {
	leader
	backend  *backend
	store    *memstore.Store
	loggedMs int64
	maxTTLMs int64 // Of all sets and adds so far.
	// result serves the first write of each call, since a call has its reply before the next one starts.
	result        peerv1.Result
	isResultInUse bool
}

func (g *memoryGroup) Submit(op *peerv1.Op, done func(*peerv1.Result)) { done(g.applyOp(op)) }

func (g *memoryGroup) GetAll(ops []*peerv1.Op, into []*peerv1.GetResultBuffer) bool {
	return g.store.GetAll(ops, into, g.backend.getNowMs())
}

func (g *memoryGroup) applyOp(op *peerv1.Op) *peerv1.Result {
	nowMs, writes := g.backend.getNowMs(), op.Writes()
	if writes {
		g.maxTTLMs = max(g.maxTTLMs, op.TtlMs)
	}
	for mustSweep := writes && nowMs != g.loggedMs; ; mustSweep = true {
		if mustSweep {
			g.loggedMs = nowMs
			g.store.BeginEntry(newStamp(nowMs))
		}
		var result *peerv1.Result
		switch {
		case !writes:
			result = g.store.Read(op, nowMs)
		case g.isResultInUse:
			result = g.store.Apply(op)
		default:
			result, g.isResultInUse = g.store.ApplyInto(op, &g.result), true
		}
		if result.Code != peerv1.Code_SWEEPING {
			g.backend.work += int64(len(result.Items)/itemsPerWork + len(op.Value)/bytesPerWork)
			return result
		}
	}
}

func newStamp(nowMs int64) grouptime.Stamp {
	return grouptime.Stamp{NowMs: nowMs, Source: 1, MonotonicMs: nowMs}
}

// commitBytes is the size at which a durable group commits its batch. Until then reads go through the batch.
const commitBytes = 256 << 10

// durableGroup is a routing.Group that applies each Op at once to a datastore on a database in memory.
// The first Op opens the database.
type durableGroup struct {
	leader
	backend *backend
	store   *datastore.Store
	db      *pebble.DB
	batch   *pebble.Batch
	// isEntryOpen means that the latest sets have yet to write the counters and their stores' records.
	isEntryOpen bool
}

func (g *durableGroup) Submit(op *peerv1.Op, done func(*peerv1.Result)) { done(g.applyOp(op)) }

func (*durableGroup) GetAll([]*peerv1.Op, []*peerv1.GetResultBuffer) bool { return false }

func (g *durableGroup) applyOp(op *peerv1.Op) *peerv1.Result {
	result, err := g.tryApplyOp(op)
	if err != nil {
		return peerv1.NewRejectedResult(pb.Errorf(pb.Status_InternalError, pb.Cause_NO_CAUSE, "the simulated data store failed: %v", err))
	}
	g.backend.work += dataCallWork + (op.Data.GetValueBytes()+result.Data.GetEntry().GetValueBytes())/bytesPerWork
	return result
}

func (g *durableGroup) tryApplyOp(op *peerv1.Op) (*peerv1.Result, error) {
	if g.db == nil {
		if err := g.open(); err != nil {
			return nil, err
		}
	}
	if g.isEntryOpen && !isStandardAction(op, peerv1.DataOp_GET) && !isStandardAction(op, peerv1.DataOp_SET) {
		if err := g.finishEntry(); err != nil {
			return nil, err
		}
	}
	for {
		var result *peerv1.Result
		var err error
		if op.Writes() {
			result, err = g.logEntry(op)
		} else if result, err = g.store.Read(g.batch, op, g.backend.getNowMs()); result.GetCode() == peerv1.Code_SWEEPING {
			_, err = g.logEntry(nil)
		}
		if err != nil || result.Code != peerv1.Code_SWEEPING {
			return result, err
		}
	}
}

func (g *durableGroup) open() (err error) {
	options := &pebble.Options{
		FS: vfs.NewMem(), DisableWAL: true, MemTableSize: 32 << 20, CacheSize: 64 << 20, Logger: pebbleutil.NewLogger(slog.New(slog.DiscardHandler)),
	}
	for level := range options.Levels { // Most reads are of absent keys, and values are compressed already.
		options.Levels[level].FilterPolicy = bloom.FilterPolicy(10)
	}
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	g.db, err = pebble.Open("", options)
	if err != nil {
		return err
	}
	g.batch = g.db.NewIndexedBatch()
	_, err = g.logEntry(g.backend.newGrant(g.backend.storageQuota))
	return err
}

func isStandardAction(op *peerv1.Op, action peerv1.DataOp_Action) bool {
	return op.Kind == pb.Kind_DATA_STORE && op.Data.GetAction() == action
}

// logEntry applies an entry that holds op, or an empty one if op is nil. Successive sets share one Finish, as those
// of a node's entry do, since a get needs nothing that it writes.
func (g *durableGroup) logEntry(op *peerv1.Op) (result *peerv1.Result, err error) {
	if err := g.store.BeginEntry(g.batch, newStamp(g.backend.getNowMs())); err != nil {
		return nil, err
	}
	if op != nil {
		result, err = g.store.Apply(g.batch, op)
	}
	g.isEntryOpen = err == nil && op != nil && isStandardAction(op, peerv1.DataOp_SET) && result.Code == peerv1.Code_OK && g.batch.Len() < commitBytes
	if g.isEntryOpen {
		return result, nil
	}
	return result, errors.Join(err, g.finishEntry())
}

func (g *durableGroup) finishEntry() error {
	g.isEntryOpen = false
	if err := g.store.Finish(g.batch); err != nil || g.batch.Len() < commitBytes {
		return err
	}
	err := errors.Join(g.batch.Commit(pebble.NoSync), g.batch.Close())
	g.batch = g.db.NewIndexedBatch()
	return err
}

func (g *durableGroup) close() {
	if g.db != nil { // A database in memory has nothing to lose.
		_ = g.batch.Close()
		_ = g.db.Close()
	}
}
