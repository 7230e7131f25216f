package cli_test

import (
	"bytes"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/adminkey"
	"github.com/playshard/playshard/cmd/playshard/cli"
	"github.com/playshard/playshard/test/testutil"
)

// serveUntilHealthy runs one node until `status` works with the key in a file, and returns its log.
func serveUntilHealthy(t *testing.T, keyFile string, flags ...string) string {
	port := strconv.Itoa(testutil.FreePorts(t))
	stdin, stdinWriter := io.Pipe()
	var log bytes.Buffer
	exit := make(chan int)
	go func() {
		exit <- cli.Main(append([]string{"serve", "--supervised", "--port", port}, flags...), stdin, io.Discard, &log)
	}()
	assert.Eventually(t, func() bool {
		key, err := adminkey.Read(keyFile)
		status := []string{"status", "--addr", "127.0.0.1:" + port, "--api-key", key}
		return err == nil && cli.Main(status, strings.NewReader(""), io.Discard, io.Discard) == 0
	}, time.Minute, 20*time.Millisecond)
	require.NoError(t, stdinWriter.Close())
	require.Zero(t, <-exit, &log)
	return log.String()
}

func TestServeGeneratesAdminKeyAndLogsOnlyItsPath(t *testing.T) {
	dir := t.TempDir()
	keyFile := filepath.Join(dir, "admin.key")
	log := serveUntilHealthy(t, keyFile, "--dir", dir, "--log-level", "debug")
	key, err := adminkey.Read(keyFile)
	require.NoError(t, err)
	require.Contains(t, log, "admin.key")
	require.NotContains(t, log, key)

	require.NotContains(t, serveUntilHealthy(t, keyFile, "--dir", dir), "founding", "a restart keeps the cluster and its key")
}

func TestServeReadsAdminKeyFromFile(t *testing.T) {
	dir, keyFile := t.TempDir(), filepath.Join(t.TempDir(), "secret")
	require.NoError(t, adminkey.Write(keyFile, "from-a-file"))
	serveUntilHealthy(t, keyFile, "--dir", dir, "--admin-key-file", keyFile)
	require.NoFileExists(t, filepath.Join(dir, "admin.key"))
}
