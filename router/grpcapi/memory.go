package grpcapi

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/playshard/playshard/node/memlimit"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/api"
	"github.com/playshard/playshard/router/dispatch"
)

const (
	// streamWindowBytes is what a caller can send on a call before the node has agreed to read it. gRPC
	// widens the window to the length of a message that is being read.
	streamWindowBytes = 128 << 10
	// A message is held as it arrived, in one piece, and decoded.
	copiesPerMessage = 3
	// A call in progress is held decoded, and encoded for its leader or its log.
	copiesPerCall = 2
	// maxElementBytes bounds wire.EstimateElementBytes of one request: about 50,000 nested messages.
	maxElementBytes = 8 << 20
	// The elements of a request of up to maxUnscannedBytes fit in about memlimit.CallBytes.
	maxUnscannedBytes = 256
	// shortTimeout bounds a wait for memory by a call that holds some already, and so may be what others wait for.
	shortTimeout = time.Second
)

// Server is the public gRPC server. It counts the calls of every service against the node's memory account.
type Server struct{ *grpc.Server }

// RegisterService implements grpc.ServiceRegistrar. It wraps the unary handlers, because gRPC calls a unary
// interceptor only after it has read and decoded the request.
func (s Server) RegisterService(service *grpc.ServiceDesc, implementation any) {
	wrapped := *service
	wrapped.Methods = slices.Clone(service.Methods)
	for i, method := range service.Methods {
		wrapped.Methods[i].Handler = meterUnary(method.Handler)
	}
	s.Server.RegisterService(&wrapped, implementation)
}

func meterUnary(handler grpc.MethodHandler) grpc.MethodHandler {
	return func(service any, ctx context.Context, _ func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) {
		call := getServerCall(ctx)
		if err := call.openMemory(ctx); err != nil {
			return nil, err
		}
		defer call.memory.Close()
		response, err := handler(service, ctx, call.receiveOnlyRequest, interceptor)
		if err != nil {
			return nil, err
		}
		return call.reserveResponse(response)
	}
}

// meterStream is the first grpc.StreamServerInterceptor.
func meterStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	call := getServerCall(stream.Context())
	if err := call.openMemory(stream.Context()); err != nil {
		return err
	}
	defer call.memory.Close()
	return handler(service, &meteredStream{ServerStream: stream, call: call, hasOneRequest: !info.IsClientStream})
}

type meteredStream struct {
	grpc.ServerStream
	call          *serverCall
	hasOneRequest bool
	lastBytes     int64 // What the last message counts for.
}

func (s *meteredStream) RecvMsg(message any) (err error) {
	if s.hasOneRequest {
		return s.call.receiveOnlyRequest(message)
	}
	s.call.memory.Request.Subtract(s.lastBytes)
	s.lastBytes, err = s.call.receiveMessage(message)
	return err
}

func (s *meteredStream) SendMsg(message any) error {
	outgoing, err := s.call.reserveResponse(message)
	if err != nil {
		return err
	}
	defer func() { s.call.outgoing = wire.Outgoing{} }()
	return s.ServerStream.SendMsg(outgoing)
}

// messageReader is the part of gRPC's transport stream that its RecvMsg is built on. RecvMsg itself
// accepts a whole message before it reveals the length, so nothing could bound the bytes being read.
type messageReader interface {
	ReadMessageHeader(header []byte) error
	Read(length int) (mem.BufferSlice, error)
}

func (call *serverCall) openMemory(ctx context.Context) error {
	call.ctx, call.reader = ctx, grpc.ServerTransportStreamFromContext(ctx).(messageReader)
	if err := call.memory.Open(call.memory.Owner); err != nil {
		return err
	}
	return nil
}

// receiveOnlyRequest reads the one request of a call, and moves the call to the share of the request's universe.
func (call *serverCall) receiveOnlyRequest(request any) error {
	if _, err := call.receiveMessage(request); errors.Is(err, io.EOF) {
		return pb.Invalidf("the call has no request message")
	} else if err != nil {
		return err
	}
	named, ok := request.(interface{ GetUniverse() int64 })
	if !ok || call.memory.Owner >= 0 {
		return nil
	}
	if call.session.CanAccess(named.GetUniverse()) {
		if err := call.memory.Open(named.GetUniverse()); err != nil {
			return err
		}
	}
	return nil
}

