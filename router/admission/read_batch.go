package admission

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/router/routing"
)

// ReadBatch holds the admitted GETs of a frame or a batch, so that each group serves them together: under one
// lock and one check of its lease, and with their cache misses overlapping.
type ReadBatch struct{ byGroup []groupReads }

type groupReads struct {
	group    routing.Group
	admitted []*admittedOp
	ops      []*peerv1.Op
	buffers  []*peerv1.GetResultBuffer
}

// Add is Controller.Execute for a GET, which is deferred until Serve. Its result may be built in buffer.
func (g *ReadBatch) Add(c *Controller, op *peerv1.Op, buffer *peerv1.GetResultBuffer, done func(*peerv1.Result)) {
	if a := c.admitOp(op, done); a != nil {
		g.addAdmitted(a, buffer)
	}
}

func (g *ReadBatch) addAdmitted(a *admittedOp, buffer *peerv1.GetResultBuffer) {
	i := 0
	for i < len(g.byGroup) && g.byGroup[i].group != nil && g.byGroup[i].group != a.group {
		i++
	}
	if i == len(g.byGroup) {
		g.byGroup = append(g.byGroup, groupReads{})
	}
	reads := &g.byGroup[i]
	reads.group, reads.admitted, reads.ops, reads.buffers = a.group, append(reads.admitted, a), append(reads.ops, a.op), append(reads.buffers, buffer)
}

// Serve executes the gets, or submits those that need the log.
func (g *ReadBatch) Serve() {
	for i := range g.byGroup {
		reads := &g.byGroup[i]
		if reads.group == nil {
			break
		}
		served := reads.group.GetAll(reads.ops, reads.buffers)
		for j, a := range reads.admitted {
			if served {
				a.finalizeCharge(reads.buffers[j].Result())
			} else {
				a.submitToGroup()
			}
		}
		*reads = groupReads{admitted: wire.ClearSlice(reads.admitted), ops: wire.ClearSlice(reads.ops), buffers: wire.ClearSlice(reads.buffers)}
	}
}
