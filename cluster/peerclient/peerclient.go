// Package peerclient calls the Node service of the other nodes of a cluster.
package peerclient

import (
	"context"

	"google.golang.org/grpc"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
)

// Client addresses nodes by name. It is safe for concurrent use.
type Client struct {
	pool      *wire.Pool
	clusterID string
}

// New returns a client for the cluster clusterID. The caller owns pool.
func New(pool *wire.Pool, clusterID string) *Client { return &Client{pool, clusterID} }

// GetReport returns the report of node, or nil if it is down or does not serve this cluster.
func (c *Client) GetReport(ctx context.Context, node string) *peerv1.NodeReport {
	report, err := callNode(ctx, c.pool, node, peerv1.NodeClient.GetReport, &peerv1.Ack{})
	if err != nil || report.Name != node || report.ClusterId != c.clusterID {
		return nil
	}
	return report
}

// GetDirectory returns the latest directory of node, or nil if node belongs to another cluster.
func (c *Client) GetDirectory(ctx context.Context, node string) (*peerv1.Directory, error) {
	directory, err := callNode(ctx, c.pool, node, peerv1.NodeClient.GetDirectory, &peerv1.Ack{})
	if err != nil || directory.GetLayout().GetClusterId() != c.clusterID {
		return nil, err
	}
	return directory, nil
}

// SendDirectory makes node apply directory, unless it has a later one.
func (c *Client) SendDirectory(ctx context.Context, node string, directory *peerv1.Directory) error {
	_, err := callNode(ctx, c.pool, node, peerv1.NodeClient.Sync, &peerv1.SyncRequest{ClusterId: c.clusterID, Directory: directory})
	return err
}

// ReadClock returns the clocks of node.
func (c *Client) ReadClock(ctx context.Context, node string) (*peerv1.ClockReading, error) {
	return callNode(ctx, c.pool, node, peerv1.NodeClient.ReadClock, &peerv1.Ack{})
}

func callNode[Request, Response any](
	ctx context.Context, pool *wire.Pool, node string,
	method func(peerv1.NodeClient, context.Context, *Request, ...grpc.CallOption) (*Response, error), request *Request,
) (*Response, error) {
	conn, err := pool.Conn(node)
	if err != nil {
		return nil, err
	}
	return method(peerv1.NewNodeClient(conn), ctx, request)
}
