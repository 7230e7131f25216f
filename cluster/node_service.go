package cluster

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// nodeService serves peerv1.Node.
type nodeService struct {
	peerv1.UnimplementedNodeServer
	node *Node
}

func (s nodeService) Handshake(_ context.Context, info *peerv1.HandshakeInfo) (*peerv1.HandshakeInfo, error) {
	return s.node.members.HandleHandshake(info), nil
}

func (s nodeService) GetInitialDirectory(context.Context, *peerv1.Ack) (*peerv1.Directory, error) {
	if initial := s.node.bootstrapper.InitialDirectory(); initial != nil {
		return initial, nil
	}
	return nil, status.Error(codes.Unavailable, "this node belongs to no cluster yet")
}

func (s nodeService) GetDirectory(ctx context.Context, _ *peerv1.Ack) (*peerv1.Directory, error) {
	initial, err := s.GetInitialDirectory(ctx, nil)
	if err != nil {
		return nil, err
	}
	if err := s.node.peerServices.Admit(ctx, initial.Layout.ClusterId); err != nil {
		return nil, err
	}
	return s.node.Directory(), nil
}

func (s nodeService) GetReport(context.Context, *peerv1.Ack) (*peerv1.NodeReport, error) {
	return s.node.Report(), nil
}

func (s nodeService) Sync(ctx context.Context, request *peerv1.SyncRequest) (*peerv1.NodeReport, error) {
	if err := s.node.peerServices.Admit(ctx, request.ClusterId); err != nil {
		return nil, err
	}
	if err := s.node.directories.Update(request.Directory); err != nil {
		return nil, status.Errorf(codes.Internal, "cannot save the directory: %v", err)
	}
	s.node.directories.RecordSync()
	return s.node.Report(), nil
}

func (s nodeService) ReadClock(context.Context, *peerv1.Ack) (*peerv1.ClockReading, error) {
	return s.node.clock.EncodeReading(), nil
}
