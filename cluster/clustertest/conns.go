package clustertest

import (
	"context"
	"sync"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/test/testutil"
)

// Addrs returns every node's gRPC address.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		addrs[i] = node.GRPC
	}
	return addrs
}

// Conn returns a connection to node i that sends the admin key. The cluster closes it.
func (c *Cluster) Conn(i int) *grpc.ClientConn { return c.ConnWithKey(i, c.APIKey) }

// ConnWithKey returns a connection to node i that sends an API key, or none if secret is empty.
func (c *Cluster) ConnWithKey(i int, secret string) *grpc.ClientConn {
	conn, err := c.conns.getOrDial(connKey{c.Nodes[i].GRPC, secret})
	require.NoError(c.t, err)
	return conn
}

type connKey struct {
	address string
	secret  string
}

// connections keeps one connection for each address and API key.
type connections struct {
	mu   sync.Mutex
	open map[connKey]*grpc.ClientConn
}

func (c *connections) getOrDial(r connKey) (*grpc.ClientConn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn, ok := c.open[r]; ok {
		return conn, nil
	}
	options := append(wire.DialOptions(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if r.secret != "" {
		options = append(options, wire.WithAPIKey(r.secret))
	}
	conn, err := grpc.NewClient("passthrough:///"+r.address, options...)
	if err != nil {
		return nil, err
	}
	if c.open == nil {
		c.open = map[connKey]*grpc.ClientConn{}
	}
	c.open[r] = conn
	return conn, nil
}

// reconnect returns once the connections to a node that has come back no longer fail calls.
func (c *connections) reconnect(address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), testutil.Timeout)
	defer cancel()
	for r, conn := range c.open {
		if r.address == address && conn.GetState() == connectivity.TransientFailure {
			conn.ResetConnectBackoff()
			conn.WaitForStateChange(ctx, connectivity.TransientFailure)
		}
	}
}

func (c *connections) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.open {
		_ = conn.Close() // It fails only if the test has closed it.
	}
}
