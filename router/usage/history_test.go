package usage

import (
	"log/slog"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/bitfliptest"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func TestFullDiskFailsSaveAndKeepsEarlierPoints(t *testing.T) {
	var full atomic.Bool
	disk, logger := vfs.NewMem(), slog.New(slog.DiscardHandler)
	h, err := openHistory(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpFileWrite {
			return syscall.ENOSPC
		}
		return nil
	})), "usage", logger)
	require.NoError(t, err)
	save := func(atMs int64) error {
		return h.commitBatch(func(c historyBatch) { c.putPoint(liveSpace, &peerv1.Point{AtMs: atMs}) })
	}
	require.NoError(t, save(1))
	full.Store(true)
	require.ErrorIs(t, save(2), syscall.ENOSPC)
	require.ErrorIs(t, save(3), syscall.ENOSPC)
	require.NoError(t, h.db.Close())

	h, err = openHistory(disk, "usage", logger)
	require.NoError(t, err)
	defer h.db.Close()
	var saved []int64
	require.NoError(t, h.scanPoints(t.Context(), liveSpace, 0, 9, 9, func(p *peerv1.Point) { saved = append(saved, p.AtMs) }))
	require.Equal(t, []int64{1}, saved)
}

func TestDamagedHistoryReturnsOnlySavedPoints(t *testing.T) {
	files, logger := vfs.NewMem(), slog.New(slog.DiscardHandler)
	for atMs := range int64(2) { // The second opening turns the first point into a table.
		h, err := openHistory(files, "usage", logger)
		require.NoError(t, err)
		require.NoError(t, h.commitBatch(func(c historyBatch) { c.putPoint(liveSpace, &peerv1.Point{AtMs: atMs + 1}) }))
		require.NoError(t, h.db.Close())
	}
	bitfliptest.Run(t, files, "usage", func(t *testing.T, damaged vfs.FS, _ string) {
		h, err := openHistory(damaged, "usage", logger)
		require.NoError(t, err)
		defer h.db.Close()
		require.NoError(t, h.commitBatch(func(c historyBatch) { c.putPoint(liveSpace, &peerv1.Point{AtMs: 3}) }))
		var saved []int64
		require.NoError(t, h.scanPoints(t.Context(), liveSpace, 0, 9, 9, func(p *peerv1.Point) { saved = append(saved, p.AtMs) }))
		require.Contains(t, saved, int64(3))
		require.Subset(t, []int64{1, 2, 3}, saved)
	})
}
