// Package devcluster runs `playshard dev` for a test: real processes, from a real build.
package devcluster

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/datadir"
	"github.com/playshard/playshard/cluster/local"
	"github.com/playshard/playshard/test/testutil"
)

// Cluster is a directory and the `playshard dev` that runs on it. It stops when its test ends.
type Cluster struct {
	Dir string

	t      testing.TB
	output string // The file that dev writes to.
	dev    *exec.Cmd
	exited chan struct{}
}

// Start runs `playshard dev` with devFlags, in a new directory and on free ports, and returns
// once the cluster serves. It skips the test with -short, which the race detector's run sets,
// because the nodes are not built with the detector.
func Start(t testing.TB, devFlags ...string) *Cluster {
	t.Helper()
	if testing.Short() {
		t.Skip("the nodes are child processes")
	}
	root := t.TempDir()
	c := &Cluster{Dir: filepath.Join(root, "cluster"), t: t, output: filepath.Join(root, "dev.out")}
	port := testutil.FreePorts(t)
	t.Cleanup(c.cleanUp)
	c.Resume(append([]string{"--port", strconv.Itoa(port)}, devFlags...)...)
	return c
}

// Resume runs `playshard dev` on the directory again, after Stop or Kill.
func (c *Cluster) Resume(devFlags ...string) {
	c.t.Helper()
	c.ResumeUntil("ready in", devFlags...)
}

// ResumeUntil is Resume that waits for dev to print a phrase.
func (c *Cluster) ResumeUntil(phrase string, devFlags ...string) {
	c.t.Helper()
	output, err := os.Create(c.output)
	require.NoError(c.t, err)
	defer output.Close()
	dev := newCommand(context.Background(), c.t, append([]string{"dev", "--dir", c.Dir}, devFlags...)...)
	dev.Stdout, dev.Stderr = output, output
	require.NoError(c.t, dev.Start())
	exited := make(chan struct{})
	go func() {
		_ = dev.Wait() // Stop looks at the exit status.
		close(exited)
	}()
	c.dev, c.exited = dev, exited

	for deadline := time.After(testutil.Timeout); !strings.Contains(c.Output(), phrase); {
		select {
		case <-time.After(testutil.PollInterval):
		case <-exited:
			require.FailNow(c.t, "dev ended", c.Output())
		case <-deadline:
			require.FailNow(c.t, "dev is not ready", c.Output())
		}
	}
}

// Output returns what the latest `playshard dev` has printed.
func (c *Cluster) Output() string {
	output, err := os.ReadFile(c.output)
	require.NoError(c.t, err)
	return string(output)
}

// Info reads cluster.json.
func (c *Cluster) Info() local.Info {
	c.t.Helper()
	info, err := local.ReadInfo(c.Dir)
	require.NoError(c.t, err)
	return info
}

// Addrs returns every node's gRPC address.
func (c *Cluster) Addrs() []string {
	c.t.Helper()
	var addrs []string
	for _, node := range c.Info().Nodes {
		addrs = append(addrs, node.GRPC)
	}
	return addrs
}

// Run runs a playshard command with --dir added. Its error is a *Failure.
func (c *Cluster) Run(args ...string) (stdout string, err error) {
	c.t.Helper()
	return Run(c.t, slices.Concat(args, []string{"--dir", c.Dir})...)
}

// Stop interrupts dev and requires exit status 0. Where there are no interrupts, it is Kill.
func (c *Cluster) Stop() {
	c.t.Helper()
	if c.dev.Process.Signal(os.Interrupt) != nil {
		c.Kill()
		return
	}
	select {
	case <-c.exited:
		require.True(c.t, c.dev.ProcessState.Success(), c.Output())
	case <-time.After(testutil.Timeout):
		require.FailNow(c.t, "dev did not stop", c.Output())
	}
}

// Kill ends dev as kill -9 would, and requires its nodes to exit on their own.
func (c *Cluster) Kill() {
	c.t.Helper()
	_ = c.dev.Process.Kill() // It may have ended.
	<-c.exited
	require.Eventually(c.t, func() bool { return !slices.ContainsFunc(c.findPaths("n*"), datadir.InUse) },
		testutil.Timeout, testutil.PollInterval, "a node has outlived dev")
}

func (c *Cluster) findPaths(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(c.Dir, pattern))
	require.NoError(c.t, err)
	return paths
}

func (c *Cluster) cleanUp() {
	if c.dev == nil {
		return
	}
	if c.t.Failed() {
		for _, path := range append(c.findPaths("*.log"), c.output) {
			content, _ := os.ReadFile(path) // What cannot be read is left out.
			c.t.Logf("%s:\n%s", filepath.Base(path), content)
		}
	}
	c.Kill()
}
