// Package clustertest runs a real cluster inside a test's process.
//
//	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
//	store := pb.NewMemoryStoreClient(c.Conn(0))
//	c.Stop(c.LeaderOf(7))
//	c.Advance(time.Minute)
package clustertest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/cluster/peertls"
	"github.com/playshard/playshard/node/devstate"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

// Universe is the universe that Start creates.
const Universe = 1

// StableHeartbeatTimeout suits a test that loads the machine, needs no failover, and would fail after an election.
const StableHeartbeatTimeout = 6 * time.Second

const anyPort = "127.0.0.1:0"

// Config describes a cluster and its universe.
type Config struct {
	// Nodes defaults to 3.
	Nodes int
	// DurableGroups fixes the number of durable groups.
	DurableGroups int
	Users         int64
	LifetimeUsers int64
	LimitsOff     bool
	Overrides     *pb.Limits
	// FrozenClock makes the nodes' clocks move only in Advance.
	FrozenClock bool
	// FrozenAt is FrozenClock, at a given time.
	FrozenAt time.Time
	// DevControl makes the nodes serve the Dev service, as those of `playshard dev` do.
	DevControl bool
	// HeartbeatTimeout defaults to 2 s, so that a busy machine causes no election. Stop transfers leadership
	// without waiting for it; a failover after Crash takes two or three of them.
	HeartbeatTimeout time.Duration
	// AlertWebhook is a URL that alerts are posted to.
	AlertWebhook string

	// These four go to each node's cluster.Config.
	ReplaceAfter time.Duration
	MemoryLimit  int64
	BootID       func() (string, error)
	LogFS        vfs.FS
	// Node may change the configuration of node i, each time before it starts.
	Node func(i int, cfg *cluster.Config)
}

// Node says where a node listens, as host:port. A restart does not change it.
type Node struct {
	Name, GRPC, HTTP string
}

// Cluster is a running cluster. It stops when its test ends.
type Cluster struct {
	// APIKey is an admin key.
	APIKey string
	Nodes  []Node
	clock

	t       testing.TB
	cfg     Config
	dir     string
	secret  string
	runners []*nodeRunner
	ports   map[string]*reservedPort // By address.
	conns   connections
}

// nodeRunner holds the configuration of one node, and its current run.
type nodeRunner struct {
	cfg         cluster.Config
	running     atomic.Pointer[cluster.Node]
	clockOffset atomic.Int64
}

// Start returns a healthy, balanced cluster that has universe 1.
func Start(t testing.TB, cfg Config) *Cluster {
	t.Helper()
	c := newCluster(t, cfg, rand.Text())
	var starts errgroup.Group
	for i, s := range c.runners {
		cfg := c.buildNodeConfig(i)
		starts.Go(func() error { return s.start(cfg) })
	}
	require.NoError(t, starts.Wait())
	c.WaitHealthy()
	c.MustCreateUniverse(0, &pb.CreateUniverseRequest{
		Universe: Universe, Users: cfg.Users, LifetimeUsers: cfg.LifetimeUsers, LimitsOff: cfg.LimitsOff, Overrides: cfg.Overrides,
	})
	c.WaitHealthy()
	return c
}

// MustCreateUniverse creates a universe through node i. It repeats the call while the coordinator elects a leader, or
// still erases a deleted universe with that id.
func (c *Cluster) MustCreateUniverse(i int, request *pb.CreateUniverseRequest) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testutil.Timeout)
	defer cancel()
	mayExist := false
	testutil.WaitUntil(c.t, "the creation of a universe", func() error {
		_, err := pb.NewControlClient(c.Conn(i)).CreateUniverse(ctx, request)
		if err == nil {
			return nil
		}
		failure := pb.ErrorFrom(err)
		if mayExist && failure.Cause == pb.Cause_ALREADY_EXISTS {
			return nil
		}
		require.True(c.t, failure.Retryable(), "cannot create universe %d: %v", request.Universe, err)
		mayExist = mayExist || failure.OutcomeUnknown
		return err
	})
}

// Resume returns a cluster whose data directories, n1 and so on, are copied from saved. No node
// runs until Restart.
func Resume(t testing.TB, cfg Config, saved fs.FS, apiKey string) *Cluster {
	t.Helper()
	c := newCluster(t, cfg, apiKey)
	require.NoError(t, os.CopyFS(c.dir, saved))
	return c
}

func newCluster(t testing.TB, cfg Config, apiKey string) *Cluster {
	c := &Cluster{APIKey: apiKey, t: t, cfg: cfg, dir: t.TempDir(), secret: peertls.NewSecret(), ports: map[string]*reservedPort{}}
	if c.frozenAt = cfg.FrozenAt; cfg.FrozenClock {
		c.frozenAt = cmp.Or(cfg.FrozenAt, time.Now().Truncate(time.Second))
	}
	c.DevState = devstate.New()
	c.origin = c.Now()
	t.Cleanup(c.close)
	initialMembers := cmp.Or(cfg.Nodes, 3)
	for range initialMembers {
		c.addRunner(initialMembers)
	}
	return c
}

