package api

import (
	"context"
	"math"
	"time"

	"github.com/playshard/playshard/node/devstate"
	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/admission"
	"github.com/playshard/playshard/router/dispatch"
	"github.com/playshard/playshard/router/routing"
)

// Do makes one call and waits for its reply.
func (s *Session) Do(ctx context.Context, request *pb.Call) *pb.Reply {
	return s.startAndWait(ctx, func(c *Call) *pb.Error { return c.Start(request) })
}

func (s *Session) startAndWait(ctx context.Context, start func(*Call) *pb.Error) *pb.Reply {
	replies := make(chan *pb.Reply, 1)
	c := new(Call)
	c.Init(func(reply *pb.Reply) { replies <- reply })
	c.Begin(ctx, s, ReadUptime(), nil)
	if err := start(c); err != nil {
		c.Fail(err)
	}
	if c.writes {
		s.memory.wrote.Store(true)
	}
	if len(replies) > 0 {
		return <-replies // A read under the lease has its reply by now, and a select is not free.
	}
	select {
	case reply := <-replies:
		return reply
	case <-ctx.Done():
		err := pb.ErrorFrom(context.Cause(ctx)).CloneVT()
		err.OutcomeUnknown = c.writes
		return pb.Failed(err)
	}
}

// Call is one request at the node that it entered by.
//
// Ownership: the caller of Begin owns it until Start returns nil. From then on it belongs to whichever
// goroutine has its result, until sendReply returns it to the caller. The reply may point into the call, so it is
// valid only until Reset.
type Call struct {
	session   *Session
	service   *Service
	table     *routing.Table
	ctx       context.Context
	sendReply func(*pb.Reply)
	onResult  func(*peerv1.Result) // The method handleResult, bound once.
	startTime time.Duration
	readBatch *admission.ReadBatch // The batch of the call's frame, if any. Only Start may use it.

	method        *method.Descriptor
	universe      *routing.Universe
	op            peerv1.Op
	writes        bool
	writeID       wire.WriteID // Set if the router supplied the write id.
	reservedBytes int64        // In the session's replyLimiter.
	outcome       Outcome
	waited        bool   // Time spent waiting for queue items is not latency.
	observedUnits uint32 // The units of earlier attempts, which the observer has already counted.
	buildReply    func(*Call, *peerv1.Result) *pb.Reply
	faultEffect   *devstate.Effect // Set if an injected fault changes the reply.
	replies       commonReplies
	keys          *keyCalls // Set once a call on many keys has sent their Ops.
}

// Init sets the function that receives the call's reply. It must not block.
func (c *Call) Init(sendReply func(*pb.Reply)) { c.sendReply, c.onResult = sendReply, c.handleResult }

// Reset prepares the call for another request once its reply has been sent, and reports whether it could.
// It cannot if a goroutine, a group or a forwarder may still refer to the call.
func (c *Call) Reset() bool {
	if c.buildReply == nil && c.keys == nil || c.service.cfg.Tasks.Context().Err() != nil {
		return false
	}
	if c.keys != nil {
		c.keys.returnToPool()
	}
	*c = Call{sendReply: c.sendReply, onResult: c.onResult}
	return true
}

// Begin binds the call to a session. startTime is a result of ReadUptime. If batch is not nil, Start may add a get
// to it, and the caller must then serve the batch.
func (c *Call) Begin(ctx context.Context, s *Session, startTime time.Duration, batch *admission.ReadBatch) {
	c.readBatch = batch
	c.session, c.service, c.table, c.ctx, c.startTime = s, s.service, s.service.cfg.Routes.Table(), ctx, startTime
}

