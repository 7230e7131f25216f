package api

import (
	"context"

	"github.com/playshard/playshard/node/fair"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// maxInlineBytes is the most that is checked, compressed or expanded by a goroutine that serves other
	// calls too.
	maxInlineBytes = 16 << 10
	// maxLargeRequestBytes bounds one universe's larger requests in progress, each of which takes several times
	// its size. It allows one full connection beside REST's bodies.
	maxLargeRequestBytes = 96 << 20
)

// offloadLargeValue runs work on a large value in the background. It leaves half of the processors to raft
// and to other calls, and serves the universes in rotation.
func (s *Service) offloadLargeValue(universe int64, work func()) {
	s.cfg.Tasks.Go(func() {
		if s.largeValueSlots.Acquire(s.cfg.Tasks.Context(), universe, 1) == nil {
			defer s.largeValueSlots.Release(universe, 1)
		}
		work()
	})
}

// startLargeRequest is validateAndStart for a large request, which counts against maxLargeRequestBytes until its reply is sent.
func (d *dataCall) startLargeRequest(bytes int64) *pb.Error {
	universe, sendReply := d.op.Universe, d.sendReply
	if !d.service.largeRequestBytes.TryAcquire(universe, bytes) {
		return fair.NewRejection(universe, maxLargeRequestBytes>>20, "MB of large values in progress at this node")
	}
	d.sendReply = func(reply *pb.Reply) {
		d.service.largeRequestBytes.Release(universe, bytes)
		d.sendReply = sendReply
		sendReply(reply)
	}
	d.service.offloadLargeValue(universe, func() {
		if err := context.Cause(d.ctx); err != nil {
			d.Fail(pb.ErrorFrom(err).CloneVT())
		} else {
			d.validateAndStart()
		}
	})
	return nil
}
