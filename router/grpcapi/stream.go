package grpcapi

import (
	"context"
	"net/netip"
	"sync/atomic"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/admission"
	"github.com/playshard/playshard/router/api"
)

const (
	// MaxCallsInFlight bounds the outstanding calls on the streams of one connection. A call
	// counts once for every callBytes of its request, or part of that.
	MaxCallsInFlight = 16_384
	callBytes        = 4 << 10
)

// connection is what the streams from one address share.
type connection struct {
	streams  int
	inFlight atomic.Int64
}

// stream serves one call of MemoryStore's Stream, or one framed connection.
type stream struct {
	wire.FrameStream
	ctx        context.Context
	service    *api.Service
	session    *api.Session
	conn       *connection
	queueReply func(*streamCall)

	received  []*streamCall
	readBatch admission.ReadBatch
	frame     pb.ReplyFrame
}

func (s *storeService) Stream(server pb.MemoryStore_StreamServer) error {
	ctx := server.Context()
	conn, removeStream := s.addStream(getRemoteAddress(ctx))
	defer removeStream()
	return serveStream(ctx, s.service, getSession(ctx), conn, server)
}

func serveStream(ctx context.Context, service *api.Service, session *api.Session, conn *connection, frames wire.FrameStream) error {
	session.UseForStream()
	ctx, stop := session.WithValidKey(ctx)
	defer stop()
	st := &stream{FrameStream: frames, ctx: ctx, service: service, session: session, conn: conn}
	_, isFramed := frames.(*framedStream)
	link := wire.Link[*streamCall, *streamCall]{Send: st.sendFrame, Recv: st.receiveFrame, IsPeerAPipe: isFramed}
	return wire.Serve(ctx, link, st.startCalls, wire.StallTimeout)
}

func (s *stream) receiveFrame() ([]*streamCall, error) {
	s.received = wire.ClearSlice(s.received)
	timeout := shortTimeout
	err := s.RecvMsg(&wire.Frame{OnMessage: func(encoded []byte) error {
		c := streamCallPool.Get().(*streamCall)
		s.received = append(s.received, c)
		return c.decodeRequest(encoded, func(bytes int64) *pb.Error {
			if memory := s.session.Memory(); !memory.Request.Add(s.ctx, bytes, timeout) {
				timeout = 0 // The rest of the frame does not wait again.
				return api.NewMemoryRejection(memory.Account.Requests, "requests")
			}
			return nil
		})
	}})
	return s.received, err
}

func (s *stream) startCalls(ctx context.Context, calls []*streamCall, sendReply func(*streamCall)) {
	if s.queueReply == nil {
		s.queueReply = sendReply
	}
	startTime := api.ReadUptime()
	for _, c := range calls {
		c.Begin(ctx, s.session, startTime, &s.readBatch)
		c.stream = s
		if s.conn.inFlight.Add(c.weight) > MaxCallsInFlight {
			c.Fail(api.NewOverloadError(MaxCallsInFlight, "calls are in flight on this connection"))
		} else if c.rejection != nil {
			c.Fail(c.rejection)
		} else if err := c.Start(&c.request); err != nil {
			c.Fail(err)
		}
	}
	s.readBatch.Serve()
}

func (s *stream) sendFrame(calls []*streamCall) error {
	frame := &s.frame
	frame.NowMs, frame.Nodes = s.service.NowMs(), uint32(len(s.service.Directory().Layout.Nodes))
	var reservedBytes int64
	for _, c := range calls {
		frame.Replies = append(frame.Replies, c.reply)
		reservedBytes += c.reservedBytes
	}
	err := s.SendMsg(frame)
	s.session.Memory().Request.Subtract(reservedBytes)
	frame.Replies = wire.ClearSlice(frame.Replies)
	for _, c := range calls {
		c.returnToPool()
	}
	return err
}

func (s *storeService) addStream(remote netip.AddrPort) (conn *connection, removeStream func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if conn = s.connections[remote]; conn == nil {
		conn = &connection{}
		s.connections[remote] = conn
	}
	conn.streams++
	return conn, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if conn.streams--; conn.streams == 0 {
			delete(s.connections, remote)
		}
	}
}
