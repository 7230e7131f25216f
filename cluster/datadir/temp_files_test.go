package datadir_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/datadir"
)

func TestOpenRemovesTempFilesOfRecordsAndTheirCopies(t *testing.T) {
	path := newUsedDir(t)
	names := []string{"directory.json.123.partial", "directory.json.copy.123.partial"}
	for _, name := range names {
		require.NoError(t, os.WriteFile(filepath.Join(path, name), []byte("{"), 0o600))
	}
	dir, err := datadir.Open(path, "n1")
	require.NoError(t, err)
	defer dir.Close()
	for _, name := range names {
		require.NoFileExists(t, filepath.Join(path, name))
	}
}
