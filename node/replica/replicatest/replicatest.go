// Package replicatest runs replica hosts on loopback, for tests of what is built on them.
package replicatest

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/playshard/playshard/node/connmux"
	"github.com/playshard/playshard/node/replica"
	"github.com/playshard/playshard/proto/wire"
)

// WaitTimeout is how long a test waits for something that should happen.
const WaitTimeout = 30 * time.Second

// Config describes a cluster.
type Config struct {
	// Nodes is 3 by default. They are named n1, n2 and so on.
	Nodes int
	// Host may change the configuration of a node's host, each time that it is opened.
	Host func(n *Node, cfg *replica.HostConfig)
	// Setup runs each time that a node starts, before its Server serves. It starts the node's groups,
	// registers further services, and passes whatever must be closed to OnStop.
	Setup func(c *Cluster, n *Node)
}

// Cluster is a set of nodes in this process. It stops when the test ends.
type Cluster struct {
	Nodes []*Node

	t   testing.TB
	cfg Config

	mu        sync.Mutex
	addresses map[string]string // Of the nodes that run.
	isolated  map[string]bool
	conns     map[string][]net.Conn // By the name of each end.
}

// Node is a host and its peer server. Host and Server are nil while it is stopped.
type Node struct {
	Index  int
	Name   string
	ID     replica.ID
	Dir    string
	Dial   []grpc.DialOption
	Host   *replica.Host
	Server *grpc.Server

	framedServer *connmux.Server
	onStop       []func()
	serving      sync.WaitGroup
}

// OnStop has f called when the node next stops, after those added later and before the host closes.
func (n *Node) OnStop(f func()) { n.onStop = append(n.onStop, f) }

// Start starts a cluster.
func Start(t testing.TB, cfg Config) *Cluster {
	t.Helper()
	c := &Cluster{t: t, cfg: cfg, addresses: map[string]string{}, isolated: map[string]bool{}, conns: map[string][]net.Conn{}}
	for i := range cmp.Or(cfg.Nodes, 3) {
		name := fmt.Sprintf("n%d", i+1)
		id := replica.ID{Node: name, Incarnation: "first"}
		c.Nodes = append(c.Nodes, &Node{Index: i, Name: name, ID: id, Dir: t.TempDir(), Dial: c.newDialOptions(name)})
	}
	t.Cleanup(func() {
		for i := range c.Nodes {
			c.Stop(i)
		}
	})
	for i := range c.Nodes {
		c.Restart(i)
	}
	return c
}

// IDs returns the replica id of every node, to serve as InitialMembers.
func (c *Cluster) IDs() []replica.ID {
	var ids []replica.ID
	for _, n := range c.Nodes {
		ids = append(ids, n.ID)
	}
	return ids
}

// Dial returns options with which the test itself reaches nodes by name, isolated ones too.
func (c *Cluster) Dial() []grpc.DialOption { return c.newDialOptions("") }

// Stop stops node i, if it runs.
func (c *Cluster) Stop(i int) {
	c.t.Helper()
	n := c.Nodes[i]
	if n.Host == nil {
		return
	}
	c.setAddress(n.Name, "")
	n.Server.Stop()
	n.framedServer.Close()
	n.serving.Wait()
	for _, f := range slices.Backward(n.onStop) {
		f()
	}
	err := n.Host.Close()
	n.Host, n.Server, n.onStop = nil, nil, nil
	require.NoError(c.t, err)
}

// Restart stops node i if it runs, and starts it on the same directory and a new port.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	c.Stop(i)
	n := c.Nodes[i]
	cfg := replica.HostConfig{Dir: n.Dir, Dial: n.Dial, DialConn: connmux.NewDialer(c.newConnector(n.Name), "")}
	if c.cfg.Host != nil {
		c.cfg.Host(n, &cfg)
	}
	host, err := replica.Open(cfg)
	require.NoError(c.t, err)
	n.framedServer = connmux.NewServer(connmux.Handler{Admit: func(context.Context, string) error { return nil }, Serve: host.ServeConn})
	server := grpc.NewServer(append(wire.ServerOptions(), grpc.MaxRecvMsgSize(wire.MaxReplyBytes), n.framedServer.Creds(insecure.NewCredentials()))...)
	n.Host, n.Server = host, server
	host.Register(server)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	if c.cfg.Setup != nil {
		c.cfg.Setup(c, n)
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(c.t, err)
	n.serving.Go(func() { _ = server.Serve(listener) }) // It fails only if Stop comes first.
	c.setAddress(n.Name, listener.Addr().String())
}

// Isolate disconnects node i from the other nodes until Heal.
func (c *Cluster) Isolate(i int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := c.Nodes[i].Name
	c.isolated[name] = true
	for _, conn := range c.conns[name] {
		_ = conn.Close() // It may be closed already.
	}
	delete(c.conns, name)
}

// Heal ends every isolation.
func (c *Cluster) Heal() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.isolated)
}

func (c *Cluster) setAddress(name, address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addresses[name] = address
}

func (c *Cluster) newDialOptions(from string) []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(c.newConnector(from)),
	}
}

func (c *Cluster) newConnector(from string) func(context.Context, string) (net.Conn, error) {
	return func(ctx context.Context, to string) (net.Conn, error) { return c.connect(ctx, from, to) }
}

func (c *Cluster) connect(ctx context.Context, from, to string) (net.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	between := from != "" && from != to
	if c.addresses[to] == "" || between && (c.isolated[from] || c.isolated[to]) {
		return nil, fmt.Errorf("node %q cannot be reached", to)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.addresses[to])
	if err == nil && between {
		c.conns[from], c.conns[to] = append(c.conns[from], conn), append(c.conns[to], conn)
	}
	return conn, err
}
