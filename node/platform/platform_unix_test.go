//go:build unix

package platform

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWriteFileWithKeepsLinksAndPipes(t *testing.T) {
	dir := t.TempDir()
	file, link, pipe := filepath.Join(dir, "file"), filepath.Join(dir, "link"), filepath.Join(dir, "pipe")
	require.NoError(t, os.WriteFile(file, []byte("old"), 0o600))
	require.NoError(t, os.Symlink(file, link))
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	reader, err := os.OpenFile(pipe, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer reader.Close()

	writes := 0
	write := func(w io.Writer) error {
		writes++
		_, err := io.WriteString(w, "new")
		return err
	}
	require.NoError(t, WriteFileWith(link, write))
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, "new", string(content))

	require.NoError(t, WriteFileWith(pipe, write))
	content, err = io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, "new", string(content))

	assert.ErrorIs(t, WriteFileWith(dir, write), syscall.EISDIR)
	assert.Equal(t, 2, writes, "a directory is rejected before write is called")
}
