//go:build browser

package browser

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/test/devcluster"
	"github.com/playshard/playshard/test/testutil"
)

// TestArenaIsPlayableInBrowser runs the demo as `make demo` does, but with no bots, so that two browsers meet.
func TestArenaIsPlayableInBrowser(t *testing.T) {
	t.Parallel()
	chromium, err := exec.LookPath("chromium")
	require.NoError(t, err)
	bin := filepath.Dir(devcluster.BuildBinary(t))
	install := exec.Command("go", "install", "-buildvcs=false", "../../examples/arena", "../../examples/arena/demo")
	install.Env = append(os.Environ(), "GOBIN="+bin)
	output, err := install.CombinedOutput()
	require.NoError(t, err, "%s", output)

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	demo := exec.CommandContext(ctx, filepath.Join(bin, "demo"),
		"-bin", bin, "-dir", filepath.Join(t.TempDir(), "cluster"), "-port", fmt.Sprint(testutil.FreePorts(t)), "-bots", "0")
	demo.Stderr = t.Output()
	banner := startDemo(t, demo)
	addrs := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindAllString(banner, -1)
	require.Len(t, addrs, 4, "three game servers and the dashboard")

	node := exec.CommandContext(ctx, "node", "--test-reporter=spec", "arena.test.js")
	node.Env = append(os.Environ(), "CHROMIUM="+chromium, "AMBER="+addrs[0], "BIRCH="+addrs[1],
		"AMBER_PID="+regexp.MustCompile(`pid (\d+)`).FindStringSubmatch(banner)[1])
	output, err = node.CombinedOutput()
	t.Logf("%s", output)
	require.NoError(t, err)

	require.NoError(t, demo.Process.Signal(os.Interrupt))
	require.NoError(t, demo.Wait())
	for _, addr := range addrs {
		listener, err := net.Listen("tcp", addr)
		require.NoError(t, err, "something has outlived the demo")
		require.NoError(t, listener.Close())
	}
}

// startDemo returns the demo's banner.
func startDemo(t *testing.T, demo *exec.Cmd) string {
	stdout, err := demo.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, demo.Start())
	t.Cleanup(func() { _ = demo.Wait() }) // After a failure, its context has killed it.
	var banner strings.Builder
	for lines := bufio.NewScanner(stdout); lines.Scan() && !strings.HasPrefix(lines.Text(), "Ctrl-C"); {
		fmt.Fprintln(&banner, lines.Text())
	}
	return banner.String()
}
