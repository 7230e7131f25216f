// Package dispatch takes Ops to the leaders of their partitions. It executes an Op on this node or
// forwards it, and sends it again until a leader responds.
package dispatch

import (
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/admission"
	"github.com/playshard/playshard/router/routing"
)

// Config is what a Dispatcher depends on.
type Config struct {
	Node      string
	Routes    *routing.Routes
	Admission *admission.Controller
	// Dial reaches peers by node name.
	Dial  []grpc.DialOption
	Clock *clustertime.Clock
	// Tasks runs the retries.
	Tasks *concurrency.Tasks
}

// Dispatcher is safe for concurrent use.
type Dispatcher struct {
	cfg Config
	// Data stores have connections of their own, so that large values delay no memory-store call.
	memoryForwarder, dataForwarder *forwarder
}

// New returns a Dispatcher, which the caller must Close.
func New(cfg Config) *Dispatcher {
	return &Dispatcher{cfg: cfg, memoryForwarder: newForwarder(cfg.Dial), dataForwarder: newForwarder(cfg.Dial)}
}

// Register adds the service to which other nodes forward Ops.
func (d *Dispatcher) Register(server grpc.ServiceRegistrar) {
	peerv1.RegisterRouterServer(server, forwardService{admission: d.cfg.Admission})
}

// Close fails the Ops that are being forwarded.
func (d *Dispatcher) Close() {
	d.memoryForwarder.close()
	d.dataForwarder.close()
}

// NewSender returns a Sender that looks for a leader for at most retryTimeout.
func (d *Dispatcher) NewSender(retryTimeout time.Duration) Sender { return Sender{d, retryTimeout} }

// Run sends op to the leader of its partition, and waits for the result. A failure to find a
// leader is REJECTED. op must not be changed afterwards if ctx has ended.
func (d *Dispatcher) Run(ctx context.Context, op *peerv1.Op) *peerv1.Result {
	return d.NewSender(RetryTimeout).Run(ctx, op)
}

// SendOnce sends op to the likely leader of its partition, without retries, and calls done exactly once.
func (d *Dispatcher) SendOnce(op *peerv1.Op, done func(*peerv1.Result)) { d.sendVia(op, "", done) }

// sendVia is SendOnce, to the node in hint if that names another than this one.
func (d *Dispatcher) sendVia(op *peerv1.Op, hint string, done func(*peerv1.Result)) {
	if isUndated(op) { // It cannot be dated again once an attempt has been interrupted.
		done(&peerv1.Result{Code: peerv1.Code_NOT_LEADER})
		return
	}
	index := d.cfg.Routes.Table().FindGroup(op)
	leader := d.cfg.Routes.FindLeader(index)
	if leader == d.cfg.Node && d.cfg.Routes.IsLeader(index) {
		d.cfg.Admission.Execute(op, done)
		return
	}
	if hint != "" && hint != d.cfg.Node {
		leader = hint
	}
	onResult := func(result *peerv1.Result) {
		if hasMissedLeader(result) {
			d.cfg.Routes.RecordMiss(index, leader, result.Leader)
		} else {
			result.Leader = leader
		}
		done(result)
	}
	switch {
	case leader == d.cfg.Node:
		onResult(&peerv1.Result{Code: peerv1.Code_NOT_LEADER})
	case op.Data != nil || op.Move != nil:
		d.dataForwarder.forwardOp(leader, op, onResult)
	default:
		d.memoryForwarder.forwardOp(leader, op, onResult)
	}
}

// DateWrite makes now the time of op's first attempt, or leaves it undated if the cluster time is not known yet.
func (d *Dispatcher) DateWrite(op *peerv1.Op) {
	if op.FirstAttemptMs, op.RouterDated = 0, true; d.cfg.Clock.IsSet() {
		op.FirstAttemptMs = d.cfg.Clock.Now().UnixMilli()
	}
}

func isUndated(op *peerv1.Op) bool { return op.RouterDated && op.FirstAttemptMs == 0 }

// waitToRetry reports whether delay passed, or table was replaced, before ctx ended or the node began to stop.
func (d *Dispatcher) waitToRetry(ctx context.Context, delay time.Duration, table *routing.Table) bool {
	select {
	case <-time.After(delay):
	case <-table.Replaced:
	case <-ctx.Done():
	}
	return ctx.Err() == nil && d.cfg.Tasks.Context().Err() == nil
}

// NewStoppingError returns the error of a call that a stopping node does not finish.
func NewStoppingError() *pb.Error { return pb.Unavailablef("the node is stopping") }

// NewStaleWriteError returns the error for the code STALE.
func NewStaleWriteError() *pb.Error {
	return pb.Errorf(pb.Status_InternalError, pb.Cause_STALE_WRITE,
		"the write id is already acknowledged, or its first attempt is not within %s of the cluster's time", peerv1.WriteRetention)
}
