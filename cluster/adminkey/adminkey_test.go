package adminkey

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEnsureGeneratesSecretOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "admin.key")
	generated, err := LoadOrCreate(path)
	require.NoError(t, err)
	require.NoError(t, Check(generated))
	reread, err := LoadOrCreate(path)
	require.NoError(t, err)
	require.Equal(t, generated, reread)
}

func TestEnsureRejectsInvalidSecretWithoutPrintingIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "admin.key")
	require.NoError(t, Write(path, "two words"))
	_, err := LoadOrCreate(path)
	require.ErrorContains(t, err, "printable ASCII")
	require.NotContains(t, err.Error(), "two words")
}
