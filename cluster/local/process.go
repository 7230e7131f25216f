package local

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/playshard/playshard/node/platform"
)

const (
	stopTimeout  = 10 * time.Second
	probeTimeout = time.Second
	// A log that has passed maxLogBytes is emptied when its node next starts.
	maxLogBytes = 1 << 20
)

// SettingsPrefix starts the variables that configure `playshard serve`. They are meant for another
// node, so those of a local cluster do not inherit them.
const SettingsPrefix = "PLAYSHARD_SERVE_"

// process is one run of a node. The node ends when its standard input does, so it cannot outlive
// this process.
type process struct {
	cmd    *exec.Cmd
	stdin  io.Closer
	log    string
	exited chan struct{}
}

func startProcess(executable string, args []string, logPath string, slack time.Duration) (*process, error) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(logPath); err == nil && info.Size() > maxLogBytes {
		flags |= os.O_TRUNC
	}
	log, err := os.OpenFile(logPath, flags, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	p := &process{cmd: exec.Command(executable, args...), log: logPath, exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, SettingsPrefix) })
	if p.stdin, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := platform.WithTimerSlack(slack, func() error { return platform.StartChild(p.cmd) }); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState says how it went.
		close(p.exited)
	}()
	return p, nil
}

func (p *process) isRunning() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended.
	<-p.exited
}

// stop asks the node to stop, and kills it if it takes too long.
func (p *process) stop() {
	_ = p.stdin.Close() // It fails only if the process has ended.
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.kill()
	}
}

// formatExitReason returns the last line of the log if the process failed with an error, and otherwise its exit
// status.
func (p *process) formatExitReason() string {
	if p.cmd.ProcessState.ExitCode() == 1 {
		log, _ := os.ReadFile(p.log) // Without it there is still the exit status.
		log = bytes.TrimSpace(log)
		if message, ok := strings.CutPrefix(string(log[bytes.LastIndexByte(log, '\n')+1:]), "playshard: "); ok {
			return message
		}
	}
	return fmt.Sprintf("%s; see %s", p.cmd.ProcessState, p.log)
}

// waitUntilReady waits until a URL returns status 200, or the process ends.
func (p *process) waitUntilReady(ctx context.Context, url string) error {
	client := &http.Client{Timeout: probeTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	err := waitUntil(ctx, func() bool {
		response, err := client.Get(url)
		if err != nil {
			return !p.isRunning()
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
	switch {
	case !p.isRunning():
		return fmt.Errorf("ended: %s", p.formatExitReason())
	case err != nil:
		return fmt.Errorf("is not ready: %w; see %s", err, p.log)
	}
	return nil
}
