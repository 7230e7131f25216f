package replica

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/memlimit"
)

func TestSnapshotWriterIsThrottledAndCancellable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		w := &throttledWriter{ctx: ctx, to: io.Discard, memory: memlimit.NewAccount(1 << 40), resumedAt: time.Now()}
		measureDelay := func(work time.Duration) time.Duration {
			time.Sleep(work)
			began := time.Now()
			_, err := w.Write(nil)
			require.NoError(t, err)
			return time.Since(began)
		}
		assert.Zero(t, measureDelay(snapshotWorkInterval/2))
		assert.Equal(t, 2*snapshotWorkInterval, measureDelay(snapshotWorkInterval/2))
		assert.Equal(t, maxSnapshotDelay, measureDelay(time.Minute))
		cancel()
		_, err := w.Write(nil)
		require.ErrorIs(t, err, context.Canceled)
	})
}

func TestSnapshotLongerThanSyncIntervalIsStoredWhole(t *testing.T) {
	state, err := openMemoryState(&Host{cfg: HostConfig{Dir: t.TempDir()}.withDefaults()}, "group", nil)
	require.NoError(t, err)
	sink, err := state.Create(raft.SnapshotVersionMax, 1, 1, raft.Configuration{}, 1, nil)
	require.NoError(t, err)
	for _, byteCount := range []int{snapshotSyncBytes, 1} {
		_, err := sink.Write(make([]byte, byteCount))
		require.NoError(t, err)
	}
	require.NoError(t, sink.Close())
	latest, err := state.getLatestSnapshot()
	require.NoError(t, err)
	require.EqualValues(t, snapshotSyncBytes+1, latest.Size)
	require.NoError(t, state.verify(latest))
}
