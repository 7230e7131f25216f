package load

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/load/driver"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// controlTimeout is how long one node has to respond to a call that is not part of the load.
const controlTimeout = 15 * time.Second

// cluster makes the calls that are not part of the load, through any node that serves.
type cluster struct {
	nodes *driver.Nodes
}

// callControl calls a method of pb.ControlClient.
func callControl[Request, Response any](
	ctx context.Context, c cluster, timeout time.Duration,
	method func(pb.ControlClient, context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) (response Response, err error) {
	err = c.nodes.Invoke(ctx, timeout, func(ctx context.Context, conn grpc.ClientConnInterface) (err error) {
		response, err = method(pb.NewControlClient(conn), ctx, request)
		return err
	})
	return response, err
}

func (c cluster) getUniverse(ctx context.Context, id int64) (*pb.Universe, error) {
	return callControl(ctx, c, controlTimeout, pb.ControlClient.GetUniverse, &pb.GetUniverseRequest{Universe: id})
}

func (c cluster) getStatus(ctx context.Context, timeout time.Duration) (*pb.ClusterStatus, error) {
	return callControl(ctx, c, timeout, pb.ControlClient.GetClusterStatus, &pb.GetClusterStatusRequest{})
}

func (c cluster) countPartitions(ctx context.Context) (count int, err error) {
	err = c.nodes.Invoke(ctx, controlTimeout, func(ctx context.Context, conn grpc.ClientConnInterface) error {
		placement, err := pb.NewMemoryStoreClient(conn).GetPlacement(ctx, &pb.GetPlacementRequest{})
		count = len(placement.GetPartitionGroups())
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("reading the placement: %w", err)
	}
	return count, nil
}

func (c cluster) listHTTPAddrs(ctx context.Context) ([]string, error) {
	status, err := c.getStatus(ctx, controlTimeout)
	if err != nil {
		return nil, err
	}
	var addrs []string
	for _, node := range status.Nodes {
		if node.State != "down" {
			addrs = append(addrs, node.Http)
		}
	}
	if len(addrs) == 0 {
		return nil, errors.New("every node is down")
	}
	return addrs, nil
}
