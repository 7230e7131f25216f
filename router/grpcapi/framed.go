package grpcapi

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/mem"

	"github.com/playshard/playshard/node/connmux"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/api"
)

// maxMissedHeartbeats is longer than a stream may go unread, which is wire.StallTimeout.
const maxMissedHeartbeats = 8

// NewFramedServer returns a server of the frames of MemoryStore's Stream, on framed connections. It rejects a
// connection by closing it. The Go client then opens a gRPC stream, which reports the cause.
func NewFramedServer(service *api.Service) *connmux.Server {
	return connmux.NewServer(connmux.Handler{
		Admit: func(_ context.Context, clusterID string) error {
			if clusterID != service.Directory().Layout.ClusterId {
				return errors.New("this node belongs to another cluster")
			}
			return nil
		},
		Serve: func(ctx context.Context, conn *wire.FramedConn) { serveFramedConn(ctx, service, conn) },
	})
}

func serveFramedConn(ctx context.Context, service *api.Service, conn *wire.FramedConn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, conn.Close)
	call := &serverCall{ctx: ctx, reader: framedReader{conn}, stallTimer: time.AfterFunc(handshakeTimeout, cancel)}
	defer call.stallTimer.Stop()
	secret, err := conn.ReceiveHandshakeText()
	if err != nil {
		return
	}
	var denied *pb.Error
	if call.session, denied = service.Authenticate(api.Caller{Secret: secret, Addr: convertAddress(conn.RemoteAddr()).Addr()}); denied != nil {
		return
	}
	if call.memory = call.session.Memory(); call.memory.Open(call.memory.Owner) != nil {
		return
	}
	defer call.memory.Close()
	if conn.Accept() != nil {
		return
	}
	call.stallTimer.Stop()
	go conn.RunHeartbeats(ctx, maxMissedHeartbeats)
	_ = serveStream(ctx, service, call.session, new(connection), &framedStream{call, conn}) // Only gRPC carries an error.
}

// framedStream counts a framed connection's messages against the memory account, as meteredStream does for gRPC.
type framedStream struct {
	call *serverCall
	conn *wire.FramedConn
}

func (s *framedStream) RecvMsg(frame any) error {
	_, err := s.call.receiveMessage(frame)
	return err
}

func (s *framedStream) SendMsg(frame any) error {
	if _, err := s.call.reserveResponse(frame); err != nil {
		return err
	}
	return s.conn.SendOutgoing(&s.call.outgoing)
}

// framedReader is the messageReader of a framed connection, whose header lacks gRPC's compression flag.
type framedReader struct{ *wire.FramedConn }

func (r framedReader) ReadMessageHeader(header []byte) error {
	length, err := r.ReadFrameLength(wire.MaxRequestBytes)
	if errors.Is(err, io.EOF) { // A client never closes only its send side, so its pending calls must end.
		return io.ErrUnexpectedEOF
	}
	binary.BigEndian.PutUint32(header[1:], uint32(length))
	return err
}

func (r framedReader) Read(length int) (mem.BufferSlice, error) { return r.ReadBody(length) }