// receiveMessage reads and decodes a message once its memory is reserved, and returns the bytes that stay
// reserved. The receiver of a *wire.Frame reserves each call's bytes itself.
func (call *serverCall) receiveMessage(message any) (reservedBytes int64, _ error) {
	data, err := call.readMessage()
	if err != nil {
		return 0, err
	}
	defer data.Free()
	length := int64(data.Len())
	request, ok := message.(proto.Message)
	if !ok {
		call.memory.Request.MarkReusable(copiesPerMessage * length)
		defer call.memory.Request.Subtract(0)
		return 0, convertDecodeError(wire.Decode(data, message, nil))
	}
	reservedBytes = copiesPerCall * length
	call.memory.Request.MarkReusable(copiesPerMessage*length - reservedBytes)
	defer call.memory.Request.Subtract(0)
	err = wire.Decode(data, message, func(encoded []byte) error {
		if len(encoded) <= maxUnscannedBytes {
			return nil
		}
		elementBytes, rejection := estimateElementBytes(encoded, request.ProtoReflect().Descriptor())
		if rejection != nil {
			return rejection
		}
		if !call.memory.Request.Add(call.ctx, elementBytes, shortTimeout) {
			return api.NewMemoryRejection(call.memory.Account.Requests, "requests")
		}
		reservedBytes += elementBytes
		return nil
	})
	return reservedBytes, convertDecodeError(err)
}

// convertDecodeError returns nil or a gRPC status, as RecvMsg does.
func convertDecodeError(err error) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	return status.Errorf(codes.Internal, "cannot decode the message: %v", err)
}

// readMessage reserves copiesPerMessage times the length of the message that it returns.
func (call *serverCall) readMessage() (mem.BufferSlice, error) {
	if err := call.reader.ReadMessageHeader(call.header[:]); err != nil {
		return nil, convertReadError(err)
	}
	length, limit := int64(binary.BigEndian.Uint32(call.header[1:])), int64(wire.MaxRequestBytes)
	if call.session == nil {
		limit = memlimit.CallBytes
	}
	switch {
	case call.header[0] != 0:
		return nil, status.Error(codes.Unimplemented, "compressed messages are not supported")
	case length > limit:
		return nil, status.Errorf(codes.ResourceExhausted, "the message has %d bytes; the limit is %d", length, limit)
	case !call.reserveMessage(copiesPerMessage * length):
		return nil, api.NewMemoryRejection(call.memory.Account.Requests, "requests")
	case length > streamWindowBytes: // A caller that stops sending must not keep the reservation.
		call.stallTimer.Reset(wire.StallTimeout)
		defer call.stallTimer.Stop()
	}
	data, err := call.reader.Read(int(length))
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return data, convertReadError(err)
}

// reserveMessage counts the flow-control window while it waits, because the caller fills that meanwhile.
func (call *serverCall) reserveMessage(bytes int64) bool {
	m := call.memory
	if m.Request.Add(call.ctx, bytes, 0) {
		return true
	}
	if !m.Account.Calls.TryAcquire(m.Owner, streamWindowBytes) {
		return false
	}
	defer m.Account.Calls.Release(m.Owner, streamWindowBytes)
	return m.Request.Add(call.ctx, bytes, dispatch.RetryTimeout)
}

// convertReadError returns nil, io.EOF or a gRPC status, as RecvMsg does.
func convertReadError(err error) error {
	if _, isStatus := status.FromError(err); isStatus || errors.Is(err, io.EOF) {
		return err
	}
	return status.Errorf(codes.Unavailable, "cannot read the message: %v", err)
}

func estimateElementBytes(encoded []byte, message protoreflect.MessageDescriptor) (int64, *pb.Error) {
	bytes := wire.EstimateElementBytes(encoded, message, maxElementBytes)
	if bytes > maxElementBytes {
		return 0, pb.Invalidf("the %s of %d bytes is malformed, or its lists would take more than %d bytes to decode", message.Name(), len(encoded), maxElementBytes)
	}
	return bytes, nil
}

// reserveResponse returns what to pass to SendMsg, which is valid until the next call. A large response
// waits for the account's Responses, and counts until gRPC has written it.
func (call *serverCall) reserveResponse(response any) (any, error) {
	message, ok := response.(wire.Encodable)
	if !ok {
		return response, nil
	}
	call.outgoing = wire.Outgoing{Message: message, Size: message.SizeVT()}
	size := int64(call.outgoing.Size)
	defer call.memory.ReleaseFetched(size)
	if size <= memlimit.CallBytes {
		return &call.outgoing, nil
	}
	account, owner := call.memory.Account, call.memory.Owner
	bytes := min(size, account.Responses.Limit())
	if !memlimit.Acquire(call.ctx, account.Responses, owner, bytes, shortTimeout) {
		account.CollectGarbage() // It releases the responses of connections that have failed.
		if !memlimit.Acquire(call.ctx, account.Responses, owner, bytes, dispatch.RetryTimeout) {
			return nil, call.memory.NewResponseRejection()
		}
	}
	call.outgoing.Release = func() { account.Responses.Release(owner, bytes) }
	return &call.outgoing, nil
}
