package grpcapi

import (
	"context"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

type messagingService struct {
	pb.UnimplementedMessagingServer
}

func (messagingService) Publish(ctx context.Context, r *pb.PublishRequest) (*pb.PublishResponse, error) {
	response, err := getSession(ctx).Publish(ctx, r)
	if err != nil {
		return nil, err
	}
	return response, nil
}

func (messagingService) Subscribe(r *pb.SubscribeRequest, stream pb.Messaging_SubscribeServer) error {
	ctx := stream.Context()
	subscription, err := getSession(ctx).Subscribe(ctx, r)
	if err != nil {
		return err
	}
	stallTimer := getServerCall(ctx).stallTimer // It cancels the stream, which ends a Send.
	return subscription.Run(ctx, func(response *pb.SubscribeResponse) error {
		stallTimer.Reset(wire.StallTimeout)
		defer stallTimer.Stop()
		return stream.Send(response)
	})
}
