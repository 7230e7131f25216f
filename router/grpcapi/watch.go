package grpcapi

import (
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

type watchService struct {
	pb.UnimplementedWatcherServer
}

func (watchService) Watch(r *pb.WatchRequest, stream pb.Watcher_WatchServer) error {
	ctx := stream.Context()
	w, err := getSession(ctx).Watch(ctx, r)
	if err != nil {
		return err
	}
	stallTimer := ctx.Value(serverCallKey{}).(*serverCall).stallTimer // It cancels the stream, which ends a Send.
	return w.Run(ctx, func(response *pb.WatchResponse) error {
		stallTimer.Reset(wire.StallTimeout)
		defer stallTimer.Stop()
		return stream.Send(response)
	})
}
