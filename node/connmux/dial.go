package connmux

import (
	"context"
	"net"

	"github.com/playshard/playshard/proto/wire"
)

// Dialer opens a framed connection to a node, within ctx.
type Dialer func(ctx context.Context, node string) (*wire.FramedConn, error)

// NewDialer returns a Dialer for the nodes of a cluster. connect must secure its connections.
func NewDialer(connect func(ctx context.Context, node string) (net.Conn, error), clusterID string) Dialer {
	return func(ctx context.Context, node string) (*wire.FramedConn, error) {
		conn, err := connect(ctx, node)
		if err != nil {
			return nil, err
		}
		return wire.OpenFramedConn(ctx, conn, clusterID)
	}
}
