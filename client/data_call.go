package client

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/playshard/playshard/internal/datacall"
	"github.com/playshard/playshard/internal/ratelimit"
	"github.com/playshard/playshard/proto/method"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// limitsLifetime is how long the client uses the universe's limits before it refreshes them.
const limitsLifetime = 10 * time.Second

var defaultSizes = pb.DefaultLimits().DataSizes()

func newDataServer(c *Client) *datacall.Server {
	return datacall.NewServer(ratelimit.Config{Rates: ratelimit.DefaultRates, Now: c.cfg.Now, LimitsOff: c.areLimitsOff, Closing: c.closing})
}

// areLimitsOff reports the cached setting, and refreshes it in the background after limitsLifetime.
func (c *Client) areLimitsOff() bool {
	r := c.nodes.routes.Load()
	if r.dataSizes == nil || c.cfg.Now().Sub(r.receivedAt) >= limitsLifetime {
		c.nodes.selectEndpoint(0).requestRefresh()
	}
	return r.limitsOff
}

func (c *Client) getDataSizes() *pb.DataSizes {
	if sizes := c.nodes.routes.Load().dataSizes; sizes != nil {
		return sizes
	}
	return defaultSizes
}

// validateDataCall makes the checks that the cluster would, so that an invalid call fails immediately and spends
// no budget.
func (c *Client) validateDataCall(ctx context.Context, call *pb.DataCall) error {
	var nowMs int64
	if call.GetGet().GetAtMs() != 0 { // The cluster checks again with its own clock.
		nowMs = max(c.nodes.clock.estimateNowMs(), c.cfg.Now().UnixMilli())
	}
	if rejection := call.Clean(c.getDataSizes(), nowMs); rejection != nil {
		if rejection.Limit != 0 {
			c.nodes.selectEndpoint(0).requestRefresh() // It may have been raised.
		}
		return annotateLocalError(newError(rejection))
	}
	if err := checkInterrupted(ctx, c.closing); err != nil {
		return annotateDataError(err)
	}
	if call.GetSet().GetValue() == "null" {
		return newLocalErrorf(pb.Status_ValueNotAllowed, "the value is nil; to delete a key, remove it")
	}
	return nil
}

// dataTransform returns the set that ends an update's attempt, or nil to cancel the update.
type dataTransform func(read *pb.DataReply) (*pb.DataCall, error)

// runDataCall validates request, and takes it through the game server's cache, budgets and queues. m names the
// error of a full queue. With a transform the call is an update, and its reply is nil if that is cancelled.
func (c *Client) runDataCall(
	ctx context.Context, request *pb.DataCall, m engineMethod, options datacall.Options, transform dataTransform,
) (*pb.DataReply, error) {
	err := c.validateDataCall(ctx, request)
	if err != nil {
		return nil, err
	}
	var call datacall.Call
	defer call.Close()
	options.IsUpdate = transform != nil
	for step := call.Begin(c.data, request, options); ; {
		switch step {
		case datacall.Admit:
			if err = c.data.Limiter.WaitForAdmission(ctx, call.Admission); err != nil {
				err = m.newLocalRejection(call.Admission, err)
			}
			step = call.HandleAdmission(err)
		case datacall.Send:
			var reply *pb.DataReply
			reply, err = c.sendDataCall(ctx, call.Request)
			step = call.HandleReply(reply, getWireError(err))
		case datacall.Transform:
			write, err := c.buildUpdateWrite(ctx, &call, transform)
			if write == nil || err != nil {
				return nil, err
			}
			step, m = call.Commit(write), methodTransform
		case datacall.Backoff:
			sleepInterruptibly(ctx, c.closing, call.GetBackoff(rand.Float64()))
			if err := c.validateDataCall(ctx, request); err != nil {
				return nil, err
			}
			step = call.Retry()
		case datacall.Done:
			if err != nil {
				return nil, err
			}
			return call.Reply, checkWriteReply(call.Request, call.Reply)
		}
	}
}

func (c *Client) buildUpdateWrite(ctx context.Context, call *datacall.Call, transform dataTransform) (*pb.DataCall, error) {
	c.data.Limiter.BeginTransform(call.Admission.DataTarget)
	write, err := transform(call.Reply)
	c.data.Limiter.EndTransform(call.Admission.DataTarget)
	if write == nil {
		return nil, err
	}
	return write, c.validateDataCall(ctx, write)
}

// checkWriteReply rejects the reply to a set or an increment if it lacks the entry.
func checkWriteReply(request *pb.DataCall, reply *pb.DataReply) error {
	switch method.OfData(request) {
	case method.DataSet, method.DataIncrement, method.OrderedSet, method.OrderedIncrement:
		if !datacall.HasEntry(reply) {
			return newBadResponseError(request, codeNoEntry, "the node's response lacks the entry")
		}
	}
	return nil
}

// getWireError returns err as the protocol describes it, or nil for nil.
func getWireError(err error) *pb.Error {
	if err == nil {
		return nil
	}
	return pb.ErrorFrom(err)
}

func (c *Client) sendDataCall(ctx context.Context, call *pb.DataCall) (*pb.DataReply, error) {
	outer := &struct {
		pb.Call
		data pb.Call_Data
	}{data: pb.Call_Data{Data: call}}
	outer.Request = &outer.data
	reply, err := c.doData(ctx, &outer.Call)
	return reply.GetData(), err
}

// readUncached is runDataCall for a read that is never cached.
func (c *Client) readUncached(ctx context.Context, call *pb.DataCall, m engineMethod) (*pb.DataReply, error) {
	return c.runDataCall(ctx, call, m, datacall.Options{SkipCache: true}, nil)
}

// doData is Do for a call that is none of the memory stores'.
func (c *Client) doData(ctx context.Context, call *pb.Call) (*pb.Reply, error) {
	data := call.GetData()
	m, arguments := method.UnwrapData(data)
	if m == nil {
		return nil, newErrorf(pb.Status_InvalidRequest, "the call holds no request")
	}
	if size := call.SizeVT(); size > maxCallBytes {
		if value := len(data.GetSet().GetValue()); value > size/2 {
			return nil, newLocalErrorf(pb.Status_ValueTooLarge, "value is %d bytes, and may have %d", value, c.getDataSizes().ValueBytes)
		}
		return nil, newCallSizeError(call, size)
	}
	r := request{call: call, writeID: m.WriteIDField(arguments)}
	if r.writeID == nil && m.Writes {
		r.writeID = new(*pb.WriteId) // A call on a whole store sends none, but its outcome can be unknown too.
	}
	r.setDataRoute(c.nodes.routes.Load(), m.GetDataTarget(arguments))
	reply, err := c.dispatchCall(ctx, &r)
	switch {
	case err != nil:
		return nil, annotateDataError(err)
	case reply.GetData().GetResponse() == nil:
		return nil, newMalformedError(data)
	default:
		return reply, nil
	}
}

// setDataRoute sends a call to any node if it has no one leader, or if the cluster has no data stores yet.
func (r *request) setDataRoute(routes *routes, t pb.DataTarget) {
	count := len(routes.durablePartitionGroups)
	r.multiPartition = count == 0 || t.Kind != pb.Kind_ORDERED_DATA_STORE && t.Key == ""
	if count > 0 {
		r.partition = partition.OfData(count, t.Universe, t.Kind, t.Store, t.Scope, t.Key)
		r.group = int(routes.durablePartitionGroups[int(r.partition)-count])
	}
}
