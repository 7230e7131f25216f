package listen

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// ReplaceableServices is a grpc.ServiceRegistrar for unary services whose servers start and stop with the
// node's replica of the coordinator. A service without a server responds with a not-leader error.
type ReplaceableServices struct {
	servers map[string]*atomic.Pointer[any] // By service name.
}

// NewReplaceableServices registers services with registrar, without servers.
func NewReplaceableServices(registrar grpc.ServiceRegistrar, services ...grpc.ServiceDesc) *ReplaceableServices {
	s := &ReplaceableServices{servers: map[string]*atomic.Pointer[any]{}}
	for _, service := range services {
		current := new(atomic.Pointer[any])
		s.servers[service.ServiceName], service.Methods = current, slices.Clone(service.Methods)
		for i, method := range service.Methods {
			service.Methods[i].Handler = func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
				if server := current.Load(); server != nil {
					return method.Handler(*server, ctx, decode, nil)
				}
				return nil, peerv1.NewNotLeaderError("")
			}
		}
		registrar.RegisterService(&service, nil)
	}
	return s
}

// RegisterService sets the server of a service that was passed to NewReplaceableServices.
func (s *ReplaceableServices) RegisterService(service *grpc.ServiceDesc, server any) {
	current, ok := s.servers[service.ServiceName]
	if !ok {
		panic(fmt.Sprintf("service %s was not passed to NewReplaceableServices", service.ServiceName))
	}
	current.Store(&server)
}

// UnregisterAll removes every server.
func (s *ReplaceableServices) UnregisterAll() {
	for _, current := range s.servers {
		current.Store(nil)
	}
}
