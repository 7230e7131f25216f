package storegroup

import (
	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// pendingRead is a read that may run: its barrier has been applied, or it has a lease to check afterwards.
type pendingRead struct {
	task
	nowMs  int64
	leased bool
	pooled bool // It counts in the readers' backlog.
	lease  replica.Lease
}

// readUnderLease reports whether there was a lease, in which case it has taken over the task.
func (g *Group) readUnderLease(t task) bool {
	lease, ok := g.Lease()
	if ok {
		g.startRead(pendingRead{task: t, nowMs: g.readStamp().NowMs, leased: true, lease: lease})
	}
	return ok
}

func (g *Group) startRead(r pendingRead) {
	if g.readers != nil {
		g.readers.enqueueOrReject(r)
	} else {
		g.completeRead(&r, g.machine.read(r.op, r.nowMs))
	}
}

func (g *Group) completeRead(r *pendingRead, result *peerv1.Result) {
	if r.leased && !r.lease.Valid() {
		g.batches.enqueueOrReject(r.task)
	} else {
		g.completeTask(r.task, result)
	}
}
