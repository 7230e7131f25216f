//go:build faults && linux

package hosts

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/playshard/playshard/test/faults/variant"
)

var panicPattern = regexp.MustCompile(`(?m)^(panic|fatal error): .*`)

// process is one run of a node.
type process struct {
	*os.Process
	exitRequested atomic.Bool
	exited        chan struct{}
}

// Start starts the process. The test fails if it panics, or exits unless that was requested or allowed.
func (n *Node) Start() {
	c := n.cluster
	logFile, err := os.OpenFile(filepath.Join(c.ArtifactDir, n.Name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	c.requireNoError(err)
	defer logFile.Close()
	logOffset, err := logFile.Seek(0, io.SeekEnd)
	c.requireNoError(err)
	cmd := exec.Command("ip", append([]string{"netns", "exec", n.host.namespace, c.cfg.Binary, "serve"}, n.getFlags()...)...)
	cmd.Stdout, cmd.Stderr = logFile, logFile
	cmd.Env = slices.Concat(os.Environ(), c.cfg.Env, []string{
		"PLAYSHARD_SECRET=" + c.secret, variant.ClockVariable + "=" + n.getClockPath(), variant.BreakpointVariable + "=" + c.dataDir,
	})
	c.requireNoError(cmd.Start())
	p := &process{Process: cmd.Process, exited: make(chan struct{})}
	n.process = p
	go func() {
		defer close(p.exited)
		stopWatching := c.watchdog.watchProcess(n.Name, p.Pid)
		exitErr := cmd.Wait()
		stopWatching()
		n.checkExit(p, exitErr, logFile.Name(), logOffset)
	}()
}

// checkExit reads what p logged, which starts at logOffset.
func (n *Node) checkExit(p *process, exitErr error, logPath string, logOffset int64) {
	content, err := os.ReadFile(logPath)
	if err != nil {
		n.cluster.t.Error(err)
		return
	}
	output := strings.TrimSpace(string(content[logOffset:]))
	lastLine := output[strings.LastIndexByte(output, '\n')+1:]
	switch allowed := n.allowedExit.Load(); {
	case panicPattern.MatchString(output):
		n.cluster.t.Errorf("%s crashed with %q; see %s", n, panicPattern.FindString(output), logPath)
	case p.exitRequested.Load():
	case allowed == nil || !allowed.MatchString(lastLine):
		n.cluster.t.Errorf("%s exited by itself (%v) with %q; see %s", n, exitErr, lastLine, logPath)
	}
}

func (n *Node) getFlags() []string {
	c := n.cluster
	flags := []string{
		"--name", n.Name, "--dir", n.getDataDir(), "--bind", n.host.ip, "--port", strconv.Itoa(grpcPort),
		"--join", strings.Join(c.getAddresses(peerPort), ","), "--allow-plaintext", "--memory-limit", strconv.FormatInt(c.cfg.MemoryLimitBytes, 10),
	}
	if n.isInitialMember {
		flags = append(flags, "--founders", strconv.Itoa(c.cfg.NodeCount), "--admin-key-file", c.getKeyPath())
		if c.cfg.DurableGroupCount != 0 {
			flags = append(flags, "--durable-groups", strconv.Itoa(c.cfg.DurableGroupCount))
		}
	}
	return flags
}

// AllowExit lets the node exit by itself with a last line of output that matches pattern. Nil forbids it again.
func (n *Node) AllowExit(pattern *regexp.Regexp) { n.allowedExit.Store(pattern) }

// IsRunning reports whether the process exists, paused or not.
func (n *Node) IsRunning() bool {
	select {
	case <-n.process.exited:
		return false
	default:
		return true
	}
}

// Kill is kill -9.
func (n *Node) Kill() { KillNodes(n) }

// KillNodes signals all of the nodes before it waits for any.
func KillNodes(nodes ...*Node) {
	for _, n := range nodes {
		n.requestExit(syscall.SIGKILL)
	}
	for _, n := range nodes {
		<-n.process.exited
	}
}

// Stop ends the process gracefully.
func (n *Node) Stop() {
	n.requestExit(syscall.SIGTERM)
	select {
	case <-n.process.exited:
	case <-time.After(Timeout):
		_ = n.process.Signal(syscall.SIGQUIT) // It dumps its goroutines to its log.
		n.cluster.t.Fatalf("%s did not stop within %s", n, Timeout)
	}
}

func (n *Node) requestExit(signal syscall.Signal) {
	if n.IsRunning() {
		n.cluster.watchdog.checkProcess(n.Name, n.process.Pid)
		n.process.exitRequested.Store(true)
		_ = n.process.Signal(signal) // It may just have exited.
	}
}

// Pause freezes the process. Its kernel still accepts and buffers what is sent to it.
func (n *Node) Pause() { n.cluster.requireNoError(n.process.Signal(syscall.SIGSTOP)) }

// Resume undoes Pause.
func (n *Node) Resume() { n.cluster.requireNoError(n.process.Signal(syscall.SIGCONT)) }
