package client

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

const (
	handshakeTimeout = 5 * time.Second
	// The bounds of the backoff between two handshakes.
	minHandshakeDelay = 100 * time.Millisecond
	maxHandshakeDelay = 2 * time.Second
)

// endpoint is one address. It gets no calls until a background handshake has confirmed that it belongs to our
// cluster, so no call waits for an unreachable address.
type endpoint struct {
	nodes            *clusterView
	addr             string
	seed             bool // It comes from Config.Addrs.
	conn             *grpc.ClientConn
	pipe             *wire.Pipe[*pb.Call, *pb.Reply]
	up               atomic.Bool
	refreshRequested chan struct{} // Triggers a handshake.
	health           *healthContext
	// Data stores have a stream of their own, so that no memory-store call waits behind a 4 MB value.
	dataPipe *wire.Pipe[*pb.Call, *pb.Reply]

	ctx    context.Context
	cancel context.CancelFunc
}

func newEndpoint(n *clusterView, addr string, seed bool) (*endpoint, error) {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return nil, err
	}
	conn, err := n.dialAddress(addr, seed)
	if err != nil {
		return nil, err
	}
	e := &endpoint{nodes: n, addr: addr, seed: seed, conn: conn, refreshRequested: make(chan struct{}, 1), health: newHealthContext()}
	e.ctx, e.cancel = context.WithCancel(n.ctx)
	e.pipe, e.dataPipe = wire.NewPipe(conn, e.openStream), wire.NewPipe(conn, e.openStream)
	n.running.Go(func() {
		e.runHealthChecks()
		e.pipe.Close()
		e.dataPipe.Close()
		_ = conn.Close() // It fails only if it is closed already.
	})
	return e, nil
}

// startHandshakeLoop runs a handshake now, and again after each requestRefresh or failure. It sends the first
// outcome to first, unless that is nil.
func (e *endpoint) startHandshakeLoop(first chan<- error) {
	e.nodes.running.Go(func() {
		delays := backoff{minDelay: minHandshakeDelay, maxDelay: maxHandshakeDelay, lastDelay: minHandshakeDelay}
		for e.ctx.Err() == nil {
			err := e.runHandshake(e.ctx)
			if first != nil {
				first <- err
				first = nil
			}
			if err == nil {
				delays.reset()
			}
			waitForChannel(e.ctx, time.After(delays.nextDelay()))
			waitForChannel(e.ctx, e.refreshRequested)
		}
	})
}

// runHandshake fetches the placement and the cluster time, and marks the endpoint as up or down.
func (e *endpoint) runHandshake(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	placement, err := pb.NewMemoryStoreClient(e.conn).GetPlacement(ctx, &pb.GetPlacementRequest{Universe: e.nodes.cfg.Universe})
	if err == nil {
		err = e.nodes.applyPlacement(e, placement)
	}
	if err == nil {
		e.up.Store(true)
		return nil
	}
	e.markDown()
	if !e.seed {
		// A rejection may come from another cluster, so it is not reported as the call's result.
		return pb.Unavailablef("%s: %s", e.addr, pb.ErrorFrom(err).Message)
	}
	return err
}

func (e *endpoint) requestRefresh() { notifyChannel(e.refreshRequested) }

// markDown excludes the endpoint from routing until the next handshake succeeds.
func (e *endpoint) markDown() {
	e.up.Store(false)
	e.health.cancelWatches()
	e.requestRefresh()
}

func (e *endpoint) close() {
	e.up.Store(false)
	e.cancel()
}

// openStream runs a handshake before each stream, because an address may be reassigned between two connections.
func (e *endpoint) openStream(ctx context.Context) (wire.Link[*pb.Call, *pb.Reply], error) {
	var link wire.Link[*pb.Call, *pb.Reply]
	if err := e.runHandshake(ctx); err != nil {
		return link, err
	}
	var stream wire.FrameStream
	if conn, err := e.openFramedConn(ctx); err == nil {
		stream, link.WaitForFrame = framedStream{conn}, conn.WaitForMessage
	} else if stream, err = pb.NewMemoryStoreClient(e.conn).Stream(ctx); err != nil {
		return link, err
	}
	var outgoing pb.CallFrame
	link.Send = func(calls []*pb.Call) error {
		outgoing.Calls = calls
		return stream.SendMsg(&outgoing)
	}
	var frame pb.ReplyFrame
	var units int64
	decoder := &wire.Frame{OtherFields: &frame, OnMessage: func(encoded []byte) error {
		reply, err := decodeReply(encoded)
		frame.Replies = append(frame.Replies, reply)
		units += int64(reply.Units())
		return err
	}}
	link.Recv = func() ([]*pb.Reply, error) {
		clear(frame.Replies)
		frame.Replies, units = frame.Replies[:0], 0
		if err := stream.RecvMsg(decoder); err != nil {
			e.markDown()
			return nil, err
		}
		e.nodes.units.Add(units)
		e.nodes.clock.recordTime(frame.NowMs)
		if int(frame.Nodes) > len(e.nodes.routes.Load().byName) {
			e.requestRefresh() // A new node must be known before the old ones fail.
		}
		return frame.Replies, nil
	}
	return link, nil
}
