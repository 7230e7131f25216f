package game

import (
	"github.com/playshard/playshard/internal/datacall"
	"github.com/playshard/playshard/internal/ratelimit"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (op *Operation) beginDataCall() {
	if op.data == nil {
		op.data = &datacall.Call{}
	}
	op.isBudgeted, op.sent = true, op.Request
	options := datacall.Options{IsUpdate: op.Transform != nil, SkipCache: op.SkipCache}
	if step := op.data.Begin(op.server.getDataServer(), op.Request.GetData(), options); step != datacall.Done {
		op.takeDataStep(step, nil)
		return
	}
	op.server.game.After(0, func() { op.Finish(&pb.Reply{Response: &pb.Reply_Data{Data: op.data.Reply}}) })
}

// takeDataStep does what op.data asks for. reply is the outcome of the step before, if that had one.
func (op *Operation) takeDataStep(step datacall.Step, reply *pb.Reply) {
	switch g := op.server.game; step {
	case datacall.Admit:
		op.requestBudget()
	case datacall.Send:
		op.sendRequest(op.sent)
	case datacall.Transform:
		if op.sent = op.Transform(reply); op.sent == nil {
			op.Finish(reply)
		} else {
			op.takeDataStep(op.data.Commit(op.sent.GetData()), nil)
		}
	case datacall.Backoff:
		op.sent, op.Sample.Conflicts = op.Request, op.data.ConflictCount
		g.After(op.data.GetBackoff(g.jitter.Float64()), func() { op.takeDataStep(op.data.Retry(), nil) })
	case datacall.Done:
		op.Finish(reply)
	}
}

func (op *Operation) requestBudget() {
	g, request := op.server.game, &op.data.Admission
	if g.cfg.OnBudgetRequest != nil {
		g.cfg.OnBudgetRequest(op.server, op.Site, request.Bucket, request.Cost)
	}
	deferDecision := func(err error) { g.After(0, func() { op.handleDecision(err) }) }
	switch queued, err := op.server.Limiter().Submit(*request, deferDecision); {
	case err != nil:
		deferDecision(err)
	case !queued:
		op.handleDecision(nil)
	}
}

func (op *Operation) handleDecision(rejection error) {
	if rejection != nil && op.server.isClosed {
		op.release()
		return
	}
	var reply *pb.Reply
	if request := &op.data.Admission; rejection != nil {
		op.Sample.Bucket = request.Bucket
		reply = pb.Failed(&pb.Error{
			Status: pb.Status_RequestThrottled, Message: "not sent: " + rejection.Error(),
			Limit: int64(ratelimit.DefaultRates[request.Bucket].PerMinute(op.server.players)), Structure: request.Store, Key: request.Key,
		})
	}
	op.takeDataStep(op.data.HandleAdmission(rejection), reply)
}
