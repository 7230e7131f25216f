//go:build unix

package test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/adminkey"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cluster/local"
	"github.com/playshard/playshard/test/devcluster"
	"github.com/playshard/playshard/test/testutil"
)

// startUntilLine starts playshard, and returns the rest of its output after a line that contains phrase.
func startUntilLine(t *testing.T, phrase string, args ...string) (cmd *exec.Cmd, output io.ReadCloser) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	cmd = exec.CommandContext(t.Context(), devcluster.BuildBinary(t), args...)
	cmd.Stdout, cmd.Stderr = writer, writer
	require.NoError(t, cmd.Start())
	require.NoError(t, writer.Close())
	t.Cleanup(func() {
		_ = cmd.Wait()     // The context has killed it, or the test has waited.
		_ = reader.Close() // The test may have closed it.
	})
	for lines := bufio.NewScanner(reader); !strings.Contains(lines.Text(), phrase); {
		require.True(t, lines.Scan(), "the output ended before %q", phrase)
	}
	return cmd, reader
}

func TestLockRunEndsItsCommandOnSignals(t *testing.T) {
	t.Parallel()
	s, dir := cliShell{T: t}, "--dir="+writeClusterDir(t, clustertest.Start(t, clustertest.Config{Nodes: 1}))
	const script = "(echo started; sleep 20; echo survived) & wait; echo survived"
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGTERM, syscall.SIGKILL} {
		key := strconv.Itoa(int(signal))
		cmd, output := startUntilLine(t, "started", "lock", "run", "jobs", key, dir, "--", "sh", "-c", script)
		require.NoError(t, cmd.Process.Signal(signal))
		rest, err := io.ReadAll(output) // It ends once every process that has the pipe has ended.
		require.NoError(t, err)
		assert.NotContains(t, string(rest), "survived", signal)
		if _, _, status := s.runCommand("lock acquire jobs", key, dir); signal == syscall.SIGKILL {
			assert.Equal(t, 2, status, "the command ended while the lock was still held")
		} else {
			assert.Zero(t, status, "%s releases the lock", signal)
		}
	}
	for script, expected := range map[string]int{"kill -s TERM $$": 143, "kill -s KILL $$": 137, "exit 3": 3} {
		_, _, status := s.runCommand("lock run jobs status", dir, "--", "sh", "-c", script)
		assert.Equal(t, expected, status, script)
	}
}

func TestServeSurvivesSIGHUPAndClosedLogPipe(t *testing.T) {
	t.Parallel()
	dir, port := t.TempDir(), testutil.FreePorts(t)
	cmd, log := startUntilLine(t, "msg=serving", "serve", "--dir", dir, "--port", strconv.Itoa(port))
	require.NoError(t, cmd.Process.Signal(syscall.SIGHUP))
	require.NoError(t, log.Close())
	key, err := adminkey.Read(filepath.Join(dir, "admin.key"))
	require.NoError(t, err)
	testutil.WaitUntilTrue(t, "the node is ready", func() bool { return isNodeReady(local.NodeInfo{HTTP: testutil.FormatLoopbackAddr(port + 1)}) })
	cliShell{T: t}.mustRun("universe create 1 --addr", testutil.FormatLoopbackAddr(port), "--api-key", key)
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, cmd.Wait())
}

func TestDevStopsCleanlyOnSIGHUP(t *testing.T) {
	t.Parallel()
	cmd, _ := startUntilLine(t, "ready in", "dev", "--nodes", "1", "--dir", t.TempDir(), "--port", strconv.Itoa(testutil.FreePorts(t)))
	require.NoError(t, cmd.Process.Signal(syscall.SIGHUP))
	require.NoError(t, cmd.Wait())
}
