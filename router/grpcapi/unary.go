package grpcapi

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
)

// storeService serves the methods of MemoryStore that are not in the method table.
type storeService struct {
	pb.UnimplementedMemoryStoreServer
	service *api.Service

	mu          sync.Mutex
	connections map[netip.AddrPort]*connection // Those that have a stream open.
}

// withTableHandlers returns service with a handler for each of its methods that the method table has.
func withTableHandlers(service grpc.ServiceDesc) *grpc.ServiceDesc {
	service.Methods = slices.Clone(service.Methods)
	for _, m := range method.All() {
		for i, rpc := range service.Methods {
			if m.FullName() == "/"+service.ServiceName+"/"+rpc.MethodName {
				service.Methods[i].Handler = newUnaryHandler(m)
			}
		}
	}
	return &service
}

// newUnaryHandler serves a unary method as one Call. The public server has no unary interceptor.
func newUnaryHandler(m *method.Descriptor) grpc.MethodHandler {
	return func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		request := m.NewRequest()
		if err := decode(request); err != nil {
			return nil, err
		}
		reply := getSession(ctx).Do(ctx, m.Wrap(request))
		if err := reply.GetError(); err != nil {
			return nil, err
		}
		return reply.ResponseMessage(), nil
	}
}

func (*storeService) GetPlacement(ctx context.Context, request *pb.GetPlacementRequest) (*pb.Placement, error) {
	return getSession(ctx).GetPlacement(request), nil
}
