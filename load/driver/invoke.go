package driver

import (
	"context"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Invoke makes a call through the unary method that stands for it.
func Invoke(ctx context.Context, conn grpc.ClientConnInterface, call *pb.Call) (*pb.Reply, error) {
	m, request := method.Unwrap(call)
	if m == nil {
		return nil, pb.Invalidf("the call holds no request")
	}
	reply, response := m.NewReply()
	if err := conn.Invoke(ctx, m.FullName(), request, response); err != nil {
		return nil, err
	}
	return reply, nil
}
