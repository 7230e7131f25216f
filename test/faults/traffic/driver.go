package traffic

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/playshard/playshard/load/driver"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/model"
)

const retryInterval = 50 * time.Millisecond

// result is the outcome of one input of a request.
type result struct {
	output model.Output
	err    error
}

// sender sends a request through one of the cluster's interfaces, and returns a result for each input.
type sender interface {
	sendRequest(context.Context, request) []result
}

// callDriver executes a call of the gRPC API. The Go client is one.
type callDriver interface {
	Do(context.Context, *pb.Call) (*pb.Reply, error)
}

// grpcSender is a sender that uses a callDriver.
type grpcSender struct{ driver callDriver }

func (g grpcSender) sendRequest(ctx context.Context, r request) []result {
	if len(r.inputs) > 1 {
		reply, err := g.driver.Do(ctx, newBatchCall(r.object, r.inputs))
		return convertBatchReply(r.inputs, reply, err)
	}
	reply, err := g.driver.Do(ctx, newCall(r.object, r.inputs[0], r.writeID))
	if err != nil {
		return []result{{err: err}}
	}
	return []result{{output: convertReply(r.object.Kind, r.inputs[0], reply)}}
}

// unaryDriver sends each call once, to one node, which forwards it unless it leads.
type unaryDriver struct{ conn grpc.ClientConnInterface }

func (u unaryDriver) Do(ctx context.Context, call *pb.Call) (*pb.Reply, error) {
	reply, err := driver.Invoke(ctx, u.conn, call)
	switch {
	case err == nil:
		return reply, nil
	case len(status.Convert(err).Details()) == 0:
		return nil, newConnectionError(err)
	default:
		return nil, pb.ErrorFrom(err)
	}
}

// newConnectionError describes a request that got no response from the node.
func newConnectionError(cause error) *pb.Error {
	failure := pb.Unavailablef("%v", cause)
	failure.OutcomeUnknown = true
	return failure
}

// retryingDriver sends a call that has a write id until the cluster serves it.
type retryingDriver struct{ driver callDriver }

func (r retryingDriver) Do(ctx context.Context, call *pb.Call) (*pb.Reply, error) {
	for {
		reply, err := r.driver.Do(ctx, call)
		if err == nil || !pb.ErrorFrom(err).Retryable() {
			return reply, err
		}
		select {
		case <-ctx.Done():
			failure := pb.ErrorFrom(err)
			failure.OutcomeUnknown = true
			return nil, failure
		case <-time.After(retryInterval):
		}
	}
}
