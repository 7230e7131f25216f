package platform

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWriteFileWithRemovesOnlyAbandonedTempFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "backup[1]")
	abandoned, active, unrelated := path+".123.partial", path+".456.partial", path+".old.partial"
	for _, name := range []string{abandoned, active, unrelated} {
		require.NoError(t, os.WriteFile(name, nil, 0o600))
		if name != active {
			require.NoError(t, os.Chtimes(name, time.Time{}, time.Now().Add(-2*abandonedTempFileAge)))
		}
	}
	require.NoError(t, WriteFileWith(path, func(io.Writer) error { return nil }))
	require.NoFileExists(t, abandoned)
	require.FileExists(t, active)
	require.FileExists(t, unrelated)
}