// Start returns the error that rejects request, or returns nil and guarantees that the call finishes, now or
// later. It does not block.
func (c *Call) Start(request *pb.Call) *pb.Error {
	m, arguments := method.Unwrap(request)
	switch {
	case m == nil:
		return pb.Invalidf("the call holds no request that this node knows")
	case m.Family == method.DataStore:
		return c.startData(m, dataHandlers[m], request.GetData(), arguments, Budgeted)
	}
	c.method, c.outcome.Method = m, m
	if c.service.cfg.Dev.HasFaults() {
		if err := c.applyMemoryFaults(arguments); err != nil {
			return err
		}
	}
	return memoryHandlers[m.Index](c, arguments)
}

// authorizeMethod is authorizeStructure with the kind and the permission of the call's method.
func (c *Call) authorizeMethod(r method.StructureRequest) *pb.Error {
	return c.authorizeStructure(r, c.method.Kind, c.method.Permission)
}

// authorizeStructure checks access to a structure, then its name, and sets both in the call's Op.
func (c *Call) authorizeStructure(r method.StructureRequest, kind pb.Kind, permission pb.Permission) (err *pb.Error) {
	op := &c.op
	op.Universe, op.Scope, op.Kind, op.Name = r.GetUniverse(), r.GetScope(), kind, r.GetName()
	c.outcome.Space = op.Space()
	if c.universe, err = c.session.authorizeUniverse(c.table, op.Universe, permission); err != nil {
		return err
	}
	if err := checkScope(op.Scope); err != nil {
		return err
	}
	return checkName(op.Name, c.universe.Limits)
}

// sendWrite is sendOp for a write, with the caller's write id if it has one.
func (c *Call) sendWrite(verb peerv1.Verb, id *pb.WriteId, buildReply func(*Call, *peerv1.Result) *pb.Reply) *pb.Error {
	if err := c.setWriteID(id); err != nil {
		return err
	}
	c.sendOp(verb, buildReply)
	return nil
}

// sendOp routes the call's Op by its key, and finishes the call with buildReply's reply if the Op succeeds. The
// call must not be used afterwards: it may already serve another request.
func (c *Call) sendOp(verb peerv1.Verb, buildReply func(*Call, *peerv1.Result) *pb.Reply) {
	c.prepareOp(verb)
	c.buildReply = buildReply
	switch {
	case !c.isLocal():
		c.dispatchOp(func(result *peerv1.Result) { c.finishWithResult(result, buildReply) })
	case verb == peerv1.Verb_GET && c.readBatch != nil:
		c.readBatch.Add(c.service.cfg.Admission, &c.op, &c.replies.getBuffer, c.onResult)
	default:
		c.service.cfg.Admission.Execute(&c.op, c.onResult)
	}
}

func (c *Call) isLocal() bool { return c.service.cfg.Routes.IsPartitionLeader(c.op.Partition) }

// handleResult takes the result of a first attempt on this node.
func (c *Call) handleResult(result *peerv1.Result) {
	if dispatch.NeedsRetry(&c.op, result) {
		c.service.cfg.Tasks.Go(func() { c.finishWithResult(c.session.sender.Retry(c.ctx, &c.op, result), c.buildReply) })
	} else {
		c.finishWithResult(result, c.buildReply)
	}
}

// dispatchOp sends the prepared Op. A read that may wait reserves no reply bytes: it would hold them for too long,
// and it only returns items that no other caller gets.
func (c *Call) dispatchOp(done func(*peerv1.Result)) {
	op, items := &c.op, int(c.op.Count)
	if op.Verb == peerv1.Verb_GET || op.Merge != nil {
		items = 1
	}
	if items == 0 || op.WaitMs != 0 || c.isLocal() {
		c.session.sender.Send(c.ctx, op, done)
	} else {
		c.reserveReplyItems(items, func() { c.session.sender.Send(c.ctx, op, done) })
	}
}

// prepareOp sets the Op's verb and partition, and gives a write an id if it has none.
func (c *Call) prepareOp(verb peerv1.Verb) {
	op := &c.op
	op.Verb = verb
	op.Partition = c.table.FindPartition(op, op.Key)
	c.writes = op.Writes()
	if !c.writes || op.Client != 0 || c.service.cfg.OmitWriteIDs {
		return
	}
	if op.WaitMs != 0 {
		c.writeID = c.service.writeIDs.BeginWaiting()
	} else {
		c.writeID = c.service.writeIDs.Begin(int(c.table.GroupOf[op.Partition]))
	}
	op.Client, op.Sequence, op.Floor = c.writeID.Client, c.writeID.Sequence, c.writeID.Floor
	c.service.cfg.Dispatcher.DateWrite(op)
}

