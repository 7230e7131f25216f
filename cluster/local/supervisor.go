// Package local runs a cluster on one machine, with each node a child process.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/cluster/peertls"
	"github.com/playshard/playshard/node/devstate"
	"github.com/playshard/playshard/node/memlimit"
	"github.com/playshard/playshard/node/platform"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// startTimeout bounds each step of a start but the Seeder's. It leaves time to replay large logs.
const startTimeout = 2 * time.Minute

// Supervisor owns the processes of a local cluster. It does not restart one that dies.
type Supervisor struct {
	cfg           Config
	workspace     *workspace
	apiKey        string
	universe      *pb.Universe
	hasLostQuorum bool
	control       *controlServer
	watchers      sync.WaitGroup
	cancel        context.CancelFunc // Ends stopRemovedNodes.

	mu      sync.Mutex // Guards the nodes, the workspace's settings and cluster.json.
	nodes   []*node
	serving bool
}

// node describes one node across restarts. Each start replaces its process.
type node struct {
	index     int
	name      string
	addresses listen.Addresses

	process *process // Nil once its end has been recorded.
	paused  bool
}

// Start starts or resumes the cluster in a directory, and returns once every node is ready and universe 1 exists
// or, if HasLostQuorum, once every node listens.
func Start(ctx context.Context, cfg Config) (*Supervisor, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	if cfg.Events == nil {
		cfg.Events = io.Discard
	}
	space, err := openWorkspace(ctx, cfg)
	if err != nil {
		return nil, err
	}
	s := &Supervisor{cfg: cfg, workspace: space}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Supervisor) start(ctx context.Context) (err error) {
	if s.apiKey, err = s.workspace.loadAdminKey(); err != nil {
		return err
	}
	if _, err := peertls.EnsureSecret(s.workspace.getPath(peertls.SecretFile)); err != nil {
		return err
	}
	if err := devstate.PrepareFile(s.workspace.getPath(devStateFile)); err != nil {
		return err
	}
	found := s.workspace.scanDirectories()
	for i := range s.workspace.Nodes {
		if !found.isRemoved(formatNodeName(i)) {
			s.nodes = append(s.nodes, s.newNode(i))
		}
	}
	if s.hasLostQuorum = found.hasLostQuorum(); s.hasLostQuorum {
		err = s.startAll(ctx, "/healthz")
	} else if err = s.startAll(ctx, "/readyz"); err == nil {
		err = s.provisionCluster(ctx)
	}
	if err != nil {
		return err
	}
	if s.control, err = startControlServer(s.workspace.getPath(controlEndpointFile), s.ApplyAction); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serving = true
	var lifetime context.Context
	lifetime, s.cancel = context.WithCancel(context.Background())
	s.watchers.Go(func() { s.stopRemovedNodes(lifetime) })
	return writeJSON(s.workspace.getPath(infoFile), s.buildInfo())
}

func (s *Supervisor) newNode(i int) *node {
	return &node{index: i, name: formatNodeName(i), addresses: s.workspace.getAddresses(i)}
}

// buildServeArgs is the command line of a node, which holds no secret. Only on the first run may the nodes create
// a cluster.
func (s *Supervisor) buildServeArgs(n *node) []string {
	args := []string{
		"serve", "--supervised", "--name", n.name, "--dir", getNodeDir(s.workspace.dir, n.index),
		"--port", strconv.Itoa(s.workspace.getPort(n.index)), "--secret-file", s.workspace.getPath(peertls.SecretFile),
		"--dev-state", s.workspace.getPath(devStateFile),
	}
	if s.workspace.ClusterID == "" {
		args = append(args, "--founders", strconv.Itoa(s.workspace.Nodes), "--admin-key-file", s.workspace.getPath(keyFile))
	}
	for _, other := range s.nodes {
		args = append(args, "--join", other.addresses.Peer)
	}
	return append(args, buildMemoryLimitArgs(len(s.nodes))...)
}

// buildMemoryLimitArgs divides the machine's memory among the nodes, each of which would otherwise assume that it
// has all of it. No node gets less than memlimit.MinLimitBytes, below which it would not start.
func buildMemoryLimitArgs(nodes int) []string {
	limit, err := platform.MemoryLimit()
	if err != nil {
		return nil // The node fails in the same way, and says so.
	}
	return []string{"--memory-limit", strconv.FormatInt(max(limit/int64(max(nodes, 1)), memlimit.MinLimitBytes), 10)}
}

func (s *Supervisor) startAll(ctx context.Context, probe string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	starts, ctx := errgroup.WithContext(ctx)
	for _, n := range s.nodes {
		starts.Go(func() error {
			s.mu.Lock()
			p, err := s.launchNode(n)
			s.mu.Unlock()
			if err == nil {
				err = p.waitUntilReady(ctx, n.formatURL(probe))
			}
			return n.wrapError(err)
		})
	}
	return starts.Wait()
}

func (n *node) formatURL(path string) string { return "http://" + n.addresses.HTTP + path }

// wrapError prefixes err with the node's name.
func (n *node) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %w", n.name, err)
}

// launchNode starts a node's process, and records its end whenever that comes. The caller holds mu.
func (s *Supervisor) launchNode(n *node) (*process, error) {
	p, err := startProcess(s.cfg.Executable, s.buildServeArgs(n), s.workspace.getPath(n.name+logSuffix), platform.ChooseTimerSlack(len(s.nodes)))
	if err != nil {
		return nil, fmt.Errorf("cannot start: %w", err)
	}
	n.process = p
	s.watchers.Go(func() {
		<-p.exited
		s.mu.Lock()
		defer s.mu.Unlock()
		if n.process == p {
			n.process, n.paused = nil, false
			s.reportChange(n, fmt.Sprintf("ended (%s)", p.formatExitReason()))
		}
	})
	return p, nil
}

// reportChange reports a change in a node, and brings cluster.json up to date. The caller holds mu.
func (s *Supervisor) reportChange(n *node, change string) {
	if !s.serving {
		return
	}
	if err := writeJSON(s.workspace.getPath(infoFile), s.buildInfo()); err != nil {
		change += fmt.Sprintf(", but %s is out of date: %v", infoFile, err)
	}
	fmt.Fprintln(s.cfg.Events, n.name, change)
}

// Info says how to reach the cluster.
func (s *Supervisor) Info() Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.buildInfo()
}

func (s *Supervisor) buildInfo() Info {
	info := Info{APIKey: s.apiKey}
	for _, n := range s.nodes {
		description := NodeInfo{Name: n.name, GRPC: n.addresses.GRPC, HTTP: n.addresses.HTTP}
		if n.process != nil {
			description.PID = n.process.cmd.Process.Pid
		}
		info.Nodes = append(info.Nodes, description)
	}
	return info
}

// Universe returns universe 1 as it was when the cluster became ready.
func (s *Supervisor) Universe() *pb.Universe { return s.universe }

// HasLostQuorum reports whether the cluster started without the directories of a group's majority. It
// then awaits `playshard recover`, has no Universe, and Users, LimitsOff and APIKey were not applied.
func (s *Supervisor) HasLostQuorum() bool { return s.hasLostQuorum }

// Close stops every node. The data stays.
func (s *Supervisor) Close() error {
	if s.control != nil {
		s.cancel()
		s.control.close()
	}
	s.mu.Lock()
	s.serving = false
	var stops sync.WaitGroup
	for _, n := range s.nodes {
		if n.process != nil {
			stops.Go(n.stop)
		}
	}
	stops.Wait()
	s.mu.Unlock()
	s.watchers.Wait()
	return s.workspace.close()
}
