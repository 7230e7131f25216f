package dispatch

import (
	"context"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/routing"
)

// RunOnGroups runs, in order, the idempotent Ops that planOps returns for the routing table. Each must name its
// group's partitions, so that together they reach every partition exactly once. If one finds that a partition is
// moving, they are all planned and run again, free of charge if any has been billed.
//
// The results end with the first that is neither OK nor NO_STORE.
func (s Sender) RunOnGroups(ctx context.Context, planOps func(*routing.Table) []*peerv1.Op) []*peerv1.Result {
	retries, isPaid := s.NewMoveRetries(), false
	for {
		table := s.dispatcher.cfg.Routes.Table()
		var results []*peerv1.Result
		code := peerv1.Code_OK
		for _, op := range planOps(table) {
			if isPaid {
				op.Billing = peerv1.Op_FREE
			}
			isBilled := op.Billing != peerv1.Op_FREE
			results = append(results, s.Run(ctx, op))
			if code = results[len(results)-1].Code; code != peerv1.Code_OK && code != peerv1.Code_NO_STORE {
				break
			}
			isPaid = isPaid || isBilled
		}
		if code != peerv1.Code_WRONG_GROUP {
			return results
		}
		if err := retries.WaitToRetry(ctx, table); err != nil {
			return []*peerv1.Result{peerv1.NewRejectedResult(err)}
		}
	}
}

// MoveRetries paces the attempts of an Op that has partitions, and has returned WRONG_GROUP.
type MoveRetries struct {
	sender    Sender
	startTime time.Time
	delay     time.Duration
}

// NewMoveRetries returns the state before the first failure.
func (s Sender) NewMoveRetries() MoveRetries { return MoveRetries{sender: s} }

// WaitToRetry waits briefly, or until table is replaced. It returns an error once the sender's timeout has passed.
func (r *MoveRetries) WaitToRetry(ctx context.Context, table *routing.Table) *pb.Error {
	if r.startTime.IsZero() {
		r.startTime = time.Now()
	}
	r.delay = min(max(2*r.delay, minBackoff), maxMoveBackoff)
	if !r.sender.dispatcher.waitToRetry(ctx, r.delay, table) || time.Since(r.startTime) > r.sender.retryTimeout {
		return pb.Unavailablef("a partition has been moving between groups for %s; see `playshard status`", time.Since(r.startTime).Round(time.Millisecond))
	}
	return nil
}