// undatedMs as a write id's first_attempt_ms tells the router to set that time.
const undatedMs = math.MinInt64

// setWriteID takes the caller's write id, if it sent one.
func (c *Call) setWriteID(id *pb.WriteId) *pb.Error {
	switch {
	case id == nil:
		return nil
	case id.Client == 0:
		return pb.Invalidf("write_id.client must not be zero")
	case id.Sequence <= id.Floor:
		return pb.Invalidf("write_id.sequence must be above write_id.floor, but they are %d and %d", id.Sequence, id.Floor)
	}
	c.op.Client, c.op.Sequence, c.op.Floor, c.op.FirstAttemptMs = id.Client, id.Sequence, id.Floor, id.FirstAttemptMs
	if id.FirstAttemptMs == undatedMs {
		c.service.cfg.Dispatcher.DateWrite(&c.op)
	}
	return nil
}

func (c *Call) finishWithResult(result *peerv1.Result, buildReply func(*Call, *peerv1.Result) *pb.Reply) {
	var reply *pb.Reply
	if err := convertResultToError(&c.op, result); err != nil {
		reply = pb.Failed(err)
	} else {
		reply = buildReply(c, result)
	}
	reply.Leader = result.Leader
	c.finishCall(reply)
}

// Fail finishes the call with err.
func (c *Call) Fail(err *pb.Error) { c.finishCall(pb.Failed(err)) }

func (c *Call) finishCall(reply *pb.Reply) {
	if c.faultEffect != nil {
		c.finishWithFault(reply)
		return
	}
	if c.writeID.Client != 0 {
		c.service.writeIDs.End(c.writeID)
	}
	if c.reservedBytes > 0 {
		c.getReplyLimiter().releaseUnused(c.reservedBytes, reply)
	}
	if c.service.cfg.Observer != nil {
		c.observeReply(reply)
	}
	c.sendReply(reply)
}

func (c *Call) observeReply(reply *pb.Reply) {
	if err := reply.GetError(); err != nil {
		c.outcome.Status, c.outcome.Cause, c.outcome.Partial = err.Status, err.Cause, false
	}
	c.outcome.Units = reply.Units() - c.observedUnits
	if !c.waited {
		c.outcome.Latency = ReadUptime() - c.startTime
	}
	c.observeOutcome(c.outcome)
}

// observeOutcome leaves out spaces that do not exist, so that callers cannot make the charts grow.
func (c *Call) observeOutcome(outcome Outcome) {
	u := c.universe
	if u == nil {
		u = c.table.Universes[outcome.Space.Universe]
	}
	if c.service.cfg.Observer != nil && outcome.Method != nil && outcome.Method.HistoryID != 0 && u != nil && checkScope(outcome.Space.Scope) == nil {
		outcome.Universe = u.Source
		c.service.cfg.Observer.Called(outcome)
	}
}

func buildDoneReply(_ *Call, result *peerv1.Result) *pb.Reply {
	return &pb.Reply{Response: &pb.Reply_Done{Done: &pb.Done{Units: result.Units}}}
}

func (c *Call) getSize(r *pb.SizeRequest) *pb.Error {
	if err := c.authorizeMethod(r); err != nil {
		return err
	}
	c.op.ExcludeInvisible = r.ExcludeInvisible
	c.sendOp(peerv1.Verb_SIZE, func(_ *Call, result *peerv1.Result) *pb.Reply {
		return &pb.Reply{Response: &pb.Reply_Size{Size: &pb.SizeResponse{Units: result.Units, Size: result.Size}}}
	})
	return nil
}
