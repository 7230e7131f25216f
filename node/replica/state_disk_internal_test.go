package replica

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/replica/diskstate"
)

// Raft can come to restore a snapshot just after a replica that is stopping has discarded it.
func TestDiscardedSnapshotDoesNotFailHost(t *testing.T) {
	h, err := Open(HostConfig{Dir: t.TempDir(), LogFS: vfs.NewMem()})
	require.NoError(t, err)
	defer h.Close()
	s, err := openDiskState(h, "g", struct{ DiskMachine }{})
	require.NoError(t, err)
	defer s.Close()
	require.ErrorIs(t, s.restore(snapshotReader{}), diskstate.ErrNotReceived)
	require.NoError(t, h.Err())
}
