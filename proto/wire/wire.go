// Package wire is the part of the transport that clients and nodes share: the codec, streams that
// carry many messages to a frame, and write ids.
package wire

import (
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"
)

const (
	// MaxRequestBytes bounds a frame of calls or a unary request. A data store's largest value fits.
	MaxRequestBytes = 5 << 20
	// MaxFrameCalls bounds the calls in one frame.
	MaxFrameCalls = 4096
	// MaxReplyBytes fits the largest page of the largest values that a universe can allow.
	MaxReplyBytes = 1 << 30

	// A sender ends a frame once it passes frameBytes.
	frameBytes = 1 << 20
	// Fixed flow-control windows avoid the pings that gRPC would use to size them.
	windowBytes = 4 << 20
	bufferBytes = 128 << 10

	// A connection that has open calls and receives nothing for pingInterval is pinged, and replaced if the ping
	// times out. TCP alone would keep a connection to a failed machine for about 15 minutes.
	pingInterval = 10 * time.Second
)

// DialOptions returns the options of every connection to a node, but for its credentials.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{}), grpc.MaxCallRecvMsgSize(MaxReplyBytes)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.5, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: 3 * time.Second,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: 2 * pingInterval}),
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(4 * windowBytes),
		grpc.WithReadBufferSize(bufferBytes),
		grpc.WithWriteBufferSize(bufferBytes),
	}
}

// ServerOptions returns the options that match DialOptions.
func ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ForceServerCodecV2(codec{}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}),
		grpc.StaticStreamWindowSize(windowBytes),
		grpc.StaticConnWindowSize(4 * windowBytes),
		grpc.ReadBufferSize(bufferBytes),
		grpc.WriteBufferSize(bufferBytes),
	}
}
