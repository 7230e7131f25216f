package api

// This file applies a dev cluster's injected faults, at the node that a call enters by. A call that its key may not
// make is rejected as usual, and no fault counts it.

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/node/devstate"
	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// applyFaults takes an authorized call, and returns an error if it must not be executed. It leaves any other effect to
// finishWithFault.
func (c *Call) applyFaults(arguments proto.Message, throttleStatus pb.Status) *pb.Error {
	// After an advance of the clock, a client's next write is rejected for its date and sent again. The client's
	// caller sees one call, so only the second counts.
	if id := c.method.WriteIDField(arguments); id != nil && *id != nil && (*id).FirstAttemptMs != undatedMs &&
		c.service.cfg.Clock.Now().Sub(time.UnixMilli((*id).FirstAttemptMs)).Abs() > peerv1.WriteRetention {
		return nil
	}
	effect := c.service.cfg.Dev.ApplyFaults(devstate.Call{
		Method: devstate.GetMethodName(c.method), Structure: c.op.Name, ThrottleStatus: throttleStatus,
	})
	if effect != (devstate.Effect{}) {
		c.faultEffect = &effect
	}
	if effect.SkipsCall {
		return effect.Err
	}
	return nil
}

// applyMemoryFaults is applyFaults for a memory-store call that has not been authorized yet.
func (c *Call) applyMemoryFaults(arguments proto.Message) *pb.Error {
	if err := c.authorizeMethod(arguments.(method.StructureRequest)); err != nil {
		return err
	}
	return c.applyFaults(arguments, pb.Status_TotalRequestsOverLimit)
}

// finishWithFault is finishCall for a call whose reply a fault replaces or delays.
func (c *Call) finishWithFault(reply *pb.Reply) {
	effect := c.faultEffect
	c.faultEffect = nil
	if effect.Err != nil {
		effect.Err.Units = reply.Units()
		leader := reply.Leader
		reply = pb.Failed(effect.Err)
		reply.Leader = leader
	}
	if effect.Latency == 0 {
		c.finishCall(reply)
		return
	}
	c.service.cfg.Tasks.Go(func() {
		c.service.waitForLatency(c.ctx, effect.Latency)
		c.finishCall(reply)
	})
}

// runWithFaults is for the authorized calls that block their goroutine. It calls execute unless a fault forbids that.
func (s *Service) runWithFaults(ctx context.Context, methodName, structure string, execute func() *pb.Error) *pb.Error {
	if !s.cfg.Dev.HasFaults() {
		return execute()
	}
	effect := s.cfg.Dev.ApplyFaults(devstate.Call{Method: methodName, Structure: structure, ThrottleStatus: pb.Status_TotalRequestsOverLimit})
	defer s.waitForLatency(ctx, effect.Latency)
	if !effect.SkipsCall {
		if err := execute(); effect.Err == nil {
			return err
		}
	}
	return effect.Err
}

func (s *Service) waitForLatency(ctx context.Context, latency time.Duration) {
	select {
	case <-time.After(latency):
	case <-ctx.Done():
	case <-s.cfg.Tasks.Context().Done():
	}
}
