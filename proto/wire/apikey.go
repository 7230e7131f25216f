package wire

import (
	"context"

	"google.golang.org/grpc"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// WithAPIKey sends an API key with every call on a connection.
func WithAPIKey(secret string) grpc.DialOption {
	return grpc.WithPerRPCCredentials(apiKey{pb.KeyHeader: secret})
}

type apiKey map[string]string

func (k apiKey) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return k, nil
}

func (apiKey) RequireTransportSecurity() bool { return false }
