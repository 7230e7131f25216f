package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/playshard/playshard/node/platform"
)

// Action is something that can be done to a node.
type Action string

// The actions. Each has taken effect when it returns.
const (
	// KillNode ends a node as a crash would.
	KillNode Action = "kill"
	// StopNode lets a node transfer leadership of its groups and exit.
	StopNode Action = "stop"
	// StartNode starts a node that has ended. It waits until the node is ready, if enough others are up.
	StartNode Action = "start"
	// PauseNode freezes a node, whose connections stay open.
	PauseNode Action = "pause"
	// ResumeNode lets a paused node continue.
	ResumeNode Action = "resume"
	// AddNode is StartNode for a new node, which gets the next name. Its share of the replicas follows.
	AddNode Action = "add"
)

const restartTimeout = time.Minute

// ApplyAction applies action to the named node, and returns a description of the result.
func (s *Supervisor) ApplyAction(ctx context.Context, action Action, name string) (string, error) {
	if action == AddNode {
		return s.addNode(ctx)
	}
	n, err := s.findNode(name)
	if err != nil {
		return "", err
	}
	if action == StartNode {
		return name + " started", n.wrapError(s.restartNode(ctx, n))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	change, err := n.applyAction(action)
	if err != nil {
		return "", n.wrapError(err)
	}
	s.reportChange(n, change)
	return name + " " + change, nil
}

func (s *Supervisor) findNode(name string) (*node, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var names []string
	for _, n := range s.nodes {
		if n.name == name {
			return n, nil
		}
		names = append(names, n.name)
	}
	return nil, fmt.Errorf("there is no node %q; the nodes are %s", name, strings.Join(names, ", "))
}

func (n *node) applyAction(action Action) (change string, err error) {
	switch {
	case n.process == nil:
		return "", fmt.Errorf("is not running; start it with `playshard dev start %s`", n.name)
	case action == KillNode:
		n.process.kill()
		n.process, n.paused = nil, false
		return "killed", nil
	case action == StopNode:
		n.stop()
		return "stopped", nil
	case action == PauseNode:
		return "paused", n.setPaused(true)
	case action == ResumeNode:
		return "resumed", n.setPaused(false)
	}
	return "", fmt.Errorf("cannot be told to %q", action)
}

func (n *node) stop() {
	if n.paused && n.setPaused(false) != nil {
		n.process.kill()
	}
	n.process.stop()
	n.process, n.paused = nil, false
}

func (n *node) setPaused(paused bool) error {
	signal, redundant := platform.Resume, "is not paused"
	if paused {
		signal, redundant = platform.Pause, "is paused already"
	}
	if n.paused == paused {
		return errors.New(redundant)
	}
	if err := signal(n.process.cmd.Process); err != nil {
		return fmt.Errorf("cannot be signalled: %w", err)
	}
	n.paused = paused
	return nil
}

// restartNode does not hold mu while it waits, since the node may need another that is yet to start.
func (s *Supervisor) restartNode(ctx context.Context, n *node) error {
	p, probe, err := s.relaunchNode(n)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, restartTimeout)
	defer cancel()
	return p.waitUntilReady(ctx, n.formatURL(probe))
}

// relaunchNode returns the new process, and the probe that it can be expected to pass.
func (s *Supervisor) relaunchNode(n *node) (p *process, probe string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !slices.Contains(s.nodes, n):
		return nil, "", errors.New("has been removed")
	case n.paused:
		return nil, "", fmt.Errorf("is paused; let it go on with `playshard dev resume %s`", n.name)
	case n.process != nil && n.process.isRunning():
		return nil, "", errors.New("is running already")
	}
	if p, err = s.launchNode(n); err != nil {
		return nil, "", err
	}
	s.reportChange(n, "started")
	if s.everyGroupHasQuorum() && !s.workspace.scanDirectories().hasLostQuorum() {
		return p, "/readyz", nil
	}
	return p, "/healthz", nil
}

// everyGroupHasQuorum holds if at most one node is stopped or paused, since a group has at most three replicas.
func (s *Supervisor) everyGroupHasQuorum() bool {
	out := 0
	for _, n := range s.nodes {
		if n.process == nil || n.paused {
			out++
		}
	}
	return out == 0 || out == 1 && len(s.nodes) >= 3
}
