package driver

import (
	"context"
	"encoding/json"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Messenger is a Driver that serves messaging. Only the Client driver is one.
type Messenger interface {
	DoPublish(ctx context.Context, request *pb.PublishRequest) (*pb.PublishResponse, error)
	DoSubscribe(ctx context.Context, request *pb.SubscribeRequest) (*client.Subscription[json.RawMessage], error)
}

var _ Messenger = (*client.Client)(nil)
