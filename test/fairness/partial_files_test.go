package fairness

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
)

func TestPartialFilesAreRemovedAtStart(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Nodes: 1})
	c.Stop(0)
	leftovers := []string{
		"replicas/groups/memory-0/snapshots/2-10-1700000000000/state.bin",
		"replicas/groups/coordinator/snapshots/2-10-1700000000000.tmp/state.bin",
		"replicas/groups/durable-0/state/incoming/000004.sst",
		"identity.json.1234567.partial",
	}
	operatorsFile := "directory.json.bak"
	for _, name := range append(leftovers, operatorsFile) {
		path := filepath.Join(c.Dir(0), name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte("x"), 0o600))
	}
	c.Restart(0)
	c.WaitHealthy()
	for _, name := range leftovers {
		require.NoFileExists(t, filepath.Join(c.Dir(0), name))
	}
	require.FileExists(t, filepath.Join(c.Dir(0), operatorsFile))
}
