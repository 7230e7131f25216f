// Package admin checks, backs up and restores a whole cluster.
//
// Checks and backups use marks: log entries at which a group's replicas take a snapshot, in memory or on disk. The
// snapshot is then hashed or exported while the group continues to serve.
package admin

import (
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/dispatch"
	"github.com/playshard/playshard/router/routing"
)

const (
	// retryTimeout covers several elections.
	retryTimeout = 10 * time.Second
	retryDelay   = 100 * time.Millisecond
)

// Config is what the Admin service needs from its node.
type Config struct {
	Routes     *routing.Routes
	Dispatcher *dispatch.Dispatcher
	// Coordinator reaches the coordinator's leader, which checks no API key.
	Coordinator grpc.ClientConnInterface
	// Peers reaches every node by name, this one too.
	Peers *wire.Pool
	Now   func() time.Time
}

// Register adds the Admin service to the router's public server.
func Register(server grpc.ServiceRegistrar, cfg Config) {
	pb.RegisterAdminServer(server, &service{Config: cfg})
}

type service struct {
	pb.UnimplementedAdminServer
	Config
}

func (s *service) getLayout() *peerv1.Layout { return s.Routes.Directory().Layout }

func (s *service) newAuditClient(node string) (peerv1.AuditClient, error) {
	conn, err := s.Peers.Conn(node)
	return peerv1.NewAuditClient(conn), err
}

// callLeader calls try on the group's nodes in turn, until one succeeds or returns an error that is not retryable.
func (s *service) callLeader(ctx context.Context, group *peerv1.Layout_Group, try func(peerv1.AuditClient) error) error {
	for deadline := time.Now().Add(retryTimeout); time.Now().Before(deadline); {
		for _, replica := range group.Replicas {
			client, err := s.newAuditClient(replica.Node)
			if err == nil {
				err = try(client)
			}
			if err == nil || !pb.ErrorFrom(err).Retryable() {
				return err
			}
		}
		if !concurrency.Sleep(ctx, retryDelay) {
			return context.Cause(ctx)
		}
	}
	return pb.Unavailablef("group %s has no leader that this node can reach", group.Id)
}
