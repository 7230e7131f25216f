package api

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/routing"
)

// LimitPolicy says which limits a data-store call spends.
type LimitPolicy uint8

const (
	// Budgeted calls spend the experience budgets.
	Budgeted LimitPolicy = iota
	// V1 calls spend the flat limits of Open Cloud's v1 routes instead.
	V1
	// Browsing calls only read, and are neither limited nor charted. They need pb.PermitBrowse too.
	Browsing
)

// selectBudget returns what is spent in place of a call's own budget.
func (t LimitPolicy) selectBudget(budget pb.DataBudget) pb.DataBudget {
	if t != V1 {
		return budget
	}
	switch budget {
	case pb.DataBudget_STANDARD_READ, pb.DataBudget_STANDARD_LIST:
		return pb.DataBudget_V1_STANDARD_READ
	case pb.DataBudget_STANDARD_WRITE, pb.DataBudget_STANDARD_REMOVE:
		return pb.DataBudget_V1_STANDARD_WRITE
	case pb.DataBudget_ORDERED_READ, pb.DataBudget_ORDERED_LIST:
		return pb.DataBudget_V1_ORDERED_READ
	case pb.DataBudget_ORDERED_WRITE, pb.DataBudget_ORDERED_REMOVE:
		return pb.DataBudget_V1_ORDERED_WRITE
	default:
		return budget
	}
}

// DoData makes one data-store call and waits for its reply. It may change the request.
func (s *Session) DoData(ctx context.Context, request *pb.DataCall, policy LimitPolicy) (*pb.DataReply, *pb.Error) {
	m, arguments := method.UnwrapData(request)
	if m == nil {
		return nil, pb.Invalidf("the call holds no data-store request that this node knows")
	}
	reply := s.startAndWait(ctx, func(c *Call) *pb.Error { return c.startData(m, dataHandlers[m], request, arguments, policy) })
	return reply.GetData(), reply.GetError()
}

// GetDataQuota returns the size of a universe's budget under policy, and this node's estimate of what is left of it.
func (s *Service) GetDataQuota(id int64, budget pb.DataBudget, policy LimitPolicy) (quota, remaining int64, resetIn time.Duration) {
	budget = policy.selectBudget(budget)
	u, ok := s.cfg.Routes.Table().Universes[id]
	if !ok || budget == pb.DataBudget_NO_BUDGET {
		return 0, 0, 0
	}
	rules := u.Rules[pb.Scope_LIVE].Data
	remaining, resetIn = s.cfg.Limiter.RemainingData(id, budget, rules)
	return rules.Budgets[budget], remaining, resetIn
}

// dataCall is a call on a data store. Its Op is c.op, and the rest of that is data.
type dataCall struct {
	*Call
	request *pb.DataCall
	handler dataHandler
	key     *routing.APIKey
	data    peerv1.DataOp
}

// startData is Start for a data-store call, which unwraps to m and arguments. It checks access, then arguments, and
// only then existence, so that a key learns nothing of what it may not see.
func (c *Call) startData(m *method.Descriptor, handler dataHandler, request *pb.DataCall, arguments proto.Message, policy LimitPolicy) *pb.Error {
	c.method = m
	d := &dataCall{Call: c, request: request, handler: handler}
	op, target := &c.op, m.GetDataTarget(arguments)
	op.Universe, op.Kind, op.Name, op.Key, op.Data = target.Universe, c.method.Kind, target.Store, target.Key, &d.data
	d.data.Action, d.data.Scope, d.data.Budget = handler.action, target.Scope, policy.selectBudget(c.method.Budget)
	c.outcome.Space = op.Space()
	if policy == Browsing {
		op.Billing = peerv1.Op_FREE
	} else {
		c.outcome.Method = m
	}
	if err := d.authorizeCall(policy); err != nil {
		return err
	}
	if policy != Browsing && c.service.cfg.Dev.HasFaults() {
		if err := c.applyFaults(arguments, d.data.Budget.Status()); err != nil {
			return err
		}
	}
	if id := c.method.WriteIDField(arguments); id != nil {
		if err := c.setWriteID(*id); err != nil {
			return err
		}
	}
	if c.method.Writes {
		c.prepareOp(peerv1.Verb_DATA_WRITE)
	} else {
		c.prepareOp(peerv1.Verb_DATA_READ)
	}
	if bytes := int64(request.SizeVT()); bytes > maxInlineBytes {
		return d.startLargeRequest(bytes)
	}
	d.validateAndStart()
	return nil
}

func (d *dataCall) validateAndStart() {
	err := d.request.Clean(d.universe.DataSizes, d.service.NowMs())
	if err == nil {
		err = d.table.Directory.Layout.CheckMigrated()
	}
	if err == nil {
		err = d.handler.start(d)
	}
	if err != nil {
		d.Fail(err)
	}
}

// submitOp sends the call's Op, and finishes the call with buildReply's reply if the Op succeeds. NOT_FOUND counts
// as success, except for a set.
func (d *dataCall) submitOp(buildReply func(*peerv1.DataResult) *pb.DataReply) {
	d.session.sender.Send(d.ctx, &d.op, func(result *peerv1.Result) { d.finishDataCall(result, buildReply) })
}

func (d *dataCall) finishDataCall(result *peerv1.Result, buildReply func(*peerv1.DataResult) *pb.DataReply) {
	if result.Code == peerv1.Code_NOT_FOUND && d.data.Action != peerv1.DataOp_SET {
		result.Code = peerv1.Code_OK
	}
	d.finishWithResult(result, func(_ *Call, result *peerv1.Result) *pb.Reply { return wrapDataReply(buildReply(result.Data)) })
}

// runSteps finishes the call with the outcome of several Ops, for which it takes a goroutine.
func (d *dataCall) runSteps(steps func() (*pb.DataReply, *pb.Error)) {
	d.service.cfg.Tasks.Go(func() {
		if reply, err := steps(); err != nil {
			d.Fail(err)
		} else {
			d.finishCall(wrapDataReply(reply))
		}
	})
}

func wrapDataReply(reply *pb.DataReply) *pb.Reply {
	return &pb.Reply{Response: &pb.Reply_Data{Data: reply}}
}