// addRunner reserves ports for the next node, and adds its runner.
func (c *Cluster) addRunner(initialMembers int) *nodeRunner {
	name := fmt.Sprintf("n%d", len(c.runners)+1)
	addresses := listen.Addresses{GRPC: c.reservePort(), HTTP: c.reservePort(), Peer: c.reservePort(), Gossip: anyPort}
	ports := maps.Clone(c.ports)
	s := &nodeRunner{cfg: cluster.Config{
		Name:             name,
		Dir:              filepath.Join(c.dir, name),
		Addresses:        addresses,
		AlertWebhook:     c.cfg.AlertWebhook,
		Secret:           c.secret,
		Founders:         initialMembers,
		DurableGroups:    c.cfg.DurableGroups,
		AdminKey:         func() (string, error) { return c.APIKey, nil },
		HeartbeatTimeout: cmp.Or(c.cfg.HeartbeatTimeout, 2*time.Second),
		// memberlist does not end a probe of a dead node when it shuts down, which would look like a leak. These
		// nodes exchange addresses in handshakes alone.
		ProbeInterval: time.Hour,
		ReplaceAfter:  c.cfg.ReplaceAfter,
		MemoryLimit:   c.cfg.MemoryLimit,
		BootID:        c.cfg.BootID,
		LogFS:         c.cfg.LogFS,
		Listen:        func(_, address string) (net.Listener, error) { return ports[address].newLease(), nil },
		Monotonic:     c.readMonotonic,
		Logger:        slog.New(slog.NewTextHandler(c.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})).With("node", name),
	}}
	s.cfg.Now = func() time.Time { return c.Now().Add(time.Duration(s.clockOffset.Load())) }
	if c.cfg.DevControl {
		s.cfg.Dev = c.DevState
	}
	c.Nodes = append(c.Nodes, Node{Name: name, GRPC: addresses.GRPC, HTTP: addresses.HTTP})
	c.runners = append(c.runners, s)
	return s
}

// buildNodeConfig returns what node i is to start with.
func (c *Cluster) buildNodeConfig(i int) cluster.Config {
	cfg := c.runners[i].cfg
	for _, s := range c.runners {
		cfg.Join = append(cfg.Join, s.cfg.Addresses.Peer)
	}
	if c.cfg.Node != nil {
		c.cfg.Node(i, &cfg)
	}
	return cfg
}

func (c *Cluster) reservePort() string {
	p, err := openPort()
	require.NoError(c.t, err)
	c.ports[p.address()] = p
	return p.address()
}

func (s *nodeRunner) start(cfg cluster.Config) error {
	ctx, cancel := context.WithTimeout(context.Background(), testutil.Timeout)
	defer cancel()
	node, err := cluster.Start(ctx, cfg)
	s.running.Store(node)
	return err
}

func (s *nodeRunner) stop(stopNode func(*cluster.Node) error) error {
	if node := s.running.Swap(nil); node != nil {
		return stopNode(node)
	}
	return nil
}

// Stop stops node i, which first transfers leadership of its groups. It does nothing if the node is stopped.
func (c *Cluster) Stop(i int) {
	c.t.Helper()
	require.NoError(c.t, c.runners[i].stop((*cluster.Node).Close))
}

// Crash stops node i without transferring leadership, so that its groups must hold elections.
func (c *Cluster) Crash(i int) {
	c.t.Helper()
	require.NoError(c.t, c.runners[i].stop((*cluster.Node).Abort))
}

// Restart starts node i again, having stopped it if it was running. The node then listens, but
// may not have caught up: see WaitHealthy.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	c.Stop(i)
	require.NoError(c.t, c.runners[i].start(c.buildNodeConfig(i)))
	c.conns.reconnect(c.Nodes[i].GRPC)
}

// AddNode starts one more node and returns its index. The node has then joined, but may have no
// replicas yet. AddNode must not run while another goroutine uses the Cluster.
func (c *Cluster) AddNode() int {
	c.t.Helper()
	i := len(c.runners)
	s := c.addRunner(0)
	require.NoError(c.t, s.start(c.buildNodeConfig(i)))
	return i
}

// DeleteNodeData crashes node i and deletes its directory. Restart brings it back empty.
func (c *Cluster) DeleteNodeData(i int) {
	c.t.Helper()
	c.Crash(i)
	require.NoError(c.t, os.RemoveAll(c.Dir(i)))
}

// IsRunning reports whether node i has started, and has not been stopped since.
func (c *Cluster) IsRunning(i int) bool { return c.runners[i].running.Load() != nil }

// Dir returns the data directory of node i.
func (c *Cluster) Dir(i int) string { return c.runners[i].cfg.Dir }

func (c *Cluster) close() {
	c.conns.close()
	var wg sync.WaitGroup
	for _, s := range c.runners {
		wg.Go(func() { assert.NoError(c.t, s.stop((*cluster.Node).Abort)) })
	}
	wg.Wait()
	for _, p := range c.ports {
		p.close()
	}
}
