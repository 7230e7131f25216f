// Package driver sends a load test's calls through one of Playshard's interfaces. No driver sends a
// rejected call again.
package driver

import (
	"context"
	"crypto/tls"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Driver makes calls for many goroutines at once.
type Driver interface {
	// Do returns a rejection as an error from which pb.ErrorFrom recovers it. It does not keep call.
	Do(ctx context.Context, call *pb.Call) (*pb.Reply, error)
	// Close fails the calls in flight. It may be called more than once.
	Close() error
}

// Name names an interface.
type Name string

// The interfaces.
const (
	// Client is the Go client: frames of calls on a stream, sent straight to each leader.
	Client Name = "client"
	// GRPC is a unary method for each call, to the nodes in turn.
	GRPC Name = "grpc"
	// REST is the Open Cloud API, to the nodes in turn.
	REST Name = "rest"
)

// Target is a cluster, and what it takes to call it.
type Target struct {
	// Addrs are the gRPC addresses of some of the nodes.
	Addrs  []string
	APIKey string
	// TLS is nil for plain text.
	TLS *tls.Config
}

// NewClient returns the Client driver, which is a *client.Client.
func NewClient(ctx context.Context, target Target, universe int64) (Driver, error) {
	c, err := client.Dial(ctx, client.Config{Addrs: target.Addrs, APIKey: target.APIKey, TLS: target.TLS, Universe: universe})
	if err != nil {
		return nil, err
	}
	return c, nil
}
