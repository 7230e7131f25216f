package usage

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/playshard/playshard/node/pebbleutil"
	"github.com/playshard/playshard/node/replica/raftlog"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// The first byte of a key says what its value is.
const (
	// Then the universe and the scope. The value is a Measured.
	measuredPrefix = 'm'
	// Then the universe, the scope, the minute and the run. The value is a Point.
	pointPrefix = 'p'
)

// history is one node's minute points on disk.
type history struct {
	db *pebble.DB
	// getFailure returns the error of a failed write, as on a full disk, or of a read that found corruption.
	// Nothing is saved after it.
	getFailure func() error
	// runID keeps this process from overwriting what an earlier one counted in the same minute.
	runID uint32
}

// openHistory starts an empty history if the one in dir is damaged. It keeps the last damaged one beside it.
func openHistory(fs vfs.FS, dir string, logger *slog.Logger) (*history, error) {
	h, err := openHistoryDatabase(fs, dir, logger)
	if !errors.Is(err, raftlog.ErrCorrupt) {
		return h, err
	}
	damagedDir := dir + ".damaged"
	logger.Error("the usage history is damaged, so this node starts a new one", "moved_to", damagedDir, "error", err)
	if err := errors.Join(fs.RemoveAll(damagedDir), fs.Rename(dir, damagedDir)); err != nil {
		return nil, fmt.Errorf("move the damaged usage history in %s: %w", dir, err)
	}
	return openHistoryDatabase(fs, dir, logger)
}

func openHistoryDatabase(fs vfs.FS, dir string, logger *slog.Logger) (*history, error) {
	fs, writeFailure := raftlog.GuardFS(fs)
	corruption, reportCorruption := context.WithCancelCause(context.Background())
	options := &pebble.Options{
		FS: fs, CacheSize: 1 << 20, MemTableSize: 1 << 20, FormatMajorVersion: pebble.FormatVirtualSSTables, Logger: pebbleutil.NewLogger(logger),
		// Pebble's default listener panics.
		EventListener: &pebble.EventListener{DataCorruption: func(info pebble.DataCorruptionInfo) { reportCorruption(info.Details) }},
	}
	options.Experimental.CompactionScheduler = compactionScheduler{corruption: corruption}
	db, err := pebbleutil.OpenVerified(dir, options)
	if err != nil {
		return nil, fmt.Errorf("open the usage history in %s: %w", dir, cmp.Or(writeFailure(), raftlog.ClassifyOpenError(err)))
	}
	failure := func() error { return cmp.Or(writeFailure(), context.Cause(corruption)) }
	return &history{db: db, getFailure: failure, runID: rand.Uint32()}, nil
}

// compactionScheduler allows no compaction after corruption has been reported. Pebble would retry a failing
// compaction with no delay.
type compactionScheduler struct {
	pebbleutil.ImmediateScheduler
	corruption context.Context
}

func (s compactionScheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	if s.corruption.Err() != nil {
		return false, nil
	}
	return s.ImmediateScheduler.TrySchedule()
}

func encodeSpaceKey(prefix byte, space peerv1.Space) []byte {
	return append(binary.BigEndian.AppendUint64([]byte{prefix}, uint64(space.Universe)), byte(space.Scope))
}

func encodeMinuteKey(space peerv1.Space, atMs int64) []byte {
	return binary.BigEndian.AppendUint64(encodeSpaceKey(pointPrefix, space), uint64(max(atMs, 0)))
}

// historyBatch is a set of writes to the history. Writes to a batch in memory cannot fail.
type historyBatch struct {
	*history
	batch *pebble.Batch
}

// commitBatch commits what fill writes. It syncs, so a killed process loses only what it had not yet passed in.
func (h *history) commitBatch(fill func(historyBatch)) error {
	batch := h.db.NewBatch()
	defer batch.Close()
	if fill(historyBatch{h, batch}); batch.Empty() {
		return nil
	}
	if err := h.getFailure(); err != nil {
		return fmt.Errorf("the usage history is read-only until the node restarts: %w", err)
	}
	return cmp.Or(batch.Commit(pebble.Sync), h.getFailure())
}

func (c historyBatch) putPoint(space peerv1.Space, point *peerv1.Point) {
	value, _ := point.MarshalVT()
	_ = c.batch.Set(binary.BigEndian.AppendUint32(encodeMinuteKey(space, point.AtMs), c.runID), value, nil)
}

func (c historyBatch) putMeasured(m *peerv1.MeasuredSpace) {
	value, _ := m.MarshalVT()
	_ = c.batch.Set(encodeSpaceKey(measuredPrefix, GetSpace(m)), value, nil)
}

func (c historyBatch) deletePointsBefore(space peerv1.Space, atMs int64) {
	_ = c.batch.DeleteRange(encodeMinuteKey(space, 0), encodeMinuteKey(space, atMs), nil)
}

func (c historyBatch) deleteMeasured(space peerv1.Space) {
	_ = c.batch.Delete(encodeSpaceKey(measuredPrefix, space), nil)
}

// scanPoints visits the points of space in [fromMs, toMs) in order of time. It skips those that this run saved at
// or after bufferedFromMs, of which the caller has newer copies.
func (h *history) scanPoints(ctx context.Context, space peerv1.Space, fromMs, toMs, bufferedFromMs int64, visit func(*peerv1.Point)) error {
	return scanRange(ctx, h.db, encodeMinuteKey(space, fromMs), encodeMinuteKey(space, toMs), func(key []byte, point *peerv1.Point) {
		if point.AtMs < bufferedFromMs || binary.BigEndian.Uint32(key[len(key)-4:]) != h.runID {
			visit(point)
		}
	})
}

func (h *history) scanMeasured(visit func(*peerv1.MeasuredSpace)) error {
	return scanRange(context.Background(), h.db, []byte{measuredPrefix}, []byte{measuredPrefix + 1}, func(_ []byte, m *peerv1.MeasuredSpace) { visit(m) })
}

func scanRange[T any, Message interface {
	*T
	UnmarshalVT([]byte) error
}](ctx context.Context, db *pebble.DB, from, to []byte, visit func(key []byte, message Message)) error {
	it, err := db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return err
	}
	for it.First(); it.Valid() && err == nil; it.Next() {
		message := Message(new(T))
		if err = cmp.Or(ctx.Err(), message.UnmarshalVT(it.Value())); err == nil {
			visit(it.Key(), message)
		}
	}
	return errors.Join(err, it.Close())
}

// GetSpace returns the space that m describes.
func GetSpace(m *peerv1.MeasuredSpace) peerv1.Space {
	return peerv1.Space{Universe: m.Universe.GetId(), Scope: m.Scope}
}
