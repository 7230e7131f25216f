package listen

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// ServiceRegistry is a grpc.ServiceRegistrar for a server that is already serving, which gRPC's own
// is not. The peer port must serve handshakes before the node's other services can be created. A call
// that arrives early, such as the first vote request, waits for Open instead of failing.
type ServiceRegistry struct {
	wasCalled atomic.Bool

	opened chan struct{} // The fields below are fixed once it is closed.

	clusterID string
	methods   map[string]func(grpc.ServerStream) error
}

// NewServiceRegistry returns a registry that is not open yet.
func NewServiceRegistry() *ServiceRegistry {
	return &ServiceRegistry{opened: make(chan struct{}), methods: map[string]func(grpc.ServerStream) error{}}
}

// RegisterService adds a service. It must not be called after Open.
func (s *ServiceRegistry) RegisterService(service *grpc.ServiceDesc, server any) {
	prefix := "/" + service.ServiceName + "/"
	for _, method := range service.Methods {
		s.methods[prefix+method.MethodName] = func(stream grpc.ServerStream) error {
			response, err := method.Handler(server, stream.Context(), stream.RecvMsg, nil)
			if err != nil {
				return err
			}
			return stream.SendMsg(response)
		}
	}
	for _, method := range service.Streams {
		s.methods[prefix+method.StreamName] = func(stream grpc.ServerStream) error { return method.Handler(server, stream) }
	}
}

// Open starts to serve the calls that are addressed to clusterID.
func (s *ServiceRegistry) Open(clusterID string) {
	s.clusterID = clusterID
	close(s.opened)
}

// WasCalled reports whether a call has arrived, which shows that some cluster has a member at this address.
func (s *ServiceRegistry) WasCalled() bool { return s.wasCalled.Load() }

// Admit waits for Open, and rejects a call that is addressed to another cluster.
func (s *ServiceRegistry) Admit(ctx context.Context, clusterID string) error {
	if !s.wasCalled.Load() {
		s.wasCalled.Store(true)
	}
	select {
	case <-s.opened:
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
	if clusterID != s.clusterID {
		return status.Error(codes.Unavailable, "this node belongs to another cluster")
	}
	return nil
}

// HandleStream is the peer server's grpc.UnknownServiceHandler.
func (s *ServiceRegistry) HandleStream(_ any, stream grpc.ServerStream) error {
	var clusterID string
	if authority := metadata.ValueFromIncomingContext(stream.Context(), ":authority"); len(authority) > 0 {
		clusterID = authority[0]
	}
	if err := s.Admit(stream.Context(), clusterID); err != nil {
		return err
	}
	name, _ := grpc.MethodFromServerStream(stream)
	if method, ok := s.methods[name]; ok {
		return method(stream)
	}
	return peerv1.NewNotLeaderError("") // Only the coordinator's services are not on every node.
}
