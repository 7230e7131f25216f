//go:build faults && linux

package hosts

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Config describes a cluster.
type Config struct {
	// Binary is the path of playshard, and Env is added to each node's environment.
	Binary string
	Env    []string
	// NodeCount is the number of initial members.
	NodeCount int
	// DurableGroupCount is the product's default if it is 0.
	DurableGroupCount int
	// MemoryLimitBytes is each node's --memory-limit. A node whose resident memory exceeds it fails the test.
	MemoryLimitBytes int64
	// UseTmpfs gives each node a tmpfs of its own, which Node.LimitFreeSpace needs.
	UseTmpfs bool
}

// Cluster is the nodes on one bridge. Its methods fail the test on any error.
type Cluster struct {
	// ArtifactDir holds the nodes' logs and the timeline. It is kept if the test fails.
	ArtifactDir string
	// APIKey is the admin key.
	APIKey string

	t               testing.TB
	cfg             Config
	dataDir, secret string
	spareHosts      []*host
	createdCount    int // Of nodes, for their names.
	filterCount     int // Of calls to DropTraffic, for the names of their tables.
	watchdog        *watchdog

	mu    sync.Mutex
	nodes []*Node
}

// Start bootstraps a cluster, and returns once it is balanced.
func Start(t testing.TB, cfg Config) *Cluster {
	c := Launch(t, cfg)
	c.WaitUntilBalanced()
	return c
}

// Launch is Start without the wait.
func Launch(t testing.TB, cfg Config) *Cluster {
	c := &Cluster{t: t, cfg: cfg, dataDir: t.TempDir(), APIKey: rand.Text() + rand.Text(), secret: rand.Text() + rand.Text()}
	c.watchdog = &watchdog{t: t, limitBytes: cfg.MemoryLimitBytes}
	c.createArtifactDir()
	c.requireNoError(os.WriteFile(c.getKeyPath(), []byte(c.APIKey), 0o600))
	var err error
	c.spareHosts, err = newNetwork()
	c.requireNoError(err)
	for range cfg.NodeCount {
		c.addNode(true)
	}
	for _, n := range c.GetNodes() {
		n.Start()
	}
	return c
}

func (c *Cluster) createArtifactDir() {
	c.ArtifactDir = filepath.Join(os.TempDir(), "playshard-faults", strings.ReplaceAll(c.t.Name(), "/", "-")+"-"+rand.Text()[:6])
	c.requireNoError(os.MkdirAll(c.ArtifactDir, 0o755))
	c.t.Cleanup(func() {
		if c.t.Failed() {
			c.t.Log("The logs and the history are in", c.ArtifactDir)
		} else {
			c.requireNoError(os.RemoveAll(c.ArtifactDir))
		}
	})
}

func (c *Cluster) requireNoError(err error) {
	c.t.Helper()
	require.NoError(c.t, err)
}

func (c *Cluster) getKeyPath() string { return filepath.Join(c.dataDir, "admin.key") }

func (c *Cluster) addNode(isInitialMember bool) *Node {
	c.createdCount++
	n := c.newNode("n"+strconv.Itoa(c.createdCount), c.spareHosts[0], isInitialMember)
	c.spareHosts = c.spareHosts[1:]
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes = append(c.nodes, n)
	return n
}

// JoinNode starts a node with a new name on a spare host.
func (c *Cluster) JoinNode() *Node {
	n := c.addNode(false)
	n.Start()
	return n
}

// StartDrain starts to move the replicas of n to other nodes, and does not wait.
func (c *Cluster) StartDrain(n *Node) {
	c.WaitUntil("the drain to start", func() error {
		_, err := pb.NewControlClient(n.Conn).DrainNode(c.t.Context(), &pb.NodeRequest{Node: n.Name})
		return err
	})
}

// RemoveNode drains a node, stops it and removes it, as an operator does. Its host becomes a spare.
func (c *Cluster) RemoveNode(n *Node) {
	c.RunCommand("node", "drain", n.Name)
	for _, group := range c.GetStatus().Groups {
		require.NotContains(c.t, group.Replicas, n.Name, "%s is drained, and still holds %s", n, group.Id)
	}
	n.Stop()
	c.mu.Lock()
	c.nodes = slices.DeleteFunc(c.nodes, func(other *Node) bool { return other == n })
	c.mu.Unlock()
	c.RunCommand("node", "remove", n.Name)
	n.WipeData()
	c.spareHosts = append(c.spareHosts, n.host)
}

// GetNodes returns the members. Any goroutine may call it.
func (c *Cluster) GetNodes() []*Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.nodes)
}

// GetNodesExcept returns the members that are not in excluded.
func (c *Cluster) GetNodesExcept(excluded ...*Node) []*Node {
	return slices.DeleteFunc(c.GetNodes(), func(n *Node) bool { return slices.Contains(excluded, n) })
}

// GetNode returns the member with a name.
func (c *Cluster) GetNode(name string) *Node {
	nodes := c.GetNodes()
	index := slices.IndexFunc(nodes, func(n *Node) bool { return n.Name == name })
	require.NotEqual(c.t, -1, index, "%q is not a member", name)
	return nodes[index]
}

func (c *Cluster) getAddresses(port int) (addresses []string) {
	for _, n := range c.GetNodes() {
		addresses = append(addresses, n.getAddress(port))
	}
	return addresses
}

// Dial returns a Go client that is closed when the test ends.
func (c *Cluster) Dial(universe int64, retryFor time.Duration) *client.Client {
	conn, err := client.Dial(c.t.Context(), client.Config{Addrs: c.getAddresses(grpcPort), APIKey: c.APIKey, Universe: universe, RetryFor: retryFor})
	c.requireNoError(err)
	c.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// RunCommand runs a playshard command against the cluster, and requires that it succeeds.
func (c *Cluster) RunCommand(args ...string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.cfg.Binary, args...)
	cmd.Env = append(os.Environ(), "PLAYSHARD_ADDR="+strings.Join(c.getAddresses(grpcPort), ","), "PLAYSHARD_API_KEY="+c.APIKey)
	output, err := cmd.CombinedOutput()
	require.NoError(c.t, err, "playshard %s:\n%s", strings.Join(args, " "), output)
}

// Logf writes a line to the test's log and to the timeline, with a time that matches the nodes' logs.
func (c *Cluster) Logf(format string, args ...any) {
	c.t.Helper()
	line := time.Now().Format("15:04:05.000 ") + fmt.Sprintf(format, args...)
	c.t.Log(line)
	file, err := os.OpenFile(filepath.Join(c.ArtifactDir, "timeline.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	c.requireNoError(err)
	defer file.Close()
	_, err = fmt.Fprintln(file, line)
	c.requireNoError(err)
}

// GetPeakMemoryBytes returns the greatest resident memory that any node has had.
func (c *Cluster) GetPeakMemoryBytes() int64 { return c.watchdog.getPeakBytes() }
