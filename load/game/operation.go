package game

import (
	"cmp"

	"github.com/playshard/playshard/internal/datacall"
	"github.com/playshard/playshard/internal/ratelimit"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Operation is a Call in progress. Finish returns it to a pool, so no code uses it afterwards.
type Operation struct {
	Call
	Sample Sample

	server  *Server
	onReply func(*pb.Reply) // The method handleReply, bound once.
	// sent is the request that is queued or in flight: Request, or the commit of an update.
	sent *pb.Call

	// isBudgeted means that data decides the steps: this is a data-store call, and not a direct one.
	isBudgeted bool
	data       *datacall.Call
}

// Finish records the call and passes reply to its caller.
func (op *Operation) Finish(reply *pb.Reply) {
	g, done := op.server.game, op.Done
	op.Sample.End, op.Sample.Error = g.Now(), reply.GetError()
	for _, result := range reply.GetMulti().GetResults() { // A batch counts under its first failed key, as in the charts.
		op.Sample.Error = cmp.Or(op.Sample.Error, result.Error)
	}
	g.cfg.Record(&op.Sample)
	op.release()
	done(reply)
}

func (op *Operation) release() {
	g := op.server.game
	if op.isBudgeted {
		op.data.Close()
	}
	g.inFlight--
	g.freeOperations = append(g.freeOperations, op)
}

func (op *Operation) begin() {
	if !op.Direct && op.Request.GetData() != nil {
		op.beginDataCall()
		return
	}
	if op.Transform != nil {
		if get, ok := op.Request.RequestMessage().(*pb.GetRequest); ok {
			get.ForUpdate = true
		}
	}
	op.sendRequest(op.Request)
}

func (op *Operation) sendRequest(request *pb.Call) {
	s, g := op.server, op.server.game
	if s.isClosed {
		op.release()
		return
	}
	if s.Throttles != nil && !s.Throttles.IsEmpty() {
		if rejection := s.Throttles.CheckCall(request, ratelimit.UnknownPartition, g.WallTime()); rejection != nil {
			g.After(0, func() { op.Finish(pb.Failed(rejection)) })
			return
		}
	}
	op.sent = request
	g.cfg.Backend.Send(op.Site, request, op.onReply)
}

func (op *Operation) handleReply(reply *pb.Reply) {
	if reply.GetData() != nil {
		op.Sample.Units++
	} else {
		op.Sample.Units += reply.Units()
	}
	err := reply.GetError()
	if throttles := op.server.Throttles; throttles != nil && err != nil && err.Throttled() {
		throttles.RecordRejection(op.sent, ratelimit.UnknownPartition, err.CloneVT(), op.server.game.WallTime())
	}
	switch {
	case op.isBudgeted:
		op.takeDataStep(op.data.HandleReply(reply.GetData(), err), reply)
	case op.Transform == nil:
		op.Finish(reply)
	case err == nil && op.sent == op.Request:
		op.commitUpdate(reply)
	case err.GetStatus() == pb.Status_DataUpdateConflict && !err.OutcomeUnknown:
		op.retryUpdate()
	default:
		op.Finish(reply)
	}
}

// commitUpdate sends the transform's set, on the condition that the item is still as read.
func (op *Operation) commitUpdate(read *pb.Reply) {
	commit := op.Transform(read)
	if commit == nil {
		op.Finish(read)
		return
	}
	if set, ok := commit.RequestMessage().(*pb.SetRequest); ok {
		set.Update, set.IfVersion = pb.SetRequest_COMMIT, new(read.GetGet().GetItem().GetVersion())
	} else {
		datacall.SetCondition(commit.GetData(), read.GetData())
	}
	op.sendRequest(commit)
}

func (op *Operation) retryUpdate() {
	op.Sample.Conflicts++
	if get, ok := op.Request.RequestMessage().(*pb.GetRequest); ok && op.Sample.Conflicts == ratelimit.MaxUpdateAttempts {
		op.Finish(pb.Failed(ratelimit.NewUpdateConflictError(get.Name, get.Key)))
		return
	}
	g := op.server.game
	g.After(ratelimit.GetConflictBackoff(op.Sample.Conflicts, g.jitter.Float64()), func() { op.sendRequest(op.Request) })
}
