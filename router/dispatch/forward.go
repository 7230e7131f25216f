package dispatch

import (
	"context"
	"errors"
	"maps"
	"sync"

	"google.golang.org/grpc"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/admission"
)

type opPipe = wire.Pipe[*peerv1.Op, *peerv1.Result]

// forwarder forwards Ops to other nodes, many to a frame.
type forwarder struct {
	pool *wire.Pool

	mu    sync.Mutex
	pipes map[string]*opPipe
}

func newForwarder(dial []grpc.DialOption) *forwarder {
	return &forwarder{pool: wire.NewPool(dial...), pipes: map[string]*opPipe{}}
}

func (f *forwarder) forwardOp(node string, op *peerv1.Op, done func(*peerv1.Result)) {
	pipe, err := f.getPipe(node)
	if err != nil {
		done(&peerv1.Result{Code: peerv1.Code_NOT_LEADER})
		return
	}
	pipe.Send(op, func(result *peerv1.Result, err error) {
		switch {
		case err == nil:
			done(result)
		case errors.Is(err, wire.ErrNotSent):
			done(&peerv1.Result{Code: peerv1.Code_NOT_LEADER})
		default:
			done(&peerv1.Result{Code: peerv1.Code_INTERRUPTED})
		}
	})
}

func (f *forwarder) getPipe(node string) (*opPipe, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if pipe, ok := f.pipes[node]; ok {
		return pipe, nil
	}
	conn, err := f.pool.Conn(node)
	if err != nil {
		return nil, err
	}
	f.pipes[node] = wire.NewPipe(conn, func(ctx context.Context) (wire.Link[*peerv1.Op, *peerv1.Result], error) {
		stream, err := peerv1.NewRouterClient(conn).Forward(ctx)
		var results []*peerv1.Result
		decoder := &wire.Frame{OnMessage: func(encoded []byte) error {
			results = append(results, new(peerv1.Result))
			return wire.Unmarshal(encoded, results[len(results)-1])
		}}
		return wire.Link[*peerv1.Op, *peerv1.Result]{
			Send: func(ops []*peerv1.Op) error { return stream.Send(&peerv1.OpFrame{Ops: ops}) },
			Recv: func() ([]*peerv1.Result, error) {
				results = wire.ClearSlice(results)
				err := stream.RecvMsg(decoder)
				return results, err
			},
		}, err
	})
	return f.pipes[node], nil
}

func (f *forwarder) close() {
	f.pool.Close() // From here on, no pipe is added.
	f.mu.Lock()
	pipes := maps.Clone(f.pipes)
	f.mu.Unlock()
	for _, pipe := range pipes {
		pipe.Close()
	}
}

// forwardService is the leader's side of a peer's pipe.
type forwardService struct {
	peerv1.UnimplementedRouterServer
	admission *admission.Controller
}

func (s forwardService) Forward(stream peerv1.Router_ForwardServer) error {
	var ops []*peerv1.Op
	decoder := &wire.Frame{OnMessage: func(encoded []byte) error {
		ops = append(ops, new(peerv1.Op))
		return wire.Unmarshal(encoded, ops[len(ops)-1])
	}}
	link := wire.Link[*peerv1.Result, *peerv1.Op]{
		Send: func(results []*peerv1.Result) error { return stream.Send(&peerv1.ResultFrame{Results: results}) },
		Recv: func() ([]*peerv1.Op, error) {
			ops = wire.ClearSlice(ops)
			err := stream.RecvMsg(decoder)
			return ops, err
		},
		IsPeerAPipe: true,
	}
	var batch admission.ReadBatch
	return wire.Serve(stream.Context(), link, func(_ context.Context, ops []*peerv1.Op, sendReply func(*peerv1.Result)) {
		for _, op := range ops {
			done := func(result *peerv1.Result) {
				result.Id = op.Id
				sendReply(result)
			}
			if op.Verb == peerv1.Verb_GET {
				batch.Add(s.admission, op, new(peerv1.GetResultBuffer), done)
			} else {
				s.admission.Execute(op, done)
			}
		}
		batch.Serve()
	}, wire.StallTimeout)
}
